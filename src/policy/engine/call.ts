/** The state of one call. Nothing here outlives it or is shared with another. */
import type * as Cause from "effect/Cause"
import type * as Effect from "effect/Effect"
import type { Attempt, Failure, Phase } from "../../failure/Failure.js"
import type { Step } from "../../runtime/schedule.js"
import type { Timers } from "../../runtime/Timers.js"
import type { Guards } from "../settings.js"
import type { Advisor } from "./ambient.js"
import type { Try } from "./AttemptContext.js"
import type { Deadline, Frame } from "./frame.js"

/** One provider's part in a call. */
export interface Leg<A, E, R> {
  readonly guards: Guards<E>
  readonly run: (attempt: Try) => Effect.Effect<A, E, R>
  /** Whether `run` reports its progress, so that the phase limits apply. It then has a fiber, and FiberRefs, of its own. */
  readonly phased?: boolean | undefined
  /** The tokens that a request is expected to use. */
  readonly tokens?: number | undefined
  /** Whether the request is safe to send again after this failure. Without a failure: whether it can be hedged. */
  readonly repeatable?: ((failure?: Failure) => boolean) | undefined
  /** Changes the request after a Permanent failure, and yields whether it did. */
  readonly correct?: ((failure: Failure) => Effect.Effect<boolean, never, R>) | undefined
}

export interface Hit<A> {
  readonly _tag: "Hit"
  readonly value: A
  /** The position of the leg that answered. */
  readonly index: number
}

export interface Miss<E> {
  readonly _tag: "Miss"
  readonly failure: Failure
  /** The effect's own failure. Undefined when a guard refused or ended the attempt. */
  readonly cause: Cause.Cause<E> | undefined
  /** Undefined for a refusal. */
  readonly attempt: Attempt | undefined
  /** Part of the answer reached the caller, so nothing may be tried again. */
  readonly delivered: boolean
  /** A policy further in has already retried it. */
  readonly exhausted: boolean
  /** Whether its event has been sent. */
  reported: boolean
}

export type Outcome<A, E> = Hit<A> | Miss<E>

export interface Call {
  readonly id: number
  readonly advisors: ReadonlyArray<Advisor>
  readonly timers: Timers
  readonly outer: Frame
  readonly deadline: Deadline
  readonly startedAt: number
  readonly attempts: Array<Attempt>
  readonly movesOn: (failure: Failure) => boolean
}

/** What a call has spent on one provider. */
export class Turn<A, E, R> {
  /** This provider's share of the call's deadline. */
  deadline: Deadline
  made = 0
  /** Retries and hedges drawn from the budget. */
  spent = 0
  /** Whether the breaker has heard of this call's failure. */
  counted = false
  corrected = false
  step: Step<number> | undefined
  /** The last request that failed. */
  last: Miss<E> | undefined
  /** The limit that ended every attempt so far, or false once one has ended another way. */
  sameTimeout: Phase | false | undefined
  readonly call: Call
  readonly leg: Leg<A, E, R>
  readonly index: number
  readonly next: Turn<A, E, R> | undefined

  constructor(call: Call, leg: Leg<A, E, R>, index: number, next: Turn<A, E, R> | undefined) {
    this.call = call
    this.leg = leg
    this.index = index
    this.next = next
    this.deadline = call.deadline
  }

  /** Draws one extra request from the budget, if there is a budget. */
  withdraw(): boolean {
    const granted = this.leg.guards.budget?.withdraw(this.call.timers.now(), this.spent) ?? true
    if (granted) this.spent++
    return granted
  }
}

export const refusal = (failure: Failure): Miss<never> => ({
  _tag: "Miss",
  failure,
  cause: undefined,
  attempt: undefined,
  delivered: false,
  exhausted: false,
  reported: false
})
