/** Turns a chain's options into its route. */
import type * as Duration from "effect/Duration"
import { type Failure, PermanentReason, type Reason, StochasticReason, TransientReason } from "../../failure/Failure.js"
import * as check from "../../util/check.js"
import { isOverspend } from "./blame.js"

/**
 * Which failures move on to the next provider. By default, Transient, Stochastic and QuotaExhausted failures do. An
 * array adds reasons to those, and a function replaces them.
 *
 * @since 0.1.0
 * @category models
 */
export type FallbackOn = ReadonlyArray<Reason> | ((failure: Failure) => boolean)

/** What holds for a call as a whole, across its targets. */
export interface Route {
  readonly deadlineMillis: number
  readonly movesOn: (failure: Failure) => boolean
  /** Whether a tier that has used its share of the deadline runs on beside the next. If not, it is stopped first. */
  readonly overlaps?: boolean | undefined
}

const reasons = [...TransientReason.literals, ...PermanentReason.literals, ...StochasticReason.literals]

const byDefault = (failure: Failure): boolean =>
  failure._tag !== "Permanent" || (failure.reason === "QuotaExhausted" && !isOverspend(failure))

export const makeRoute = (deadline: Duration.DurationInput, fallbackOn: FallbackOn = []): Route => {
  const deadlineMillis = check.limit("deadline", deadline)
  if (typeof fallbackOn === "function") return { deadlineMillis, movesOn: fallbackOn }
  if (!Array.isArray(fallbackOn)) check.reject("fallbackOn", "an array of reasons or a function", fallbackOn)
  for (const reason of fallbackOn) check.oneOf("each of fallbackOn", reason, reasons)
  return { deadlineMillis, movesOn: (failure) => byDefault(failure) || fallbackOn.includes(failure.reason) }
}

/** A tier that others follow gets half of the time left. */
export const shareOf = (leftMillis: number): number => leftMillis / 2
