/**
 * A policy guards calls to one dependency. From the outside in: deadline, retry, hedge, breaker, limits, timeout.
 * Make it once and share it, since its breaker, budget and limits learn from every call.
 */
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import type * as Option from "effect/Option"
import type { Failure, Transient } from "../failure/Failure.js"
import type * as Breaker from "./Breaker.js"
import type * as Bulkhead from "./Bulkhead.js"
import { guard } from "./engine/ending.js"
import { explain as explainLegs } from "./explain.js"
import type { HoldOptions } from "./guards/cooldown.js"
import { asPolicy, fresh } from "./handles.js"
import type * as Hedge from "./Hedge.js"
import * as LastGood from "./LastGood.js"
import type * as RateLimit from "./RateLimit.js"
import type * as Retry from "./Retry.js"
import type * as RetryBudget from "./RetryBudget.js"
import { type Guards, makeGuards } from "./settings.js"
import * as SingleFlight from "./SingleFlight.js"
import type * as Timeout from "./Timeout.js"

export type { HoldOptions }

/** The guards. Each takes options, one that was made on its own in order to share it, or `false` for none. */
export interface Guarding {
  /** Default: 4 attempts, with delays from 200 millis doubling to 8 seconds, and full jitter. */
  readonly retry?: Retry.Input | undefined
  /** Limits each attempt. */
  readonly timeout?: Timeout.Input | undefined
  /** Limits the whole call, waits included. */
  readonly deadline?: Duration.DurationInput | undefined
  /** Makes a stated wait or an exhausted quota hold back every caller. On by default. */
  readonly hold?: HoldOptions | false | undefined
  readonly breaker?: Breaker.Options | Breaker.Breaker | false | undefined
  readonly budget?: RetryBudget.Options | RetryBudget.RetryBudget | false | undefined
  readonly bulkhead?: Bulkhead.Options | Bulkhead.Bulkhead | false | undefined
  readonly rateLimit?: RateLimit.Options | RateLimit.RateLimit | false | undefined
  readonly hedge?: Hedge.Options | Hedge.Hedge | false | undefined
}

/** A policy retries and holds by default. Its other guards are off until they are given. */
export interface Options<in E = unknown> extends Guarding {
  /** The dependency, as messages and events name it. */
  readonly name?: string | undefined
  /** Marks your own errors. `Classify.error` judges the rest, and what it does not know is not retried. */
  readonly classify?: ((error: E) => Option.Option<Failure>) | undefined
}

/** Guards for effects that fail with `E`. */
export interface Policy<in E = unknown> {
  readonly _tag: "Policy"
  readonly name: string
  readonly breaker: Option.Option<Breaker.Breaker>
  /** Never set: it ties a policy to the errors that it can classify. */
  readonly _error?: (error: E) => void
  /** @internal */
  readonly guards: Guards<E>
}

/**
 * Makes a policy. A bad option is a defect that names the option and its range.
 *
 * @example
 * const policy = yield* Policy.make({ retry: { maxAttempts: 3 }, timeout: "30 seconds", breaker: {} })
 */
export const make = <E = unknown>(options: Options<E> = {}): Effect.Effect<Policy<E>> =>
  Effect.map(makeGuards(options), asPolicy)

/** Runs an effect under a policy. It fails with the effect's own last error, or a Transient if a guard ended it. */
export const protect: {
  <E0>(policy: Policy<E0>): <A, E extends E0, R>(self: Effect.Effect<A, E, R>) => Effect.Effect<A, E | Transient, R>
  <A, E, R>(self: Effect.Effect<A, E, R>, policy: Policy<NoInfer<E>>): Effect.Effect<A, E | Transient, R>
} = dual(2, <A, E, R>(self: Effect.Effect<A, E, R>, policy: Policy<E>) => guard(self, policy.guards))

/**
 * Guards a lookup by key. Calls for one key share a single flight, and with `lastGood` a failed call gets the key's
 * last good value.
 */
export const keyed = <A, E, R>(
  policy: Policy<NoInfer<E>>,
  lookup: (key: string) => Effect.Effect<A, E, R>,
  options: { readonly lastGood?: LastGood.Options | undefined } = {}
): Effect.Effect<(key: string) => Effect.Effect<LastGood.Served<A>, E | Transient, R>> =>
  Effect.gen(function*() {
    const group = yield* SingleFlight.make<LastGood.Served<A>, E | Transient>()
    const made = options.lastGood && (yield* LastGood.make<A>({ name: policy.name, ...options.lastGood }))
    const cache = made &&
      { ...made, settings: { ...made.settings, classify: policy.guards.classify as Guards["classify"] } }
    return (key) => {
      const guarded = protect(Effect.suspend(() => lookup(key)), policy)
      const served = cache === undefined ? Effect.map(guarded, fresh) : LastGood.protect(guarded, cache, key)
      return SingleFlight.protect(served, group, key)
    }
  })

/** What settings come to at worst. */
export interface Explanation {
  /** Infinity if nothing ends the retries. */
  readonly maxRequests: number
  /** When every attempt is silent until its limit. Stated waits, and a body that trickles, can add up to the deadline. */
  readonly maxDuration: Duration.Duration
  /** Settings that cannot work, or that cost more than they seem to. */
  readonly warnings: ReadonlyArray<string>
}

/** Works out the worst case from options alone. */
export const explain = <E>(options: Options<E>): Effect.Effect<Explanation> =>
  Effect.flatMap(makeGuards(options), (guards) => explainLegs([guards], guards.deadlineMillis, false))
