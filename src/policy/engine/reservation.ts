/**
 * The last step of admission, for what a synchronous guard cannot do, such as to book a request in a store. It runs
 * once every guard has admitted the request, so nothing is booked for a request that is still in a queue.
 */
import type * as Effect from "effect/Effect"
import type { Usage } from "../../failure/Failure.js"
import type { Permit, Rejected } from "./guard.js"

export interface Reservation extends Permit {
  readonly _tag: "Reserved"
  /** An output limit that the request must be sent with, to stay within what was reserved. */
  readonly maxTokens: number | undefined
  /** Ends the reservation before the attempt ends, as soon as the request has been answered. */
  settle(usage: Usage | undefined): void
  /** Runs after `release`, before the call goes on. */
  readonly record: Effect.Effect<void>
}

/** The request gives back its permits, waits, and is admitted afresh. */
export interface Postponed {
  readonly _tag: "Postponed"
  readonly wait: Effect.Effect<unknown>
}

/** It runs with interruption off, so it must bound its own time. */
export type Reserve = Effect.Effect<Reservation | Postponed | Rejected>
