/**
 * A retry budget ties retries and hedges to successes, so that an outage does not multiply the load that caused it.
 * It never refuses a first attempt, a repair, or a retry that the server asked for.
 */
import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import type { Pipeable } from "effect/Pipeable"
import type { Transient } from "../failure/Failure.js"
import { monotonicNow } from "../runtime/Timers.js"
import * as check from "../util/check.js"
import { makeHandle } from "../util/handle.js"
import { makePlan } from "./engine/backoff.js"
import { protect as protectTarget } from "./engine/protect.js"
import { loneSettings, type Settings, unnamed } from "./engine/settings.js"
import { BudgetGuard, type Options } from "./guards/budget.js"

export type { Options }

/**
 * Marks a RetryBudget.
 *
 * @since 0.2.0
 * @category type ids
 */
export const TypeId: unique symbol = Symbol.for("effect-resilience/RetryBudget")

/**
 * The type of `TypeId`.
 *
 * @since 0.2.0
 * @category type ids
 */
export type TypeId = typeof TypeId

/**
 * Share one per dependency.
 *
 * @since 0.1.0
 * @category models
 */
export interface RetryBudget {
  readonly [TypeId]: TypeId
  readonly pipe: Pipeable["pipe"]
  readonly _tag: "RetryBudget"
  readonly name: string
  /** @internal */
  readonly guard: BudgetGuard
  /** @internal */
  readonly settings: Settings
}

/**
 * Makes a budget that holds its reserve.
 *
 * @since 0.1.0
 * @category constructors
 */
export const make = (options: Options = {}): Effect.Effect<RetryBudget> =>
  Effect.sync(() => {
    const guard = new BudgetGuard(options)
    const name = check.text("name", options.name ?? unnamed)
    return makeHandle(TypeId, {
      _tag: "RetryBudget",
      name,
      guard,
      settings: loneSettings(guard, { name, plan: makePlan({}) })
    })
  })

/**
 * Retries an effect with the default backoff while the budget allows. For other delays, give it to a `Policy`.
 *
 * @since 0.1.0
 * @category combinators
 */
export const protect: {
  (budget: RetryBudget): <A, E, R>(self: Effect.Effect<A, E, R>) => Effect.Effect<A, E | Transient, R>
  <A, E, R>(self: Effect.Effect<A, E, R>, budget: RetryBudget): Effect.Effect<A, E | Transient, R>
} = dual(
  2,
  <A, E, R>(self: Effect.Effect<A, E, R>, { settings }: RetryBudget) => protectTarget({ settings, run: () => self })
)

/**
 * How many retries it would grant now.
 *
 * @since 0.1.0
 * @category getters
 */
export const available = (self: RetryBudget): Effect.Effect<number> =>
  Effect.map(monotonicNow, (now) => Math.max(0, Math.floor(self.guard.available(now) + 1e-9)))
