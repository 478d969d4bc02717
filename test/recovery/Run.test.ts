import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Option, Schema } from "effect"
import { DeadLetters, Policy, Router, Run, Store } from "effect-resilience"
import { stepSpace } from "../../src/recovery/runs/heads.js"
import { down, failure, hang, scripted } from "../support/time.js"
import { dyingAt, recorder, saving, stored } from "./support.js"

const reason = (effect) => Effect.map(Effect.flip(effect), (error) => error.reason)
const all = (store, space) => store.list(space, { limit: 100 })

describe("a run", () => {
  it.effect(
    "resumes after its last saved step, with the same results and keys",
    stored(function*() {
      const { ran, step } = recorder()
      const keys = []
      const last = scripted(down, Effect.succeed(new Date(5)))
      const run = Run.execute(
        "r",
        Effect.all([
          step("a"),
          step("b"),
          Run.step("c", Schema.Date, ({ idempotencyKey }) => (keys.push(idempotencyKey), last.effect))
        ])
      )
      expect(yield* reason(run)).toBe("ServerError")
      expect([yield* run, yield* run]).toEqual([["A", "B", new Date(5)], ["A", "B", new Date(5)]])
      expect([ran, keys.length, new Set(keys).size]).toEqual([["a", "b"], 2, 1])
      expect([yield* Run.list, yield* DeadLetters.list()]).toMatchObject([
        [{ runId: "r", status: "Finished", steps: 3 }],
        []
      ])
    })
  )

  it.effect(
    "takes any text as an id or a name",
    stored(function*() {
      const names = ["../../etc", "a/b", "A", "a", "\0", "💥", "\ud800", "\ud801", "x".repeat(5000), "__proto__"]
      const { ran, step } = recorder()
      for (const id of [...names, ...names]) yield* Run.execute(id, Effect.forEach(names, (name) => step(name)))
      expect(ran).toHaveLength(names.length ** 2)
    })
  )

  it.effect(
    "lets steps loop, nest, retry and run at once",
    stored(function*() {
      const { ran, step } = recorder()
      const policy = yield* Policy.make()
      const outer = Run.step("outer", Schema.Void, Effect.zipRight(step("inner"), scripted(down, Effect.void).effect), {
        policy
      })
      const again = Effect.retry(Run.step("again", Schema.Void, scripted(down, Effect.void).effect), { times: 1 })
      const run = Run.execute(
        "r",
        Effect.all([outer, again, Effect.forEach(Array(20).keys(), (index) => step(`s${index}`), { concurrency: 20 })])
      )
      yield* Effect.zipRight(run, run)
      expect([ran.length, Option.getOrThrow(yield* Run.get("r")).steps]).toEqual([21, 23])
    })
  )

  it.effect(
    "stops, past any catch, on a repeated name or a result that does not fit",
    stored(function*() {
      const { step } = recorder()
      expect(yield* reason(Run.execute("r", Effect.ignore(Effect.all([step("a"), step("a")]))))).toBe("DuplicateStep")
      const changed = yield* Effect.flip(Run.execute("r", Run.step("a", Schema.Number, Effect.succeed(1))))
      expect([changed.reason, changed.message]).toEqual([
        "BadResult",
        expect.stringMatching(/Step "a" of run "r".*Expected number/)
      ])
      for (const value of [NaN, new Map(), 1n]) {
        expect(yield* reason(Run.execute("s", Run.step("x", Schema.Unknown, Effect.succeed(value))))).toBe("BadResult")
      }
    })
  )

  it.effect(
    "fails, and starts no further step, when a checkpoint cannot be saved",
    stored(function*() {
      const { ran, step } = recorder()
      const run = Run.execute("r", Effect.all([step("a"), Effect.ignore(step("b")), step("c")]))
      expect([(yield* dyingAt(saving("b"))(run)).left.reason, [...ran]]).toEqual(["Full", ["a", "b"]])
      yield* run
      expect(ran).toEqual(["a", "b", "b", "c"])
    })
  )

  it.effect(
    "has one owner, who keeps it through a long step",
    stored(function*() {
      const first = yield* Effect.fork(Run.execute("r", Run.step("slow", Schema.Void, Effect.sleep("1 hour"))))
      expect(yield* reason(Effect.delay(Run.execute("r", Effect.void), "30 minutes"))).toBe("Busy")
      yield* Fiber.join(first)
    })
  )

  it.effect(
    "lets no stale owner write",
    stored(function*({ store }) {
      const run = (text, millis) =>
        Run.execute("r", Run.step("a", Schema.String, Effect.delay(Effect.succeed(text), millis)))
      const stale = yield* Effect.fork(run("stale", 2000))
      const usurper = { ...store, presence: { self: "other", isGone: () => Effect.succeed(true) } }
      const second = yield* Effect.fork(
        Effect.delay(Effect.provideService(run("fresh", 5000), Store.Store, usurper), 1000)
      )
      expect([yield* reason(Fiber.join(stale)), yield* Fiber.join(second), yield* run("third", 0)]).toEqual([
        "LostOwnership",
        "fresh",
        "fresh"
      ])
    })
  )

  it.effect(
    "is free at once after an interruption, which leaves no letter",
    stored(function*() {
      yield* Effect.timeoutOption(Run.execute("r", Run.step("a", Schema.Void, hang)), 10)
      expect([(yield* Run.list)[0].status, yield* DeadLetters.list()]).toEqual(["Interrupted", []])
      expect(yield* Run.execute("r", Effect.succeed(1))).toBe(1)
    })
  )

  it.effect(
    "that keeps crashing at one step is parked until its letter is dealt with",
    stored(function*() {
      const { ran, step } = recorder()
      const run = Run.execute("r", Effect.all([step("a"), step("b")]), { maxCrashes: 3 })
      const endings = yield* Effect.replicateEffect(dyingAt(saving("b"))(run), 5)
      expect(endings.map(({ left }) => left.reason)).toEqual(["Full", "Full", "Full", "CrashLoop", "CrashLoop"])
      const [letter] = yield* DeadLetters.list()
      expect([ran.length, letter.state, letter.failure.step]).toEqual([4, "Parked", "b"])
      yield* DeadLetters.discard(letter.id)
      expect(yield* run).toEqual(["A", "B"])
    })
  )

  it.effect(
    "can be pruned once it is finished and old",
    stored(function*({ store }) {
      const { ran, step } = recorder()
      yield* Effect.all([
        Run.execute("old", step("a")),
        Effect.ignore(Run.execute("failed", down)),
        Effect.delay(Run.execute("new", step("b")), "2 days")
      ])
      yield* dyingAt(({ space }) => space.startsWith("steps"))(Run.prune("1 day"))
      expect([
        yield* Run.prune("1 day"),
        (yield* Run.list).map(({ runId }) => runId),
        yield* all(store, stepSpace("old"))
      ]).toEqual([1, ["new", "failed"], []])
      yield* Run.execute("old", step("a"))
      expect(ran).toEqual(["a", "b", "a"])
    })
  )
})

