/** Splits bytes into server-sent events, however they are chunked. Lines of bare JSON count as events too. */
import { createParser, type EventSourceParser } from "eventsource-parser"

/** The parser gets this much at a time, so that its memory is checked before a huge chunk is all in. */
const sliceChars = 65_536

/** The parser keeps a node for each line and each chunk of an event that has not ended. */
const nodeBytes = 64

/** A small limit on an event's text must not fail an event for arriving in small chunks. */
const leastHeldBytes = 4 * 1024 * 1024

const countLines = (text: string): number => text.split(/[\r\n]/).length

export class EventParser {
  /** Whether an event has passed the limit. Nothing after it is read. */
  overflowed = false
  /** An upper bound on what the parser holds of the current event. */
  private heldBytes = 0
  private dispatched = false
  private readonly maxHeldBytes: number
  private readonly decoder = new TextDecoder()
  private readonly parser: EventSourceParser

  constructor(maxEventChars: number, onEvent: (name: string | undefined, data: string) => void) {
    const dispatch = (name: string | undefined, data: string): void => {
      this.dispatched = true
      onEvent(name, data)
    }
    this.maxHeldBytes = Math.max(maxEventChars, leastHeldBytes)
    this.parser = createParser({
      maxBufferSize: maxEventChars,
      onEvent: ({ data, event }) => {
        this.heldBytes = 0
        dispatch(event, data)
      },
      onError: ({ field, line = "", type, value = "" }) => {
        if (type === "max-buffer-size-exceeded") this.overflowed = true
        // llama.cpp has sent errors in a field of their own, and gateways write bare JSON into an open stream.
        else if (field === "error") dispatch("error", value)
        else if (line.startsWith("{")) dispatch(undefined, line)
      }
    })
  }

  push(chunk: Uint8Array | string): void {
    const text = typeof chunk === "string" ? chunk : this.decoder.decode(chunk, { stream: true })
    for (let start = 0; start < text.length && !this.overflowed; start += sliceChars) {
      const slice = text.slice(start, start + sliceChars)
      this.dispatched = false
      this.parser.feed(slice)
      if (!this.dispatched) this.heldBytes += slice.length + nodeBytes * countLines(slice)
      this.overflowed ||= this.heldBytes > this.maxHeldBytes
    }
  }

  /** Reads a last event that lacks its blank line. */
  end(): void {
    this.push(`${this.decoder.decode()}\n\n`)
  }
}
