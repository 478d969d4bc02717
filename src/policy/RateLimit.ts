/**
 * A rate limit paces requests and tokens to what a provider allows, which is cheaper than being told. The allowance
 * starts full and refills evenly, as providers' own do.
 */
import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import type { Pipeable } from "effect/Pipeable"
import type { Transient } from "../failure/Failure.js"
import * as check from "../util/check.js"
import { makeHandle } from "../util/handle.js"
import { protect as protectTarget } from "./engine/protect.js"
import { loneSettings, type Settings, unnamed } from "./engine/settings.js"
import { type Options, RateLimitGuard } from "./guards/rateLimit.js"

export type { Options }

/**
 * Marks a RateLimit.
 *
 * @since 0.2.0
 * @category type ids
 */
export const TypeId: unique symbol = Symbol.for("effect-resilience/RateLimit")

/**
 * The type of `TypeId`.
 *
 * @since 0.2.0
 * @category type ids
 */
export type TypeId = typeof TypeId

/**
 * Share one per allowance, which may span several models.
 *
 * @since 0.1.0
 * @category models
 */
export interface RateLimit {
  readonly [TypeId]: TypeId
  readonly pipe: Pipeable["pipe"]
  readonly _tag: "RateLimit"
  readonly name: string
  /** @internal */
  readonly guard: RateLimitGuard
  /** @internal */
  readonly settings: Settings
}

/**
 * Makes a limit with its whole allowance.
 *
 * @since 0.1.0
 * @category constructors
 */
export const make = (options: Options): Effect.Effect<RateLimit> =>
  Effect.sync(() => {
    const guard = new RateLimitGuard(options)
    const name = check.text("name", options.name ?? unnamed)
    return makeHandle(TypeId, { _tag: "RateLimit", name, guard, settings: loneSettings(guard, { name }) })
  })

/**
 * What one call uses beside its request.
 *
 * @since 0.1.0
 * @category models
 */
export interface Cost {
  readonly tokens: number
}

/**
 * Runs an effect when there is room, or fails with the reason `Shed`. An interrupted wait costs nothing.
 *
 * @since 0.1.0
 * @category combinators
 */
export const protect: {
  (limit: RateLimit, cost?: Cost): <A, E, R>(self: Effect.Effect<A, E, R>) => Effect.Effect<A, E | Transient, R>
  <A, E, R>(self: Effect.Effect<A, E, R>, limit: RateLimit, cost?: Cost): Effect.Effect<A, E | Transient, R>
} = dual(
  (args) => Effect.isEffect(args[0]),
  <A, E, R>(self: Effect.Effect<A, E, R>, { settings }: RateLimit, cost?: Cost) =>
    Effect.suspend(() => {
      const tokens = check.integer("tokens", cost?.tokens ?? 0, 0)
      return protectTarget({ settings, run: () => self, tokens: () => tokens })
    })
)
