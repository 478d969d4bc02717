/** What a model's tokens cost: the program's own prices first, and then the list's. */
import type { Usage } from "../../failure/Failure.js"
import { fiberLocalSet } from "../../runtime/fiberLocal.js"
import * as check from "../../util/check.js"
import { type Listing, listPrice, type Pricer } from "./catalog.js"

/**
 * Dollars for a million tokens.
 *
 * @since 0.2.0
 * @category models
 */
export interface Price {
  readonly input: number
  readonly output: number
  /** Default: `input`. */
  readonly cachedInput?: number | undefined
  /** Default: `input`. */
  readonly cacheWrite?: number | undefined
}

/**
 * Prices by model, or a function of the model and the provider's name in its chain. Undefined leaves it to the list.
 *
 * @since 0.2.0
 * @category models
 */
export type Prices =
  | Readonly<Record<string, Price>>
  | ((target: { readonly provider: string; readonly model: string }) => Price | undefined)

/** A model in a chain. */
export interface Payee extends Listing {
  readonly provider: string
}

export const currentPrices = fiberLocalSet<Prices>("currentPrices")

export const checkPrice = (model: string, price: Price): Price => {
  const path = `The price of ${model}`
  const { input, output, ...cache } = check.known(path, price, ["input", "output", "cachedInput", "cacheWrite"])
  const { cachedInput = input, cacheWrite = input } = cache
  for (const [name, rate] of Object.entries({ input, output, cachedInput, cacheWrite })) {
    check.between(`${path}: ${name}`, rate, 0, 1_000_000)
  }
  return price
}

const toPricer =
  ({ input, cachedInput = input, cacheWrite = input, output }: Price): Pricer =>
  ({ cachedInputTokens, cacheWriteTokens = 0, inputTokens, outputTokens }: Usage) =>
    (Math.max(0, inputTokens - cachedInputTokens - cacheWriteTokens) * input + cachedInputTokens * cachedInput +
      cacheWriteTokens * cacheWrite + outputTokens * output) / 1_000_000

/** Undefined for a model whose price nobody knows. The prices that were provided last come first. */
export const pricerOf = (own: ReadonlyArray<Prices>, payee: Payee): Pricer | undefined => {
  const { model, provider } = payee
  for (const prices of own.toReversed()) {
    const price = typeof prices === "function"
      ? prices({ provider, model })
      : Object.hasOwn(prices, model)
      ? prices[model]
      : undefined
    if (price !== undefined) return toPricer(checkPrice(model, price))
  }
  return listPrice(payee)
}
