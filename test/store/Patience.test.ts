import { describe, expect, it } from "@effect/vitest"
import { Effect, Exit, Fiber, Option } from "effect"
import { Store } from "effect-resilience"
import { detached } from "../../src/runtime/daemon.js"
import { withTimers } from "../../src/runtime/Timers.js"
import { Patience } from "../../src/store/Patience.js"
import { now, virtually } from "../support/time.js"

const down = Exit.fail(new Store.StoreError({ reason: "Unavailable", message: "The store is down." }))
const found = Exit.succeed(Option.some("value"))

/** A store whose reads go on outside their caller's fiber, as batched ones do. Each takes 10 ms, or never ends. */
const over = (...exits) =>
  withTimers((timers) => {
    const reads = []
    const get = () =>
      detached((_, onExit) => {
        const exit = exits[Math.min(reads.push(timers.now()), exits.length) - 1]
        if (exit !== undefined) timers.alarm(10, () => onExit(exit))
      })
    const patience = new Patience({ get }, timers)
    return Effect.succeed({ patience, reads, read: patience.store.get({ space: "s", key: "k" }) })
  })

describe("patience with a store that batches", () => {
  it.effect(
    "rides out an outage, and gives up after 30 s",
    virtually(function*() {
      expect(yield* (yield* over(down, down, found)).read).toEqual(Option.some("value"))
      expect((yield* Effect.flip((yield* over(down)).read)).message).toBe("The store is down.")
      expect(Math.floor((yield* now) / 10_000)).toBe(3)
    })
  )

  it.effect(
    "stops waiting and retrying when it is hurried or interrupted",
    virtually(function*() {
      for (const exits of [[undefined], [down, undefined], [down]]) {
        for (const isHurried of [true, false]) {
          const { patience, read, reads } = yield* over(...exits)
          const [fiber, startedAt] = [yield* Effect.fork(read), yield* now]
          yield* Effect.sleep(1000)
          yield* isHurried ? Effect.sync(() => patience.hurry(3000)) : Fiber.interruptFork(fiber)
          const [exit, took, made] = [yield* Fiber.await(fiber), (yield* now) - startedAt, reads.length]
          yield* Effect.sleep("1 minute")
          expect([Exit.isFailure(exit), took, reads.length]).toEqual([true, isHurried ? 4000 : 1000, made])
        }
      }
    })
  )
})
