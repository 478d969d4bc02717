/** A guard is one small object, and nothing else changes to add it. */
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Fallback, Policy } from "effect-resilience"
import { currentGuards } from "../../src/policy/engine/ambient.js"
import { notSent } from "../../src/policy/engine/rejection.js"
import { register } from "../../src/runtime/fiberLocal.js"
import { down, virtually } from "../support/time.js"

/** Ends every call once the program has sent this many requests. */
const requestCap = (most) => {
  const outcomes = []
  return {
    outcomes,
    check: (request) =>
      outcomes.length < most
        ? undefined
        : { _tag: "Rejected", kind: "Final", failure: () => notSent(request, "Shed", "the cap is reached.") },
    acquire: ({ name }) => ({ release: ({ _tag }) => void outcomes.push(`${name} ${_tag}`) })
  }
}

it.effect(
  "a guard of one's own hears every request, and can end a call",
  virtually(function*() {
    const cap = requestCap(3)
    yield* register(currentGuards, cap)
    const [a, b] = yield* Effect.forEach(["a", "b"], (name) => Policy.make({ name }))
    yield* Policy.protect(Effect.void, b)
    const error = yield* Effect.flip(Fallback.run([{ effect: down, policy: a }, { effect: Effect.void, policy: b }]))
    expect(error.message).toContain("No request sent to a: the cap is reached.")
    expect(cap.outcomes).toEqual(["b Succeeded", "a Failed", "a Failed"])
  })
)
