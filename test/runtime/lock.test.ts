import { it } from "@effect/vitest"
import { Effect, Fiber, Random } from "effect"
import { Simulation } from "effect-resilience/testing"
import { makeLock } from "../../src/runtime/lock.js"

it.effect("no interruption loses a lock, whatever the order of fibers", () =>
  Simulation.assert(
    Effect.gen(function*() {
      const locked = makeLock()
      const holder = yield* Effect.fork(Effect.forever(locked(Effect.void)))
      yield* Effect.repeatN(Effect.yieldNow(), yield* Random.nextIntBetween(0, 8))
      yield* Fiber.interrupt(holder)
      yield* locked(Effect.void)
    }),
    { runs: 1000, faults: ["order"] }
  ))
