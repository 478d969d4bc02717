import type * as Effect from "effect/Effect"
import * as Random from "effect/Random"
import { PCGRandom } from "./Utils.js"

export const make = (seed: number): Random.Random => {
  const generator = new PCGRandom(Math.floor(seed / 2 ** 32), seed, 0, 0)
  return {
    nextDoubleUnsafe: () => generator.number(),
    nextIntUnsafe: () => Math.floor((generator.number() * 2 - 1) * Number.MAX_SAFE_INTEGER)
  }
}

/** Effect 4's includes its upper bound. */
export const nextIntBetween = (least: number, below: number): Effect.Effect<number> =>
  Random.nextIntBetween(least, below, { halfOpen: true })
