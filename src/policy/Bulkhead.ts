/**
 * A bulkhead bounds the calls in flight to one dependency and the calls waiting for it, so that a slow dependency
 * cannot take every fiber, socket and byte with it.
 */
import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import type { Pipeable } from "effect/Pipeable"
import type { Transient } from "../failure/Failure.js"
import * as check from "../util/check.js"
import { makeHandle } from "../util/handle.js"
import { protect as protectTarget } from "./engine/protect.js"
import { loneSettings, type Settings, unnamed } from "./engine/settings.js"
import { BulkheadGuard, type Options } from "./guards/bulkhead.js"

export type { Options }

/**
 * Marks a Bulkhead.
 *
 * @since 0.2.0
 * @category type ids
 */
export const TypeId: unique symbol = Symbol.for("effect-resilience/Bulkhead")

/**
 * The type of `TypeId`.
 *
 * @since 0.2.0
 * @category type ids
 */
export type TypeId = typeof TypeId

/**
 * Share one per dependency: one made per call limits nothing.
 *
 * @since 0.1.0
 * @category models
 */
export interface Bulkhead {
  readonly [TypeId]: TypeId
  readonly pipe: Pipeable["pipe"]
  readonly _tag: "Bulkhead"
  readonly name: string
  /** @internal */
  readonly guard: BulkheadGuard
  /** @internal */
  readonly settings: Settings
}

/**
 * Makes an empty bulkhead.
 *
 * @since 0.1.0
 * @category constructors
 */
export const make = (options: Options): Effect.Effect<Bulkhead> =>
  Effect.sync(() => {
    const guard = new BulkheadGuard(options)
    const name = check.text("name", options.name ?? unnamed)
    return makeHandle(TypeId, { _tag: "Bulkhead", name, guard, settings: loneSettings(guard, { name }) })
  })

/**
 * Runs an effect in a slot, or fails with the reason `Shed`. Any exit frees the slot.
 *
 * @since 0.1.0
 * @category combinators
 */
export const protect: {
  (bulkhead: Bulkhead): <A, E, R>(self: Effect.Effect<A, E, R>) => Effect.Effect<A, E | Transient, R>
  <A, E, R>(self: Effect.Effect<A, E, R>, bulkhead: Bulkhead): Effect.Effect<A, E | Transient, R>
} = dual(
  2,
  <A, E, R>(self: Effect.Effect<A, E, R>, { settings }: Bulkhead) => protectTarget({ settings, run: () => self })
)

/**
 * The calls that run and that wait now.
 *
 * @since 0.1.0
 * @category getters
 */
export const load = (self: Bulkhead): Effect.Effect<{ readonly running: number; readonly queued: number }> =>
  Effect.sync(() => ({ running: self.guard.running, queued: self.guard.queue.size }))
