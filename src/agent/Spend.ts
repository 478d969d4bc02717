/**
 * Ceilings on what model calls may spend. Each request reserves its estimate before it is sent and settles afterwards,
 * so calls that run side by side share a ceiling, and so do their retries, repairs, hedges and fallbacks.
 *
 * @since 0.2.0
 */
import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Stream from "effect/Stream"
import type { Failure } from "../failure/Failure.js"
import { type Amount, balanceOf, plus } from "../llm/spend/book.js"
import { type Ceiling, currentCeilings, MemoryLedger } from "../llm/spend/Ledger.js"
import { checkPrice, currentPrices, type Prices } from "../llm/spend/prices.js"
import { Current } from "../recovery/runs/context.js"
import { spendSpace } from "../recovery/runs/heads.js"
import { getLocal, register, withLocal } from "../runtime/fiberLocal.js"
import { withTimers } from "../runtime/Timers.js"
import { keyOf } from "../store/records.js"
import { Store } from "../store/Store.js"
import * as check from "../util/check.js"
import { nameInRun, uniqueId } from "./naming.js"
import { type Per, periodOf } from "./spend/periods.js"
import { sharedLedger, StoredLedger } from "./spend/StoredLedger.js"

export type { Price, Prices } from "../llm/spend/prices.js"
export type { Per } from "./spend/periods.js"

/**
 * A ceiling in tokens, in dollars, or in both.
 *
 * @since 0.2.0
 * @category options
 */
export interface Options {
  /** Input and output together. */
  readonly tokens?: number | undefined
  /** A model whose price is not known is refused. */
  readonly usd?: number | undefined
  /** Tells it from the other limits of a run, or from the tenant's other allowances over the same period. */
  readonly name?: string | undefined
}

/**
 * What a tenant may spend in each period.
 *
 * @since 0.2.0
 * @category options
 */
export interface AllowanceOptions extends Options {
  readonly tenant: string
  readonly per: Per
}

const amountOf = (owner: string, { name, tokens, usd }: Options): Amount => {
  if (tokens === undefined && usd === undefined) throw new RangeError(`${owner} needs \`tokens\` or \`usd\``)
  if (name !== undefined) check.text("name", name)
  return {
    tokens: tokens === undefined ? Infinity : check.between("tokens", tokens, 0, Infinity),
    usd: usd === undefined ? Infinity : check.between("usd", usd, 0, Infinity)
  }
}

/** Opens the ceiling each time that the effect or stream starts. A stream's reader is not under it. */
const under = <A, E, R, R2>(
  self: Stream.Stream<A, E, R>,
  open: Effect.Effect<Ceiling, never, R2>
): Effect.Effect<A, E, R | R2> | Stream.Stream<A, E, R | R2> => {
  const begin = Effect.zipWith(
    getLocal(currentCeilings),
    open,
    (outer, ceiling) => <B, E2, R3>(effect: Effect.Effect<B, E2, R3>) =>
      withLocal(effect, currentCeilings, [
        ...outer.filter(({ ledger }) => ledger !== ceiling.ledger),
        tighter(outer, ceiling)
      ])
  )
  return Effect.isEffect(self)
    ? Effect.flatMap(begin, (apply) => apply(self as Effect.Effect<A, E, R>))
    : Stream.fromPull(Effect.flatMap(begin, (apply) => Effect.map(apply(Stream.toPull(self)), apply)))
}

/** An allowance that is named again inside itself is charged once, and the lower amount holds. */
const tighter = (outer: ReadonlyArray<Ceiling>, ceiling: Ceiling): Ceiling => {
  const same = outer.find(({ ledger }) => ledger === ceiling.ledger)
  return same === undefined ? ceiling : { ...ceiling, amount: lower(same.amount, ceiling.amount) }
}

const lower = (a: Amount, b: Amount): Amount => ({ tokens: Math.min(a.tokens, b.tokens), usd: Math.min(a.usd, b.usd) })

const openLimit = (options: Options): Effect.Effect<Ceiling> =>
  Effect.gen(function*() {
    const amount = amountOf("Spend.limit", check.known("Spend.limit", options, ["tokens", "usd", "name"]))
    const label = options.name === undefined ? "the spend limit" : `the spend limit ${JSON.stringify(options.name)}`
    const run = yield* Effect.serviceOption(Current)
    if (Option.isNone(run)) {
      return { amount, label, ledger: yield* withTimers((timers) => Effect.succeed(new MemoryLedger(timers))) }
    }
    const key = keyOf(yield* nameInRun(run.value, options.name ?? "limit"))
    const address = { space: spendSpace(run.value.runId), key }
    return { amount, label, ledger: new StoredLedger(run.value.session.store, { address, soleOwner: yield* uniqueId }) }
  })

