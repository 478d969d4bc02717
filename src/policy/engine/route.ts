/** Turns a chain's options into its route. */
import type * as Duration from "effect/Duration"
import { type Failure, PermanentReason, StochasticReason, TransientReason } from "../../failure/Failure.js"
import * as check from "../../util/check.js"
import type * as Fallback from "../Fallback.js"
import type { Route } from "./fallbackLoop.js"

const reasons = [...TransientReason.literals, ...PermanentReason.literals, ...StochasticReason.literals]

const byDefault = (failure: Failure): boolean => failure._tag !== "Permanent" || failure.reason === "QuotaExhausted"

export const makeRoute = (deadline: Duration.DurationInput, fallbackOn: Fallback.FallbackOn = []): Route => {
  const deadlineMillis = check.limit("deadline", deadline)
  if (typeof fallbackOn === "function") return { deadlineMillis, movesOn: fallbackOn }
  if (!Array.isArray(fallbackOn)) check.reject("fallbackOn", "an array of reasons or a function", fallbackOn)
  for (const reason of fallbackOn) check.oneOf("each of fallbackOn", reason, reasons)
  return { deadlineMillis, movesOn: (failure) => byDefault(failure) || fallbackOn.includes(failure.reason) }
}
