/**
 * Limits on the phases of one attempt. A failure says which of them ran out.
 */
import type * as Duration from "effect/Duration"
import type * as Schedule from "effect/Schedule"

/**
 * One limit for every attempt, or a Schedule whose delays are the limits in turn. Its last delay repeats.
 *
 * @since 0.1.0
 * @category options
 */
export type PerAttempt = Duration.DurationInput | Schedule.Schedule<unknown, void>

/**
 * A limit for each phase. `Duration.infinity` lifts one. All but `attempt` apply to HTTP calls only.
 *
 * @since 0.1.0
 * @category options
 */
export interface Phases {
  /** Until a connection is ready, TLS included. Needs `NodeTransport`. Default: 10 seconds. */
  readonly connect?: Duration.DurationInput | undefined
  /** Until the response starts. Default: 10 minutes, or none when `attempt` is set. */
  readonly firstByte?: Duration.DurationInput | undefined
  /** Between bytes of the body. Default: 2 minutes. */
  readonly idle?: Duration.DurationInput | undefined
  /** Between pieces of content, however many keep-alives arrive. Default: the longer of `firstByte` and `idle`. */
  readonly content?: Duration.DurationInput | undefined
  /** The whole attempt. Default: none. */
  readonly attempt?: PerAttempt | undefined
}

/**
 * The `timeout` option. A bare duration or Schedule limits the whole attempt.
 *
 * @since 0.1.0
 * @category options
 */
export type Input = PerAttempt | Phases
