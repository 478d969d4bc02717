import { describe, expect, it } from "@effect/vitest"
import { Duration, Effect, Layer, Schema } from "effect"
import { DeadLetters, Run, Store } from "effect-resilience"
import { failure, hang, now } from "../../support/time.js"
import { letterStates, life, reason, services, spawn, statusOf, stored, unavailable, working } from "../support.js"

const range = (length) => [...Array(length).keys()]
const all = (items, each) => Effect.forEach(items, each, { concurrency: "unbounded" })
const statuses = Effect.map(Run.list, (runs) => [...new Set(runs.map(({ status }) => status))])
const took = (effect) => Effect.map(Effect.timed(effect), ([duration]) => Duration.toMillis(duration))

/** An unsafe step of two seconds, and then a repeatable one. */
const orders = (options) => {
  const done = []
  const step = (name, id, millis, repeatable) =>
    Run.step(name, Schema.Number, Effect.delay(Effect.sync(() => done.push(`${name} ${id}`)), millis), { repeatable })
  const task = Run.define(
    { name: "order", input: Schema.Number, ...options },
    (id) => Effect.all([step("pay", id, 2000, false), step("ship", id, 1000, true)])
  )
  return { done, task, many: (count) => all(range(count), (id) => task.execute(`r${id}`, id)) }
}

describe("a shutdown", () => {
  for (const [how, options] of [["terminate", {}], ["interrupt", { grace: "5 seconds" }]]) {
    it.effect(
      `by ${how} lets the steps in flight finish, and a worker takes the rest within seconds`,
      stored(function*() {
        const { done, many, task } = orders(options)
        const worker = yield* spawn(() => working([task], "9 seconds"))
        expect(yield* Effect.delay(took((yield* spawn(() => many(20)))[how]), 500)).toBe(1500)
        expect(done).toHaveLength(20)
        yield* worker.join
        expect([done.length, new Set(done).size, yield* statuses, yield* letterStates]).toEqual([
          40,
          40,
          ["Finished"],
          []
        ])
      })
    )
  }

  for (const [name, program] of Object.entries({
    "forked": (run) => Effect.zipRight(Effect.fork(run), Effect.sleep(10)),
    "forked in a Layer": (run) => Effect.provide(Effect.sleep(10), Layer.scopedDiscard(Effect.forkScoped(run)))
  })) {
    it.effect(
      `hands over a run that was ${name} when the program ends`,
      stored(function*() {
        const { does, step } = services({ a: hang })
        const task = Run.define({ name: "task", input: Schema.Void }, () => step("a"))
        yield* (yield* spawn(() => program(task.execute("r")))).join
        delete does.a
        expect(yield* DeadLetters.drain([task])).toEqual({ succeeded: 1, failed: 0 })
      })
    )
  }

  it.effect(
    "begins no step, not even in a finalizer",
    stored(function*() {
      const { does, done, step } = services({ flight: hang })
      const trip = Run.execute(
        "r",
        Effect.all([step("hotel"), Effect.onError(step("flight"), () => step("cancel hotel"))])
      )
      for (const how of ["interrupt", "terminate"]) yield* Effect.delay((yield* spawn(() => trip))[how], 10)
      delete does.flight
      yield* trip
      expect(done).toEqual(["hotel", "flight"])
    })
  )

  it.effect(
    "is bounded even with a silent store",
    stored(function*() {
      const { many, task } = orders()
      yield* Effect.all([DeadLetters.send({ task: "slow", error: failure("Overloaded") }), DeadLetters.sweep()])
      const slow = DeadLetters.handler("slow", Schema.Void, () => hang)
      const process = yield* spawn(() => Effect.provide(many(20), DeadLetters.layerWorker([task, slow])))
      yield* Effect.sleep(500)
      process.link.fault = () => hang
      expect(yield* took(process.terminate)).toBeLessThan(10_000)
    })
  )

  it.effect(
    "leaves a parked letter for a bare run that nobody comes back for",
    stored(function*() {
      yield* Effect.delay((yield* spawn(() => Run.execute("r", hang))).terminate, 10)
      expect([yield* DeadLetters.sweep(), yield* Effect.delay(DeadLetters.sweep(), "2 minutes")]).toMatchObject([
        { depth: 0 },
        { parked: 1 }
      ])
    })
  )
})

