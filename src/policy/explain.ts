/** Works out the worst case of a chain from its settings. */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { Transient } from "../failure/Failure.js"
import { delaysOf } from "../runtime/schedule.js"
import { count, roughly, seconds } from "../util/words.js"
import type { Dependency } from "./build.js"
import { delayMillis, type Plan } from "./engine/backoff.js"
import { longTimeoutMillis } from "./engine/retryDecision.js"
import { shareOf } from "./engine/route.js"
import { attemptLimit } from "./engine/timeouts.js"

/**
 * What settings come to at worst.
 *
 * @since 0.1.0
 * @category models
 */
export interface Explanation {
  /** Infinity if nothing ends the retries. */
  readonly maxRequests: number
  /**
   * When every attempt is silent until its limit. Stated waits, patience, queues that a provider's load causes
   * and a body that trickles can add up to the deadline.
   */
  readonly maxDuration: Duration.Duration
  /** Settings that cannot work, or that cost more than they seem to. */
  readonly warnings: ReadonlyArray<string>
}

/** What the targets run. HTTP calls have phase timeouts too. */
type Work = "Effects" | "Http"

/** A target's place in its chain. */
interface Place {
  readonly work: Work
  readonly isLast: boolean
  readonly allowedMillis: number
}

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
const silenceMillis = ({ timeouts }: Dependency<never>, number: number, work: Work): number =>
  Math.min(attemptLimit(timeouts, number), work === "Http" ? timeouts.firstByte : Infinity)

const explainTarget = (target: Dependency<never>, { allowedMillis, isLast, work }: Place): Effect.Effect<Part> =>
  Effect.map(longestDelays(target.plan), (delays) => {
    const { hedging: hedge, maxQueueMillis: queueMillis, name, plan, timeouts } = target
    const endless = delays.length === horizon && plan.maxAttempts > horizon + 1
    const first = silenceMillis(target, 1, work)

    let quick = 1
    for (let waited = 0; quick <= delays.length; quick++) {
      // With jitter every delay may be next to nothing.
      waited += plan.curve === undefined || plan.curve.jitter === "none" ? delays[quick - 1]! : 0
      if (waited >= allowedMillis) break
    }
    let [silent, silence, waits] = [0, 0, 0]
    while (silent <= delays.length) {
      const limit = silenceMillis(target, ++silent, work)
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
      `${name}: ${count(silent, "attempt")} of ${seconds(first)}${timeouts.attempts.length > 1 ? " and up" : ""} are ${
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
  targets: ReadonlyArray<Dependency<never>>,
  deadlineMillis: number,
  work: Work
): Effect.Effect<Explanation> =>
  Effect.gen(function*() {
    let [maxRequests, millis] = [0, 0]
    const warnings: Array<string> = []
    for (const [index, target] of targets.entries()) {
      const isLast = index === targets.length - 1
      const allowed = (left: number): number => Math.min(target.deadlineMillis, isLast ? left : shareOf(left))
      const left = deadlineMillis === Infinity ? Infinity : deadlineMillis - millis
      const worst = yield* explainTarget(target, { work, isLast, allowedMillis: allowed(left) })
      // The most requests are sent when the providers before this one fail at once.
      maxRequests += (yield* explainTarget(target, { work, isLast, allowedMillis: allowed(deadlineMillis) })).requests
      if (index > 0 && allowed(left) < 1000) {
        warnings.push(
          `${target.name}: the deadline may leave it only ${seconds(allowed(left))}, so in effect it is never reached.`
        )
      }
      warnings.push(...worst.warnings)
      millis += worst.millis
    }
    return { maxRequests, maxDuration: Duration.millis(millis), warnings }
  })
