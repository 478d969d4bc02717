/**
 * One time limit for a whole piece of work. Policies, chains and `Retry.schedule` inside it see how long is left, so
 * they skip waits that cannot fit and keep time for their fallbacks.
 */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import type { Transient } from "../failure/Failure.js"
import { withFiber } from "../runtime/fiber.js"
import { readLocal } from "../runtime/fiberLocal.js"
import { Timers } from "../runtime/Timers.js"
import { DeadlineScope } from "./engine/DeadlineScope.js"
import { currentFrame } from "./engine/frame.js"

const withinEffect = <A, E, R>(
  self: Effect.Effect<A, E, R>,
  duration: Duration.DurationInput
): Effect.Effect<A, E | Transient, R> =>
  withFiber((fiber) => new DeadlineScope(fiber, duration).run(self, (failure): E | Transient => failure))

const withinStream = <A, E, R>(
  self: Stream.Stream<A, E, R>,
  duration: Duration.DurationInput
): Stream.Stream<A, E | Transient, R> =>
  Stream.fromPull(withFiber((fiber) => {
    const scope = new DeadlineScope(fiber, duration)
    return Effect.map(Stream.toPull(self), (pull) => scope.run(pull, Option.some<E | Transient>))
  }))

/** On Effect 3 an effect is also a stream, so it is tested first. */
type Limited<Self> = [Self] extends [Effect.Effect<infer A, infer E, infer R>] ? Effect.Effect<A, E | Transient, R>
  : [Self] extends [Stream.Stream<infer A, infer E, infer R>] ? Stream.Stream<A, E | Transient, R>
  : never

/**
 * Interrupts an effect or a stream that outlasts `duration`, and fails with a Timeout. A model call inside it fails as
 * at its chain's own deadline, with its attempts, usage and partial text. It can only shorten an outer deadline.
 *
 * @since 0.1.0
 * @category combinators
 */
export const within: {
  (
    duration: Duration.DurationInput
  ): <Self extends Effect.Effect<any, any, any> | Stream.Stream<any, any, any>>(self: Self) => Limited<Self>
  <A, E, R>(self: Effect.Effect<A, E, R>, duration: Duration.DurationInput): Effect.Effect<A, E | Transient, R>
  <A, E, R>(self: Stream.Stream<A, E, R>, duration: Duration.DurationInput): Stream.Stream<A, E | Transient, R>
} = dual(
  2,
  <A, E, R>(self: Stream.Stream<A, E, R>, duration: Duration.DurationInput) =>
    Effect.isEffect(self) ? withinEffect(self, duration) : withinStream(self, duration)
)

/**
 * The time left, or `Duration.infinity` with no deadline. Send this to another process, since clocks differ.
 *
 * @since 0.1.0
 * @category getters
 */
export const remaining: Effect.Effect<Duration.Duration> = withFiber((fiber) =>
  Effect.succeed(Duration.millis(readLocal(fiber, currentFrame).deadline.at - new Timers(fiber).now()))
)
