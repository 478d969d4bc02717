/**
 * A policy guards calls to one dependency. From the outside in: deadline, retry, hedge, breaker, limits, timeout.
 * Make it once and share it, since its breaker, budget and limits learn from every call.
 */
import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import type { Transient } from "../failure/Failure.js"
import { buildDependency } from "./build.js"
import type { Classifier } from "./engine/classifier.js"
import { protect as protectTarget } from "./engine/protect.js"
import { explain as explainChain, type Explanation } from "./explain.js"
import { asPolicy, type Policy, settingsOf } from "./handle.js"
import * as LastGood from "./LastGood.js"
import type { Options } from "./options.js"
import * as SingleFlight from "./SingleFlight.js"
import { fresh, makeCache } from "./staleness.js"

export type { Explanation } from "./explain.js"
export type { AdaptiveOptions } from "./guards/adaptive/options.js"
export type { HoldOptions } from "./guards/cooldown.js"
export { type Policy, TypeId } from "./handle.js"
export type { Guarding, Options } from "./options.js"

/**
 * Makes a policy. A bad option is a defect that names the option and its range.
 *
 * @example
 * const policy = yield* Policy.make({ retry: { maxAttempts: 3 }, timeout: "30 seconds", breaker: {} })
 *
 * @since 0.1.0
 * @category constructors
 */
export const make = <E = unknown>(options: Options<E> = {}): Effect.Effect<Policy<E>> =>
  Effect.map(buildDependency(options), asPolicy)

/**
 * Runs an effect under a policy. It fails with the effect's own last error, or a Transient if a guard ended it.
 *
 * @since 0.1.0
 * @category combinators
 */
export const protect: {
  <E0>(policy: Policy<E0>): <A, E extends E0, R>(self: Effect.Effect<A, E, R>) => Effect.Effect<A, E | Transient, R>
  <A, E, R>(self: Effect.Effect<A, E, R>, policy: Policy<NoInfer<E>>): Effect.Effect<A, E | Transient, R>
} = dual(
  2,
  <A, E, R>(self: Effect.Effect<A, E, R>, policy: Policy<E>) =>
    protectTarget({ settings: settingsOf(policy), run: () => self })
)

/**
 * Guards a lookup by key. Calls for one key share a single flight, and with `lastGood` a failed call gets the key's
 * last good value.
 *
 * @since 0.1.0
 * @category combinators
 */
export const keyed = <A, E, R>(
  policy: Policy<NoInfer<E>>,
  lookup: (key: string) => Effect.Effect<A, E, R>,
  options: { readonly lastGood?: LastGood.Options | undefined } = {}
): Effect.Effect<(key: string) => Effect.Effect<LastGood.Served<A>, E | Transient, R>> =>
  Effect.gen(function*() {
    const group = yield* SingleFlight.make<LastGood.Served<A>, E | Transient>()
    const { classify, name } = settingsOf(policy)
    const cache = options.lastGood && makeCache<A>({ name, ...options.lastGood }, classify as Classifier<unknown>)
    return (key) => {
      const guarded = protect(Effect.suspend(() => lookup(key)), policy)
      const served = cache === undefined ? Effect.map(guarded, fresh) : LastGood.protect(guarded, cache, key)
      return SingleFlight.protect(served, group, key)
    }
  })

/**
 * Works out the worst case from options alone.
 *
 * @since 0.1.0
 * @category getters
 */
export const explain = <E>(options: Options<E>): Effect.Effect<Explanation> =>
  Effect.flatMap(buildDependency(options), (settings) => explainChain([settings], settings.deadlineMillis, "Effects"))
