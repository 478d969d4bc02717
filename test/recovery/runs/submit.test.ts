import { describe, expect, it } from "@effect/vitest"
import { Data, Effect, Fiber, Schema } from "effect"
import { DeadLetters, Run } from "effect-resilience"
import { failure, hang, now } from "../../support/time.js"
import { dyingAt, letterStates, life, reason, services, spawn, statusOf, stored, working } from "../support.js"

const define = (body, options) => Run.define({ name: "order", input: Schema.Unknown, ...options }, body)
const worker = (task, options) => spawn(() => working([task], "30 days", options))
const get = (runId) => Effect.map(Run.get(runId), ({ value }) => value)
const cancelled = {
  status: "Failed",
  cancelled: true,
  final: "Ended",
  letter: undefined,
  failure: { reason: "Cancelled" }
}

describe("a submitted run", () => {
  it.effect(
    "is run once by any worker, however often it is submitted",
    stored(function*() {
      const ran = []
      const task = define((n) =>
        Run.step("a", Schema.Number, Effect.delay(Effect.sync(() => (ran.push(n), n * 2)), 100))
      )
      const ids = [...Array(200).keys()]
      yield* Effect.all([worker(task), worker(task)])
      const isNew = yield* Effect.forEach([...ids, ...ids], (n) => task.submit(`r${n}`, n), {
        concurrency: "unbounded"
      })
      expect(isNew.filter(Boolean)).toHaveLength(200)
      expect(yield* Effect.forEach(ids, (n) => task.result(`r${n}`))).toEqual(ids.map((n) => n * 2))
      expect([yield* task.submit("r1", 1), yield* reason(task.submit("r1", 2))]).toEqual([false, "BadInput"])
      yield* Effect.sleep("1 hour")
      expect([ran.toSorted((a, b) => a - b), yield* letterStates]).toEqual([ids, []])
    })
  )

  it.effect(
    "is not lost, whichever write of the submit fails, and keeps a large input",
    stored(function*() {
      const task = define((text) => Run.step("a", Schema.Number, Effect.succeed(text.length)))
      yield* worker(task, { pollEvery: 500 })
      for (let stop = 0; stop < 5; stop++) {
        let writes = 0
        yield* dyingAt(() => writes++ === stop)(task.submit(`r${stop}`, "x".repeat(5000)))
        yield* Effect.sleep(stop % 2 ? "61 seconds" : 600)
        yield* task.submit(`r${stop}`, "x".repeat(5000))
        expect(yield* task.result(`r${stop}`)).toBe(5000)
      }
    })
  )

  it.effect(
    "gives its caller an expected error, or says that it is parked",
    stored(function*() {
      class Declined extends Data.TaggedError("Declined") {}
      const task = define(
        (how) => Run.step("a", Schema.Void, Effect.fail(how === "card" ? new Declined() : failure("Auth"))),
        { expectedErrors: ["Declined"] }
      )
      yield* Effect.all([task.submit("a", "card"), task.submit("b", "key"), worker(task)])
      expect(yield* Effect.forEach(["a", "b", "c"], (id) => Effect.flip(task.result(id)))).toMatchObject([
        { _tag: "Declined" },
        { reason: "NeedsReview", message: expect.stringContaining("parked") },
        { reason: "NotFound" }
      ])
    })
  )
})

