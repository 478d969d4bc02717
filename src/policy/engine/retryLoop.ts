/** The retry loop: everything that a call does within one tier. */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { hedgedAttempt } from "./hedge.js"
import { report } from "./report.js"
import { decide, type Decision } from "./retryDecision.js"
import type { Position, Selector } from "./Selector.js"
import type { Failed, Succeeded } from "./target.js"

/** Yields undefined when the tier has no target left to try. Each target then holds its `ending`. */
export const retryLoop = <A, E, R>(
  selector: Selector<A, E, R>,
  position: Position
): Effect.Effect<Succeeded<A> | undefined, never, R> => {
  const targets = selector.candidates(position)
  if (targets.length === 0) return Effect.succeed(undefined)
  const goOn = (failed: Failed<E>): Effect.Effect<Succeeded<A> | undefined, never, R> =>
    Effect.flatMap(afterFailure(selector, position, failed), () => retryLoop(selector, position))
  // A hedge, or a wait at several targets, can leave a failure that has not been acted on.
  for (const { undecided } of targets) if (undecided !== undefined) return goOn(undecided)
  return Effect.flatMap(
    hedgedAttempt(selector, { targets, purpose: "Attempt", lane: position.lane }),
    (result) => result._tag === "Succeeded" ? Effect.succeed(result) : goOn(result)
  )
}

const afterFailure = <A, E, R>(
  selector: Selector<A, E, R>,
  position: Position,
  failed: Failed<E>
): Effect.Effect<void, never, R> => {
  const { target } = failed
  target.undecided = undefined
  return Effect.flatMap(decide(selector, failed), (decision) => {
    target.isAmending = decision._tag === "Again" && decision.next !== "Retry"
    if (decision._tag !== "Leave") target.notBefore = Math.max(target.notBefore, decision.notBefore)
    return decision._tag === "Again"
      ? backOff(selector, position, failed, decision)
      : leave(selector, position, failed, decision._tag)
  })
}

/** The wait itself is part of the next attempt's admission, where another target may end it early. */
const backOff = <A, E, R>(
  selector: Selector<A, E, R>,
  position: Position,
  failed: Failed<E>,
  { jitterMillis, next, waitMillis, why }: Extract<Decision, { _tag: "Again" }>
): Effect.Effect<void> => {
  const { target } = failed
  const now = target.call.timers.now()
  const waits = waitMillis > 0 && selector.candidates(position).every(({ notBefore }) => notBefore > now)
  const delay = Duration.millis(waits ? waitMillis : 0)
  return Effect.zipRight(
    report(failed, { next, delay, jitter: Duration.millis(waits ? jitterMillis : 0) }),
    waits ? target.emit({ _tag: "Waiting", provider: target.settings.name, why, delay }) : Effect.yieldNow()
  )
}

const leave = <A, E, R>(
  selector: Selector<A, E, R>,
  position: Position,
  failed: Failed<E>,
  how: "Leave" | "Defer"
): Effect.Effect<void> => {
  const { attempt, rejection, target } = failed
  // Report the target's last error, not our own rejection, unless that error was corrected.
  const isOurs = attempt === undefined && rejection !== "Final" && !target.wasCorrected
  selector.leave(isOurs ? target.last ?? failed : failed, how)
  const [following] = selector.candidates(position)
  const next = following?.tier === target.tier
    ? "Retry"
    : following !== undefined || selector.hasNext(position.tier)
    ? "FallBack"
    : "GiveUp"
  return Effect.flatMap(report(failed, { next }), () =>
    Effect.forEach(
      target.blamed ? target.guards : [],
      (guard) => target.emit(guard.onGiveUp?.(target.call.timers.now())),
      { discard: true }
    ))
}
