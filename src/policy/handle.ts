/** The policy that users hold. `Policy` exports its type. */
import * as Option from "effect/Option"
import type { Pipeable } from "effect/Pipeable"
import * as check from "../util/check.js"
import { makeHandle } from "../util/handle.js"
import type * as Breaker from "./Breaker.js"
import type { Dependency } from "./build.js"
import { asBreaker } from "./guards/breaker/handle.js"

/**
 * Marks a Policy.
 *
 * @since 0.2.0
 * @category type ids
 */
export const TypeId: unique symbol = Symbol.for("effect-resilience/Policy")

/**
 * The type of `TypeId`.
 *
 * @since 0.2.0
 * @category type ids
 */
export type TypeId = typeof TypeId

/**
 * Guards for effects that fail with `E`.
 *
 * @since 0.1.0
 * @category models
 */
export interface Policy<in E = unknown> {
  readonly [TypeId]: TypeId
  readonly pipe: Pipeable["pipe"]
  readonly _tag: "Policy"
  readonly name: string
  readonly breaker: Option.Option<Breaker.Breaker>
  /** Never set: it ties a policy to the errors that it can classify. */
  readonly _error?: (error: E) => void
  /** @internal */
  readonly settings: Dependency<E>
}

export const asPolicy = <E>(settings: Dependency<E>): Policy<E> =>
  makeHandle(TypeId, {
    _tag: "Policy",
    name: settings.name,
    breaker: Option.map(Option.fromNullable(settings.breaker), asBreaker),
    settings
  })

export const settingsOf = <E>(policy: Policy<E>): Dependency<E> =>
  policy?.[TypeId] === TypeId
    ? policy.settings
    : check.reject("policy", "made with Policy.make", policy?._tag ?? typeof policy)