describe("a cancelled run", () => {
  const saga = (does) => {
    const { done, step, work } = services(does)
    const undone = (name, options) => step(name, { undo: () => work(`undo ${name}`), ...options })
    return { done, step, undone, task: define(() => Effect.all([undone("a"), undone("b"), step("c"), step("d")])) }
  }

  it.effect(
    "never starts if it was queued",
    stored(function*() {
      const { done, task } = saga()
      yield* task.submit("r", 1)
      expect([yield* Run.cancel("r"), yield* Run.cancel("r"), yield* task.submit("r", 1)]).toEqual([true, false, false])
      yield* working([task], "1 hour")
      expect([done, yield* get("r"), yield* Effect.flip(task.result("r")), yield* Effect.flip(task.execute("r", 1))])
        .toMatchObject([[], cancelled, { cancelled: true }, { cancelled: true }])
      expect([yield* reason(Run.cancel("nothing")), yield* Run.prune(0)]).toEqual(["NotFound", 1])
    })
  )

  for (const [undo, undone] of [[true, ["undo b", "undo a"]], [false, []]]) {
    it.effect(
      `stops in another process, with undo ${undo}`,
      stored(function*() {
        const { done, task } = saga({ c: hang })
        const caller = yield* spawn(() => Effect.flip(task.execute("r", 1)))
        yield* Effect.delay(Run.cancel("r", { undo }), 1000)
        expect([yield* caller.join, done, yield* get("r")]).toMatchObject([
          { cancelled: true },
          ["a", "b", ...undone],
          cancelled
        ])
        expect([(yield* now) <= 11_000, yield* letterStates]).toEqual([true, []])
      })
    )

    it.effect(
      `is ended by a worker after its owner died, with undo ${undo}`,
      stored(function*() {
        const does = {}
        const { done, task } = saga(does)
        yield* life(({ crash }) => (does.c = crash, task.execute("r", 1)))
        yield* Run.cancel("r", { undo })
        yield* working([task], "1 hour")
        expect([done, yield* get("r"), yield* letterStates]).toMatchObject([["a", "b", ...undone], cancelled, []])
      })
    )
  }

  it.effect(
    "stops at once in the same process",
    stored(function*() {
      const { task } = saga({ c: hang })
      const caller = yield* Effect.fork(Effect.flip(task.execute("r", 1)))
      yield* Effect.delay(Run.cancel("r"), 1000)
      expect([(yield* Fiber.join(caller)).cancelled, yield* now]).toEqual([true, 1000])
    })
  )

  it.effect(
    "undoes exactly what was done and begins nothing new, whenever the cancellation comes",
    stored(function*() {
      const slow = Effect.sleep(10)
      for (let at = 0; at < 24; at++) {
        const { done, task } = saga({ a: slow, b: slow, c: slow, d: slow })
        const process = yield* spawn((self) => {
          self.link.fault = (operation) => Effect.delay(operation, 3)
          return Effect.either(task.execute(`r${at}`, 1))
        })
        yield* Effect.sleep(17 + 4 * at)
        const [isCancelled, before] = [yield* Run.cancel(`r${at}`), done.length]
        const { left } = yield* process.join
        const forward = done.filter((name) => !name.startsWith("undo"))
        expect([left?.cancelled ?? false, forward.length <= before + 1]).toEqual([isCancelled, true])
        expect(done.slice(forward.length)).toEqual(
          isCancelled ? forward.slice(0, 2).toReversed().map((name) => `undo ${name}`) : []
        )
      }
    })
  )

  it.effect(
    "takes a waiting child with it, whose undos run first",
    stored(function*() {
      const { done, undone } = saga()
      const child = Run.execute("child", Effect.all([undone("inner"), Run.waitFor("go", Schema.Boolean)]))
      const task = define(() => Effect.all([undone("outer"), child]))
      yield* task.start("r", 1)
      expect(yield* reason(Run.cancel("child"))).toBe("BadInput")
      yield* Run.cancel("r")
      yield* working([task], "1 minute")
      expect([done, yield* get("r"), yield* get("child")]).toMatchObject([
        ["outer", "inner", "undo inner", "undo outer"],
        cancelled,
        cancelled
      ])
      expect([yield* reason(Run.remove("child")), yield* Run.remove("r"), yield* Run.list]).toEqual([
        "BadInput",
        true,
        []
      ])
    })
  )

  it.effect(
    "asks a person about an unsafe step that it cut short, and can be ended without its undos",
    stored(function*() {
      const { done, undone } = saga({ pay: hang })
      const task = define(() => undone("pay", { repeatable: false }))
      yield* Effect.all([task.submit("r", 1), task.submit("s", 1), worker(task)])
      yield* Effect.delay(Effect.all([Run.cancel("r"), Run.cancel("s")]), "10 seconds")
      yield* Effect.sleep("1 minute")
      const { failure, letter } = yield* get("r")
      expect(failure).toMatchObject({ reason: "NeedsReview", step: "pay" })
      yield* Run.review("r", "pay", { happened: true, result: "paid" })
      yield* Effect.all([DeadLetters.retry(letter), Run.cancel("s", { undo: false }), Effect.sleep("1 minute")])
      expect([done, yield* get("r"), yield* get("s"), yield* letterStates]).toMatchObject([
        ["undo pay"],
        cancelled,
        cancelled,
        []
      ])
    })
  )
})

