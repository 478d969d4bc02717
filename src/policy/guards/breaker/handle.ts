/** The breaker that users hold. `Breaker` exports its type. */
import type { Pipeable } from "effect/Pipeable"
import { makeHandle } from "../../../util/handle.js"
import { classifier } from "../../engine/classifier.js"
import { loneSettings, type Settings } from "../../engine/settings.js"
import type { CircuitBreaker } from "./CircuitBreaker.js"

/**
 * Marks a Breaker.
 *
 * @since 0.2.0
 * @category type ids
 */
export const TypeId: unique symbol = Symbol.for("effect-resilience/Breaker")

/**
 * The type of `TypeId`.
 *
 * @since 0.2.0
 * @category type ids
 */
export type TypeId = typeof TypeId

/**
 * Share one per dependency: one made per call never opens.
 *
 * @since 0.1.0
 * @category models
 */
export interface Breaker {
  readonly [TypeId]: TypeId
  readonly pipe: Pipeable["pipe"]
  readonly _tag: "Breaker"
  readonly name: string
  /** @internal */
  readonly guard: CircuitBreaker
  /** @internal */
  readonly settings: Settings
}

export const asBreaker = (guard: CircuitBreaker): Breaker => {
  const { classify, name, patienceMillis = 0 } = guard
  const own = { name, classify: classifier(classify), patienceMillis, isPatient: patienceMillis > 0 }
  return makeHandle(TypeId, { _tag: "Breaker", name, guard, settings: loneSettings(guard, own) })
}
