/** Any error as plain data, with where and when it happened. */
import * as Cause from "effect/Cause"
import * as Duration from "effect/Duration"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"
import * as Classify from "../../failure/Classify.js"
import type * as Failure from "../../failure/Failure.js"
import { scrub } from "../../failure/redact.js"
import type { StoreError } from "../../store/Store.js"
import { type Cascade, type Corruption, isRecoveryError, type RunError } from "./errors.js"

/**
 * The five classes of failure that the router tells apart.
 *
 * @since 0.1.0
 * @category models
 */
export const Category = Schema.Literal("Transient", "Permanent", "Stochastic", "Corruption", "Cascade")

/**
 * The five classes of failure that the router tells apart.
 *
 * @since 0.1.0
 * @category models
 */
export type Category = typeof Category.Type

const Place = Schema.Struct({
  runId: Schema.optional(Schema.String),
  step: Schema.optional(Schema.String),
  /** Since the step or the call began. */
  elapsedMillis: Schema.optional(Schema.Number),
  /** `sha256:…` of the input, which tells equal inputs from different ones without showing them. */
  inputHash: Schema.optional(Schema.String),
  dependency: Schema.optional(Schema.String)
})

export type Place = typeof Place.Type

/**
 * A failure, enriched with its step, elapsed time, input hash and dependency.
 *
 * @since 0.1.0
 * @category models
 */
export const Diagnosis = Schema.Struct({
  category: Category,
  reason: Schema.String,
  message: Schema.String,
  fingerprint: Schema.String,
  at: Schema.Number,
  status: Schema.optional(Schema.Number),
  requestId: Schema.optional(Schema.String),
  retryAfterMillis: Schema.optional(Schema.Number),
  /** Which try of the step a review is asked about. */
  try: Schema.optional(Schema.Number),
  /** The last 20 requests. */
  attempts: Schema.optional(Schema.Array(Schema.Struct({
    provider: Schema.String,
    outcome: Schema.String,
    reason: Schema.optional(Schema.String),
    status: Schema.optional(Schema.Number),
    durationMillis: Schema.Number
  }))),
  ...Place.fields
})

/**
 * A failure, enriched with its step, elapsed time, input hash and dependency.
 *
 * @since 0.1.0
 * @category models
 */
export type Diagnosis = typeof Diagnosis.Type

const maxMessageLength = 2000

const finite = (duration: Duration.Duration | undefined): number | undefined =>
  duration !== undefined && Duration.isFinite(duration) ? Duration.toMillis(duration) : undefined

const categoryOf = (error: RunError | StoreError | Corruption | Cascade): Category =>
  error._tag === "Corruption" || error._tag === "Cascade"
    ? error._tag
    : ["Busy", "LostOwnership", "Abandoned", "Unavailable", "Full"].includes(error.reason)
    ? "Transient"
    : "Permanent"

const common = (error: { readonly reason: string; readonly message: string }, at: number, place: Place) => ({
  ...place,
  at,
  reason: error.reason,
  message: scrub(error.message.slice(0, 4 * maxMessageLength)).slice(0, maxMessageLength),
  // The steps of a loop are one call site.
  fingerprint: Classify.fingerprint(error, place.step?.replace(/[0-9a-f-]*\d[0-9a-f-]*/gi, "#"))
})

/**
 * Gives a failure the fingerprint of its group of dead letters. A group is one task's. Steps whose names start with
 * the same word are one call site, so what follows that word counts for nothing, in the message either.
 */
export const inGroup = (failure: Diagnosis, task: string | undefined): Diagnosis => {
  const { category, dependency, message, reason, status, step } = failure
  if (task === undefined && step === undefined) return failure
  const words = /[\p{L}\p{N}]+/gu
  const [verb = "", ...rest] = step?.match(words) ?? []
  const parts = new Set(rest)
  // Our own advice could hold one of those words too.
  const masked = message.replace(/ It is not retried.*/, "").replace(words, (word) => parts.has(word) ? "0" : word)
    .replace(
      /0(?:[^\p{L}\p{N}"]{1,3}0)+/gu,
      "0"
    )
  const site = JSON.stringify([task, category, reason, dependency, status, verb.replace(/.*\d.*/, "#")])
  return { ...failure, fingerprint: Classify.fingerprint(masked, site) }
}

/** The same failure as one that no retry can mend, with a sentence that says why. */
export const forGood = ({ message, ...diagnosis }: Diagnosis, note: string): Diagnosis => ({
  ...diagnosis,
  category: "Permanent",
  message: note === "" ? message : `${message.replace(/(?<![.!?])$/, ".")} ${note}`
})

/** A batch is worth another try if any of its items is, so the first such failure stands for all. */
export const mostHopeful = <A>(errors: ReadonlyArray<A>, diagnoseOne: (error: A) => Diagnosis): Diagnosis => {
  for (const error of errors) {
    const diagnosis = diagnoseOne(error)
    if (diagnosis.category !== "Permanent") return diagnosis
  }
  return diagnoseOne(errors[0]!)
}

export const diagnose = (thrown: unknown, at: number, place: Place = {}): Diagnosis => {
  const error = Cause.originalError(thrown)
  if (Array.isArray(error) && error.length > 0) return mostHopeful(error, (each) => diagnoseOne(each, at, place))
  return diagnoseOne(error, at, place)
}

const diagnoseOne = (error: unknown, at: number, place: Place): Diagnosis => {
  if (isRecoveryError(error)) {
    return error._tag === "RunError" && error.cancelled
      ? { ...common({ reason: "Cancelled", message: error.message }, at, place), category: "Permanent" }
      : { ...common(error, at, place), category: categoryOf(error), ..."try" in error && { try: error.try } }
  }
  const failure: Failure.Failure = Classify.error(error, { now: at })
  return {
    ...common(failure, at, place),
    category: failure._tag,
    dependency: failure.provider ?? place.dependency,
    status: failure.status,
    requestId: failure.requestId,
    retryAfterMillis: finite(failure.retryAfter),
    attempts: failure.attempts?.slice(-20).map((attempt) => ({
      ...Struct.pick(attempt, "provider", "outcome", "reason", "status"),
      durationMillis: finite(attempt.duration) ?? 0
    }))
  }
}

/** A defect is a bug whatever it looks like, so it is never worth another try. */
export const diagnoseDefect = (defect: unknown, at: number, place: Place = {}): Diagnosis => {
  const message = Predicate.hasProperty(defect, "name") && Predicate.hasProperty(defect, "message")
    ? `${String(defect.name)}: ${String(defect.message)}`
    : Classify.error(defect).message
  return { ...common({ reason: "Defect", message }, at, place), category: "Permanent" }
}

export const diagnoseCause = (cause: Cause.Cause<unknown>, at: number, place: Place = {}): Diagnosis => {
  const [defect] = Cause.defects(cause)
  return Cause.isDie(cause) ? diagnoseDefect(defect, at, place) : diagnose(Cause.squash(cause), at, place)
}
