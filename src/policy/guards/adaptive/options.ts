import type * as Duration from "effect/Duration"
import * as check from "../../../util/check.js"

/**
 * The bounds of the queues that form when a provider is full, or its quota is spent.
 *
 * @since 0.2.0
 * @category options
 */
export interface AdaptiveOptions {
  /** Calls that may wait in one queue. Default: 100,000. */
  readonly maxQueue?: number | undefined
  /** The longest wait in one queue. Default: 10 minutes. */
  readonly maxWait?: Duration.DurationInput | undefined
}

export interface QueueBounds {
  readonly maxQueue: number
  readonly maxWaitMillis: number
}

export const makeQueueBounds = (options: AdaptiveOptions): QueueBounds => {
  const { maxQueue = 100_000, maxWait = "10 minutes" } = check.known("adaptive", options, ["maxQueue", "maxWait"])
  return {
    maxQueue: check.integer("adaptive.maxQueue", maxQueue, 0),
    maxWaitMillis: check.delay("adaptive.maxWait", maxWait)
  }
}

/** The longest wait that is worth it for a call that has a fallback to go to. */
export const briefWaitMillis = 1000
