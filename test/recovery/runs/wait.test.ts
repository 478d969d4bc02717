import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Option, Schema, TestClock } from "effect"
import { DeadLetters, Run, Store } from "effect-resilience"
import { now } from "../../support/time.js"
import { letterStates, life, reason, services, spawn, statusOf, stored, working } from "../support.js"

const task = (body, options) => Run.define({ name: "task", input: Schema.Void, ...options }, () => body)
const approval = Run.waitFor("approval", Schema.Boolean, { timeout: "3 days" })
const refund = (step, wait = approval) =>
  task(Effect.zipRight(step("ask"), Effect.flatMap(wait, (yes) => step(yes ? "refund" : "decline"))), { maxCrashes: 1 })

describe("a waiting run", () => {
  it.effect(
    "holds no lease, files no letter and counts no crash",
    stored(function*({ store }) {
      const { done, step } = services()
      const run = refund(step)
      for (let lives = 0; lives < 3; lives++) {
        yield* Effect.delay((yield* spawn(() => run.execute("r"))).kill, "1 minute")
      }
      const before = yield* store.list("runs", { limit: 1 })
      yield* working([run], "1 hour")
      expect([yield* store.list("runs", { limit: 1 }), yield* letterStates]).toEqual([before, []])
      expect(yield* Run.list).toMatchObject([{
        status: "Interrupted",
        waiting: [{ name: "approval", until: 3 * 86_400_000 }]
      }])
      yield* Effect.all([working([run], "7 seconds"), Effect.delay(Run.signal("r", "approval", true), 1000)], {
        concurrency: 2
      })
      expect([done, yield* statusOf("r"), yield* store.list("unfinished", { limit: 9 })]).toEqual([
        ["ask", "refund"],
        "Finished",
        []
      ])
    })
  )

  for (const [where, send, latest] of [
    ["this process", (signal) => signal, 0],
    ["another", (signal) => life(() => signal), 15_000]
  ]) {
    it.effect(
      `gives its caller the result after a signal from ${where}`,
      stored(function*() {
        const caller = yield* Effect.fork(Effect.zip(refund(services().step).execute("r"), now))
        yield* Effect.delay(send(Run.signal("r", "approval", false)), "1 hour")
        const [result, at] = yield* Fiber.join(caller)
        expect([result, at - 3_600_000 <= latest]).toEqual(["decline", true])
      })
    )
  }

  it.effect(
    "keeps a signal that comes early, passes over one that does not fit, and takes the first that does",
    stored(function*() {
      const { step } = services({ ask: Effect.sleep(10) })
      const caller = yield* Effect.fork(refund(step).execute("r"))
      yield* Effect.delay(Effect.forEach(["yes", true, false], (value) => Run.signal("r", "approval", value)), 5)
      expect([yield* Fiber.join(caller), yield* now]).toEqual(["refund", 10])
      expect([yield* reason(Run.signal("none", "approval", true)), yield* reason(Run.signal("r", "approval", 1n))])
        .toEqual(["NotFound", "BadInput"])
    })
  )

  it.effect(
    "goes on waiting after a signal that does not fit",
    stored(function*() {
      const run = refund(services().step)
      yield* Effect.all([run.start("r"), Run.signal("r", "approval", "yes")])
      expect([yield* DeadLetters.drain([run]), yield* DeadLetters.drain([run]), yield* statusOf("r")]).toEqual([
        { succeeded: 1, failed: 0 },
        { succeeded: 0, failed: 0 },
        "Interrupted"
      ])
    })
  )

  it.effect(
    "times out for good, whatever is sent later",
    stored(function*() {
      const { done, step } = services()
      const run = refund(step, Effect.catchTag(approval, "TimeoutException", () => Effect.succeed(false)))
      expect(yield* run.start("r")).toEqual(Option.none())
      yield* Effect.delay(Run.signal("r", "approval", true), "4 days")
      yield* DeadLetters.drain([run])
      expect([done, yield* run.start("r")]).toEqual([["ask", "decline"], Option.some("decline")])
    })
  )

  it.effect(
    "is parked when its timeout is not caught",
    stored(function*() {
      const run = refund(services().step)
      yield* Effect.all([run.start("r"), Effect.delay(DeadLetters.drain([run]), "4 days")])
      expect(yield* letterStates).toEqual(["Parked"])
    })
  )

  it.effect(
    "sleeps until the time that it first set, across restarts",
    stored(function*() {
      const run = task(Effect.zipRight(Run.sleep("nap", "2 hours"), Run.step("woke", Schema.Number, now)))
      yield* Effect.all([run.start("r"), Effect.delay(run.start("r"), "1 hour"), working([run], "2 hours")])
      expect(Math.floor((yield* run.execute("r")) / 10_000)).toBe(720)
    })
  )

  it.effect(
    "lets its other branches work and sleep first",
    stored(function*() {
      const { done, step } = services({ slow: Effect.sleep("1 minute") })
      const other = Effect.all([step("slow"), Effect.sleep("1 minute"), step("ask")])
      yield* task(Effect.all([approval, other], { concurrency: 2 })).start("r")
      expect([done, yield* now]).toEqual([["slow", "ask"], 120_000])
    })
  )

  it.effect(
    "fires no compensation when it is suspended",
    stored(function*() {
      const { done, step } = services()
      yield* task(Effect.onError(approval, () => step("cancel"))).start("r")
      expect(done).toEqual([])
    })
  )

  it.effect(
    "can wait inside a step and inside a child",
    stored(function*() {
      const parent = task(Run.step("outer", Schema.Boolean, Run.execute("child", approval)))
      yield* parent.start("r")
      expect((yield* Run.list).map(({ status }) => status)).toEqual(["Interrupted", "Interrupted"])
      yield* Effect.zipRight(Run.signal("child", "approval", true), DeadLetters.drain([parent]))
      expect([yield* statusOf("r"), yield* parent.execute("r")]).toEqual(["Finished", true])
    })
  )

  it.effect(
    "is woken by the sweep if its signaller died halfway",
    stored(function*() {
      const run = refund(services().step)
      yield* run.start("r")
      yield* life(({ crash, link }) => {
        link.fault = (operation, _, { space }) => space === "unfinished" ? Effect.interrupt : operation
        return Effect.zipRight(Run.signal("r", "approval", true), crash)
      })
      yield* working([run], "10 seconds")
      expect(yield* statusOf("r")).toBe("Finished")
    })
  )
})

it.effect("a long step, a sleep and a wait run under TestClock", () =>
  Effect.gen(function*() {
    const { step } = services({ slow: Effect.sleep("3 minutes") })
    const run = task(Effect.all([step("slow", { repeatable: false }), Run.sleep("nap", "1 minute"), approval]))
    const caller = yield* Effect.fork(run.execute("r"))
    yield* TestClock.adjust("5 minutes")
    yield* Run.signal("r", "approval", true)
    yield* TestClock.adjust("1 minute")
    expect(yield* Fiber.join(caller)).toEqual(["slow", undefined, true])
  }).pipe(Effect.provide(Store.layerMemory)))
