/**
 * What went wrong, as data. The tag says what is worth doing next and the reason says why.
 * Every failure has a Schema, so it can be stored and sent.
 */
import * as Schema from "effect/Schema"
import { isObject } from "../util/read.js"

/**
 * Why the same request may work later.
 *
 * @since 0.1.0
 * @category schemas
 */
export const TransientReason = Schema.Literal(
  "RateLimited",
  "Overloaded",
  "ServerError",
  "BadGateway",
  "Timeout",
  "Network",
  "CircuitOpen",
  "Shed"
)

/**
 * Why the same request will not work later.
 *
 * @since 0.1.0
 * @category schemas
 */
export const PermanentReason = Schema.Literal(
  "Auth",
  "Forbidden",
  "QuotaExhausted",
  "InvalidRequest",
  "ContextOverflow",
  "RequestTooLarge",
  "ModelNotFound",
  "ContentPolicy",
  "Unknown"
)

/**
 * What was wrong with the model's sample.
 *
 * @since 0.1.0
 * @category schemas
 */
export const StochasticReason = Schema.Literal(
  "MalformedOutput",
  "BadToolCall",
  "EmptyOutput",
  "Truncated",
  "FailedCheck"
)

/**
 * The reason of any failure. No two tags share one.
 *
 * @since 0.1.0
 * @category models
 */
export type Reason = Failure["reason"]

/**
 * The wait that a timeout ended: for a connection, the first response bytes, further bytes, content among
 * keep-alives, one whole attempt, or the whole call.
 *
 * @since 0.1.0
 * @category schemas
 */
export const Phase = Schema.Literal("connect", "firstByte", "idle", "content", "attempt", "deadline")

/**
 * The wait that a timeout ended.
 *
 * @since 0.1.0
 * @category models
 */
export type Phase = typeof Phase.Type

/**
 * Tokens billed. `inputTokens` includes the cached ones, and `outputTokens` the reasoning.
 *
 * @since 0.1.0
 * @category schemas
 */
export const Usage = Schema.Struct({
  inputTokens: Schema.Number,
  outputTokens: Schema.Number,
  totalTokens: Schema.Number,
  cachedInputTokens: Schema.Number,
  reasoningTokens: Schema.Number,
  /** The input that was written to a cache, which costs more. Absent when there was none. */
  cacheWriteTokens: Schema.optional(Schema.Number),
  /** Set when some of the counts are worked out from the text, because the provider gave none. */
  estimated: Schema.optional(Schema.Boolean)
})

/**
 * Tokens billed.
 *
 * @since 0.1.0
 * @category models
 */
export type Usage = typeof Usage.Type

/**
 * One request to one provider. A call that a breaker or a limit refused made no request, so it has no attempt.
 *
 * @since 0.1.0
 * @category schemas
 */
export const Attempt = Schema.Struct({
  provider: Schema.String,
  /** Counts from 1 on each provider. */
  number: Schema.Number,
  /** Milliseconds since the epoch, by `Clock`. */
  startedAt: Schema.Number,
  duration: Schema.DurationFromMillis,
  /** `Cancelled` is an attempt that lost to its hedge, or a hedge that lost. */
  outcome: Schema.Literal("Success", "Transient", "Permanent", "Stochastic", "Cancelled"),
  reason: Schema.optional(Schema.Union(TransientReason, PermanentReason, StochasticReason)),
  message: Schema.optional(Schema.String),
  status: Schema.optional(Schema.Number),
  usage: Schema.optional(Usage)
})

/**
 * One request to one provider.
 *
 * @since 0.1.0
 * @category models
 */
export type Attempt = typeof Attempt.Type

const details = {
  /** Names the cause and the next step. */
  message: Schema.String,
  provider: Schema.optional(Schema.String),
  status: Schema.optional(Schema.Number),
  /** The provider's or the system's own code, such as `insufficient_quota` or `ECONNRESET`. */
  code: Schema.optional(Schema.String),
  /** The request parameter that the provider rejected. */
  param: Schema.optional(Schema.String),
  requestId: Schema.optional(Schema.String),
  /** The wait that the server stated, or the time left until a refusal ends. */
  retryAfter: Schema.optional(Schema.DurationFromMillis),
  phase: Schema.optional(Phase),
  /** False when the server said not to send the request to it again. Another provider may still be asked. */
  shouldRetry: Schema.optional(Schema.Boolean),
  /** Every try on every provider. */
  attempts: Schema.optional(Schema.Array(Attempt)),
  /** What the attempts were billed, added up. */
  usage: Schema.optional(Usage),
  /** The text that a stream had delivered when it failed. */
  partial: Schema.optional(Schema.String)
}

/**
 * The same request may work later. By default: back off, retry, then try the next provider.
 *
 * @since 0.1.0
 * @category errors
 */
export class Transient extends Schema.TaggedError<Transient>("effect-resilience/Transient")("Transient", {
  reason: TransientReason,
  ...details
}) {}

/**
 * The same request will not work later. By default it stops a chain; `QuotaExhausted` alone moves on.
 *
 * @since 0.1.0
 * @category errors
 */
export class Permanent extends Schema.TaggedError<Permanent>("effect-resilience/Permanent")("Permanent", {
  reason: PermanentReason,
  ...details
}) {}

/**
 * The model's sample was bad. By default: repair, sample again, then try the next provider.
 *
 * @since 0.1.0
 * @category errors
 */
export class Stochastic extends Schema.TaggedError<Stochastic>("effect-resilience/Stochastic")("Stochastic", {
  reason: StochasticReason,
  ...details
}) {}

/**
 * Any failure of an outside call.
 *
 * @since 0.1.0
 * @category schemas
 */
export const Failure = Schema.Union(Transient, Permanent, Stochastic)

/**
 * Any failure of an outside call.
 *
 * @since 0.1.0
 * @category models
 */
export type Failure = Transient | Permanent | Stochastic

/**
 * The fields that every failure has beside its tag and reason.
 *
 * @since 0.1.0
 * @category models
 */
export type Details = Schema.Struct.Type<typeof details>

/**
 * Whether a value is one of the three failures, made by this or by any other installed copy of the package.
 *
 * @since 0.1.0
 * @category guards
 */
export const isFailure = (value: unknown): value is Failure =>
  isObject(value) && (value._tag === "Transient" || value._tag === "Permanent" || value._tag === "Stochastic") &&
  Reflect.get(value.constructor ?? {}, "identifier") === `effect-resilience/${value._tag}`

const isTransientReason = Schema.is(TransientReason)
const isPermanentReason = Schema.is(PermanentReason)

/** Each major of Effect has its own name for the option. */
const unchecked = { disableValidation: true, disableChecks: true }

const construct = (reason: Reason, details: Details): Failure =>
  isTransientReason(reason)
    ? new Transient({ ...details, reason }, unchecked)
    : isPermanentReason(reason)
    ? new Permanent({ ...details, reason }, unchecked)
    : new Stochastic({ ...details, reason }, unchecked)

/**
 * Makes the failure that a reason belongs to. It has no stack trace, which would show only the classifier.
 *
 * @since 0.1.0
 * @category constructors
 */
export const make = (reason: Reason, details: Details): Failure => {
  const limit: unknown = Reflect.get(Error, "stackTraceLimit")
  Reflect.set(Error, "stackTraceLimit", 0)
  try {
    return construct(reason, details)
  } finally {
    Reflect.set(Error, "stackTraceLimit", limit)
  }
}
