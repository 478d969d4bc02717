/**
 * A circuit breaker stops calls to a dependency that keeps failing, so that they fail or fall back at once and it gets
 * room to recover. Only Transient failures count: cancellations, bad requests and bad samples say nothing of its health.
 */
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import * as Stream from "effect/Stream"
import type { Transient } from "../failure/Failure.js"
import { monotonicNow } from "../runtime/Timers.js"
import * as check from "../util/check.js"
import { protect as protectTarget } from "./engine/protect.js"
import { unnamed } from "./engine/settings.js"
import { emit } from "./events/publish.js"
import * as Circuit from "./guards/breaker/circuit.js"
import { CircuitBreaker } from "./guards/breaker/CircuitBreaker.js"
import { asBreaker, type Breaker } from "./guards/breaker/handle.js"
import type { Options } from "./guards/breaker/options.js"

export { type Breaker, TypeId } from "./guards/breaker/handle.js"
export type { Options }

/**
 * `HalfOpen` lets probes through and refuses the rest.
 *
 * @since 0.1.0
 * @category models
 */
export type State = "Closed" | "Open" | "HalfOpen"

/**
 * Makes a closed breaker.
 *
 * @since 0.1.0
 * @category constructors
 */
export const make = (options: Options = {}): Effect.Effect<Breaker> =>
  Effect.sync(() => asBreaker(new CircuitBreaker(options, { name: unnamed, profile: "Plain" })))

/**
 * Runs an effect unless the breaker is open, in which case it fails with the reason `CircuitOpen`.
 *
 * @since 0.1.0
 * @category combinators
 */
export const protect: {
  (breaker: Breaker): <A, E, R>(self: Effect.Effect<A, E, R>) => Effect.Effect<A, E | Transient, R>
  <A, E, R>(self: Effect.Effect<A, E, R>, breaker: Breaker): Effect.Effect<A, E | Transient, R>
} = dual(
  2,
  <A, E, R>(self: Effect.Effect<A, E, R>, { settings }: Breaker) => protectTarget({ settings, run: () => self })
)

const stateAt = (circuit: Circuit.Circuit, now: number): State =>
  circuit._tag === "Open" && circuit.until <= now ? "HalfOpen" : circuit._tag

/**
 * The state that a call would meet now.
 *
 * @since 0.1.0
 * @category getters
 */
export const state = (self: Breaker): Effect.Effect<State> =>
  Effect.map(monotonicNow, (now) => stateAt(self.guard.circuit, now))

/**
 * The current state, then each change. `HalfOpen` comes with the first probe. A slow reader gets the last 64.
 *
 * @since 0.1.0
 * @category getters
 */
export const changes = (self: Breaker): Stream.Stream<State> =>
  Stream.asyncPush<State>((emit) =>
    Effect.acquireRelease(
      Effect.map(state(self), (current) => {
        emit.single(current)
        return self.guard.watch(() => emit.single(self.guard.circuit._tag))
      }),
      (stop) => Effect.sync(stop)
    ), { bufferSize: 64, strategy: "sliding" }).pipe(Stream.changes)

const force = (
  { guard, settings: { log } }: Breaker,
  circuitAt: (now: number) => Circuit.Circuit
): Effect.Effect<void> =>
  Effect.flatMap(monotonicNow, (now) => emit(guard.force(circuitAt(now), now), { log, waitUntil: Infinity }))

/**
 * Opens the breaker for `duration`, or until it is reset.
 *
 * @since 0.1.0
 * @category combinators
 */
export const trip = (self: Breaker, duration: Duration.DurationInput = Infinity): Effect.Effect<void> =>
  force(self, (now) => ({ _tag: "Open", until: now + check.limit("duration", duration), breaks: 0 }))

/**
 * Closes the breaker and forgets its history.
 *
 * @since 0.1.0
 * @category combinators
 */
export const reset = (self: Breaker): Effect.Effect<void> => force(self, () => Circuit.closed)