describe("a run that its caller cancelled", () => {
  const cancelled = (options, afterwards, end) =>
    Effect.gen(function*() {
      const { does, step } = services({ a: hang })
      const task = Run.define({ name: "task", input: Schema.Void, ...options }, () => step("a"))
      const process = yield* spawn(() => Effect.zipRight(Effect.timeoutOption(task.execute("r"), 10), afterwards))
      yield* end(process)
      delete does.a
      yield* working([task], "1 hour")
      return [yield* statusOf("r"), yield* letterStates]
    })
  for (const [name, [afterwards, end]] of Object.entries({
    "ends": [Effect.void, ({ join }) => join],
    "is interrupted later": [hang, ({ interrupt }) => Effect.delay(interrupt, "2 seconds")],
    "gets SIGTERM just after": [hang, ({ terminate }) => Effect.delay(terminate, 20)]
  })) {
    it.effect(
      `is not resumed when its process ${name}`,
      stored(function*() {
        expect(yield* cancelled({}, afterwards, end)).toEqual(["Interrupted", []])
      })
    )
  }

  it.effect(
    "is resumed if its task says so",
    stored(function*() {
      expect(yield* cancelled({ onInterrupt: "resume" }, Effect.void, ({ join }) => join)).toEqual(["Finished", []])
    })
  )

  it.effect(
    "includes one that is shut down, if its task says so",
    stored(function*() {
      expect(yield* cancelled({ onInterrupt: "cancel" }, hang, ({ terminate }) => Effect.delay(terminate, 5))).toEqual([
        "Interrupted",
        []
      ])
    })
  )
})

