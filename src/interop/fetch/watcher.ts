/** Follows a model's reply as it passes, to tell its preamble from its content and its end from a cut. */
import * as Option from "effect/Option"
import * as Classify from "../../failure/Classify.js"
import type { Failure } from "../../failure/Failure.js"
import { faultInStop, streamFailure } from "../../failure/reply.js"
import { conclude } from "../../failure/verdict.js"
import type { Sighting, Watcher } from "../../http/relay/follow.js"
import { concat, type Head } from "../../http/response.js"
import { StreamReader } from "../../wire/StreamReader.js"

export interface Watching {
  readonly head: Head
  readonly options: Classify.Options
  /** Whether the request asked for a stream. */
  readonly wantsStream: boolean
  /** The most to hold back. A longer body flows on unjudged. */
  readonly maxBytes: number
}

const content: Sighting = { kind: "Content", next: "More" }

const events = ({ head, maxBytes, options }: Watching): Watcher => {
  const reader = new StreamReader({ limit: maxBytes })
  /** A finish reason fails the stream only if it blames the server. The caller can read any other for itself. */
  const failure = (): Failure | undefined => {
    if (reader.fault !== undefined) return streamFailure(reader.fault, head, options)
    const finding = faultInStop(reader.stop)
    const stopped = finding && conclude(finding, head, options)
    return stopped?._tag === "Transient" ? stopped : undefined
  }
  return (bytes) => {
    if (reader.fault?._tag === "TooLarge") return content
    if (bytes === undefined) reader.end()
    else reader.push(bytes)
    if ((reader.fault?._tag as string) === "TooLarge") return content
    return {
      kind: reader.take() === undefined ? "Preamble" : "Content",
      next: failure() ?? (reader.done ? "Done" : "More"),
      isCut: reader.fault?._tag === "Cut"
    }
  }
}

const document = ({ head, maxBytes, options, wantsStream }: Watching): Watcher => {
  const pieces: Array<Uint8Array> = []
  let size = 0
  // What answers a request for a stream may be lines of JSON, which must not be held to their end.
  const more: Sighting = { kind: wantsStream ? "Preamble" : "Fragment", next: "More" }
  return (bytes) => {
    if ((size += bytes?.length ?? 0) > maxBytes) return content
    if (bytes !== undefined) return (pieces.push(bytes), more)
    const { headers, status } = head
    const verdict = Classify.response({ status, headers, body: concat(pieces) }, options)
    return { kind: "Fragment", next: Option.getOrUndefined(verdict) ?? "Done" }
  }
}

/** Blank space, and whole comments of an event stream. */
const padding = /^(?:\s|:[^\r\n]*[\r\n])*$/

const decoder = new TextDecoder()

/** Servers mislabel their streams, and answer a request for one with a document, so the first bytes have a say. */
const choose = (watching: Watching, start: string): Watcher => {
  if (/event-stream/i.test(watching.head.headers["content-type"] ?? "")) return events(watching)
  if (!watching.wantsStream || /^[{<]|^$/.test(start)) return document(watching)
  return /^(?:data|event|id|retry)?:/.test(start) ? events(watching) : () => content
}

export const watch = (watching: Watching): Watcher => {
  let watcher: Watcher | undefined
  return (bytes) => {
    if (watcher !== undefined) return watcher(bytes)
    const start = decoder.decode(bytes?.subarray(0, 256))
    if (bytes !== undefined && bytes.length <= 256 && padding.test(start)) return { kind: "Padding", next: "More" }
    return (watcher = choose(watching, start.trimStart()))(bytes)
  }
}
