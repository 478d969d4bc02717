/**
 * Fallback tries ways to get one result in order, each under its own policy, and says which of them answered.
 */
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { Attempt, Transient } from "../failure/Failure.js"
import * as check from "../util/check.js"
import { buildDependency } from "./build.js"
import { rethrow } from "./engine/ending.js"
import { fallbackLoop } from "./engine/fallbackLoop.js"
import { type FallbackOn, makeRoute, type Route } from "./engine/route.js"
import { explain as explainChain } from "./explain.js"
import { settingsOf } from "./handle.js"
import type * as Policy from "./Policy.js"

export type { FallbackOn }

/**
 * What holds for a whole chain.
 *
 * @since 0.1.0
 * @category options
 */
export interface Options {
  /** Limits the whole call. A provider that others follow gets half of the time left, and is then stopped. */
  readonly deadline?: Duration.DurationInput | undefined
  readonly fallbackOn?: FallbackOn | undefined
}

/**
 * One way to get the result.
 *
 * @since 0.1.0
 * @category models
 */
export interface Candidate<A, E, R> {
  readonly effect: Effect.Effect<A, E, R>
  readonly policy: Policy.Policy<any>
}

/**
 * A result and where it came from.
 *
 * @since 0.1.0
 * @category models
 */
export interface Answer<out A> {
  readonly value: A
  /** The name of the policy whose effect answered. */
  readonly provider: string
  readonly attempts: ReadonlyArray<Attempt>
  /** Whether it came from any but the first candidate. */
  readonly degraded: boolean
}

type EffectOf<C extends Candidate<any, any, any>> = C["effect"]

const routeOf = (options: Options): Route =>
  makeRoute(check.known("Fallback", options, ["deadline", "fallbackOn"]).deadline ?? Infinity, options.fallbackOn)

/**
 * Runs candidates until one answers. It fails with the error of the last one that ended Transient, or else of the last.
 *
 * @example
 * Fallback.run([{ effect: fromPrimary, policy: primary }, { effect: fromReplica, policy: replica }])
 *
 * @since 0.1.0
 * @category combinators
 */
export const run = <C extends Candidate<any, any, any>>(
  candidates: ReadonlyArray<C>,
  options: Options = {}
): Effect.Effect<
  Answer<Effect.Effect.Success<EffectOf<C>>>,
  Effect.Effect.Error<EffectOf<C>> | Transient,
  Effect.Effect.Context<EffectOf<C>>
> =>
  Effect.suspend(() => {
    if (candidates.length === 0) return check.reject("candidates", "at least one", candidates)
    const tiers = candidates.map(({ effect, policy }) => [{ settings: settingsOf(policy), run: () => effect }])
    return Effect.flatMap(fallbackLoop<any, any, any>(tiers, routeOf(options)), (result) => {
      if (result._tag === "Failed") return rethrow(result)
      const { attempts, name, tier, value } = result
      return Effect.succeed({ value, provider: name, attempts, degraded: tier > 0 })
    })
  })

/**
 * Works out the worst case of a chain of policies from their options alone.
 *
 * @since 0.1.0
 * @category getters
 */
export const explain = (
  policies: ReadonlyArray<Policy.Options<never>>,
  options: Options = {}
): Effect.Effect<Policy.Explanation> =>
  Effect.flatMap(
    Effect.forEach(policies, (policy) => buildDependency(policy)),
    (targets) => explainChain(targets, routeOf(options).deadlineMillis, "Effects")
  )
