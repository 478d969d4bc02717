/** What guarded code inherits from the guards around it. */
import type { Failure, Phase } from "../../failure/Failure.js"
import { fiberLocal } from "../../runtime/fiberLocal.js"
import type { ResponseHead } from "./guard.js"

export interface Deadline {
  /** When it passes, by `Timers.now`. */
  readonly at: number
  /** The duration that the user configured, for messages. */
  readonly millis: number
  /**
   * Set by `Deadline.within`. A call that ends itself at this deadline says so here, and is then given the time to
   * report its own failure, which has its attempts. It calls the function that it gets when it ends.
   */
  readonly takeOver?: (() => (failure: Failure | undefined) => void) | undefined
}

/** How an HTTP call reports its progress, so that each wait gets its own limit. */
export interface Progress {
  /** The limit on connecting, which a transport may also need to enforce. */
  readonly connectMillis: number
  /** Starts a wait on the wire, ending the one before. */
  expect(phase: Extract<Phase, "connect" | "firstByte" | "idle"> | "body"): void
  /** Starts the wait for the next piece of content. */
  expectContent(): void
  /** Ends both waits, while the reader and not the server is the slow one. */
  pauseTimeouts(): void
  /** Reports a response's headers. An error comes with a way to classify it, in case its body never ends. */
  onHeaders(head: Pick<ResponseHead, "status" | "headers">, classifyFromHeaders?: (now: number) => Failure): void
  /** Takes what to do when the attempt is over, however it ends. It costs far less than a finalizer. */
  onEnd(finalizer: () => void): void
}

export interface Frame {
  readonly deadline: Deadline
  /** Tells the innermost attempt that retries were already spent on this error. */
  exhaust(error: unknown): void
}

export const currentFrame = fiberLocal<Frame>("currentFrame", {
  deadline: { at: Infinity, millis: Infinity },
  exhaust: () => {}
})

/** An inner deadline can only shorten an outer one. */
export const shorten = (outer: Deadline, now: number, millis: number): Deadline =>
  now + millis < outer.at ? { at: now + millis, millis } : outer
