/** Turns the `retry` option into a plan, and decides from that plan whether and when to try again. */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Random from "effect/Random"
import * as Schedule from "effect/Schedule"
import type { Failure } from "../../failure/Failure.js"
import { fromSteps, type Step, step } from "../../runtime/schedule.js"
import * as check from "../../util/check.js"
import type * as Retry from "../retryOptions.js"

export interface Curve {
  readonly baseMillis: number
  readonly maxMillis: number
  readonly factor: number
  readonly jitter: Retry.Jitter
}

export interface Plan {
  /** Infinity when the user's Schedule decides. */
  readonly maxAttempts: number
  readonly maxRetryAfterMillis: number
  /** Undefined for the user's own Schedule. */
  readonly curve: Curve | undefined
  /** Puts out how much of each delay was chance. */
  readonly delays: Schedule.Schedule<number, Failure>
}

/** The delay before jitter. Capping comes first, or a crowd would pile up at the cap. */
export const nominalMillis = ({ baseMillis, factor, maxMillis }: Curve, retry: number): number =>
  baseMillis === 0 ? 0 : Math.min(maxMillis, baseMillis * factor ** retry)

/** The delay before retry number `retry`, counted from 0, for a `chance` from 0 to 1. */
export const delayMillis = (curve: Curve, retry: number, previousMillis: number, chance: number): number => {
  const nominal = nominalMillis(curve, retry)
  switch (curve.jitter) {
    case "none":
      return nominal
    case "full":
      return nominal * chance
    case "equal":
      return nominal * (1 + chance) / 2
    case "decorrelated": {
      const least = Math.min(curve.baseMillis, curve.maxMillis)
      const most = Math.min(curve.maxMillis, Math.max(least, previousMillis) * 3)
      return least + (most - least) * chance
    }
  }
}

/** A Schedule's delays are not known ahead, so a call under one is taken to retry for this long. */
const scheduledTotalMillis = 1000

/** The time that the retries of a call take in all, before jitter. */
export const nominalTotalMillis = ({ curve, maxAttempts }: Plan): number => {
  if (curve === undefined) return scheduledTotalMillis
  let total = 0
  for (let retry = 0; retry < Math.min(maxAttempts - 1, 32); retry++) {
    total += nominalMillis(curve, retry)
  }
  return total
}

const backoff = (curve: Curve): Schedule.Schedule<number, Failure> =>
  fromSteps({ retry: 0, previous: 0 }, (failure: Failure, state) =>
    // A bad sample says nothing of the provider's load, so there is nothing to wait for.
    failure._tag === "Stochastic"
      ? Effect.succeed({ state, out: 0, delayMillis: 0 })
      : Effect.map(Random.next, (chance) => {
        const delay = Math.floor(delayMillis(curve, state.retry, state.previous, chance))
        const jitter = Math.abs(Math.floor(nominalMillis(curve, state.retry)) - delay)
        return { state: { retry: state.retry + 1, previous: delay }, out: jitter, delayMillis: delay }
      }))

export const toOptions = (input: Retry.Input | undefined): Retry.Options =>
  input === false
    ? { maxAttempts: 1 }
    : Schedule.isSchedule(input)
    ? { schedule: input as Schedule.Schedule<unknown, Failure> }
    : (input as Retry.Options | undefined) ?? {}

const curveOptions = ["baseDelay", "maxDelay", "factor", "jitter"] as const

export const makePlan = (input: Retry.Input | undefined): Plan => {
  const options = check.known("retry", toOptions(input), ["maxAttempts", ...curveOptions, "maxRetryAfter", "schedule"])
  const maxRetryAfterMillis = check.delay("retry.maxRetryAfter", options.maxRetryAfter ?? "60 seconds")
  const maxAttempts = check.integer("retry.maxAttempts", options.maxAttempts ?? 4)
  if (options.schedule !== undefined) {
    if (!Schedule.isSchedule(options.schedule)) check.reject("retry.schedule", "a Schedule", options.schedule)
    for (const name of curveOptions) {
      if (options[name] !== undefined) check.reject(`retry.${name}`, "left out beside a Schedule", options[name])
    }
    const delays = Schedule.as(options.schedule, 0)
    return { maxAttempts: options.maxAttempts ?? Infinity, maxRetryAfterMillis, curve: undefined, delays }
  }
  const baseMillis = check.delay("retry.baseDelay", options.baseDelay ?? "200 millis")
  const curve: Curve = {
    baseMillis,
    maxMillis: check.delay("retry.maxDelay", options.maxDelay ?? Math.max(8000, baseMillis)),
    factor: check.between("retry.factor", options.factor ?? 2, 1, 100),
    jitter: check.oneOf("retry.jitter", options.jitter ?? "full", ["full", "equal", "decorrelated", "none"])
  }
  return { maxAttempts, maxRetryAfterMillis, curve, delays: backoff(curve) }
}

/** The wait that the server stated. A wait of zero states nothing, and keeping it would spin. */
export const statedMillis = (failure: Failure): number | undefined =>
  (failure.retryAfter && Duration.toMillis(failure.retryAfter)) || undefined

/** Whether a failure shows that it was already retried where it came from. */
export const wasRetried = (failure: Failure): boolean => (failure.attempts?.length ?? 0) > 1

export interface PlannedRetry {
  readonly step: Step<number>
  readonly waitMillis: number
  /** How far chance moved the wait. */
  readonly jitterMillis: number
}

/**
 * When to try again after a failure, or undefined if that is not worth it or the wait must not be slept. The caller
 * counts the attempts. `now` is the time since the epoch, which a Schedule may need.
 */
export const planRetry = (
  plan: Plan,
  failure: Failure,
  { leftMillis, now, previous }: { previous: Step<number> | undefined; leftMillis: number; now: number }
): Effect.Effect<PlannedRetry | undefined> =>
  failure._tag === "Permanent" || wasRetried(failure)
    ? Effect.succeed(undefined)
    : Effect.map(step(plan.delays, now, failure, previous), (next) => {
      const stated = statedMillis(failure)
      if (next === undefined || (stated ?? 0) > plan.maxRetryAfterMillis) return undefined
      const waitMillis = stated ?? next.delayMillis
      const jitterMillis = stated === undefined ? next.out : 0
      return waitMillis < leftMillis ? { step: next, waitMillis, jitterMillis } : undefined
    })
