/** Tells when an effect is asleep on its `Clock`, which covers timeouts and schedules too. */
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"

const OriginalId = Symbol.for("effect-resilience/OriginalClock")

const withClock = <A, E, R>(use: (clock: Clock.Clock) => Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.withFiberRuntime<A, E, R>((fiber) => use(Context.get(fiber.currentDefaultServices, Clock.Clock)))

/** Calls `onChange` with 1 when a sleep inside `self` begins, and with -1 when it ends. */
export const observeSleeps = <A, E, R>(
  self: Effect.Effect<A, E, R>,
  onChange: (by: 1 | -1) => void
): Effect.Effect<A, E, R> =>
  withClock((clock) => {
    const sleep = (duration: Duration.Duration): Effect.Effect<void> =>
      Effect.acquireUseRelease(
        Effect.sync(() => onChange(1)),
        () => clock.sleep(duration),
        () => Effect.sync(() => onChange(-1))
      )
    return Effect.withClock(self, Object.assign(Object.create(clock) as Clock.Clock, { sleep, [OriginalId]: clock }))
  })

/** Hides the sleeps of `self` from an enclosing `observeSleeps`. */
export const unobserved = <A, E, R>(self: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  withClock((clock) => {
    const original: Clock.Clock | undefined = Reflect.get(clock, OriginalId)
    return original === undefined ? self : Effect.withClock(self, original)
  })
