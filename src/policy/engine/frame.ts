/** What guarded code inherits from the guards around it. */
import * as FiberRef from "effect/FiberRef"
import { globalValue } from "effect/GlobalValue"
import type { Failure, Phase } from "../../failure/Failure.js"

export interface Deadline {
  /** When it passes, by `Clock`. */
  readonly at: number
  /** The duration that the user configured, for messages. */
  readonly millis: number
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
  rest(): void
  /** Takes the way to judge an error by its status and headers, which say enough if its body never ends. */
  presume(judge: (now: number) => Failure, statesWait: boolean): void
  /** Takes what to do when the attempt is over, however it ends. It costs far less than a finalizer. */
  onEnd(ending: () => void): void
}

export interface Frame {
  readonly deadline: Deadline
  /** Tells the innermost attempt that retries were already spent on this error. */
  exhaust(error: unknown): void
}

const root: Frame = { deadline: { at: Infinity, millis: Infinity }, exhaust: () => {} }

export const currentFrame: FiberRef.FiberRef<Frame> = globalValue(
  "effect-resilience/currentFrame",
  () => FiberRef.unsafeMake(root, { join: (parent) => parent })
)

/** An inner deadline can only shorten an outer one. */
export const shorten = (outer: Deadline, now: number, millis: number): Deadline =>
  now + millis < outer.at ? { at: now + millis, millis } : outer
