/** Effect 4 has no FiberRef, and hands nothing from a fiber back to its parent. */
import { describe, expect, it } from "@effect/vitest"
import { Effect, FiberRef } from "effect"
import { Policy } from "effect-resilience"
import { virtually } from "../support/time.js"

describe("Policy", () => {
  it.effect(
    "hands the caller what the effect set, with or without a timeout",
    virtually(function*() {
      const ref = FiberRef.unsafeMake("unset")
      for (const timeout of [undefined, "1 second"]) {
        const policy = yield* Policy.make({ timeout })
        yield* Policy.protect(FiberRef.set(ref, `itself ${timeout}`), policy)
        expect(yield* FiberRef.get(ref)).toBe(`itself ${timeout}`)
        yield* Policy.protect(Effect.flatten(Effect.fork(FiberRef.set(ref, "a child"))), policy)
        expect(yield* FiberRef.get(ref)).toBe("a child")
      }
    })
  )
})
