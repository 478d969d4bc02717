/** Intercepts the sleeps of an effect on its `Clock`, which covers timeouts and schedules too. */
import type * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { clockOf } from "./clock.js"
import { withFiber } from "./fiber.js"

const OriginalId = Symbol.for("effect-resilience/OriginalClock")

const withClock = <A, E, R>(use: (clock: Clock.Clock) => Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  withFiber((fiber) => use(clockOf(fiber)))

/** Passes each sleep inside `self` through `wrap`, with its length. */
export const wrapSleeps = <A, E, R>(
  self: Effect.Effect<A, E, R>,
  wrap: (sleep: Effect.Effect<void>, millis: number) => Effect.Effect<void>
): Effect.Effect<A, E, R> =>
  withClock((clock) => {
    const sleep = (duration: Duration.Duration): Effect.Effect<void> =>
      wrap(clock.sleep(duration), Duration.toMillis(duration))
    return Effect.withClock(self, Object.assign(Object.create(clock) as Clock.Clock, { sleep, [OriginalId]: clock }))
  })

/** Hides the sleeps of `self` from an enclosing `wrapSleeps`. */
export const unobserved = <A, E, R>(self: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  withClock((clock) => {
    const original: Clock.Clock | undefined = Reflect.get(clock, OriginalId)
    return original === undefined ? self : Effect.withClock(self, original)
  })
