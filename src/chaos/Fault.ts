/**
 * What can happen to one request, as plain JSON. The scripted client, the fault server, the simulator, live
 * experiments and the probe all play these.
 */
import type * as Duration from "effect/Duration"
import * as Schema from "effect/Schema"
import * as check from "../util/check.js"
import { seconds } from "../util/words.js"

const Millis = Schema.Number.pipe(Schema.finite(), Schema.nonNegative())
const Count = Schema.Int.pipe(Schema.nonNegative())

/**
 * What a good reply says. On a path that is no model's, the body is `json` or `text` itself.
 *
 * @since 0.1.0
 * @category faults
 */
export const Reply = Schema.Struct({
  text: Schema.optional(Schema.String),
  /** Written as the text. */
  json: Schema.optional(Schema.Unknown),
  reasoning: Schema.optional(Schema.String),
  /** An `input` that is a string is sent as it is, so it can be broken JSON. */
  toolCalls: Schema.optional(
    Schema.Array(Schema.Struct({ id: Schema.optional(Schema.String), name: Schema.String, input: Schema.Unknown }))
  ),
  /** The tokens that the reply reports. Default: 10 of input, none of them cached, and one for each word of output. */
  usage: Schema.optional(Schema.Struct({
    inputTokens: Schema.optional(Count),
    outputTokens: Schema.optional(Count),
    cachedInputTokens: Schema.optional(Count),
    cacheWriteTokens: Schema.optional(Count),
    reasoningTokens: Schema.optional(Count)
  }))
})

/**
 * What a good reply says.
 *
 * @since 0.1.0
 * @category models
 */
export type Reply = typeof Reply.Type

/**
 * The errors that every dialect has a shape for.
 *
 * @since 0.1.0
 * @category faults
 */
export const ErrorKind = Schema.Literal(
  "RateLimited",
  "Overloaded",
  "ServerError",
  "Auth",
  "Forbidden",
  "QuotaExhausted",
  "InvalidRequest",
  "ContextOverflow",
  "ModelNotFound",
  "ContentPolicy"
)

/**
 * The errors that every dialect has a shape for.
 *
 * @since 0.1.0
 * @category models
 */
export type ErrorKind = typeof ErrorKind.Type

const fault = <const Tag extends string, Fields extends Schema.Struct.Fields>(tag: Tag, fields: Fields) =>
  Schema.Struct({ _tag: Schema.Literal(tag), ...fields, delayMillis: Schema.optional(Millis) })

const wait = { retryAfterMillis: Schema.optional(Millis) }
const headers = { headers: Schema.optional(Schema.Record({ key: Schema.String, value: Schema.String })) }
const inBody = { after: Schema.optional(Count), reply: Schema.optional(Reply) }

/**
 * A fault, or a good reply. Any of them can come after a delay.
 *
 * @since 0.1.0
 * @category models
 */
export const Fault = Schema.Union(
  fault("Reply", { reply: Schema.optional(Reply), ...headers }),
  fault("Status", {
    status: Schema.Int.pipe(Schema.between(200, 599)),
    body: Schema.optional(Schema.Unknown),
    ...headers,
    ...wait
  }),
  fault("Error", { kind: ErrorKind, ...wait }),
  fault("ErrorIn200", { kind: ErrorKind, ...inBody }),
  fault("Connection", { how: Schema.Literal("refuse", "unreachable", "reset", "abort", "silence") }),
  fault("Body", { how: Schema.Literal("stall", "cut", "close"), ...inBody }),
  fault("KeepAlive", {
    everyMillis: Millis.pipe(Schema.positive()),
    forMillis: Schema.optional(Millis),
    reply: Schema.optional(Reply)
  }),
  fault("Sample", { how: Schema.Literal("html", "empty", "malformed", "truncated", "refusal", "badToolCall") })
)

/**
 * A fault, or a good reply.
 *
 * @since 0.1.0
 * @category models
 */
export type Fault = typeof Fault.Type

const toReply = (reply: string | Reply | undefined): { reply?: Reply } =>
  reply === undefined ? {} : { reply: typeof reply === "string" ? { text: reply } : reply }

const toWait = (retryAfter: Duration.DurationInput | undefined): { retryAfterMillis?: number } =>
  retryAfter === undefined ? {} : { retryAfterMillis: check.delay("retryAfter", retryAfter) }

/**
 * Where a body breaks.
 *
 * @since 0.1.0
 * @category models
 */
export interface Midway {
  /** The pieces of content that a stream sends first. Default: 1. A plain body breaks halfway. */
  readonly after?: number | undefined
  /** The reply that breaks. */
  readonly reply?: string | Reply | undefined
}

const toMidway = ({ after, reply }: Midway): { after?: number; reply?: Reply } => ({
  ...after !== undefined && { after: check.integer("after", after, 0) },
  ...toReply(reply)
})

/**
 * The usual good reply. If the request has a schema or demands a tool call, the reply fits it.
 *
 * @since 0.1.0
 * @category faults
 */
export const ok: Fault = { _tag: "Reply" }

/**
 * A good reply that says this.
 *
 * @since 0.1.0
 * @category faults
 */
export const reply = (reply: string | Reply): Fault => ({ _tag: "Reply", ...toReply(reply) })

/**
 * A status, by default with the body that the provider sends with it.
 *
 * @since 0.1.0
 * @category faults
 */
export const status = (
  status: number,
  { retryAfter, ...rest }: {
    readonly retryAfter?: Duration.DurationInput | undefined
    /** A string is sent as it is, and anything else as JSON. */
    readonly body?: unknown
    readonly headers?: Readonly<Record<string, string>> | undefined
  } = {}
): Fault => ({ _tag: "Status", status: check.between("status", status, 200, 599), ...rest, ...toWait(retryAfter) })

