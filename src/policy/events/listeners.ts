/** Runs the handlers of events, so that none of them can harm or hold the call that raised the event. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import { interruptNow, observe, pollNow, type RunningFiber, startNow } from "../../runtime/fiber.js"
import { fiberLocalSet } from "../../runtime/fiberLocal.js"
import { Timers } from "../../runtime/Timers.js"
import type { Event, Handler } from "./types.js"

export const currentListeners = fiberLocalSet<Handler>("currentListeners")

/** A handler that its call has stopped waiting for is interrupted after this long. */
const graceMillis = 10_000

/** Gives an event to each handler in turn. */
export const handle = (listeners: ReadonlyArray<Handler>, event: Event): Effect.Effect<void> =>
  Effect.forEach(listeners, (listener) =>
    Effect.catchAllCause(
      Effect.suspend(() => listener(event)),
      (cause) => Cause.isInterruptedOnly(cause) ? Effect.void : Effect.logError("An event handler died", cause)
    ), { discard: true })

/**
 * Starts `work` at once in a fiber of its own. Returns the wait for it, or undefined if there is nothing to wait for.
 * The wait ends at `waitUntil` at the latest, and the work goes on if it has not finished by then.
 */
export const startHandlers = (
  parent: RunningFiber,
  work: Effect.Effect<void>,
  waitUntil: number
): Effect.Effect<unknown> | undefined => {
  const fiber = startNow(parent, work)
  if (pollNow(fiber) !== undefined) return undefined
  const timers = new Timers(parent)
  const waitMillis = waitUntil - timers.now()
  const letGo = (): void => {
    if (pollNow(fiber) === undefined) fiber.addObserver(timers.alarm(graceMillis, () => interruptNow(fiber)))
  }
  if (waitMillis <= 0) return (letGo(), undefined)
  const finished = timers.sleep(waitMillis, (wake) => observe(fiber, wake))
  return Effect.ensuring(finished, Effect.sync(letGo))
}
