/** The state of one call, and of its targets. Nothing here outlives the call or is shared with another. */
import type * as Cause from "effect/Cause"
import type * as Effect from "effect/Effect"
import type { Attempt, Failure, Phase } from "../../failure/Failure.js"
import type { Step } from "../../runtime/schedule.js"
import type { Timers } from "../../runtime/Timers.js"
import { emit } from "../events/publish.js"
import type { Event } from "../events/types.js"
import type { AttemptContext } from "./AttemptContext.js"
import type { Deadline, Frame } from "./frame.js"
import type { Guard, Rejected } from "./guard.js"
import type { Reserve } from "./reservation.js"
import type { Partition, Settings } from "./settings.js"

/** One place that a call can go. */
export interface Target<A, E, R> {
  readonly settings: Settings<E>
  readonly run: (attempt: AttemptContext) => Effect.Effect<A, E, R>
  /** Whether `run` reports its progress, so that the phase timeouts apply. It then has a fiber of its own. */
  readonly phased?: boolean | undefined
  /** The guards for this call's key and model. Default: those of `settings`. */
  readonly partition?: Partition | undefined
  /** Finds the partition before each attempt, where the key can change. */
  readonly findPartition?: Effect.Effect<Partition, never, R> | undefined
  /** Estimates the tokens that a request will use. It is called only if a guard asks. */
  readonly tokens?: (() => number) | undefined
  /** Books each request after the guards have admitted it. */
  readonly reserve?: Reserve | undefined
  /** Whether the request is safe to send again after this failure. Without a failure: whether it can be hedged. */
  readonly repeatable?: ((failure?: Failure) => boolean) | undefined
  /** Is asked after each Permanent failure, and may change the request if it can be sent again. */
  readonly correct?:
    | ((failure: Failure, state: { readonly canRetry: boolean }) => Effect.Effect<Correction, never, R>)
    | undefined
}

/** `MoveOn` goes to the next tier whatever the route says, for a failure that the caller did not cause. */
export type Correction = "Corrected" | "MoveOn" | "Uncorrected"

export interface Call {
  readonly id: number
  readonly tenant: string | undefined
  readonly ambientGuards: ReadonlyArray<Guard>
  readonly timers: Timers
  readonly outer: Frame
  readonly deadline: Deadline
  readonly startedAt: number
  readonly attempts: Array<Attempt>
  /** When the latest of the outages that it has met began. Its patience counts from then. */
  outageAt: number
}

export interface Succeeded<A> {
  readonly _tag: "Succeeded"
  readonly value: A
  readonly name: string
  readonly tier: number
}

/** A request that failed, or that a guard rejected. */
export interface Failed<E> {
  readonly _tag: "Failed"
  readonly target: TargetState<any, E, any>
  readonly failure: Failure
  /** The effect's own failure. Undefined when a guard rejected the request or a timeout ended it. */
  readonly cause?: Cause.Cause<E> | undefined
  /** Undefined when no request was sent. */
  readonly attempt?: Attempt | undefined
  readonly rejection?: Rejected["kind"] | undefined
  /** Part of the answer reached the caller, so nothing may be tried again. */
  readonly delivered?: boolean | undefined
  /** A policy further in has already retried it. */
  readonly exhausted?: boolean | undefined
  /** The cause lies elsewhere than with the target. */
  readonly excused?: boolean | undefined
  /** It is an error whose body stalled. */
  readonly stalled?: boolean | undefined
  /** Whether its event has been sent. */
  reported?: boolean
}

export type AttemptResult<A, E> = Succeeded<A> | Failed<E>

/** What a call has spent on one target. */
export class TargetState<A, E, R> {
  /** A `Deferred` target was passed over for now. The call comes back to it when it has run out of others. */
  status: "Open" | "Deferred" | "Left" = "Open"
  /** Whether the call has a fallback to go to from here. */
  hasAlternative = false
  /** When its attempts are stopped. */
  deadline: Deadline
  /** The end of its share of the call's deadline. */
  share: Deadline
  /** Its own `deadline` option, which counts from when the call first turns to it. */
  ownDeadline: Deadline | undefined
  partition: Partition
  attemptsMade = 0
  extrasMade = 0
  running = 0
  /** The end of its backoff. */
  notBefore = -Infinity
  /** Whether the next attempt repairs or corrects the last, and so belongs on this target. */
  isAmending = false
  wasCorrected = false
  /** Whether its failure moves the call on whatever the route says. */
  mustMoveOn = false
  /** Whether a failure of this call has been held against the target. */
  blamed = false
  step: Step<number> | undefined
  /** The last request that failed. */
  last: Failed<E> | undefined
  /** A failure that the retry loop has yet to act on. */
  undecided: Failed<E> | undefined
  /** The failure with which the call left it. */
  ending: Failed<E> | undefined
  /** The limit that ended every attempt so far, or false once one has ended another way. */
  sameTimeout: Phase | false | undefined
  private estimate: number | undefined
  readonly call: Call
  readonly target: Target<A, E, R>
  readonly settings: Settings<E>
  readonly tier: number

  constructor(call: Call, target: Target<A, E, R>, tier: number) {
    this.call = call
    this.target = target
    this.settings = target.settings
    this.tier = tier
    this.partition = target.partition ?? target.settings.partition
    this.deadline = this.share = call.deadline
  }

  get guards(): ReadonlyArray<Guard> {
    const { call: { ambientGuards }, partition: { guards } } = this
    return ambientGuards.length === 0 ? guards : [...guards, ...ambientGuards]
  }

  get tokens(): number {
    return this.estimate ??= this.target.tokens?.() ?? 0
  }

  /** Passes it over for now. When the call comes back, no time is kept for others, since they have had their turn. */
  defer(): void {
    const { hedging, isPatient } = this.settings
    this.status = this.hasAlternative && (isPatient || hedging !== undefined) ? "Deferred" : "Left"
    this.hasAlternative = false
    this.deadline = this.share = this.ownDeadline ?? this.call.deadline
  }

  /** Publishes an event about this target. Its handlers cannot hold the call past its deadline. */
  emit(event: Event | undefined): Effect.Effect<void> {
    return emit(event, { log: this.settings.log, tenant: this.call.tenant, waitUntil: this.call.deadline.at })
  }
}
