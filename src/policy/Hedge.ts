/**
 * Hedging sends a second request when the first is slow, takes the first good answer and cancels the other. Use it
 * only for calls that are safe to repeat, and expect to be billed for the loser.
 */
import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import type { Pipeable } from "effect/Pipeable"
import type { Transient } from "../failure/Failure.js"
import * as check from "../util/check.js"
import { makeHandle } from "../util/handle.js"
import { makePlan } from "./engine/backoff.js"
import { protect as protectTarget } from "./engine/protect.js"
import { loneSettings, type Settings, unnamed } from "./engine/settings.js"
import { HedgeGuard, type Options } from "./guards/hedging.js"

export type { Options }

/**
 * Marks a Hedge.
 *
 * @since 0.2.0
 * @category type ids
 */
export const TypeId: unique symbol = Symbol.for("effect-resilience/Hedge")

/**
 * The type of `TypeId`.
 *
 * @since 0.2.0
 * @category type ids
 */
export type TypeId = typeof TypeId

/**
 * Share one per kind of call, so that it learns their latency.
 *
 * @since 0.1.0
 * @category models
 */
export interface Hedge {
  readonly [TypeId]: TypeId
  readonly pipe: Pipeable["pipe"]
  readonly _tag: "Hedge"
  readonly name: string
  /** @internal */
  readonly guard: HedgeGuard
  /** @internal */
  readonly settings: Settings
}

/**
 * Makes a hedge that has seen no latency yet.
 *
 * @since 0.1.0
 * @category constructors
 */
export const make = (options: Options): Effect.Effect<Hedge> =>
  Effect.sync(() => {
    const guard = new HedgeGuard(options)
    const name = check.text("name", options.name ?? unnamed)
    return makeHandle(TypeId, {
      _tag: "Hedge",
      name,
      guard,
      settings: loneSettings(guard, { name, plan: makePlan({ maxAttempts: 2 }), hedging: guard })
    })
  })

/**
 * Runs an effect a second time if it is slow. It retries nothing, and fails only when both runs have.
 *
 * @since 0.1.0
 * @category combinators
 */
export const protect: {
  (hedge: Hedge): <A, E, R>(self: Effect.Effect<A, E, R>) => Effect.Effect<A, E | Transient, R>
  <A, E, R>(self: Effect.Effect<A, E, R>, hedge: Hedge): Effect.Effect<A, E | Transient, R>
} = dual(
  2,
  <A, E, R>(self: Effect.Effect<A, E, R>, { settings }: Hedge) =>
    protectTarget({ settings, run: () => self, repeatable: (failure) => failure === undefined })
)
