/** What a call does with a target after a failure. */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { runUntil } from "../../runtime/Watchdog.js"
import { planRetry, statedMillis } from "./backoff.js"
import { GuardRequest } from "./GuardRequest.js"
import type { Selector } from "./Selector.js"
import type { Failed } from "./target.js"

/** After a timeout longer than this, a fallback is a better bet than another wait. */
export const longTimeoutMillis = 60_000

export type Decision =
  | {
    readonly _tag: "Again"
    readonly next: "Retry" | "Repair" | "Correct"
    readonly why: "Backoff" | "RetryAfter"
    readonly waitMillis: number
    readonly jitterMillis: number
    readonly notBefore: number
  }
  /** Go to the fallback, and come back if that fails. */
  | { readonly _tag: "Defer"; readonly notBefore: number }
  | { readonly _tag: "Leave" }

const leave = Effect.succeed<Decision>({ _tag: "Leave" })

/** A policy that does not retry is granted nothing, since its request may not be safe to repeat. */
const isGrantedAttempt = <A, E, R>(selector: Selector<A, E, R>, request: GuardRequest, failed: Failed<E>): boolean => {
  const { failure, target: { guards, settings } } = failed
  return settings.plan.maxAttempts > 1 &&
    guards.some((guard) => guard.grantsAttempt?.(request, { failure, canFallBack: selector.fallsBack(failed) }))
}

export const decide = <A, E, R>(selector: Selector<A, E, R>, failed: Failed<E>): Effect.Effect<Decision, never, R> => {
  const { attempt, failure, target } = failed
  const { call: { timers }, settings: { plan }, target: { correct, repeatable } } = target
  const now = timers.now()
  if (attempt === undefined) {
    return failed.rejection === "Unavailable" ? Effect.succeed({ _tag: "Defer", notBefore: now }) : leave
  }
  const request = new GuardRequest(target, "Attempt")
  const wasLong = failure.reason === "Timeout" && Duration.toMillis(attempt.duration) > longTimeoutMillis
  if (failed.delivered || (wasLong && selector.fallsBack(failed))) return leave
  const canRetry = !failed.exhausted && failure.shouldRetry !== false && repeatable?.(failure) !== false &&
    (request.attemptsLeft > 0 || isGrantedAttempt(selector, request, failed))

  if (failure._tag === "Permanent" && correct !== undefined) {
    return Effect.flatMap(runUntil(correct(failure, { canRetry }), timers, target.deadline.at), (asked) => {
      const correction = Option.getOrUndefined(asked)
      target.mustMoveOn = correction === "MoveOn"
      if (correction !== "Corrected" || !canRetry) return leave
      target.wasCorrected = true
      return Effect.succeed({
        _tag: "Again",
        next: "Correct",
        why: "Backoff",
        waitMillis: 0,
        jitterMillis: 0,
        notBefore: now
      })
    })
  }
  if (!canRetry) return leave

  const at = { previous: target.step, leftMillis: target.deadline.at - now, now: timers.wallNow() }
  return Effect.map(planRetry(plan, failure, at), (retry): Decision => {
    if (retry === undefined) return { _tag: "Leave" }
    const { jitterMillis, step, waitMillis } = retry
    const notBefore = now + waitMillis
    target.step = step
    if (request.unavailability(now) !== undefined || (failed.stalled && selector.fallsBack(failed))) {
      return { _tag: "Defer", notBefore }
    }
    const isStated = statedMillis(failure) !== undefined
    const next = failure._tag === "Stochastic" ? "Repair" : "Retry"
    // A repair, a retry that the server asked for and one for a fault that was not the server's are no burden to it.
    const verdict = next === "Repair" || isStated || failed.excused ? "Allowed" : request.allowExtra(now)
    return verdict === "Allowed"
      ? { _tag: "Again", next, why: isStated ? "RetryAfter" : "Backoff", waitMillis, jitterMillis, notBefore }
      : verdict === "Elsewhere"
      ? { _tag: "Defer", notBefore }
      : { _tag: "Leave" }
  })
}
