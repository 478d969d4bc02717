/** Effect 4 has no FiberRef, and hands nothing from a fiber back to its parent. */
import { describe, expect, it } from "@effect/vitest"
import { Effect, FiberRef } from "effect"
import { Policy } from "effect-resilience"
import { virtually } from "../support/time.js"

describe("Policy", () => {
  it.effect(
    "hands the caller what the effect set, with or without a timeout or a hedge",
    virtually(function*() {
      const ref = FiberRef.unsafeMake("unset")
      const [timeout, hedge] = ["1 second", { delay: "1 second" }]
      for (const [index, options] of [{}, { timeout }, { hedge }, { timeout, hedge }].entries()) {
        const policy = yield* Policy.make(options)
        yield* Policy.protect(FiberRef.set(ref, `itself ${index}`), policy)
        expect(yield* FiberRef.get(ref)).toBe(`itself ${index}`)
        yield* Policy.protect(Effect.flatten(Effect.fork(FiberRef.set(ref, "a child"))), policy)
        expect(yield* FiberRef.get(ref)).toBe("a child")
      }
    })
  )

  it.effect(
    "hands the caller what the winner of a hedge set, and nothing of the loser's",
    virtually(function*() {
      const [ref, loserOnly] = [FiberRef.unsafeMake("unset"), FiberRef.unsafeMake("unset")]
      const tries = [Effect.zipRight(FiberRef.set(loserOnly, "loser"), Effect.never), FiberRef.set(ref, "winner")]
      yield* Policy.protect(Effect.suspend(() => tries.shift()), yield* Policy.make({ hedge: { delay: "1 second" } }))
      expect([yield* FiberRef.get(ref), yield* FiberRef.get(loserOnly)]).toEqual(["winner", "unset"])
    })
  )
})
