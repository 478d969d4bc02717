/** The types of events. `Events` exports them. */
import type * as Duration from "effect/Duration"
import type * as Effect from "effect/Effect"
import type { Attempt, Failure, Phase, Reason } from "../../failure/Failure.js"

/**
 * What follows an attempt. `Nothing` follows a success, a cancellation, or a failure beside a hedge.
 *
 * @since 0.1.0
 * @category events
 */
export type Next = "Nothing" | "Retry" | "Repair" | "Correct" | "FallBack" | "GiveUp"

/**
 * A request ended.
 *
 * @since 0.1.0
 * @category events
 */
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
  /** Whom the call was made for. */
  readonly tenant?: string | undefined
}

/**
 * A call starts to wait. `Held` is for a wait that the provider stated to another call.
 *
 * @since 0.1.0
 * @category events
 */
export interface Waiting {
  readonly _tag: "Waiting"
  readonly provider: string
  readonly why: "Backoff" | "RetryAfter" | "Held" | "RateLimit"
  readonly delay: Duration.Duration
  /** Whom the call was made for. */
  readonly tenant?: string | undefined
}

/**
 * A call that has nowhere else to go starts to wait: for an outage to end, for a slot under the provider's learned
 * capacity, or for room in a quota that its headers state.
 *
 * @since 0.2.0
 * @category events
 */
export interface Queued {
  readonly _tag: "Queued"
  readonly provider: string
  readonly why: "Outage" | "Capacity" | "Quota"
  /** Whom the call was made for. */
  readonly tenant?: string | undefined
}

/**
 * A limit ended an attempt.
 *
 * @since 0.1.0
 * @category events
 */
export interface TimedOut {
  readonly _tag: "TimedOut"
  readonly provider: string
  readonly phase: Phase
  readonly limit: Duration.Duration
  /** Whom the call was made for. */
  readonly tenant?: string | undefined
}

/**
 * A guard turned a call away, so no request was sent.
 *
 * @since 0.1.0
 * @category events
 */
export interface Refused {
  readonly _tag: "Refused"
  readonly provider: string
  readonly failure: Failure
  /** Whom the call was made for. */
  readonly tenant?: string | undefined
}

/**
 * A chain left `provider` for the next one.
 *
 * @since 0.1.0
 * @category events
 */
export interface FellBack {
  readonly _tag: "FellBack"
  readonly provider: string
  readonly to: string
  readonly failure: Failure
  /** Whom the call was made for. */
  readonly tenant?: string | undefined
}

/**
 * A second request was sent, because the one to `provider` was slow.
 *
 * @since 0.1.0
 * @category events
 */
export interface Hedged {
  readonly _tag: "Hedged"
  readonly provider: string
  readonly to: string
  readonly after: Duration.Duration
  /** Whom the call was made for. */
  readonly tenant?: string | undefined
}

/**
 * A circuit breaker changed state.
 *
 * @since 0.1.0
 * @category events
 */
export interface BreakerChanged {
  readonly _tag: "BreakerChanged"
  readonly provider: string
  readonly state: "Closed" | "Open" | "HalfOpen"
  /** How long an open breaker stays open. */
  readonly delay?: Duration.Duration | undefined
  /** The failure that opened it. Left out when it was tripped by hand. */
  readonly reason?: Reason | undefined
  /** Whom the call that caused the change was made for. */
  readonly tenant?: string | undefined
  /** Set when it holds back only one key and model, of which this is a digest. */
  readonly partition?: string | undefined
}

/**
 * A call failed and got the last good value instead.
 *
 * @since 0.1.0
 * @category events
 */
export interface ServedStale {
  readonly _tag: "ServedStale"
  readonly provider: string
  readonly age: Duration.Duration
  readonly failure: Failure
  /** Whom the call was made for. */
  readonly tenant?: string | undefined
}

/**
 * A request goes out changed, to suit a provider that would reject it as it was.
 *
 * @since 0.2.0
 * @category models
 */
export interface Corrected {
  readonly _tag: "Corrected"
  readonly provider: string
  /** Such as `temperature was left out`. */
  readonly changes: ReadonlyArray<string>
  /** Whom the call was made for. */
  readonly tenant?: string | undefined
}

/**
 * Anything that a guard reports. Later releases may add kinds, so give a `switch` a default.
 *
 * @since 0.1.0
 * @category events
 */
export type Event =
  | Attempted
  | Waiting
  | TimedOut
  | Refused
  | FellBack
  | Hedged
  | BreakerChanged
  | ServedStale
  | Queued
  | Corrected

/**
 * Handles events in order. The call waits for it, though never past its deadline, so hand slow work to a queue.
 *
 * @since 0.1.0
 * @category events
 */
export type Handler<R = never> = (event: Event) => Effect.Effect<unknown, never, R>
