/**
 * Retries that know what a failure means: only what may work later is tried again, a wait that the server states
 * is kept exactly, and no wait runs past the deadline.
 */
import * as Effect from "effect/Effect"
import type * as Option from "effect/Option"
import type * as Schedule from "effect/Schedule"
import type { Failure } from "../failure/Failure.js"
import { withFiber } from "../runtime/fiber.js"
import { readLocal } from "../runtime/fiberLocal.js"
import { fromSteps, type Step } from "../runtime/schedule.js"
import { Timers } from "../runtime/Timers.js"
import { makePlan, planRetry } from "./engine/backoff.js"
import { classifier } from "./engine/classifier.js"
import { currentFrame } from "./engine/frame.js"
import type { Input } from "./retryOptions.js"

export type { Input, Jitter, Options } from "./retryOptions.js"

interface State {
  readonly attempts: number
  readonly previous: Step<number> | undefined
}

/**
 * A Schedule for `Effect.retry`, which puts out the number of attempts made. It takes errors of any type: `classify`
 * marks your own, and `Classify.error` judges the rest. Throws a RangeError for a bad option.
 *
 * @example
 * Effect.retry(request, Retry.schedule({ maxAttempts: 3 }))
 *
 * @since 0.1.0
 * @category constructors
 */
export const schedule = <E = unknown>(
  input?: Input,
  classify?: (error: E) => Option.Option<Failure>
): Schedule.Schedule<number, E> => {
  const plan = makePlan(input)
  const judge = classifier(classify)
  return fromSteps<State, E, number>({ attempts: 0, previous: undefined }, (error, state, now) =>
    withFiber((fiber) => {
      const attempts = state.attempts + 1
      const frame = readLocal(fiber, currentFrame)
      const leftMillis = frame.deadline.at - new Timers(fiber).now()
      const failure = judge(error, now)
      const planned = attempts < plan.maxAttempts
        ? planRetry(plan, failure, { previous: state.previous, leftMillis, now })
        : Effect.succeed(undefined)
      return Effect.map(planned, (retry) => {
        if (retry === undefined && plan.maxAttempts > 1) frame.exhaust(error)
        const next = { attempts, previous: retry?.step ?? state.previous }
        return { state: next, out: attempts, delayMillis: retry?.waitMillis }
      })
    }))
}
