/**
 * A retry budget ties retries and hedges to successes, so that an outage does not multiply the load that caused it.
 * It never refuses a first attempt, a repair, or a retry that the server asked for.
 */
import * as Clock from "effect/Clock"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import type { Transient } from "../failure/Failure.js"
import { makePlan } from "./engine/backoff.js"
import { guard } from "./engine/ending.js"
import { BudgetCore } from "./guards/budget.js"
import { only } from "./settings.js"

/** How many retries a dependency gets. */
export interface Options {
  /** Retries earned by each success, from 0 to 100. Default: 0.5. */
  readonly ratio?: number | undefined
  /** Retries allowed in each `window` with no success at all. Default: 10. */
  readonly reserve?: number | undefined
  /** How long savings and debts take to fade. Default: 10 seconds. */
  readonly window?: Duration.DurationInput | undefined
}

/** Share one per dependency. */
export interface RetryBudget {
  readonly _tag: "RetryBudget"
  /** @internal */
  readonly core: BudgetCore
}

/** Makes a budget that holds its reserve. */
export const make = (options: Options = {}): Effect.Effect<RetryBudget> =>
  Effect.sync(() => ({ _tag: "RetryBudget", core: new BudgetCore(options) }))

/** Retries an effect with the default backoff while the budget allows. For other delays, give it to a `Policy`. */
export const protect: {
  (budget: RetryBudget): <A, E, R>(self: Effect.Effect<A, E, R>) => Effect.Effect<A, E | Transient, R>
  <A, E, R>(self: Effect.Effect<A, E, R>, budget: RetryBudget): Effect.Effect<A, E | Transient, R>
} = dual(
  2,
  <A, E, R>(self: Effect.Effect<A, E, R>, { core }: RetryBudget) =>
    guard(self, only({ plan: makePlan({}), budget: core }))
)

/** How many retries it would grant now. */
export const available = (self: RetryBudget): Effect.Effect<number> =>
  Effect.map(Clock.currentTimeMillis, (now) => Math.max(0, Math.floor(self.core.available(now) + 1e-9)))
