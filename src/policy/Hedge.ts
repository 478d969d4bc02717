/**
 * Hedging sends a second request when the first is slow, takes the first good answer and cancels the other. Use it
 * only for calls that are safe to repeat, and expect to be billed for the loser.
 */
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import type { Transient } from "../failure/Failure.js"
import { makePlan } from "./engine/backoff.js"
import { guardLeg } from "./engine/ending.js"
import { HedgeCore } from "./engine/latency.js"
import { only } from "./settings.js"

/** When to send the second request, and where. Give `delay`, `quantile` or both. */
export interface Options {
  /** A fixed wait. Beside `quantile`, it holds until there are 20 samples. */
  readonly delay?: Duration.DurationInput | undefined
  /** Wait for this quantile of the last 200 latencies, from 0.5 to 0.999. A stream's is to its first content. */
  readonly quantile?: number | undefined
  /** Default: the next provider if there is one, and otherwise the same. */
  readonly to?: "same" | "next" | undefined
}

/** Share one per kind of call, so that it learns their latency. */
export interface Hedge {
  readonly _tag: "Hedge"
  /** @internal */
  readonly core: HedgeCore
}

/** Makes a hedge that has seen no latency yet. */
export const make = (options: Options): Effect.Effect<Hedge> =>
  Effect.sync(() => ({ _tag: "Hedge", core: new HedgeCore(options) }))

/** Runs an effect a second time if it is slow. It retries nothing, and fails only when both runs have. */
export const protect: {
  (hedge: Hedge): <A, E, R>(self: Effect.Effect<A, E, R>) => Effect.Effect<A, E | Transient, R>
  <A, E, R>(self: Effect.Effect<A, E, R>, hedge: Hedge): Effect.Effect<A, E | Transient, R>
} = dual(2, <A, E, R>(self: Effect.Effect<A, E, R>, { core }: Hedge) =>
  guardLeg({
    guards: only({ plan: makePlan({ maxAttempts: 2 }), hedge: core }),
    run: () => self,
    repeatable: (failure) => failure === undefined
  }))
