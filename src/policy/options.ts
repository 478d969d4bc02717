/** The types of a policy's options. `Policy` exports them. */
import type * as Duration from "effect/Duration"
import type * as Option from "effect/Option"
import type { Failure } from "../failure/Failure.js"
import type * as Breaker from "./Breaker.js"
import type * as Bulkhead from "./Bulkhead.js"
import type { AdaptiveOptions } from "./guards/adaptive/options.js"
import type { HoldOptions } from "./guards/cooldown.js"
import type * as Hedge from "./Hedge.js"
import type * as RateLimit from "./RateLimit.js"
import type * as Retry from "./Retry.js"
import type * as RetryBudget from "./RetryBudget.js"
import type * as Timeout from "./Timeout.js"

/**
 * The guards. Each takes options, one that was made on its own in order to share it, or `false` for none.
 *
 * @since 0.1.0
 * @category options
 */
export interface Guarding {
  /** Default: 4 attempts, with delays from 200 millis doubling to 8 seconds, and full jitter. */
  readonly retry?: Retry.Input | undefined
  /** Limits each attempt. */
  readonly timeout?: Timeout.Input | undefined
  /** Limits the whole call, waits included. */
  readonly deadline?: Duration.DurationInput | undefined
  /** Makes a stated wait or an exhausted quota hold back every caller. On by default. */
  readonly hold?: HoldOptions | false | undefined
  readonly breaker?: Breaker.Options | Breaker.Breaker | false | undefined
  readonly budget?: RetryBudget.Options | RetryBudget.RetryBudget | false | undefined
  readonly bulkhead?: Bulkhead.Options | Bulkhead.Bulkhead | false | undefined
  readonly rateLimit?: RateLimit.Options | RateLimit.RateLimit | false | undefined
  readonly hedge?: Hedge.Options | Hedge.Hedge | false | undefined
  /**
   * How long, from the start of an outage, a call with nowhere else to go waits for it to end. It brings a breaker
   * with it. Default: 30 seconds in a chain and in `createFetch`, and none elsewhere.
   */
  readonly patience?: Duration.DurationInput | false | undefined
  /**
   * Learns the provider's capacity from its refusals and its quotas from its headers, and queues the calls that do not
   * fit. Default: on in a chain and in `createFetch`, and off elsewhere.
   */
  readonly adaptive?: AdaptiveOptions | false | undefined
}

/**
 * A policy retries and holds by default. Its other guards are off until they are given.
 *
 * @since 0.1.0
 * @category options
 */
export interface Options<in E = unknown> extends Guarding {
  /** The dependency, as messages and events name it. */
  readonly name?: string | undefined
  /** Marks your own errors. `Classify.error` judges the rest, and what it does not know is not retried. */
  readonly classify?: ((error: E) => Option.Option<Failure>) | undefined
}

export const guardOptions = [
  "retry",
  "timeout",
  "deadline",
  "hold",
  "breaker",
  "budget",
  "bulkhead",
  "rateLimit",
  "hedge",
  "patience",
  "adaptive"
] as const