describe("a lease", () => {
  it.effect(
    "of a dead machine is taken over soon after it ends",
    stored(function*() {
      const { many, task } = orders()
      yield* Effect.delay((yield* spawn(() => many(20))).kill, 2500)
      yield* working([task], "34 seconds")
      expect([yield* statuses, yield* letterStates]).toEqual([["Finished"], []])
    })
  )

  it.effect(
    "is given up before it ends when the link goes silent",
    stored(function*() {
      const spans = []
      const work = Effect.flatMap(
        now,
        (from) => Effect.ensuring(Effect.sleep("1 minute"), Effect.map(now, (to) => spans.push([from, to])))
      )
      const task = Run.define({ name: "task", input: Schema.Void }, () => Run.step("a", Schema.Void, work))
      const owner = yield* spawn(() => Effect.flip(task.execute("r")))
      yield* Effect.sleep("11 seconds")
      owner.link.fault = () => hang
      yield* working([task], "2 minutes", { pollEvery: 1000 })
      expect([spans, (yield* owner.join).reason]).toEqual([[[0, 35_000], [40_000, 100_000]], "Unavailable"])
    })
  )

  for (const lease of [1000, 30_000]) {
    it.effect(
      `of ${lease} ms holds through a blip at each renewal`,
      stored(function*() {
        const { done, step } = services({ a: Effect.sleep(3 * lease) })
        const third = Math.floor(lease / 3)
        yield* (yield* spawn(({ link }) => {
          link.fault = (operation) =>
            Effect.flatMap(now, (time) => time >= third && time % third < 200 ? unavailable() : operation)
          return Run.execute("r", step("a", { repeatable: false }), { lease })
        })).join
        expect(done).toEqual(["a"])
      })
    )
  }

  it.effect(
    "that ran out during an outage is taken again",
    stored(function*() {
      const process = yield* spawn(() =>
        Run.execute("r", services({ a: Effect.sleep(3000) }).step("a"), { lease: 1000 })
      )
      yield* Effect.sleep(10)
      process.link.fault = unavailable
      yield* Effect.sleep(5000)
      process.link.fault = undefined
      expect(yield* process.join).toBe("a")
    })
  )

  it.effect(
    "that was taken leaves an unsafe step's late result as evidence",
    stored(function*({ store }) {
      const run = Run.execute(
        "r",
        Run.step("pay", Schema.String, Effect.delay(Effect.succeed("receipt"), "15 seconds"), { repeatable: false })
      )
      const stale = yield* spawn(() => reason(run))
      const usurper = { ...store, presence: { self: "other", isGone: () => Effect.succeed(true) } }
      expect(yield* Effect.delay(reason(Effect.provideService(run, Store.Store, usurper)), 10)).toBe("NeedsReview")
      expect([yield* stale.join, (yield* Run.get("r")).value.lateResults]).toEqual(["LostOwnership", [{
        step: "pay",
        at: 15_000,
        result: "receipt"
      }]])
    })
  )

  /** Runs `effect` in a process that stalls at its first read that `where` picks, while another takes its run. */
  const overtaken = (store, effect, where, meanwhile) =>
    Effect.gen(function*() {
      const stale = yield* spawn(({ link }) => {
        link.fault = (operation, name, address) => {
          if (name !== "get" || !where(address)) return undefined
          link.fault = undefined
          return Effect.delay(operation, 1000)
        }
        return Effect.either(effect)
      })
      const usurper = { ...store, presence: { self: "other", isGone: () => Effect.succeed(true) } }
      yield* Effect.delay(Effect.zipRight(meanwhile, Effect.either(effect)), 10).pipe(
        Effect.provideService(Store.Store, usurper)
      )
      return yield* stale.join
    })

  it.effect(
    "that was taken lets its old owner begin no child that the new one has fallen back from",
    stored(function*({ store }) {
      let tries = 0
      const { done, step } = services({ card: Effect.suspend(() => tries++ === 0 ? failure("Auth") : Effect.void) })
      const run = Run.execute("r", Effect.orElse(Run.execute("child", step("card")), () => step("invoice")))
      yield* overtaken(store, run, ({ key }) => key.startsWith("child"), Effect.void)
      expect([done, yield* statusOf("child"), yield* run]).toEqual([["invoice"], "Failed", "invoice"])
    })
  )

  it.effect(
    "that was taken lets its old owner drop no sleeping run from the index",
    stored(function*({ store }) {
      const task = Run.define({ name: "t", input: Schema.Void }, () => Run.sleep("nap", "1 hour"))
      yield* task.start("r")
      const stale = yield* spawn(({ link }) => {
        link.fault = (operation, name, change) =>
          name === "swap" && change.space === "unfinished" && change.value === undefined
            ? Effect.andThen(Effect.delay(operation, "1 minute"), (swapped) => (link.fault = unavailable, swapped))
            : undefined
        return task.start("r")
      })
      yield* Effect.delay(Effect.zipRight(DeadLetters.sweep(), DeadLetters.drain([task])), "40 seconds")
      yield* stale.ended
      yield* working([task], "2 hours")
      expect([yield* statusOf("r"), yield* store.list("unfinished", { limit: 9 })]).toEqual(["Finished", []])
    })
  )

  it.effect(
    "that was taken lets its old owner neither withdraw nor file the run's letter",
    stored(function*({ store }) {
      const isLetter = ({ space }) => space === "letters"
      const { does, step } = services({ a: failure("Auth") })
      const ends = (how) => Effect.sync(() => does.a = how)
      const task = Run.define(
        { name: "t", input: Schema.Void },
        () => Effect.zipRight(step("a"), Effect.suspend(() => does.a))
      )
      yield* Effect.flip(task.execute("r"))
      yield* ends(Effect.void)
      yield* overtaken(store, task.execute("r"), isLetter, ends(failure("Auth")))
      expect([yield* statusOf("r"), yield* letterStates]).toEqual(["Failed", ["Parked"]])
      yield* overtaken(store, task.execute("r"), isLetter, ends(Effect.void))
      expect([yield* statusOf("r"), yield* letterStates]).toEqual(["Finished", []])
    })
  )
})

