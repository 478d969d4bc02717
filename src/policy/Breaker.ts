/**
 * A circuit breaker stops calls to a dependency that keeps failing, so that they fail or fall back at once and it gets
 * room to recover. Only Transient failures count: cancellations, bad requests and bad samples say nothing of its health.
 */
import * as Clock from "effect/Clock"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import * as Stream from "effect/Stream"
import type { Transient } from "../failure/Failure.js"
import * as check from "../util/check.js"
import { guard } from "./engine/ending.js"
import { emit } from "./events/telemetry.js"
import { BreakerCore } from "./guards/breaker/breaker.js"
import * as Circuit from "./guards/breaker/circuit.js"
import { asBreaker } from "./handles.js"
import { only, unnamed } from "./settings.js"

/** When a breaker opens and how it closes again. */
export interface Options {
  /** The dependency, as events name it. Default: the policy's name. */
  readonly name?: string | undefined
  /** Calls that must fail in a row. Default: 5, and up to 20 for a dependency that has been flaky. */
  readonly consecutiveFailures?: number | undefined
  /** The share of recent requests that must fail, from 0.01 to 1. Default: 0.6. */
  readonly failureRate?: number | undefined
  /** Recent requests needed before the rate counts, from 2 to 50. Default: 20. */
  readonly minimumRequests?: number | undefined
  /** The first break. Each failed probe doubles it. Default: 1 second. */
  readonly breakFor?: Duration.DurationInput | undefined
  /** The longest break. Default: 60 seconds, or `breakFor` if that is longer. */
  readonly maxBreak?: Duration.DurationInput | undefined
  /** Requests let through at once after a break. Default: 1. */
  readonly probes?: number | undefined
  /** Good probes that close it. Default: 1. */
  readonly successThreshold?: number | undefined
}

/** `HalfOpen` lets probes through and refuses the rest. */
export type State = "Closed" | "Open" | "HalfOpen"

/** Share one per dependency: one made per call never opens. */
export interface Breaker {
  readonly _tag: "Breaker"
  readonly name: string
  /** @internal */
  readonly core: BreakerCore
}

/** Makes a closed breaker. */
export const make = (options: Options = {}): Effect.Effect<Breaker> =>
  Effect.sync(() => asBreaker(new BreakerCore(options, unnamed)))

/** Runs an effect unless the breaker is open, in which case it fails with the reason `CircuitOpen`. */
export const protect: {
  (breaker: Breaker): <A, E, R>(self: Effect.Effect<A, E, R>) => Effect.Effect<A, E | Transient, R>
  <A, E, R>(self: Effect.Effect<A, E, R>, breaker: Breaker): Effect.Effect<A, E | Transient, R>
} = dual(
  2,
  <A, E, R>(self: Effect.Effect<A, E, R>, { core, name }: Breaker) => guard(self, only({ name, breaker: core }))
)

const stateAt = (circuit: Circuit.Circuit, now: number): State =>
  circuit._tag === "Open" && circuit.until <= now ? "HalfOpen" : circuit._tag

/** The state that a call would meet now. */
export const state = (self: Breaker): Effect.Effect<State> =>
  Effect.map(Clock.currentTimeMillis, (now) => stateAt(self.core.circuit, now))

/** The current state, then each change. `HalfOpen` comes with the first probe. A slow reader gets the last 64. */
export const changes = (self: Breaker): Stream.Stream<State> =>
  Stream.asyncPush<State>((emit) =>
    Effect.acquireRelease(
      Effect.map(state(self), (current) => {
        emit.single(current)
        return self.core.watch((circuit) => emit.single(circuit._tag))
      }),
      (stop) => Effect.sync(stop)
    ), { bufferSize: 64, strategy: "sliding" }).pipe(Stream.changes)

/** Opens the breaker for `duration`, or until it is reset. */
export const trip = (self: Breaker, duration: Duration.DurationInput = Infinity): Effect.Effect<void> =>
  Effect.flatMap(
    Clock.currentTimeMillis,
    (now) => emit(self.core.force({ _tag: "Open", until: now + check.limit("duration", duration), breaks: 0 }, now))
  )

/** Closes the breaker and forgets its history. */
export const reset = (self: Breaker): Effect.Effect<void> =>
  Effect.flatMap(Clock.currentTimeMillis, (now) => emit(self.core.force(Circuit.closed, now)))
