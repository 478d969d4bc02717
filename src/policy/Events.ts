/**
 * What the guards did, as typed events. Each one also feeds Effect's logs, metrics and the current span. None holds
 * a key or a prompt.
 */
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import { dual } from "effect/Function"
import * as Layer from "effect/Layer"
import type { Attempt, Failure, Phase } from "../failure/Failure.js"
import { currentListeners } from "./engine/ambient.js"
import { summary } from "./events/summary.js"

/** What follows an attempt. `Nothing` follows a success, a cancellation, or a failure beside a hedge. */
export type Next = "Nothing" | "Retry" | "Repair" | "Correct" | "FallBack" | "GiveUp"

/** A request ended. */
export interface Attempted extends Attempt {
  readonly _tag: "Attempted"
  /** The same for every attempt of one call, and unique in this process. */
  readonly callId: number
  /** Infinity when a Schedule decides. */
  readonly maxAttempts: number
  readonly failure?: Failure | undefined
  readonly next: Next
  /** The wait before the next attempt on this provider. */
  readonly delay?: Duration.Duration | undefined
  /** How far chance moved that wait. */
  readonly jitter?: Duration.Duration | undefined
}

/** A call starts to wait. `Held` is for a wait that the provider stated to another call. */
export interface Waiting {
  readonly _tag: "Waiting"
  readonly provider: string
  readonly why: "Backoff" | "RetryAfter" | "Held" | "RateLimit"
  readonly delay: Duration.Duration
}

/** A limit ended an attempt. */
export interface TimedOut {
  readonly _tag: "TimedOut"
  readonly provider: string
  readonly phase: Phase
  readonly limit: Duration.Duration
}

/** A guard turned a call away, so no request was sent. */
export interface Refused {
  readonly _tag: "Refused"
  readonly provider: string
  readonly failure: Failure
}

/** A chain left `provider` for the next one. */
export interface FellBack {
  readonly _tag: "FellBack"
  readonly provider: string
  readonly to: string
  readonly failure: Failure
}

/** A second request was sent, because the one to `provider` was slow. */
export interface Hedged {
  readonly _tag: "Hedged"
  readonly provider: string
  readonly to: string
  readonly after: Duration.Duration
}

/** A circuit breaker changed state. */
export interface BreakerChanged {
  readonly _tag: "BreakerChanged"
  readonly provider: string
  readonly state: "Closed" | "Open" | "HalfOpen"
  /** How long an open breaker stays open. */
  readonly delay?: Duration.Duration | undefined
}

/** A call failed and got the last good value instead. */
export interface ServedStale {
  readonly _tag: "ServedStale"
  readonly provider: string
  readonly age: Duration.Duration
  readonly failure: Failure
}

/** Anything that a guard reports. Later releases may add kinds, so give a `switch` a default. */
export type Event = Attempted | Waiting | TimedOut | Refused | FellBack | Hedged | BreakerChanged | ServedStale

/** Handles events in the fiber that raises them, in order: hand slow work to a queue. */
export type Handler<R = never> = (event: Event) => Effect.Effect<unknown, never, R>

const adding = <R>(handler: Handler<R>): Effect.Effect<ReadonlyArray<Handler>, never, R> =>
  Effect.zipWith(Effect.context<R>(), FiberRef.get(currentListeners), (context, outer) => [
    ...outer,
    // A handler that makes guarded calls of its own must not hear about them.
    (event: Event) =>
      Effect.suspend(() => handler(event)).pipe(
        Effect.provide(context),
        Effect.locally(currentListeners, outer),
        Effect.catchAllDefect((defect) => Effect.logError("An event handler died", defect))
      )
  ])

/** Hands every event raised inside an effect to `handler`. */
export const subscribe: {
  <R2>(handler: Handler<R2>): <A, E, R>(self: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R | R2>
  <A, E, R, R2>(self: Effect.Effect<A, E, R>, handler: Handler<R2>): Effect.Effect<A, E, R | R2>
} = dual(
  2,
  <A, E, R, R2>(self: Effect.Effect<A, E, R>, handler: Handler<R2>) =>
    Effect.flatMap(adding(handler), (listeners) => Effect.locally(self, currentListeners, listeners))
)

/** Hands every event of the program that it is provided to to `handler`. */
export const layer = <R>(handler: Handler<R>): Layer.Layer<never, never, R> =>
  Layer.scopedDiscard(Effect.flatMap(adding(handler), (listeners) => Effect.locallyScoped(currentListeners, listeners)))

/** One line for a person to read. */
export const describe = (event: Event): string => `${event.provider}: ${summary(event)}`