describe("a store", () => {
  for (const [name, fault] of Object.entries({
    "is down": unavailable,
    "makes each change and reports a failure": (operation) => Effect.zipRight(operation, unavailable())
  })) {
    it.effect(
      `that ${name} for 3 seconds fails none of 200 runs, and repeats no step`,
      stored(function*() {
        const { done, task } = orders()
        const process = yield* spawn(() => all(range(200), (id) => Effect.delay(task.execute(`r${id}`, id), id * 20)))
        yield* Effect.sleep(2500)
        process.link.fault = fault
        yield* Effect.sleep(3000)
        process.link.fault = undefined
        yield* process.join
        expect([done.length, new Set(done).size, yield* statuses]).toEqual([400, 400, ["Finished"]])
      })
    )
  }

  const metered = (effect) =>
    Effect.gen(function*() {
      const operations = []
      yield* (yield* spawn(({ link }) => {
        link.fault = (operation, name, first) =>
          Effect.tap(operation, (answer) => operations.push({ name, first, answer }))
        return effect
      })).join
      return operations
    })

  it.effect(
    "is sent a large input once, through failures and letters",
    stored(function*() {
      const input = "x".repeat(2_000_000)
      const { does, step } = services({ s5: Effect.fail(failure("Overloaded")) })
      const task = Run.define(
        { name: "task", input: Schema.String },
        (text) => Effect.as(Effect.forEach(range(10), (id) => step(`s${id}`)), text.length)
      )
      const operations = yield* metered(Effect.gen(function*() {
        yield* Effect.flip(task.execute("r", input))
        expect((yield* DeadLetters.list())[0].payload.input === input).toBe(true)
        delete does.s5
        yield* working([task], 10)
        expect([yield* statusOf("r"), yield* task.execute("r", input)]).toEqual(["Finished", input.length])
      }))
      expect(operations.filter(({ first, name }) => name === "swap" && JSON.stringify(first).length > 10_000))
        .toHaveLength(1)
    })
  )

  it.effect(
    "gets five operations for a run and two for a step, however many run at once",
    stored(function*() {
      const { step } = services()
      const cost = (id, steps) =>
        Effect.map(metered(Run.execute(id, all(range(steps), (each) => step(`s${each}`)))), ({ length }) => length)
      yield* cost("first", 0)
      // A new process also looks once whether the store is new.
      expect([yield* cost("a", 0), yield* cost("b", 1000)]).toEqual([6, 2006])
    })
  )

  it.effect(
    "is read by a sweep only for the unfinished runs",
    stored(function*() {
      yield* all(range(300), (id) => Run.execute(`r${id}`, Effect.void))
      yield* life(({ crash }) => Run.execute("dead", crash))
      const read = (yield* metered(DeadLetters.sweep())).filter(({ first }) => (first.space ?? first) === "runs")
      expect([read.map(({ first }) => first.key.split("-")[0]), yield* letterStates]).toEqual([["dead"], ["Parked"]])
    })
  )
})

it.effect(
  "only the run that crashes its process is parked",
  stored(function*() {
    const { does, done, step } = services({ slow: Effect.sleep("10 seconds") })
    const task = Run.define({ name: "task", input: Schema.String }, (name) => step(name))
    const crashing = (program) => life(({ crash }) => (does.poison = Effect.delay(crash, 1000), program))
    yield* crashing(all(range(6), (id) => task.execute(`r${id}`, id === 3 ? "poison" : "slow")))
    for (let lives = 0; lives < 10; lives++) yield* crashing(working([task], "5 minutes"))
    expect([done.length, yield* DeadLetters.list()]).toMatchObject([5, [{
      state: "Parked",
      failure: { runId: "r3", reason: "CrashLoop" }
    }]])
  })
)