describe("a run", () => {
  it.effect(
    "is removed whole, unless it is being executed",
    stored(function*({ store }) {
      const { does, step } = services({ b: Effect.fail(failure("Auth")) })
      const task = define(() => Effect.all([step("a"), step("b")]))
      yield* Effect.flip(task.execute("r", "x".repeat(5000)))
      expect([yield* Run.remove("r"), yield* Run.remove("r"), yield* letterStates]).toEqual([true, false, []])
      for (const space of ["runs", "inputs", "unfinished"]) expect(yield* store.list(space, { limit: 1 })).toEqual([])
      does.b = hang
      yield* Effect.fork(task.execute("r", 2))
      expect(yield* Effect.delay(reason(Run.remove("r")), 10)).toBe("Busy")
    })
  )

  it.effect(
    "ends when its letter is discarded, whether it failed or its process died",
    stored(function*() {
      const { does, done, step } = services({ a: Effect.fail(failure("Auth")) })
      const task = define(() => step("a"))
      yield* Effect.flip(task.execute("failed", 1))
      yield* life(({ crash }) => (does.a = crash, task.execute("died", 1)))
      yield* life(({ crash }) => Run.execute("bare", Run.step("a", Schema.Void, crash)))
      yield* DeadLetters.sweep()
      expect(yield* Effect.forEach(yield* DeadLetters.list(), ({ id }) => DeadLetters.discard(id))).toEqual([
        true,
        true,
        true
      ])
      does.a = Effect.void
      yield* working([task], "2 hours")
      expect([done, yield* letterStates, yield* statusOf("died"), (yield* Effect.flip(task.result("died"))).cancelled])
        .toEqual([[], [], "Failed", true])
      expect(yield* Run.prune(0)).toBe(3)
    })
  )

  it.effect(
    "refuses a second person's review once the step has run again, also in a child",
    stored(function*() {
      const { does, done, step } = services({ pay: Effect.fail(failure("Timeout")) })
      const task = define(() => Run.execute("child", step("pay", { repeatable: false })))
      const asked = yield* Effect.flip(task.execute("r", 1).pipe(Effect.catchTag("Transient", () => task.result("r"))))
      const [{ failure: first }] = yield* DeadLetters.list()
      expect([asked, first]).toMatchObject([{ reason: "NeedsReview", try: 1 }, { runId: "child", step: "pay", try: 1 }])
      yield* Run.review("child", "pay", { happened: false, try: first.try })
      yield* Effect.flip(task.execute("r", 1))
      does.pay = Effect.void

      for (const finding of [{ happened: false }, { happened: true, result: "stale" }]) {
        expect(yield* Effect.flip(Run.review("child", "pay", { ...finding, try: first.try })))
          .toMatchObject({ reason: "NotFound", message: expect.stringContaining("is at try 2") })
      }
      expect([yield* Effect.flip(task.execute("r", 1)), done]).toMatchObject([{ reason: "NeedsReview", try: 2 }, []])
      yield* Run.review("child", "pay", { happened: true, result: "paid", try: 2 })
      expect([yield* task.execute("r", 1), done]).toEqual(["paid", []])
    })
  )

  it.effect(
    "still undoes a step whose review was cut short at any write and given again",
    stored(function*() {
      for (const writes of [0, 1, 2, 3, 4, 5]) {
        const runId = `r${writes}`
        const { done, step, work } = services({ pay: failure("Timeout"), ship: failure("Auth") })
        const run = Run.execute(
          runId,
          Effect.zipRight(step("pay", { repeatable: false, undo: () => work("refund") }), step("ship"))
        )
        const review = Run.review(runId, "pay", { happened: true, result: "paid" })
        let made = 0
        yield* Effect.all([
          Effect.flip(run),
          dyingAt(() => made++ === writes)(review),
          Effect.sleep("1 minute"),
          review
        ])
        expect([writes, yield* reason(run), done]).toEqual([writes, "Auth", ["refund"]])
      }
    })
  )

  it.effect(
    "has a review amended, before or after the run trips over it",
    stored(function*() {
      let calls = 0
      const Receipt = Schema.Struct({ id: Schema.String })
      const pay = (runId) =>
        Run.execute(
          runId,
          Run.step(
            "pay",
            Receipt,
            Effect.suspend(() => calls++ < 3 ? Effect.fail(failure("Timeout")) : Effect.succeed({ id: "again" })),
            { repeatable: false }
          )
        )
      for (const runId of ["late", "early", "none"]) {
        yield* Effect.flip(pay(runId))
        yield* Run.review(runId, "pay", { happened: true, result: undefined })
        if (runId !== "early") expect(yield* reason(pay(runId))).toBe("BadResult")
        yield* Run.review(
          runId,
          "pay",
          runId === "none" ? { happened: false } : { happened: true, result: { id: runId } }
        )
      }
      expect(yield* Effect.forEach(["late", "early", "none"], pay)).toEqual([
        { id: "late" },
        { id: "early" },
        { id: "again" }
      ])
      expect(yield* reason(Run.review("late", "pay", { happened: false }))).toBe("NotFound")
    })
  )
})
