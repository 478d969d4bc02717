/** Many callers at once, each of whom is noted for the checks. */
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Random from "effect/Random"
import { currentTenant } from "../../policy/engine/ambient.js"
import { fiberLocal, getLocal, withLocal } from "../../runtime/fiberLocal.js"
import * as check from "../../util/check.js"

/**
 * One member of a crowd.
 *
 * @since 0.2.0
 * @category models
 */
export interface Caller {
  /** Counts from 0. */
  readonly index: number
  readonly tenant: string | undefined
}

/**
 * What became of one member of a crowd.
 *
 * @since 0.2.0
 * @category models
 */
export interface Call extends Caller {
  readonly startedAt: number
  /** Undefined if it was interrupted. */
  readonly endedAt: number | undefined
  /** Whether its effect succeeded. */
  readonly answered: boolean
}

/**
 * Who is in a crowd, and when they come.
 *
 * @since 0.2.0
 * @category options
 */
export interface CrowdOptions {
  readonly callers: number
  /** Callers come at random times within this long. Default: all at once. */
  readonly over?: Duration.DurationInput | undefined
  /** Callers belong to these in turn, as under `Llm.withOptions`. Default: none. */
  readonly tenants?: ReadonlyArray<string> | undefined
}

/** Notes that a call begins, and gives the way to note its end. */
export type BeginCall = (caller: Caller) => { readonly call: Call; readonly end: (answered: boolean) => void }

export const currentBeginCall = fiberLocal<BeginCall | undefined>("currentBeginCall", undefined)

/** The call that a request belongs to. */
export const currentCall = fiberLocal<Call | undefined>("currentCall", undefined)

export const crowd = <A, E, R>(
  each: (caller: Caller) => Effect.Effect<A, E, R>,
  options: CrowdOptions
): Effect.Effect<Array<Either.Either<A, E>>, never, R> =>
  Effect.gen(function*() {
    const { callers, over = 0, tenants = [] } = check.known("Simulation.crowd", options, ["callers", "over", "tenants"])
    const overMillis = check.delay("over", over)
    const [begin, outerTenant] = [yield* getLocal(currentBeginCall), yield* getLocal(currentTenant)]
    const run = Effect.fnUntraced(function*(index: number) {
      if (overMillis > 0) yield* Effect.sleep(Math.floor(overMillis * (yield* Random.next)))
      const caller = { index, tenant: tenants[index % tenants.length] ?? outerTenant }
      const noted = begin?.(caller)
      const own = withLocal(withLocal(each(caller), currentTenant, caller.tenant), currentCall, noted?.call)
      const outcome = yield* Effect.either(own)
      noted?.end(Either.isRight(outcome))
      return outcome
    })
    return yield* Effect.forEach(Array(check.integer("callers", callers)).keys(), run, { concurrency: "unbounded" })
  })