type Needing<Self, R2> = [Self] extends [Effect.Effect<infer A, infer E, infer R>] ? Effect.Effect<A, E, R | R2>
  : [Self] extends [Stream.Stream<infer A, infer E, infer R>] ? Stream.Stream<A, E, R | R2>
  : never

/**
 * Puts a ceiling on every model call inside an effect or a stream. A call that would pass it fails with a Permanent
 * `QuotaExhausted` whose `code` is `"SpendLimit"`, and is neither retried nor sent to a fallback. Limits nest. Inside a
 * run, what was spent is kept with the run.
 *
 * @example
 * Spend.limit(Agent.run({ prompt, tools }), { usd: 0.5 })
 *
 * @since 0.2.0
 * @category combinators
 */
export const limit: {
  (
    options: Options
  ): <Self extends Effect.Effect<any, any, any> | Stream.Stream<any, any, any>>(self: Self) => Needing<Self, never>
  <A, E, R>(self: Effect.Effect<A, E, R>, options: Options): Effect.Effect<A, E, R>
  <A, E, R>(self: Stream.Stream<A, E, R>, options: Options): Stream.Stream<A, E, R>
} = dual(2, <A, E, R>(self: Stream.Stream<A, E, R>, options: Options) => under(self, openLimit(options)))

const openAllowance = (options: AllowanceOptions): Effect.Effect<Ceiling, never, Store> =>
  Effect.map(Store, (store) => {
    const { name, per, tenant } = check.known("Spend.allowance", options, ["tenant", "per", "tokens", "usd", "name"])
    const amount = amountOf("Spend.allowance", options)
    const period = periodOf(per)
    const key = keyOf(JSON.stringify([check.text("tenant", tenant), period.id, name]))
    return {
      amount,
      label: `the allowance of ${JSON.stringify(tenant.slice(0, 80))}`,
      ledger: sharedLedger(store, { address: { space: "allowances", key }, period }),
      resetsAt: period.endOf
    }
  })

/**
 * As `limit`, for what one tenant spends over a period. It is kept in the Store, so every request and every process
 * that names the same tenant and period shares it. A refusal's `retryAfter` is the time until the next period.
 *
 * @example
 * Spend.allowance(answer(question), { tenant: "acme", usd: 200, per: "month" })
 *
 * @since 0.2.0
 * @category combinators
 */
export const allowance: {
  (
    options: AllowanceOptions
  ): <Self extends Effect.Effect<any, any, any> | Stream.Stream<any, any, any>>(self: Self) => Needing<Self, Store>
  <A, E, R>(self: Effect.Effect<A, E, R>, options: AllowanceOptions): Effect.Effect<A, E, R | Store>
  <A, E, R>(self: Stream.Stream<A, E, R>, options: AllowanceOptions): Stream.Stream<A, E, R | Store>
} = dual(2, <A, E, R>(self: Stream.Stream<A, E, R>, options: AllowanceOptions) => under(self, openAllowance(options)))

/**
 * What is left under the limits and allowances around this effect, less what the requests in flight have reserved. It
 * is Infinity in a unit that none of them limits. It fails only if the Store cannot be read.
 *
 * @since 0.2.0
 * @category getters
 */
export const remaining: Effect.Effect<{ readonly tokens: number; readonly usd: number }, Failure> = Effect.gen(
  function*() {
    let left: Amount = { tokens: Infinity, usd: Infinity }
    for (const { amount, ledger } of yield* getLocal(currentCeilings)) {
      const { held, spent } = yield* ledger.update((book, now) => [balanceOf(book, now), book])
      left = lower(left, plus(amount, plus(held, spent), -1))
    }
    return { tokens: Math.max(0, left.tokens), usd: Math.max(0, left.usd) }
  }
)

/**
 * Gives prices of your own. They come before the list prices, for ceilings and for the `cost` of results.
 *
 * @example
 * Spend.layerPrices({ "our-fine-tune": { input: 0.3, output: 1.2 } })
 *
 * @since 0.2.0
 * @category layers
 */
export const layerPrices = (prices: Prices): Layer.Layer<never> =>
  Layer.scopedDiscard(Effect.suspend(() => {
    if (typeof prices !== "function") {
      if (!Predicate.isRecord(prices)) check.reject("prices", "an object or a function", prices)
      for (const [model, price] of Object.entries(prices)) checkPrice(model, price)
    }
    return register(currentPrices, prices)
  }))
