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
    "whose code has lost the wait stays in sight, and any signal sends it on",
    stored(function*() {
      const { done, step } = services()
      yield* refund(step, Run.waitFor("approval", Schema.Boolean)).start("r")
      for (const { name, runId } of (yield* Run.list)[0].waiting) yield* Run.signal(runId, name)
      yield* DeadLetters.drain([refund(step, Effect.succeed(true))])
      expect([done, yield* statusOf("r")]).toEqual([["ask", "refund"], "Finished"])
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

describe("a race of waits that all came due while no worker ran", () => {
  const signal = (name) => Effect.as(Run.waitFor(name, Schema.Void), name)
  const sleep = (name, duration) => Effect.as(Run.sleep(name, duration), name)
  const races = {
    "two sleeps": [sleep("early", "1 hour"), sleep("late", "2 hours"), []],
    "a signal in time": [signal("early"), sleep("late", "1 hour"), [["r", "early"]]],
    "a signal too late": [sleep("early", "30 seconds"), signal("late"), [["r", "late"]]],
    "two signals": [signal("early"), signal("late"), [["r", "early"], ["r", "late"]]],
    "a child's signal": [Run.execute("child", signal("early")), sleep("late", "1 hour"), [["child", "early"]]],
    "two signals in a row": [
      Effect.zipRight(signal("first"), signal("early")),
      sleep("late", "1 hour"),
      [["r", "first"], ["r", "early"]]
    ]
  }
  for (const [name, [early, late, signals]] of Object.entries(races)) {
    for (const sides of [[early, late], [late, early]]) {
      it.effect(
        `goes to the earliest, with ${name} on the ${sides[0] === early ? "left" : "right"}`,
        stored(function*() {
          const { done, step } = services({ "after early": Effect.sleep("20 seconds") })
          const run = task(Effect.raceAll(sides.map((side) => Effect.flatMap(side, (which) => step(`after ${which}`)))))
          yield* run.start("r")
          for (const [runId, wait] of signals) yield* Effect.delay(Run.signal(runId, wait), "1 minute")
          yield* Effect.delay(DeadLetters.drain([run]), "1 day")
          expect([done, yield* run.execute("r")]).toEqual([["after early"], "after early"])
        })
      )
    }
  }

  it.effect(
    "still cuts short a step that outlasts its head start",
    stored(function*() {
      const { step } = services({ slow: Effect.never })
      const run = task(Effect.race(Effect.zipRight(sleep("a", "1 minute"), step("slow")), sleep("limit", "3 minutes")))
      yield* Effect.zipRight(run.start("r"), Effect.sleep("1 hour"))
      expect([yield* run.execute("r"), yield* now]).toEqual(["limit", 62 * 60_000])
    })
  )

  it.effect(
    "goes to a signal that came in time, although the store is too slow to show it before the deadline",
    stored(function*() {
      const run = task(Effect.race(signal("approved"), sleep("limit", "1 minute")))
      yield* Effect.all([run.start("r"), Effect.sleep("58 seconds"), Run.signal("r", "approved")])
      const process = yield* spawn(({ link }) => {
        link.fault = (read, name, { space }) =>
          name === "get" && space.startsWith("signals") ? Effect.delay(read, "5 seconds") : undefined
        return run.execute("r")
      })
      expect(yield* process.join).toBe("approved")
    })
  )

  const inStep = (inner) => Run.step("outer", Schema.String, inner)
  const nestings = {
    "both in a step": (early, late) => inStep(Effect.race(early, late)),
    "the earlier in a step": (early, late) => Effect.race(inStep(early), late),
    "the earlier in a child": (early, late) => Effect.race(Run.execute("child", early), late),
    "the earlier in a step of a child": (early, late) => Effect.race(Run.execute("child", inStep(early)), late)
  }
  for (const [name, race] of Object.entries(nestings)) {
    for (const storeMillis of [0, 1500]) {
      it.effect(
        `goes to the earliest, with ${name} and a store that takes ${storeMillis} ms`,
        stored(function*() {
          const run = task(race(signal("early"), sleep("late", "1 hour")))
          yield* run.start("r")
          yield* Run.signal(name.endsWith("child") ? "child" : "r", "early")
          yield* Effect.sleep("3600200 millis")
          const process = yield* spawn(({ link }) => {
            if (storeMillis > 0) link.fault = (operation) => Effect.delay(operation, storeMillis)
            return run.execute("r")
          })
          expect(yield* process.join).toBe("early")
        })
      )
    }
  }

  it.effect(
    "goes to a child's time that came first, although the store is slow to save its end",
    stored(function*() {
      const run = task(Effect.race(signal("late"), Run.execute("child", sleep("early", "1 minute"))))
      yield* Effect.all([run.start("r"), Effect.sleep("61 seconds"), Run.signal("r", "late")])
      const process = yield* spawn(({ link }) => {
        link.fault = (write, name, { value }) =>
          name === "swap" && value?.includes(`"Done","name":"early"`) ? Effect.delay(write, "3 seconds") : undefined
        return Effect.delay(run.execute("r"), 1)
      })
      expect(yield* process.join).toBe("early")
    })
  )

  it.effect(
    "goes to a child's time that is long past, and not to a signal that comes as the run resumes",
    stored(function*() {
      const run = task(Effect.race(signal("late"), Run.execute("child", sleep("early", "1 minute"))))
      yield* Effect.all([run.start("r"), Effect.sleep("1 hour"), Run.signal("r", "late")])
      const process = yield* spawn(({ link }) => {
        link.fault = (operation, _, { key }) => key?.startsWith("child") ? Effect.delay(operation, 20) : undefined
        return run.execute("r")
      })
      expect(yield* process.join).toBe("early")
    })
  )

  for (const [name, late] of [["time", sleep("late", "2 minutes")], ["signal", signal("late")]]) {
    it.effect(
      `does not go to a later ${name} after a crash, although the store is slow to open the child with the earlier`,
      stored(function*() {
        const run = task(Effect.race(Run.execute("child", sleep("early", "1 minute")), late))
        yield* Effect.zipRight(run.start("r"), Effect.sleep("1 hour"))
        yield* life(({ crash, link }) => {
          link.fault = (_, operation) => operation === "list" ? crash : undefined
          return run.execute("r")
        })
        yield* Run.signal("r", "late")
        const process = yield* spawn(({ link }) => {
          let slow = 3
          link.fault = (operation, _, { key }) =>
            key?.startsWith("child") && slow-- > 0 ? Effect.delay(operation, 2000) : undefined
          return run.execute("r")
        })
        expect(yield* process.join).toBe("early")
      })
    )
  }

  it.effect(
    "is not won by the later during a shutdown that keeps the earlier from beginning",
    stored(function*() {
      const run = task(Effect.race(Run.execute("child", sleep("early", "1 minute")), sleep("late", "2 minutes")))
      yield* Effect.zipRight(run.start("r"), Effect.sleep("1 hour"))
      const process = yield* spawn(({ link }) => {
        link.fault = (operation, _, { key }) => key?.startsWith("child") ? Effect.delay(operation, 100) : undefined
        return run.execute("r")
      })
      yield* Effect.delay(process.terminate, 150)
      expect(yield* run.execute("r")).toBe("early")
    })
  )

  it.effect(
    "does not wait for good for one that new code has dropped",
    stored(function*() {
      const { step } = services({ slow: Effect.never })
      yield* task(Effect.race(signal("dropped"), sleep("limit", "1 minute"))).start("r")
      yield* Effect.sleep("1 hour")
      const run = task(Effect.race(step("slow"), sleep("limit", "1 minute")))
      expect([yield* run.execute("r"), yield* now]).toEqual(["limit", 60 * 60_000])
    })
  )

  it.effect(
    "goes to the earliest in a run that is at work, too",
    stored(function*() {
      const { step } = services({ slow: Effect.sleep("1 minute") })
      const race = Effect.race(signal("late"), signal("early"))
      const caller = yield* Effect.fork(task(Effect.all([race, step("slow")], { concurrency: 2 })).execute("r"))
      for (const name of ["early", "late"]) yield* Effect.delay(spawn(() => Run.signal("r", name)), 300)
      expect(yield* Fiber.join(caller)).toEqual(["early", "slow"])
    })
  )
})

describe("a limit that passed while the process was dead is not beaten by the steps that it limits", () => {
  const limits = {
    "a sleep": Run.sleep("limit", "10 seconds"),
    "a wait's timeout": Effect.ignore(Run.waitFor("limit", Schema.Void, { timeout: "10 seconds" })),
    "a signal": Run.waitFor("stop", Schema.Void)
  }
  const places = {
    "in the run": (work) => work,
    "in a step": (work) => Run.step("outer", Schema.String, work),
    "in a child": (work) => Run.execute("child", work)
  }
  for (const [name, limit] of Object.entries(limits)) {
    for (const [place, nest] of Object.entries(places)) {
      it.effect(
        `with ${name}, and the steps ${place}`,
        stored(function*() {
          const { does, done, step } = services()
          const work = nest(Effect.zipRight(step("prepare"), step("buy", { repeatable: false })))
          const run = task(Effect.race(work, Effect.as(limit, "too late")))
          yield* life(({ crash }) => (does.prepare = Effect.delay(crash, 100), run.execute("r")))
          delete does.prepare
          yield* Effect.zipRight(Run.signal("r", "stop"), Effect.sleep(1))
          expect([yield* run.execute("r"), done]).toEqual(["too late", []])
        })
      )
    }
  }

  it.effect(
    "and one that has yet to pass delays none of them",
    stored(function*() {
      const { does, step } = services()
      const both = Effect.all([step("a"), step("b")], { concurrency: 2 })
      const run = task(Effect.race(both, Run.waitFor("stop", Schema.Void, { timeout: "1 hour" })))
      yield* life(({ crash }) => (does.a = does.b = Effect.delay(crash, 100), run.execute("r")))
      does.a = does.b = Effect.sleep(50)
      const before = yield* now
      expect([yield* run.execute("r"), (yield* now) - before]).toEqual([["a", "b"], 50])
    })
  )
})

it.effect(
  "a wait or a sleep whose time ran out while it was worked out ends at once",
  stored(function*() {
    const wait = (name, timeout) => Effect.map(Effect.flip(Run.waitFor(name, Schema.Void, { timeout })), (e) => e._tag)
    const run = task(Effect.all([wait("a", 0), wait("b", -5), Run.sleep("c", -5)]))
    expect([yield* run.execute("r"), yield* now]).toEqual([["TimeoutException", "TimeoutException", undefined], 0])
  })
)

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
