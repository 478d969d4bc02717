/** One guarded request: admitted by one of its candidates, sent, and settled. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { type Restore, type RunningFiber, withFiber } from "../../runtime/fiber.js"
import { once } from "../../runtime/once.js"
import { runUntil } from "../../runtime/Watchdog.js"
import { publish } from "../events/publish.js"
import type { Admission } from "./Admission.js"
import { Admissions, type Candidates } from "./admit.js"
import type { Lane } from "./Race.js"
import type { Reservation, Reserve } from "./reservation.js"
import { RunningAttempt } from "./RunningAttempt.js"
import type { AttemptResult } from "./target.js"

interface Sending {
  readonly lane: Lane | undefined
  readonly fiber: RunningFiber
  readonly now: number
  readonly restore: Restore
  readonly reservation?: Reservation
}

const send = <A, E, R>(
  admission: Admission<A, E, R>,
  { fiber, lane, now, reservation, restore }: Sending
): Effect.Effect<AttemptResult<A, E>, never, R> => {
  const { target } = admission
  const { call: { deadline, tenant }, settings: { log } } = target
  const permits = admission.takePermits()
  if (reservation !== undefined) permits.push(reservation)
  const running = new RunningAttempt(target, { permits, lane, fiber, now })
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

const reserveAndSend = <A, E, R>(
  reserve: Reserve,
  admission: Admission<A, E, R>,
  sending: Sending & { readonly again: Effect.Effect<AttemptResult<A, E>, never, R> }
): Effect.Effect<AttemptResult<A, E>, never, R> => {
  const { target } = admission
  const { timers } = target.call
  const giveBack = (): void => admission.release({ _tag: "Unsent", abandoned: false }, timers.now())
  return Effect.matchCauseEffect(reserve, {
    onFailure: (cause) => (giveBack(), Effect.failCause(cause)),
    onSuccess: (verdict): Effect.Effect<AttemptResult<A, E>, never, R> => {
      if (verdict._tag === "Reserved") {
        return Effect.ensuring(send(admission, { ...sending, now: timers.now(), reservation: verdict }), verdict.record)
      }
      giveBack()
      return verdict._tag === "Rejected"
        ? Effect.succeed({ _tag: "Failed", target, failure: verdict.failure(), rejection: verdict.kind })
        : sending.restore(Effect.zipRight(runUntil(verdict.wait, timers, target.deadline.at), sending.again))
    }
  })
}

/** Run it once. A success is reported here. A failure is reported by the retry loop, which knows what follows it. */
export const attempt = <A, E, R>(candidates: Candidates<A, E, R>): Effect.Effect<AttemptResult<A, E>, never, R> =>
  Effect.uninterruptibleMask(once((restore) =>
    withFiber((fiber) => {
      const admissions = new Admissions(candidates, restore)
      const proceed = (): Effect.Effect<AttemptResult<A, E>, never, R> => {
        const step = admissions.next()
        switch (step._tag) {
          case "Failed":
            return Effect.succeed(step)
          case "Admitted": {
            const { reserve } = step.admission.target.target
            const sending = { lane: candidates.lane, fiber, now: step.now, restore }
            return reserve === undefined
              ? send(step.admission, sending)
              : reserveAndSend(reserve, step.admission, { ...sending, again: attempt(candidates) })
          }
          case "Pending":
            return Effect.matchCauseEffect(step.wait, {
              onSuccess: proceed,
              onFailure: (cause) => (admissions.abandon(), Effect.failCause(cause))
            })
        }
      }
      return proceed()
    })
  ))