describe("a step that is unsafe to repeat", () => {
  const unsafe = { repeatable: false }

  it.effect(
    "goes to review after a crash, and takes the reviewer's word",
    stored(function*() {
      const { ran, step } = recorder()
      const run = (id) => Run.execute(id, step("pay", unsafe))
      for (const id of ["yes", "no"]) yield* dyingAt(saving("pay"))(run(id))
      expect([yield* reason(run("yes")), ran.length, (yield* DeadLetters.list())[0].state]).toEqual([
        "NeedsReview",
        2,
        "Parked"
      ])
      yield* Run.review("yes", "pay", { happened: true, result: "receipt" })
      yield* Run.review("no", "pay", { happened: false })
      expect([yield* run("yes"), yield* run("no"), ran.length]).toEqual(["receipt", "PAY", 3])
      expect(yield* reason(Run.review("yes", "pay", { happened: false }))).toBe("NotFound")
    })
  )

  it.effect(
    "is tried again only after a failure that shows it had no effect",
    stored(function*() {
      const policy = yield* Policy.make()
      const tries = (id, error) => {
        const { effect, times } = scripted(Effect.fail(error), Effect.void)
        const run = Effect.either(Run.execute(id, Run.step("pay", Schema.Void, effect, { ...unsafe, policy })))
        return Effect.map(Effect.zipRight(run, run), (result) => [times.length, result.left?.reason])
      }
      expect(yield* tries("throttled", failure("RateLimited"))).toEqual([2, undefined])
      expect(yield* tries("rejected", failure("InvalidRequest"))).toEqual([2, undefined])
      expect(yield* tries("timeout", failure("Timeout"))).toEqual([1, "NeedsReview"])
      expect(yield* tries("unknown", "mine")).toEqual([1, "NeedsReview"])
    })
  )
})

