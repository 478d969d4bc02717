/** The cache behind `LastGood` and `Policy.keyed`. `LastGood` exports its types. */
import * as Duration from "effect/Duration"
import type * as Option from "effect/Option"
import type { Pipeable } from "effect/Pipeable"
import type { Failure } from "../failure/Failure.js"
import * as check from "../util/check.js"
import { makeHandle } from "../util/handle.js"
import { type Classifier, classifier } from "./engine/classifier.js"
import { unnamed } from "./engine/settings.js"
import { ChangeLog } from "./events/ChangeLog.js"

/**
 * Marks a LastGood.
 *
 * @since 0.2.0
 * @category type ids
 */
export const TypeId: unique symbol = Symbol.for("effect-resilience/LastGood")

/**
 * The type of `TypeId`.
 *
 * @since 0.2.0
 * @category type ids
 */
export type TypeId = typeof TypeId

/**
 * What to keep, and for how long.
 *
 * @since 0.1.0
 * @category options
 */
export interface Options {
  /** An older value is not served. */
  readonly maxStaleness: Duration.DurationInput
  /** Keys kept. The one used longest ago goes first. Default: 1000. */
  readonly capacity?: number | undefined
  /** Which failures a value may hide. Default: all but the Permanent ones that mean a wrong request or key. */
  readonly when?: ((failure: Failure) => boolean) | undefined
  /** The dependency, as events name it. */
  readonly name?: string | undefined
  /** Marks your own errors, for `when` and for events. `Classify.error` judges the rest. */
  readonly classify?: ((error: any) => Option.Option<Failure>) | undefined
}

/**
 * A value and how old it is.
 *
 * @since 0.1.0
 * @category models
 */
export interface Served<out A> {
  readonly value: A
  /** Whether the call failed and this is an earlier result. */
  readonly stale: boolean
  readonly age: Duration.Duration
}

/**
 * The last good values, by key.
 *
 * @since 0.1.0
 * @category models
 */
export interface LastGood<in out A> {
  readonly [TypeId]: TypeId
  readonly pipe: Pipeable["pipe"]
  readonly _tag: "LastGood"
  /** Never set: it ties a cache to the type of its values. */
  readonly _types?: (value: A) => A
  /** @internal */
  readonly values: Map<string, { readonly value: A; readonly at: number }>
  /** @internal */
  readonly settings: {
    readonly name: string
    readonly maxStalenessMillis: number
    readonly capacity: number
    readonly when: (failure: Failure) => boolean
    readonly classify: Classifier<unknown>
    readonly log: ChangeLog
  }
}

const mayBeHidden = (failure: Failure): boolean =>
  failure._tag !== "Permanent" || failure.reason === "QuotaExhausted" || failure.reason === "Unknown"

export const fresh = <A>(value: A): Served<A> => ({ value, stale: false, age: Duration.zero })

/** `classify` serves when the options have none. */
export const makeCache = <A>(options: Options, classify: Classifier<unknown> = classifier(undefined)): LastGood<A> => {
  check.known("lastGood", options, ["maxStaleness", "capacity", "when", "name", "classify"])
  const own = check.optionalFunction("lastGood.classify", options.classify)
  const settings = {
    name: check.text("lastGood.name", options.name ?? unnamed),
    maxStalenessMillis: check.limit("lastGood.maxStaleness", options.maxStaleness),
    capacity: check.integer("lastGood.capacity", options.capacity ?? 1000),
    when: check.optionalFunction("lastGood.when", options.when) ?? mayBeHidden,
    classify: own === undefined ? classify : classifier(own),
    log: new ChangeLog()
  }
  return makeHandle(TypeId, { _tag: "LastGood", values: new Map(), settings })
}
