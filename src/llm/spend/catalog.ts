/** List prices, from `@pydantic/genai-prices` where it is installed. */
import type * as Library from "@pydantic/genai-prices"
import { globalValue } from "effect/GlobalValue"
import type { Usage } from "../../failure/Failure.js"
import { keepRecent } from "../../util/recent.js"

/** A model at a vendor. */
export interface Listing {
  readonly model: string
  /** OpenTelemetry's name for the vendor. */
  readonly system: string
  readonly host: string | undefined
  /** How long the request asks for its prompt to be cached, which sets the price of the write. */
  readonly cache?: "short" | "long" | undefined
}

/** Dollars for some usage at some time. */
export type Pricer = (usage: Usage, now: number) => number

const packageName = "@pydantic/genai-prices"

/**
 * The package is large and optional, so it is loaded at first use. `require` does that without a promise, which a
 * virtual clock could not wait for. Outside Node, and in a bundle, there is none to load.
 */
const library = (): typeof Library | undefined =>
  globalValue("effect-resilience/priceList", () => {
    try {
      return { loaded: process.getBuiltinModule("node:module").createRequire(import.meta.url)(packageName) }
    } catch {
      return { loaded: undefined }
    }
  }).loaded

const find = ({ cache, host, model, system }: Listing): Pricer | undefined => {
  const calcPrice = library()?.calcPrice
  if (calcPrice === undefined) return undefined
  const probe = { input_tokens: 1, output_tokens: 1 }
  // A gateway is priced as the vendor whose dialect it speaks, or else as the model's maker.
  const found = (host === undefined ? null : calcPrice(probe, model, { providerApiUrl: `https://${host}` })) ??
    calcPrice(probe, model, { providerId: system }) ?? calcPrice(probe, model)
  // The list has entries with no prices, which it takes for free.
  if (found === null || found.total_price === 0) return undefined
  const provider = { ...found.provider, models: [found.model] }
  return ({ cachedInputTokens, cacheWriteTokens = 0, inputTokens, outputTokens }, now) => {
    const usage = {
      input_tokens: Math.max(inputTokens, cachedInputTokens + cacheWriteTokens),
      cache_read_tokens: cachedInputTokens,
      cache_write_tokens: cacheWriteTokens,
      cache_write_1h_tokens: cache === "long" ? cacheWriteTokens : 0,
      output_tokens: outputTokens
    }
    return calcPrice(usage, model, { provider, timestamp: new Date(now) })!.total_price
  }
}

const maxListings = 1000
const listings = new Map<string, Pricer | undefined>()

/** Undefined for a model that is not listed. */
export const listPrice = (listing: Listing): Pricer | undefined => {
  const key = `${listing.system} ${listing.host} ${listing.cache} ${listing.model}`
  if (!listings.has(key)) keepRecent(listings, key, find(listing), maxListings)
  return listings.get(key)
}
