/** The events for attempts that have ended. */
import * as Effect from "effect/Effect"
import type { Attempt } from "../../failure/Failure.js"
import type { Attempted } from "../events/types.js"
import type { Failed, TargetState } from "./target.js"

/** Every attempt makes one, so the fields of a plain success are not copied by a spread. */
export const attempted = <A, E, R>({ call, settings }: TargetState<A, E, R>, attempt: Attempt): Attempted => {
  const { duration, number, outcome, provider, startedAt } = attempt
  const [callId, { maxAttempts }] = [call.id, settings.plan]
  const event: Attempted = {
    _tag: "Attempted",
    provider,
    number,
    startedAt,
    duration,
    outcome,
    callId,
    maxAttempts,
    next: "Nothing"
  }
  return attempt.usage === undefined && attempt.reason === undefined ? event : Object.assign(event, attempt)
}

/** Sends the event for a failure, once, with what was decided about it. */
export const report = <E>(
  failed: Failed<E>,
  decision?: Pick<Attempted, "next" | "delay" | "jitter">
): Effect.Effect<void> => {
  if (failed.reported) return Effect.void
  failed.reported = true
  const { attempt, failure, target } = failed
  return target.emit(
    attempt === undefined
      ? { _tag: "Refused", provider: target.settings.name, failure }
      : Object.assign(attempted(target, attempt), { failure }, decision)
  )
}
