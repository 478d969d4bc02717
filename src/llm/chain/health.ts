/** What a chain knows of its providers' health. */
import * as Effect from "effect/Effect"
import type { Reason } from "../../failure/Failure.js"
import { currentTenant } from "../../policy/engine/ambient.js"
import { withFiber } from "../../runtime/fiber.js"
import { readLocal } from "../../runtime/fiberLocal.js"
import { Timers } from "../../runtime/Timers.js"
import { type Account, expectedPartition } from "./Access.js"
import { currentCallOptions } from "./callOptions.js"

/**
 * How one provider, or one member of a pool, stands. It is plain JSON, for a health route.
 *
 * @since 0.2.0
 * @category models
 */
export interface Health {
  readonly provider: string
  readonly model: string
  /**
   * `Slow`: its hedges keep beating it. `Throttled`: it is full, or has asked callers to wait. `Down`: it is in an
   * outage. `Rejected`: it refuses the key, the quota or the model.
   */
  readonly state: "Healthy" | "Slow" | "Throttled" | "Down" | "Rejected"
  /** The failure behind the state, if one is known. */
  readonly reason?: Reason | undefined
  /** The time until it is next tried, if that is known. */
  readonly retryAfterMillis?: number | undefined
  /** Its requests in flight, for all tenants. */
  readonly inFlight: number
  /** The calls that wait for a slot or for quota. */
  readonly queued: number
  /** How many requests it has been found to take at once. Left out while nothing limits them. */
  readonly limit?: number | undefined
  /** Its recent time to an answer, or to a stream's first content. */
  readonly latencyMillis?: number | undefined
}

const worstFirst = ["Rejected", "Down", "Throttled", "Slow"]

const healthOf = (account: Account, tenant: string | undefined, model: string, now: number): Health => {
  const { load, name: provider } = account.settings
  const { guards, limits, quota } = expectedPartition(account, tenant, model)
  const [worst] = guards.flatMap((guard) => guard.condition?.(now) ?? [])
    .toSorted((a, b) => worstFirst.indexOf(a.state) - worstFirst.indexOf(b.state))
  const limit = Math.min(...limits.map(({ capacity }) => capacity.limit))
  const retryAfterMillis = (worst?.until ?? now) - now
  return {
    provider,
    model,
    state: worst?.state ?? "Healthy",
    ...worst?.reason && { reason: worst.reason },
    ...retryAfterMillis > 0 && retryAfterMillis < Infinity && { retryAfterMillis },
    inFlight: load.inFlight,
    queued: limits.reduce((sum, { queue }) => sum + queue.size, quota?.pacer.size ?? 0),
    ...limit < Infinity && { limit },
    ...load.latencyMillis !== undefined && { latencyMillis: Math.round(load.latencyMillis) }
  }
}

/** As the current tenant would find them. */
export const health = (accounts: ReadonlyArray<Account>): Effect.Effect<Array<Health>> =>
  withFiber((fiber) => {
    const [tenant, all] = [readLocal(fiber, currentTenant), readLocal(fiber, currentCallOptions)]
    const now = new Timers(fiber).now()
    return Effect.succeed(accounts.map((account) => {
      const chosen = all.map(({ providers }) => providers?.[account.settings.name]?.model).findLast(Boolean)
      return healthOf(account, tenant, chosen ?? account.model, now)
    }))
  })
