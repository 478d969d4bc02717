/**
 * The one interface between the engine and its guards. Every method is synchronous, and takes the time by `Timers.now`.
 *
 * Before a request is sent, the engine runs every guard's `check`. Then it calls `acquire` and polls the permit, one
 * guard after another. After any wait it starts over, since anything may have changed meanwhile.
 */
import type { Failure, Usage } from "../../failure/Failure.js"
import type { Cancel } from "../../runtime/Timers.js"
import type { Event } from "../events/types.js"

export interface Guard {
  /** Says why no request should be sent now. It has no side effects, so the engine may ask at any time. */
  check?(request: Request, now: number): Rejected | Cooldown | undefined
  /** Takes a slot, a place in a queue, or merely an interest in how the request ends. */
  acquire?(request: Request, now: number): Permit | undefined
  /** Decides on a retry or a hedge. `Elsewhere` sends the call to its fallback first, and lets it come back. */
  allowExtra?(request: Request, now: number): "Allowed" | "Elsewhere" | "Denied"
  /** Whether to make one more attempt than `maxAttempts`. */
  grantsAttempt?(request: Request, last: { readonly failure: Failure; readonly canFallBack: boolean }): boolean
  /** Hears that a call is leaving the target after the target failed it. */
  onGiveUp?(now: number): Event | undefined
  /** Calls `wake` whenever `check` may answer differently, so that waiting calls look again. */
  watch?(wake: () => void): Cancel
  /** What is wrong with the target, if this guard knows of anything. */
  condition?(now: number): Condition | undefined
  /** Hears that a person, or another process, has ended a break or a cooldown. The next request should be let through. */
  lift?(what: "Break" | "Cooldown", now: number): void
}

/** A permit for one request. */
export interface Permit {
  /** Undefined when the request may be sent. Call `request.wake` to be polled again before the wait ends. */
  poll?(now: number): Rejected | Cooldown | Wait | undefined
  onSend?(now: number): Event | undefined
  /** Hears the headers of every HTTP response. */
  onHeaders?(head: ResponseHead, now: number): void
  /** Hears a stream's first content. */
  onContent?(now: number): Event | undefined
  /** Called exactly once. */
  release(outcome: Outcome, now: number): Event | undefined | void
}

/** A request that is about to be sent, as guards see it. */
export interface Request {
  /** The target's name. */
  readonly name: string
  /** Numbers the calls of this process in the order that they began. */
  readonly callId: number
  readonly callStartedAt: number
  readonly tenant: string | undefined
  /** Stands for the key and the model that the request uses. */
  readonly partition: string | undefined
  /** The target's own guards for that key and model. */
  readonly guards: ReadonlyArray<Guard>
  /** The tokens that the request is expected to use. */
  readonly tokens: number
  readonly attemptsMade: number
  readonly attemptsLeft: number
  /** The retries and hedges that this call was allowed so far. */
  readonly extrasMade: number
  readonly deadlineAt: number
  readonly maxRetryAfterMillis: number
  /** The `hold` option. Undefined when it is off. */
  readonly hold: HoldSettings | undefined
  readonly isHedge: boolean
  /** Whether the call has a fallback to go to. */
  readonly hasAlternative: boolean
  /** Whether the call would rather wait than be rejected: its policy is patient, and it has nowhere else to go. */
  readonly isPatient: boolean
  /** Whether it would also wait for an outage to end. */
  readonly awaitsRecovery: boolean
  /** When the call stops waiting for an outage that began at `outageAt`. */
  patienceEndsAt(outageAt: number): number
  wake(): void
}

export interface ResponseHead {
  readonly status: number
  readonly headers: Readonly<Record<string, string>>
  /** The verdict on an error whose headers state a wait. Its body may yet change that verdict. */
  readonly provisional: Failure | undefined
  /** Milliseconds since the epoch, for headers that state a date. */
  readonly wallNow: number
}

export interface HoldSettings {
  /** Undefined when the user left the length of a quota's cooldown to us. */
  readonly quotaMillis: number | undefined
  /** A cooldown up to this long is taken at its word. A longer one is tested by other requests. */
  readonly trustedMillis: { readonly stated: number; readonly quota: number }
}

/** The request may not be sent. */
export interface Rejected {
  readonly _tag: "Rejected"
  /**
   * `Unavailable`: try the other targets, and come back to wait for this one if they fail.
   * `Refused`: leave this target. `Final`: end the call.
   */
  readonly kind: "Unavailable" | "Refused" | "Final"
  /** A function, since most rejections are never shown to anyone. */
  readonly failure: () => Failure
}

/** Why a call waits, for its events. */
export type WaitReason = "Held" | "RateLimit" | "Outage" | "Capacity" | "Quota"

/** The request must wait, and keeps the permits that it has. */
export interface Wait {
  readonly _tag: "Wait"
  /** When to ask again, unless woken. */
  readonly until: number
  readonly why?: WaitReason | undefined
  /** When the wait is expected to end, if that is known. */
  readonly expectedAt?: number | undefined
}

/** The request must wait, and gives back the permits that it got after this guard's. */
export interface Cooldown extends Omit<Wait, "_tag"> {
  readonly _tag: "Cooldown"
  /** What the call fails with if it will wait no more. */
  readonly failure: () => Failure
}

/** How a permit's request ended. */
export type Outcome = Unsent | Succeeded | Failed | Cancelled

export interface Unsent {
  readonly _tag: "Unsent"
  /** Whether its caller gave up while it waited. */
  readonly abandoned: boolean
}

export interface Sent {
  /** Until the answer, or until a stream's first content. */
  readonly latencyMillis: number
  readonly usage: Usage | undefined
  /** Whether a request to another target, sent later, answered first. */
  readonly overtaken: boolean
}

export interface Succeeded extends Sent {
  readonly _tag: "Succeeded"
}

export interface Failed extends Sent {
  readonly _tag: "Failed"
  readonly failure: Failure
  /** Whether the cause lies elsewhere than with the target, as with a slow reader or a stale socket. */
  readonly excused: boolean
  /** Whether the target has failed this call before. */
  readonly repeated: boolean
}

export interface Cancelled extends Sent {
  readonly _tag: "Cancelled"
}

/** Something that is wrong with a target. */
export interface Condition {
  readonly state: "Slow" | "Throttled" | "Down" | "Rejected"
  readonly reason?: Failure["reason"] | undefined
  /** When the target is next tried. */
  readonly until?: number | undefined
}
