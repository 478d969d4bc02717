/** Follows a model's reply as it passes, to tell its preamble from its content and its end from a cut. */
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Classify from "../../failure/Classify.js"
import type { Failure } from "../../failure/Failure.js"
import { faultInStop, streamFailure } from "../../failure/reply.js"
import { conclude } from "../../failure/verdict.js"
import { isEventStream } from "../../http/contentType.js"
import type { Sighting, Watcher } from "../../http/relay/follow.js"
import { concat, type Head } from "../../http/response.js"
import { at, isObject, list } from "../../util/read.js"
import { readReply } from "../../wire/dialects.js"
import { errorIn } from "../../wire/errors.js"
import { parseBounded } from "../../wire/json.js"
import { StreamReader } from "../../wire/StreamReader.js"

export interface Watching {
  readonly head: Head
  readonly options: Classify.Options
  /** Whether the request asked for a stream. */
  readonly wantsStream: boolean
  /** The most to hold back. A longer body flows on unjudged. */
  readonly maxBytes: number
  /** What this key and model's earlier streams have shown. The watcher adds to it. */
  readonly habits: { givesFinishReasons?: true }
}

const decoder = new TextDecoder()

const content: Sighting = { kind: "Content", next: "More" }

const events = ({ habits, head, maxBytes, options }: Watching): Watcher => {
  const reader = new StreamReader({ limit: maxBytes })
  let hasContent = false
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
    const kind = reader.take() === undefined ? "Preamble" : "Content"
    const isCut = reader.fault?._tag === "Cut"
    hasContent ||= kind === "Content"
    if (reader.stop !== undefined) habits.givesFinishReasons = true
    // Gateways close a cut stream as if it were whole, but some servers never give a finish reason.
    if (isCut && reader.wasClosed && hasContent && !habits.givesFinishReasons) return { kind, next: "Done" }
    return { kind, next: failure() ?? (reader.done ? "Done" : "More"), isCut }
  }
}

/** A model may well have nothing to add to a text that it continues, or begin with one of its stop sequences. */
const invitesSilence = (request: unknown): boolean =>
  at(list(at(request, "messages")).at(-1), "role") === "assistant" ||
  (at(request, "prompt") !== undefined && typeof at(request, "prompt", "id") !== "string") ||
  Boolean(at(request, "stop") ?? at(request, "stop_sequences") ?? at(request, "generationConfig", "stopSequences"))

/** Whether a reply that is of no use to a chain is still the model's own answer, for the caller to judge. */
const isModelsOwn = ({ reason }: Failure, body: Uint8Array, request: unknown): boolean => {
  if (reason !== "EmptyOutput" && reason !== "ContextOverflow") return false
  const json = Either.getOrUndefined(parseBounded(decoder.decode(body)))
  const reply = isObject(json) && errorIn(json) === undefined ? readReply(json) : undefined
  if (reply?.stop === undefined) return false
  return reason === "ContextOverflow" || invitesSilence(request) || (reply.usage?.outputTokens ?? 0) > 0 ||
    reply.parts.some((part) => "text" in part && part.text !== "")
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
    const body = concat(pieces)
    const failure = Option.getOrUndefined(Classify.response({ status, headers, body }, options))
    return {
      kind: "Fragment",
      next: failure === undefined || isModelsOwn(failure, body, options.request) ? "Done" : failure
    }
  }
}

/** Blank space, and whole comments of an event stream. */
const padding = /^(?:\s|:[^\r\n]*[\r\n])*$/

/** Servers mislabel their streams, and answer a request for one with a document, so the first bytes have a say. */
const choose = (watching: Watching, start: string): Watcher => {
  if (isEventStream(watching.head)) return events(watching)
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
