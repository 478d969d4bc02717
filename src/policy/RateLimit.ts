/**
 * A rate limit paces requests and tokens to what a provider allows, which is cheaper than being told. The allowance
 * starts full and refills evenly, as providers' own do.
 */
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import type { Transient } from "../failure/Failure.js"
import * as check from "../util/check.js"
import { guardLeg } from "./engine/ending.js"
import { RateLimitCore } from "./guards/rateLimit.js"
import { only } from "./settings.js"

/** The allowance. Give `requests`, `tokens` or both. */
export interface Options {
  readonly requests?: number | undefined
  /** A model call books an estimate, and settles it against the usage that the provider reports. */
  readonly tokens?: number | undefined
  /** Default: 1 minute. */
  readonly per?: Duration.DurationInput | undefined
  /** A call that would wait longer is refused at once. Default: 60 seconds. */
  readonly maxWait?: Duration.DurationInput | undefined
}

/** Share one per allowance, which may span several models. */
export interface RateLimit {
  readonly _tag: "RateLimit"
  /** @internal */
  readonly core: RateLimitCore
}

/** What one call uses beside its request. */
export interface Cost {
  readonly tokens: number
}

/** Makes a limit with its whole allowance. */
export const make = (options: Options): Effect.Effect<RateLimit> =>
  Effect.sync(() => ({ _tag: "RateLimit", core: new RateLimitCore(options) }))

/** Runs an effect when there is room, or fails with the reason `Shed`. An interrupted wait costs nothing. */
export const protect: {
  (limit: RateLimit, cost?: Cost): <A, E, R>(self: Effect.Effect<A, E, R>) => Effect.Effect<A, E | Transient, R>
  <A, E, R>(self: Effect.Effect<A, E, R>, limit: RateLimit, cost?: Cost): Effect.Effect<A, E | Transient, R>
} = dual(
  (args) => Effect.isEffect(args[0]),
  <A, E, R>(self: Effect.Effect<A, E, R>, { core }: RateLimit, cost?: Cost) =>
    Effect.suspend(() =>
      guardLeg({
        guards: only({ rateLimit: core }),
        run: () => self,
        tokens: check.integer("tokens", cost?.tokens ?? 0, 0)
      })
    )
)
