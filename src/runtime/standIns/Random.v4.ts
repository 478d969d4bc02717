import type * as Effect from "effect/Effect"
import * as Random from "effect/Random"
import { PCGRandom } from "./Utils.js"

/** For a small seed, `Random.next` gives the numbers that it gives on Effect 3. */
export const make = (seed: number): Random.Random => {
  const generator = new PCGRandom(Math.floor(seed / 2 ** 32), seed, 0x14057b7e, 0xf767814f)
  return {
    nextDoubleUnsafe: () => generator.number(),
    nextIntUnsafe: () => Math.floor((generator.number() * 2 - 1) * Number.MAX_SAFE_INTEGER)
  }
}

/** Effect 4's includes its upper bound. */
export const nextIntBetween = (least: number, below: number): Effect.Effect<number> =>
  Random.nextIntBetween(least, below, { halfOpen: true })
