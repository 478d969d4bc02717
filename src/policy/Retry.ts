/**
 * Retries that know what a failure means: only what may work later is tried again, a wait that the server states
 * is kept exactly, and no wait runs past the deadline.
 */
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import type * as Option from "effect/Option"
import * as Schedule from "effect/Schedule"
import * as ScheduleDecision from "effect/ScheduleDecision"
import type { Failure } from "../failure/Failure.js"
import { type Step, step } from "../runtime/schedule.js"
import { continueAt, makePlan, waitMillis, wasRetried } from "./engine/backoff.js"
import { classifier } from "./engine/classifier.js"
import { currentFrame } from "./engine/frame.js"

/**
 * How a delay `d` is spread, so that callers who failed together do not return together: `full` draws from 0 to `d`,
 * `equal` from `d / 2` to `d`, and `decorrelated` from the base delay to three times the last one.
 */
export type Jitter = "full" | "equal" | "decorrelated" | "none"

/** When to try again, and how often. */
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

/** The `retry` option. A bare Schedule is short for `{ schedule }`, and `false` for `{ maxAttempts: 1 }`. */
export type Input = Options | Schedule.Schedule<unknown, Failure> | false

interface State {
  readonly attempts: number
  readonly last: Step<number> | undefined
}

/**
 * A Schedule for `Effect.retry`, which puts out the number of attempts made. It takes errors of any type: `classify`
 * marks your own, and `Classify.error` judges the rest. Throws a RangeError for a bad option.
 *
 * @example
 * Effect.retry(request, Retry.schedule({ maxAttempts: 3 }))
 */
export const schedule = <E = unknown>(
  input?: Input,
  classify?: (error: E) => Option.Option<Failure>
): Schedule.Schedule<number, E> => {
  const plan = makePlan(input)
  const judge = classifier(classify)
  return Schedule.makeWithState(
    { attempts: 0, last: undefined } as State,
    (now, error: E, state) =>
      Effect.gen(function*() {
        const attempts = state.attempts + 1
        const frame = yield* FiberRef.get(currentFrame)
        const failure = judge(error, now)
        const worthIt = failure._tag !== "Permanent" && attempts < plan.maxAttempts && !wasRetried(failure)
        const last = worthIt ? yield* step(plan.delays, now, failure, state.last) : undefined
        const wait = last && waitMillis(plan, failure, last.delayMillis, frame.deadline.at - now)
        if (wait !== undefined) return [{ attempts, last }, attempts, continueAt(now + wait)] as const
        if (plan.maxAttempts > 1) frame.exhaust(error)
        return [{ ...state, attempts }, attempts, ScheduleDecision.done] as const
      })
  )
}