describe("a damaged checkpoint", () => {
  const damage = (store, id, name, change) =>
    Effect.flatMap(all(store, stepSpace(id)), (entries) => {
      const entry = entries.find(saving(name))
      return store.swap({ ...entry, expected: entry.value, value: change(entry.value) })
    })

  it.effect(
    "is reported and kept, and the run resumes from the last valid one",
    stored(function*({ store }) {
      const reports = []
      const { ran, step } = recorder()
      const run = Run.execute("r", Effect.forEach(["a", "b", "c"], (name) => step(name))).pipe(
        Effect.provide(Router.layer({ onReport: (report) => Effect.sync(() => reports.push(report)) }))
      )
      yield* Effect.all([
        run,
        damage(store, "r", "b", (text) => text.replace("\"B\"", "\"X\"")),
        run,
        damage(store, "r", "a", () => undefined)
      ])
      expect([yield* run, yield* run, ran.join("")]).toEqual([["A", "B", "C"], ["A", "B", "C"], "abcbcabc"])
      expect(
        reports.map((
          { checkpoint, classification, recovery_action }
        ) => [classification.category, recovery_action.strategy, checkpoint.step_index])
      ).toEqual([
        ["Corruption", "restore_checkpoint", 1],
        ["Corruption", "reset_run", 0]
      ])
      expect(JSON.stringify(yield* all(store, "evidence"))).toContain("X")
    })
  )

  it.effect(
    "never makes an unsafe step run again",
    stored(function*({ store }) {
      const { ran, step } = recorder()
      for (const [id, name, change] of [
        ["cut", "pay", (text) => text.slice(0, 9)],
        ["before", "a", () => "{}"],
        ["gone", "pay", () => undefined]
      ]) {
        const run = Run.execute(id, Effect.all([step("a"), step("pay", { repeatable: false })]))
        yield* Effect.zipRight(run, damage(store, id, name, change))
        expect([yield* reason(run), yield* reason(run)]).toEqual(["NeedsReview", "NeedsReview"])
      }
      expect(ran.filter((name) => name === "pay")).toHaveLength(3)
    })
  )

  it.effect(
    "is not confused with a newer format, which is left alone",
    stored(function*({ store }) {
      const run = Run.execute("r", recorder().step("a"))
      const newer = "{\"format\":2,\"anything\":true}"
      yield* Effect.zipRight(run, damage(store, "r", "a", () => newer))
      expect([yield* reason(run), (yield* all(store, stepSpace("r")))[0].value, yield* all(store, "evidence")]).toEqual(
        ["NewerFormat", newer, []]
      )
    })
  )
})

describe("a defined run", () => {
  const define = (last) => {
    const { ran, step } = recorder()
    return {
      ran,
      report: Run.define(
        { name: "report", input: Schema.Struct({ on: Schema.Date }) },
        ({ on }) => Effect.all([step(`day ${on.getTime()}`), Run.step("send", Schema.Void, last)])
      )
    }
  }

  it.effect(
    "is started again by a worker, from its dead letter",
    stored(function*() {
      const { ran, report } = define(scripted(down, Effect.void).effect)
      yield* Effect.flip(report.execute("r", { on: new Date(7) }))
      expect(yield* DeadLetters.list()).toMatchObject([{
        task: "report",
        state: "Waiting",
        checkpoint: { steps: 1 },
        failure: { step: "send", runId: "r", inputHash: expect.stringMatching(/^sha256:/) }
      }])
      yield* Effect.provide(Effect.sleep("10 seconds"), DeadLetters.layerWorker([report]))
      expect([ran, yield* DeadLetters.list(), (yield* Run.list)[0].status]).toEqual([["day 7"], [], "Finished"])
      expect(yield* reason(report.execute("r", { on: new Date(8) }))).toBe("BadInput")
    })
  )

  it.effect(
    "is picked up after its process dies, while a bare one is parked",
    stored(function*() {
      const { report } = define(Effect.void)
      yield* dyingAt(saving("send"))(report.execute("defined", { on: new Date(7) }))
      yield* dyingAt(saving("a"))(Run.execute("bare", recorder().step("a")))
      expect([yield* DeadLetters.sweep(), yield* DeadLetters.drain([report])]).toEqual([
        { due: 1, parked: 1, depth: 2 },
        { succeeded: 1, failed: 0 }
      ])
    })
  )
})
