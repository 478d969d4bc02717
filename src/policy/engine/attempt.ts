/** One guarded request: admitted by one of its candidates, sent, and settled. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { type Restore, type RunningFiber, withFiber } from "../../runtime/fiber.js"
import { publish } from "../events/publish.js"
import type { Admission } from "./Admission.js"
import { Admissions, type Candidates } from "./admit.js"
import type { Lane } from "./Race.js"
import { RunningAttempt } from "./RunningAttempt.js"
import type { AttemptResult } from "./target.js"

const send = <A, E, R>(
  admission: Admission<A, E, R>,
  { fiber, lane, now, restore }: { lane: Lane | undefined; fiber: RunningFiber; now: number; restore: Restore }
): Effect.Effect<AttemptResult<A, E>, never, R> => {
  const { target } = admission
  const { call: { deadline, tenant }, settings: { log } } = target
  const running = new RunningAttempt(target, { permits: admission.takePermits(), lane, fiber, now })
  /** Runs `next` once the events so far have been handled. With no handler that takes no step of the fiber. */
  const afterEvents = <X>(next: Effect.Effect<X, never, R>, waitUntil: number): Effect.Effect<X, never, R> => {
    const handled = publish(fiber, running.events.splice(0), { log, tenant, waitUntil })
    return handled === undefined ? next : Effect.zipRight(restore(handled), next)
  }
  const settle = (exit: Exit.Exit<A, E>): Effect.Effect<AttemptResult<A, E>, never, R> => {
    const result = running.settle(exit)
    return afterEvents(result, Exit.isSuccess(result) ? deadline.at : -Infinity)
  }
  return Effect.matchCauseEffect(afterEvents(running.run(restore), target.deadline.at), {
    onSuccess: settle,
    onFailure: (cause) => settle(Exit.failCause(cause))
  })
}

/** A success is reported here. A failure is reported by the retry loop, which knows what follows it. */
export const attempt = <A, E, R>(candidates: Candidates<A, E, R>): Effect.Effect<AttemptResult<A, E>, never, R> =>
  Effect.uninterruptibleMask((restore) =>
    withFiber((fiber) => {
      const admissions = new Admissions(candidates, restore)
      const proceed = (): Effect.Effect<AttemptResult<A, E>, never, R> => {
        const step = admissions.next()
        switch (step._tag) {
          case "Failed":
            return Effect.succeed(step)
          case "Admitted":
            return send(step.admission, { lane: candidates.lane, fiber, now: step.now, restore })
          case "Pending":
            return Effect.matchCauseEffect(step.wait, {
              onSuccess: proceed,
              onFailure: (cause) => (admissions.abandon(), Effect.failCause(cause))
            })
        }
      }
      return proceed()
    })
  )
