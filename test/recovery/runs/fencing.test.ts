import { expect, it } from "@effect/vitest"
import { Deferred, Effect, Fiber } from "effect"
import { Run, Store } from "effect-resilience"
import { services, spawn, stored, unavailable } from "../support.js"

it.effect(
  "a stale owner does not take the new owner's note of a step, made in the same millisecond, for its own lost write",
  stored(function*({ store }) {
    const { done, step } = services({ pay: Effect.sleep("10 seconds") })
    const run = Run.execute("r", step("pay", { repeatable: false }))
    const { get, list, swap } = store
    const presence = { self: "successor", isGone: () => Effect.succeed(true) }
    const takeOver = Effect.provide(run, Store.layer(Effect.succeed({ get, list, swap, presence })))
    const stalled = yield* Deferred.make()
    const successor = yield* Effect.fork(Effect.zipRight(Deferred.await(stalled), takeOver))
    const stale = yield* spawn(({ link }) => {
      link.fault = (_, name, { value }) => {
        if (name !== "swap" || !value?.includes(`"state":"Started"`)) return undefined
        link.fault = undefined
        return Deferred.succeed(stalled, undefined).pipe(
          Effect.zipRight(Effect.sleep(1)),
          Effect.zipRight(unavailable())
        )
      }
      return run
    })
    yield* stale.ended
    expect([yield* Fiber.join(successor), done]).toEqual(["pay", ["pay"]])
  })
)
