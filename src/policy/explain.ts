/** Works out the worst case of a chain from its settings. */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { Transient } from "../failure/Failure.js"
import { delaysOf } from "../runtime/schedule.js"
import { count, roughly, seconds } from "../util/words.js"
import { delayMillis, type Plan } from "./engine/backoff.js"
import { share } from "./engine/fallbackLoop.js"
import { longTimeoutMillis } from "./engine/retryLoop.js"
import { attemptLimit } from "./engine/timeouts.js"
import type * as Policy from "./Policy.js"
import type { Guards } from "./settings.js"

/** A Schedule that runs this long is taken to have no end. */
const horizon = 1000

/** The longest delay before each retry. */
const longestDelays = ({ curve, delays, maxAttempts }: Plan): Effect.Effect<Array<number>> => {
  const retries = Math.min(maxAttempts - 1, horizon)
  if (retries === 0) return Effect.succeed([])
  if (curve === undefined) return delaysOf(delays, new Transient({ reason: "ServerError", message: "" }), retries)
  const longest: Array<number> = []
  while (longest.length < retries) longest.push(delayMillis(curve, longest.length, longest.at(-1) ?? 0, 1))
  return Effect.succeed(longest)
}

interface Part {
  readonly requests: number
  readonly millis: number
  readonly warnings: ReadonlyArray<string>
}

/** A silent provider costs its attempt limit, or over HTTP its first-byte limit if that is shorter. */
const silenceMillis = ({ limits }: Guards<never>, number: number, phased: boolean): number =>
  Math.min(attemptLimit(limits, number), phased ? limits.firstByte : Infinity)

const explainLeg = (
  guards: Guards<never>,
  phased: boolean,
  isLast: boolean,
  allowedMillis: number
): Effect.Effect<Part> =>
  Effect.map(longestDelays(guards.plan), (delays) => {
    const { bulkhead, hedge, limits, name, plan, rateLimit } = guards
    const endless = delays.length === horizon && plan.maxAttempts > horizon + 1
    const queueMillis = (bulkhead?.maxQueue ? bulkhead.maxWaitMillis : 0) + (rateLimit?.maxWaitMillis ?? 0)
    const first = silenceMillis(guards, 1, phased)

    let quick = 1
    for (let waited = 0; quick <= delays.length; quick++) {
      // With jitter every delay may be next to nothing.
      waited += plan.curve === undefined || plan.curve.jitter === "none" ? delays[quick - 1]! : 0
      if (waited >= allowedMillis) break
    }
    let [silent, silence, waits] = [0, 0, 0]
    while (silent <= delays.length) {
      const limit = silenceMillis(guards, ++silent, phased)
      silence += limit
      waits += queueMillis + (delays[silent - 2] ?? 0)
      if (!isLast && limit > longTimeoutMillis) break
    }
    const unbounded = endless && quick > horizon
    const millis = unbounded && silent > horizon ? Infinity : silence + waits

    const warnings = [
      unbounded && `${name}: the retries never end. Set retry.maxAttempts or a deadline.`,
      first === Infinity && allowedMillis === Infinity &&
      `${name}: nothing limits an attempt, so one that hangs ${
        isLast ? "hangs the call" : "never reaches the fallback"
      }. Set a timeout.`,
      first < Infinity && first >= allowedMillis &&
      `${name}: its ${seconds(first)} timeout never fires, since the deadline leaves it ${
        roughly(allowedMillis)
      }. One that hangs is not retried.`,
      silent > 1 && !endless && silence < Infinity && silence > 10 * 60_000 && first < allowedMillis &&
      `${name}: ${count(silent, "attempt")} of ${seconds(first)}${limits.attempts.length > 1 ? " and up" : ""} are ${
        roughly(silence)
      }${silence > allowedMillis ? `, of which the deadline allows ${roughly(allowedMillis)}` : ""}.`,
      !endless && quick <= delays.length &&
      `${name}: the deadline passes in backoff, after ${quick} of ${delays.length + 1} attempts.`,
      hedge?.delayMillis !== undefined && hedge.delayMillis >= Math.min(first, allowedMillis) &&
      `${name}: the hedge is never sent, since the attempt ends before its ${seconds(hedge.delayMillis)} delay.`,
      hedge !== undefined && plan.maxAttempts === 1 && (hedge.to === "same" || isLast) &&
      `${name}: the hedge is never sent, since it counts toward maxAttempts, which is 1.`
    ].filter((warning) => warning !== false)
    return {
      requests: unbounded ? plan.maxAttempts : quick,
      millis: Math.min(millis, allowedMillis),
      warnings
    }
  })

export const explain = (
  legs: ReadonlyArray<Guards<never>>,
  deadlineMillis: number,
  phased: boolean
): Effect.Effect<Policy.Explanation> =>
  Effect.gen(function*() {
    let [maxRequests, millis] = [0, 0]
    const warnings: Array<string> = []
    for (const [index, guards] of legs.entries()) {
      const isLast = index === legs.length - 1
      const allowed = (left: number): number => Math.min(guards.deadlineMillis, share(left, isLast))
      const left = deadlineMillis === Infinity ? Infinity : deadlineMillis - millis
      const worst = yield* explainLeg(guards, phased, isLast, allowed(left))
      // The most requests are sent when the providers before this one fail at once.
      maxRequests += (yield* explainLeg(guards, phased, isLast, allowed(deadlineMillis))).requests
      if (index > 0 && allowed(left) < 1000) {
        warnings.push(
          `${guards.name}: the deadline may leave it only ${seconds(allowed(left))}, so in effect it is never reached.`
        )
      }
      warnings.push(...worst.warnings)
      millis += worst.millis
    }
    return { maxRequests, maxDuration: Duration.millis(millis), warnings }
  })
