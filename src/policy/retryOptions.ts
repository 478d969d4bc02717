/** The types of the `retry` option. `Retry` exports them. */
import type * as Duration from "effect/Duration"
import type * as Schedule from "effect/Schedule"
import type { Failure } from "../failure/Failure.js"

/**
 * How a delay `d` is spread, so that callers who failed together do not return together: `full` draws from 0 to `d`,
 * `equal` from `d / 2` to `d`, and `decorrelated` from the base delay to three times the last one.
 *
 * @since 0.1.0
 * @category options
 */
export type Jitter = "full" | "equal" | "decorrelated" | "none"

/**
 * When to try again, and how often.
 *
 * @since 0.1.0
 * @category options
 */
export interface Options {
  /** Requests to one provider, the first included. Default: 4, or as many as `schedule` allows. */
  readonly maxAttempts?: number | undefined
  /** The first delay. Default: 200 millis. */
  readonly baseDelay?: Duration.DurationInput | undefined
  /** Where the delay stops growing. Default: 8 seconds, or `baseDelay` if that is longer. */
  readonly maxDelay?: Duration.DurationInput | undefined
  /** What each delay is multiplied by, from 1 to 100. Default: 2. */
  readonly factor?: number | undefined
  /** Default: `"full"`. */
  readonly jitter?: Jitter | undefined
  /** The longest stated wait to sleep. A longer one ends the retries and stays on the failure. Default: 60 seconds. */
  readonly maxRetryAfter?: Duration.DurationInput | undefined
  /** Your own delays, in place of `baseDelay`, `maxDelay`, `factor` and `jitter`. */
  readonly schedule?: Schedule.Schedule<unknown, Failure> | undefined
}

/**
 * The `retry` option. A bare Schedule is short for `{ schedule }`, and `false` for `{ maxAttempts: 1 }`.
 *
 * @since 0.1.0
 * @category options
 */
export type Input = Options | Schedule.Schedule<unknown, Failure> | false
