/**
 * A bulkhead bounds the calls in flight to one dependency and the calls waiting for it, so that a slow dependency
 * cannot take every fiber, socket and byte with it.
 */
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import type { Transient } from "../failure/Failure.js"
import { guard } from "./engine/ending.js"
import { BulkheadCore } from "./guards/bulkhead.js"
import { only } from "./settings.js"

/** How many calls may run and wait. */
export interface Options {
  /** Calls in flight at once. */
  readonly maxConcurrent: number
  /** Calls that may wait for a slot, first come first served. Default: 100. */
  readonly maxQueue?: number | undefined
  /** The longest wait for a slot. Default: 30 seconds. */
  readonly maxWait?: Duration.DurationInput | undefined
}

/** Share one per dependency: one made per call limits nothing. */
export interface Bulkhead {
  readonly _tag: "Bulkhead"
  /** @internal */
  readonly core: BulkheadCore
}

/** Makes an empty bulkhead. */
export const make = (options: Options): Effect.Effect<Bulkhead> =>
  Effect.sync(() => ({ _tag: "Bulkhead", core: new BulkheadCore(options) }))

/** Runs an effect in a slot, or fails with the reason `Shed`. Any exit frees the slot. */
export const protect: {
  (bulkhead: Bulkhead): <A, E, R>(self: Effect.Effect<A, E, R>) => Effect.Effect<A, E | Transient, R>
  <A, E, R>(self: Effect.Effect<A, E, R>, bulkhead: Bulkhead): Effect.Effect<A, E | Transient, R>
} = dual(2, <A, E, R>(self: Effect.Effect<A, E, R>, { core }: Bulkhead) => guard(self, only({ bulkhead: core })))

/** The calls that run and that wait now. */
export const load = (self: Bulkhead): Effect.Effect<{ readonly running: number; readonly queued: number }> =>
  Effect.sync(() => ({ running: self.core.running.size, queued: self.core.queued.size }))
