/** One layer of retries around a call. */
import type { Node, Of } from "../syntax/tree.js"

export interface Retry {
  readonly shape: "loop" | "recursion" | "wrapper" | "library"
  /** The loop, or the call or decorator that retries. */
  readonly at: Node
  /** The index of the frame that it repeats. */
  readonly frame: number
  /** Infinity for no bound, and undefined for one that could not be worked out. */
  readonly attempts: number | undefined
  readonly waits: boolean
  readonly sleeps: ReadonlyArray<Of<"Call">>
  /** All its waits together. */
  readonly delaySeconds: number | undefined
  /** The handlers whose errors it retries. */
  readonly handlers: ReadonlyArray<Of<"Handler">>
  /** Whether it retries whatever error status the attempt throws, unless the attempt itself says otherwise. */
  readonly retriesAnyStatus: boolean
  readonly retriesTransport: boolean
}
