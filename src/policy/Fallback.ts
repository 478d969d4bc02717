/**
 * Fallback tries ways to get one result in order, each under its own policy, and says which of them answered.
 */
import * as Arr from "effect/Array"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { Attempt, Failure, Reason, Transient } from "../failure/Failure.js"
import * as check from "../util/check.js"
import { rethrow } from "./engine/ending.js"
import { chain } from "./engine/fallbackLoop.js"
import { makeRoute } from "./engine/route.js"
import { explain as explainLegs } from "./explain.js"
import type * as Policy from "./Policy.js"
import { makeGuards } from "./settings.js"

/**
 * Which failures move on to the next provider. By default all do but the Permanent ones, and of those `QuotaExhausted`.
 * An array adds reasons to that, and a function replaces it.
 */
export type FallbackOn = ReadonlyArray<Reason> | ((failure: Failure) => boolean)

/** What holds for a whole chain. */
export interface Options {
  /** Limits the whole call. A provider that others follow gets half of the time left. */
  readonly deadline?: Duration.DurationInput | undefined
  readonly fallbackOn?: FallbackOn | undefined
}

/** One way to get the result. */
export interface Candidate<A, E, R> {
  readonly effect: Effect.Effect<A, E, R>
  readonly policy: Policy.Policy<any>
}

/** A result and where it came from. */
export interface Answer<out A> {
  readonly value: A
  /** The name of the policy whose effect answered. */
  readonly provider: string
  readonly attempts: ReadonlyArray<Attempt>
  /** Whether it came from any but the first candidate. */
  readonly degraded: boolean
}

type EffectOf<C extends Candidate<any, any, any>> = C["effect"]

const routeOf = (options: Options) =>
  makeRoute(check.known("Fallback", options, ["deadline", "fallbackOn"]).deadline ?? Infinity, options.fallbackOn)

/**
 * Runs candidates until one answers. It fails with the error of the last one that ended Transient, or else of the last.
 *
 * @example
 * Fallback.run([{ effect: fromPrimary, policy: primary }, { effect: fromReplica, policy: replica }])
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
    if (!Arr.isNonEmptyReadonlyArray(candidates)) return check.reject("candidates", "at least one", candidates)
    const legs = Arr.map(candidates, ({ effect, policy }) => ({ guards: policy.guards, run: () => effect }))
    return Effect.flatMap(chain<any, any, any>(legs, routeOf(options)), (result) => {
      if (result._tag === "Lost") return rethrow(result)
      const { attempts, index, value } = result
      return Effect.succeed({ value, provider: legs[index]!.guards.name, attempts, degraded: index > 0 })
    })
  })

/** Works out the worst case of a chain of policies from their options alone. */
export const explain = (
  policies: ReadonlyArray<Policy.Options<never>>,
  options: Options = {}
): Effect.Effect<Policy.Explanation> =>
  Effect.flatMap(
    Effect.forEach(policies, makeGuards),
    (legs) => explainLegs(legs, routeOf(options).deadlineMillis, false)
  )