/**
 * An error with the status and body that the provider gives it.
 *
 * @since 0.1.0
 * @category faults
 */
export const error = (
  kind: ErrorKind,
  options: { readonly retryAfter?: Duration.DurationInput | undefined } = {}
): Fault => ({
  _tag: "Error",
  kind,
  ...toWait(options.retryAfter)
})

/**
 * A 200 whose body is an error. In a stream it is an event, by default before any content.
 *
 * @since 0.1.0
 * @category faults
 */
export const errorIn200 = (kind: ErrorKind, options: Midway = {}): Fault => ({
  _tag: "ErrorIn200",
  kind,
  ...toMidway(options)
})

/**
 * The connection is refused, so the request never leaves. A server resets it.
 *
 * @since 0.1.0
 * @category faults
 */
export const refuse: Fault = { _tag: "Connection", how: "refuse" }

/**
 * The connection is never made. A server stays silent.
 *
 * @since 0.1.0
 * @category faults
 */
export const unreachable: Fault = { _tag: "Connection", how: "unreachable" }

/**
 * The connection is reset after the request, as fetch's TypeError reports.
 *
 * @since 0.1.0
 * @category faults
 */
export const reset: Fault = { _tag: "Connection", how: "reset" }

/**
 * The client's own timeout ends the request with an AbortError. A server resets it.
 *
 * @since 0.1.0
 * @category faults
 */
export const abort: Fault = { _tag: "Connection", how: "abort" }

/**
 * The request is taken and never answered.
 *
 * @since 0.1.0
 * @category faults
 */
export const silence: Fault = { _tag: "Connection", how: "silence" }

/**
 * The body starts, and nothing more comes.
 *
 * @since 0.1.0
 * @category faults
 */
export const stall = (options: Midway = {}): Fault => ({ _tag: "Body", how: "stall", ...toMidway(options) })

/**
 * The body starts, and the connection is reset.
 *
 * @since 0.1.0
 * @category faults
 */
export const cut = (options: Midway = {}): Fault => ({ _tag: "Body", how: "cut", ...toMidway(options) })

/**
 * The body starts, and ends early with no sign of trouble.
 *
 * @since 0.1.0
 * @category faults
 */
export const close = (options: Midway = {}): Fault => ({ _tag: "Body", how: "close", ...toMidway(options) })

/**
 * Only keep-alives come: for ever, or `for` a time and then the reply.
 *
 * @since 0.1.0
 * @category faults
 */
export const keepAlive = (
  options: {
    readonly every: Duration.DurationInput
    readonly for?: Duration.DurationInput | undefined
    readonly reply?: string | Reply | undefined
  }
): Fault => ({
  _tag: "KeepAlive",
  everyMillis: check.limit("every", check.delay("every", options.every)),
  ...options.for !== undefined && { forMillis: check.delay("for", options.for) },
  ...toReply(options.reply)
})

/**
 * A 200 with an HTML page, as a captive portal or a wrong URL gives.
 *
 * @since 0.1.0
 * @category faults
 */
export const html: Fault = { _tag: "Sample", how: "html" }

/**
 * A complete reply with nothing in it.
 *
 * @since 0.1.0
 * @category faults
 */
export const empty: Fault = { _tag: "Sample", how: "empty" }

/**
 * A complete reply whose text is broken JSON.
 *
 * @since 0.1.0
 * @category faults
 */
export const malformed: Fault = { _tag: "Sample", how: "malformed" }

/**
 * Half a reply, stopped by the token limit.
 *
 * @since 0.1.0
 * @category faults
 */
export const truncated: Fault = { _tag: "Sample", how: "truncated" }

/**
 * The model declines to answer.
 *
 * @since 0.1.0
 * @category faults
 */
export const refusal: Fault = { _tag: "Sample", how: "refusal" }

/**
 * A call of a tool that does not exist.
 *
 * @since 0.1.0
 * @category faults
 */
export const badToolCall: Fault = { _tag: "Sample", how: "badToolCall" }

/**
 * Latency before a fault, or before the usual reply.
 *
 * @since 0.1.0
 * @category combinators
 */
export const delay = (duration: Duration.DurationInput, fault: Fault = ok): Fault => ({
  ...fault,
  delayMillis: check.delay("delay", duration)
})

/**
 * The same fault several times over, to spread into a script.
 *
 * @since 0.1.0
 * @category combinators
 */
export const times = (count: number, fault: Fault): ReadonlyArray<Fault> =>
  Array.from({ length: check.integer("count", count, 0) }, () => fault)

const name = (self: Fault): string => {
  switch (self._tag) {
    case "Reply":
      return "ok"
    case "Status":
    case "Error": {
      const what = self._tag === "Status" ? String(self.status) : self.kind
      return self.retryAfterMillis === undefined ? what : `${what} with Retry-After ${seconds(self.retryAfterMillis)}`
    }
    case "ErrorIn200":
      return `${self.kind} in a 200`
    case "KeepAlive":
      return `keep-alives ${self.forMillis === undefined ? "for ever" : `for ${seconds(self.forMillis)}`}`
    case "Body":
      return `${self.how} in the body`
    default:
      return self.how
  }
}

/**
 * A few words for a timeline.
 *
 * @since 0.1.0
 * @category getters
 */
export const describe = (self: Fault): string =>
  self.delayMillis ? `${name(self)} after ${seconds(self.delayMillis)}` : name(self)
