/** Reads server-sent events from bytes, however they are split. */
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import { createParser, type EventSourceParser } from "eventsource-parser"
import type * as Classify from "../../failure/Classify.js"
import { describe } from "../../failure/describe.js"
import type { Failure } from "../../failure/Failure.js"
import { classifyPayload } from "../../failure/payload.js"
import { tooLarge } from "../../http/exchange.js"
import type { Head } from "../../http/response.js"
import { parseJson } from "../../util/json.js"

export const cutStream = (options: Classify.Options, status: number): Failure =>
  describe({ reason: "Network", status, detail: "The stream ended before its final event" }, options)

/** Hands each event's data to `onEvent`, as JSON where it is JSON, until one is an error. */
export class EventReader {
  /** The first fault. Nothing after it is read. */
  failure: Failure | undefined
  private ended = false
  private readonly decoder = new TextDecoder()
  private readonly parser: EventSourceParser

  constructor(head: Head, options: Classify.Options, maxEventChars: number, onEvent: (data: unknown) => void) {
    const read = (event: string | undefined, data: string): void => {
      if (this.failure !== undefined) return
      const parsed = data === "[DONE]" ? Either.right(data) : parseJson(data)
      const payload = Either.getOrElse(parsed, () => data)
      this.failure = Option.getOrUndefined(
        classifyPayload(payload, head, event === "error" ? { ...options, event } : options)
      )
      if (this.failure !== undefined) return
      if (Either.isRight(parsed)) return onEvent(parsed.right)
      // Skipping a damaged event would lose its text unseen. From a model, other data is some server's keep-alive.
      if (!data.trimStart().startsWith("{") || (event !== undefined && !/^(?:message|content_block)/.test(event))) {
        return options.expect === "any" ? onEvent(data) : undefined
      }
      this.failure = this.ended
        ? cutStream(options, head.status)
        : describe(
          { reason: "BadGateway", status: head.status, detail: `An event of the stream ${parsed.left}` },
          options
        )
    }
    this.parser = createParser({
      maxBufferSize: maxEventChars,
      onEvent: ({ data, event }) => read(event, data),
      onError: ({ field, line = "", type, value = "" }) => {
        if (type === "max-buffer-size-exceeded") this.failure ??= tooLarge(options, head.status, maxEventChars)
        // llama.cpp has sent errors in a field of their own, and gateways write bare JSON into an open stream.
        else if (field === "error") read("error", value)
        else if (line.startsWith("{")) read(undefined, line)
      }
    })
  }

  push(bytes: Uint8Array): void {
    if (this.failure === undefined) this.parser.feed(this.decoder.decode(bytes, { stream: true }))
  }

  /** Reads a last event that lacks its blank line. */
  end(): void {
    this.ended = true
    if (this.failure === undefined) this.parser.feed(`${this.decoder.decode()}\n\n`)
  }
}
