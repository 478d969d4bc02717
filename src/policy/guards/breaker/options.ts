/** A breaker's options, and the settings that they come to. */
import type * as Duration from "effect/Duration"
import type * as Option from "effect/Option"
import type { Failure } from "../../../failure/Failure.js"
import * as check from "../../../util/check.js"
import type * as Circuit from "./circuit.js"

/**
 * When a breaker opens and how it closes again.
 *
 * @since 0.1.0
 * @category options
 */
export interface Options {
  /** The dependency, as events name it. Default: the policy's name. */
  readonly name?: string | undefined
  /** Calls that must fail in a row. Default: 5, or 3 in a chain, and up to 20 for a dependency that has been flaky. */
  readonly consecutiveFailures?: number | undefined
  /** The share of recent requests that must fail, from 0.01 to 1. Default: 0.6. */
  readonly failureRate?: number | undefined
  /** Recent requests needed before the rate counts, from 2 to 50. Default: 20. */
  readonly minimumRequests?: number | undefined
  /** The first break. Each failed probe doubles it. Default: 1 second, which in a chain is tripled each time. */
  readonly breakFor?: Duration.DurationInput | undefined
  /** The longest break. Default: 60 seconds, or `breakFor` if that is longer. */
  readonly maxBreak?: Duration.DurationInput | undefined
  /** Requests let through at once after a break. Default: 1, and more while that one hangs. */
  readonly probes?: number | undefined
  /** Good probes that close it. Default: 1. */
  readonly successThreshold?: number | undefined
  /** How long, from the start of an outage, calls wait for it to end. Default: the policy's, or none. */
  readonly patience?: Duration.DurationInput | undefined
  /** Marks your own errors, as a policy's `classify` does. Only those that it calls Transient count. */
  readonly classify?: ((error: any) => Option.Option<Failure>) | undefined
}

export interface Settings extends Circuit.Settings {
  /** Whether a call with nowhere else to go may probe before the break is over. */
  readonly probesEarly: boolean
  /** Whether a probe that hangs is joined by another. */
  readonly joinsProbes: boolean
}

/**
 * `Adaptive` is for a breaker beside a concurrency limit. It leaves overload to that limit, so it can open on an outage
 * sooner. Whatever the user sets is kept as it is.
 */
export type Profile = "Plain" | "Adaptive"

export const makeSettings = (options: Options, profile: Profile): Settings => {
  check.known("breaker", options, [
    "name",
    "consecutiveFailures",
    "failureRate",
    "minimumRequests",
    "breakFor",
    "maxBreak",
    "probes",
    "successThreshold",
    "patience",
    "classify"
  ])
  const { breakFor, consecutiveFailures: streak, failureRate } = options
  const isAdaptive = profile === "Adaptive"
  const breakMillis = check.limit("breaker.breakFor", check.delay("breaker.breakFor", breakFor ?? "1 second"))
  return {
    streak: streak === undefined ? undefined : check.integer("breaker.consecutiveFailures", streak),
    leastStreak: isAdaptive ? 3 : 5,
    awaitsOlder: isAdaptive && streak === undefined && failureRate === undefined,
    failureRate: check.between("breaker.failureRate", failureRate ?? 0.6, 0.01, 1),
    minimumRequests: check.between("breaker.minimumRequests", options.minimumRequests ?? 20, 2, 50),
    breakMillis,
    breakFactor: isAdaptive && breakFor === undefined ? 3 : 2,
    maxBreakMillis: check.limit("breaker.maxBreak", options.maxBreak ?? Math.max(60_000, breakMillis)),
    probes: check.integer("breaker.probes", options.probes ?? 1),
    successes: check.integer("breaker.successThreshold", options.successThreshold ?? 1),
    probesEarly: breakFor === undefined,
    joinsProbes: options.probes === undefined
  }
}
