/**
 * One time limit for a whole piece of work. Policies, chains and `Retry.schedule` inside it see how long is left, so
 * they skip waits that cannot fit and keep time for their fallbacks.
 */
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as FiberRef from "effect/FiberRef"
import { dual } from "effect/Function"
import { Transient } from "../failure/Failure.js"
import { Timers } from "../runtime/Timers.js"
import { Watchdog } from "../runtime/Watchdog.js"
import * as check from "../util/check.js"
import { seconds } from "../util/words.js"
import { currentFrame, type Frame, shorten } from "./engine/frame.js"

const passed = (millis: number): Transient =>
  new Transient({
    reason: "Timeout",
    phase: "deadline",
    message: `Timed out: the ${seconds(millis)} deadline passed. To wait longer, raise it.`
  })

/** Interrupts an effect that outlasts `duration`, and fails with a Timeout. It can only shorten an outer deadline. */
export const within: {
  (duration: Duration.DurationInput): <A, E, R>(self: Effect.Effect<A, E, R>) => Effect.Effect<A, E | Transient, R>
  <A, E, R>(self: Effect.Effect<A, E, R>, duration: Duration.DurationInput): Effect.Effect<A, E | Transient, R>
} = dual(
  2,
  <A, E, R>(self: Effect.Effect<A, E, R>, duration: Duration.DurationInput) =>
    Effect.withFiberRuntime<A, E | Transient, R>((fiber) => {
      const timers = new Timers(fiber)
      const outer = fiber.getFiberRef(currentFrame)
      // Zero is allowed: time that another process passed on may have run out on the way.
      const millis = duration === Infinity || duration === Duration.infinity
        ? Infinity
        : check.delay("deadline", duration)
      const deadline = shorten(outer.deadline, timers.now(), millis)
      if (deadline.at <= timers.now()) return Effect.fail(passed(deadline.millis))
      const frame: Frame = { deadline, exhaust: (error) => outer.exhaust(error) }
      const watchdog = new Watchdog(timers)
      watchdog.set("whole", { phase: "deadline", ...deadline })
      return Effect.flatMap(
        Effect.uninterruptibleMask((restore) => watchdog.run(Effect.locally(self, currentFrame, frame), restore)),
        (exit): Effect.Effect<A, E | Transient> =>
          Exit.isFailure(exit) && watchdog.caused(exit.cause) ? Effect.fail(passed(deadline.millis)) : exit
      )
    })
)

/** The time left, or `Duration.infinity` with no deadline. Send this to another process, since clocks differ. */
export const remaining: Effect.Effect<Duration.Duration> = Effect.zipWith(
  FiberRef.get(currentFrame),
  Clock.currentTimeMillis,
  ({ deadline }, now) => Duration.millis(deadline.at - now)
)
