/**
 * Providers that can take only so much. Each function gives a script for `ScriptedClient` or `FaultServer`. A script
 * remembers the requests that it has seen, so make one for each test.
 *
 * @since 0.2.0
 */
import type * as Duration from "effect/Duration"
import * as check from "../util/check.js"
import * as Fault from "./Fault.js"
import type { Request } from "./request.js"

/**
 * How long an answer takes. A function is asked for each request.
 *
 * @since 0.2.0
 * @category models
 */
export type Latency = Duration.DurationInput | ((request: Request) => Duration.DurationInput)

const millisOf = (latency: Latency, request: Request): number =>
  check.delay("latency", typeof latency === "function" ? latency(request) : latency)

/**
 * Answers `slots` requests at once, and gives `refusal` to the rest: by default a bare 429. A request keeps its slot for
 * its whole latency, even if its caller leaves.
 *
 * @since 0.2.0
 * @category constructors
 */
export const slots = (options: {
  readonly slots: number
  readonly latency: Latency
  readonly refusal?: Fault.Fault | undefined
}): (request: Request) => Fault.Fault => {
  const { latency, refusal = Fault.status(429) } = check.known("Capacity.slots", options, [
    "slots",
    "latency",
    "refusal"
  ])
  const freeAt = Array.from({ length: check.integer("slots", options.slots) }, () => -Infinity)
  return (request) => {
    const slot = freeAt.findIndex((at) => at <= request.at)
    if (slot === -1) return refusal
    const millis = millisOf(latency, request)
    freeAt[slot] = request.at + millis
    return Fault.delay(millis)
  }
}

const headersOf = (
  { at, url }: Request,
  unit: "requests" | "tokens",
  { limit, remaining, resetMillis }: { limit: number; remaining: number; resetMillis: number }
): Record<string, string> =>
  /\/v1\/messages\b/.test(url)
    ? {
      [`anthropic-ratelimit-${unit}-limit`]: String(limit),
      [`anthropic-ratelimit-${unit}-remaining`]: String(remaining),
      [`anthropic-ratelimit-${unit}-reset`]: new Date(Math.ceil((at + resetMillis) / 1000) * 1000).toISOString()
    }
    : {
      [`x-ratelimit-limit-${unit}`]: String(limit),
      [`x-ratelimit-remaining-${unit}`]: String(remaining),
      [`x-ratelimit-reset-${unit}`]: `${Math.ceil(resetMillis) / 1000}s`
    }

/**
 * Allows `limit` requests or tokens in each `per`, refilled evenly, and states what is left in its vendor's headers. A
 * request that does not fit gets a 429 with the wait until it would.
 *
 * @since 0.2.0
 * @category constructors
 */
export const quota = (options: {
  readonly limit: number
  /** Default: 1 minute. */
  readonly per?: Duration.DurationInput | undefined
  /** The tokens that a request takes. Without it, the quota counts requests. */
  readonly tokens?: ((request: Request) => number) | undefined
  /** Default: none. */
  readonly latency?: Latency | undefined
}): (request: Request) => Fault.Fault => {
  const { latency = 0, tokens } = check.known("Capacity.quota", options, ["limit", "per", "tokens", "latency"])
  const limit = check.integer("limit", options.limit)
  const perMillis = limit / check.limit("per", check.delay("per", options.per ?? "1 minute"))
  let [level, levelAt] = [limit, -Infinity]
  return (request) => {
    const cost = tokens?.(request) ?? 1
    level = Math.min(limit, level + (request.at - levelAt) * perMillis)
    levelAt = request.at
    const fits = cost <= level + 1e-6
    if (fits) level -= cost
    const state = { limit, remaining: Math.floor(level + 1e-6), resetMillis: (limit - level) / perMillis }
    const headers = headersOf(request, tokens === undefined ? "requests" : "tokens", state)
    return fits
      ? Fault.delay(millisOf(latency, request), { _tag: "Reply", headers })
      : Fault.status(429, { headers, retryAfter: Math.ceil((cost - level) / perMillis / 1000) * 1000 })
  }
}
