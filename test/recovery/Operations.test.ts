import { describe, expect, it } from "@effect/vitest"
import { Duration, Effect, Layer, Redacted, Schema } from "effect"
import { DeadLetters, ErrorBudget, Fleet, Llm, Operations, Policy, Run, Store } from "effect-resilience"
import { Fault } from "effect-resilience/testing"
import * as Records from "../../src/store/records.js"
import { ask, groq, scenario } from "../support/chain.js"
import { failure, hang } from "../support/time.js"
import { letterStates, life, spawn, stored, working } from "./support.js"

const operating = (body) =>
  stored(function*(context) {
    const operations = yield* Effect.provide(Operations.Operations, Operations.layer)
    const act = (action, dryRun) => operations.perform(action, { by: "ada", dryRun })
    const problems = Effect.map(operations.status, ({ problems }) => problems.map(({ kind }) => kind))
    yield* body({ ...context, operations, act, problems })
  })

const define = (name, body, options) => Run.define({ name, input: Schema.Unknown, ...options }, body)
const step = (name, work, options) => Run.step(name, Schema.Void, work, options)
const worker = (...tasks) => spawn(() => working(tasks, "30 days", { pollEvery: "1 minute" }))

describe("the operations", () => {
  it.effect(
    "show a step that hangs as stuck, with one incident, and not a long run that advances",
    operating(function*({ act, incidents, operations, problems }) {
      const options = { lease: "30 minutes" }
      const hangs = define("sync", () => Effect.all([step("quick", Effect.void), step("export", hang)]), options)
      const slow = define(
        "slow",
        () => Effect.forEach(Array(99).keys(), (n) => step(`part ${n}`, Effect.sleep("50 minutes"))),
        options
      )
      const patient = define("patient", () => step("long", hang), { ...options, stuckAfter: "2 days" })
      yield* Effect.all([
        hangs.submit("a", 1),
        hangs.submit("b", 1),
        slow.submit("c", 1),
        patient.submit("d", 1),
        worker(hangs, slow, patient)
      ])
      yield* Effect.sleep("25 hours")
      expect((yield* operations.runs({ state: "Stuck" })).items).toMatchObject(
        Array(2).fill({ state: "Stuck", status: "Running", stuck: { since: 0, step: "export" } })
      )
      expect(yield* operations.status).toMatchObject({
        healthy: false,
        runs: { Stuck: 2, Running: 2 },
        problems: [{ kind: "Stuck", message: expect.stringContaining("in the step \"export\" for 25 hours") }]
      })
      expect((yield* operations.run("a")).value).toMatchObject({
        owner: { process: expect.stringContaining("machine") },
        timeline: [{ name: "quick", state: "Done", startedAt: 0, endedAt: 0 }, { name: "export", state: "Running" }]
      })
      expect((yield* act({ _tag: "CancelRuns", state: "Stuck" })).changed.toSorted()).toEqual(["a", "b"])
      yield* Effect.sleep("30 minutes")
      expect([yield* problems, incidents]).toMatchObject([
        [],
        [{ status: "Opened", message: expect.stringContaining("2 runs of sync are stuck") }, { status: "Resolved" }]
      ])
    })
  )

  it.effect(
    "group letters by task, and 200 steps that fail alike as one",
    operating(function*({ incidents, operations }) {
      const users = [...Array(198).keys()].map((n) =>
        [...n.toString(16)].map((digit) => "abcdefghijklmnop"[parseInt(digit, 16)]).join("") + "y"
      ).concat("a", "rule")
      const notify = define(
        "notify",
        (user) => step(`notify ${user}`, Effect.fail(new Error(`Could not reach ${user}`)))
      )
      yield* Effect.forEach(users, (user) => Effect.flip(notify.execute(user, user)))
      expect(incidents).toHaveLength(1)
      for (const task of ["mail", "bill"]) yield* DeadLetters.send({ task, payload: 1, error: failure("Auth") })
      for (const groups of [yield* DeadLetters.groups, yield* operations.groups()]) {
        expect(groups.map(({ count, task }) => `${task} ${count}`).toSorted()).toEqual([
          "bill 1",
          "mail 1",
          "notify 200"
        ])
        expect(new Set(groups.map(({ fingerprint }) => fingerprint)).size).toBe(3)
      }
      const { failure: { fingerprint } } = (yield* Run.get(users[0])).value
      expect([(yield* DeadLetters.list({ fingerprint })).length, (yield* DeadLetters.list({ task: "mail" })).length])
        .toEqual([200, 1])
    })
  )

  it.effect(
    "page through every run once and in order, with or without labels",
    operating(function*({ operations, store }) {
      const tasks = ["a", "b \"%\ud800"].map((name) =>
        define(name, (n) => step("s", n % 3 ? Effect.void : Effect.fail(failure("Auth"))))
      )
      for (let n = 0; n < 40; n++) yield* Effect.delay(Effect.ignore(tasks[n % 2].execute(`r${n}`, n)), n % 4 ? 1 : 0)
      for (const [index, entry] of (yield* store.list("runs", { limit: 100 })).entries()) {
        const { label: _, ...data } = JSON.parse(entry.value).data
        if (index % 3 === 0) yield* store.swap({ ...Records.entryOf(entry, data), expected: entry.value })
      }
      const all = yield* Run.list
      for (const filter of [{}, { state: "Failed" }, { task: tasks[1].name }, { state: "Finished", task: "a" }]) {
        const seen = []
        for (let page; page === undefined || page.next;) {
          seen.push(...(page = yield* operations.runs({ ...filter, limit: 7, after: page?.next })).items)
        }
        const wanted = all.filter(({ status, task }) =>
          (filter.state ?? status) === status && (filter.task ?? task) === task
        )
        expect(seen.map(({ runId }) => runId).toSorted()).toEqual(wanted.map(({ runId }) => runId).toSorted())
        expect(seen.map(({ updatedAt }) => updatedAt)).toEqual(wanted.map(({ updatedAt }) => updatedAt))
      }
      expect((yield* operations.status).runs).toEqual({ Finished: 26, Failed: 14 })
    })
  )

  it.effect(
    "name a task with no worker, and keep workers from a paused one",
    operating(function*({ act, operations, problems }) {
      const ran = []
      const task = define("t", (n) => step("s", Effect.sync(() => void ran.push(n))))
      yield* task.submit("a", 1)
      expect(yield* problems).toEqual(["NoWorker"])
      yield* act({ _tag: "PauseTask", task: "t" })
      const { id } = yield* DeadLetters.send({ task: "m", payload: 2, error: failure("Overloaded") })
      yield* act({ _tag: "PauseTask", task: "m" })
      const process = yield* worker(
        task,
        DeadLetters.handler("m", Schema.Number, (n) => Effect.sync(() => ran.push(n)))
      )
      yield* Effect.sleep("1 hour")
      expect([ran, yield* problems, (yield* operations.status).tasks[1]]).toMatchObject([[], [], {
        paused: { by: "ada" },
        workers: [expect.any(String)]
      }])
      yield* Effect.all([
        act({ _tag: "ResumeTask", task: "t" }),
        act({ _tag: "ResumeTask", task: "m" }),
        Effect.sleep("2 minutes")
      ])
      expect([ran.toSorted(), (yield* DeadLetters.get(id))._tag]).toEqual([[1, 2], "None"])
      yield* Effect.all([process.kill, task.submit("b", 3), Effect.sleep("2 minutes")])
      expect(yield* problems).toEqual(["NoWorker"])
    })
  )

  it.effect(
    "list approvals and reviews, and take the answers",
    operating(function*({ act, operations, problems }) {
      const asks = define("ask", () => Run.waitFor("ok?", Schema.Boolean, { details: { amount: 5 } }))
      const pay = define(
        "pay",
        () => Run.step("charge", Schema.String, Effect.fail(failure("Timeout")), { repeatable: false })
      )
      yield* Effect.all([asks.submit("a", 1), pay.submit("p", 1), worker(asks, pay), Effect.sleep(1000)])
      yield* Effect.all([act({ _tag: "Signal", runId: "a", name: "ok?", value: "yes" }), Effect.sleep("2 minutes")])
      expect([yield* operations.inbox(), yield* problems]).toMatchObject([{
        approvals: [{ runId: "a", name: "ok?", details: { amount: 5 }, answer: { isYesOrNo: true }, ignored: 1 }],
        reviews: [{ runId: "p", step: "charge" }]
      }, ["Review"]])
      yield* act({ _tag: "Signal", runId: "a", name: "ok?", value: true })
      yield* act({ _tag: "Review", runId: "p", step: "charge", happened: true, result: "ch_1", retry: true })
      expect(yield* operations.inbox()).toEqual({ approvals: [], reviews: [], more: false })
      expect([yield* asks.result("a"), yield* pay.result("p")]).toEqual([true, "ch_1"])
      expect((yield* operations.history()).map(({ action, by, targets }) => [by, action, ...targets].join())).toEqual([
        "ada,Review,p",
        "ada,Signal,a",
        "ada,Signal,a"
      ])
    })
  )

  it.effect(
    "write nothing when they read or make a dry run, which foretells the real one",
    operating(function*({ act, store }) {
      const task = define(
        "t",
        (n) =>
          Effect.all([
            step("a", Effect.void, { undo: () => Effect.void }),
            step("b", n ? Effect.fail(failure("Overloaded")) : Effect.void)
          ])
      )
      let round = 0
      for (const action of [
        { _tag: "RetryRuns", task: "t" },
        { _tag: "CancelRuns", task: "t" },
        { _tag: "CancelRuns", ids: ["0-0", "nothing"], undo: false },
        { _tag: "RetryLetters", task: "t" },
        { _tag: "DiscardLetters", task: "t" },
        { _tag: "PruneRuns", olderThanMillis: 0 },
        { _tag: "RemoveRuns", task: "t" }
      ]) {
        for (const n of [0, 1, 2]) yield* Effect.ignore(task.execute(`${round}-${n}`, n))
        round++
        const frozen = Layer.succeed(Store.Store, { ...store, swap: () => Effect.die("It wrote") })
        const reader = yield* Effect.provide(Operations.Operations, Layer.provide(Operations.layer, frozen))
        yield* Effect.all([
          reader.status,
          reader.runs(),
          reader.run("0-1"),
          reader.inbox(),
          reader.letters(),
          reader.groups(),
          reader.history()
        ])
        const foretold = yield* reader.perform(action, { by: "ada", dryRun: true })
        expect([foretold.changed.length + foretold.skipped.length > 0, yield* act(action)]).toEqual([true, foretold])
      }
      expect([yield* Run.list, yield* letterStates]).toEqual([[], []])
    })
  )

  it.effect(
    "retry a run whose process died, and say why others cannot be",
    operating(function*({ act, problems }) {
      let work
      const task = define("t", () => step("a", work))
      yield* life(({ crash }) => (work = crash, task.execute("died", 1)))
      yield* Run.execute("done", Effect.void)
      expect(yield* problems).toEqual(["Abandoned"])
      expect(yield* act({ _tag: "RetryRuns", ids: ["died", "done"] })).toMatchObject({
        changed: ["died"],
        skipped: [{ id: "done", why: expect.stringContaining("has ended") }]
      })
      work = Effect.void
      expect([yield* DeadLetters.drain([task]), yield* problems]).toEqual([{ succeeded: 1, failed: 0 }, []])
    })
  )

  for (const [fault, reason] of [
    [failure("QuotaExhausted"), "QuotaExhausted"],
    [failure("RateLimited", { retryAfter: Duration.minutes(5) }), "RateLimited"],
    [failure("ServerError"), "CircuitOpen"]
  ]) {
    it.effect(
      `clear a hold for ${reason} in every process, the one that met it too`,
      operating(function*({ act, operations }) {
        const calls = []
        const breaker = reason === "CircuitOpen" && { consecutiveFailures: 1, breakFor: "5 minutes" }
        const caller = (name, delay) =>
          spawn(() =>
            Effect.gen(function*() {
              const policy = yield* Policy.make({ name: "api", retry: { maxAttempts: 1 }, breaker })
              const call = Effect.suspend(() => calls.push(name) === 1 ? Effect.fail(fault) : Effect.void)
              yield* Effect.delay(
                Effect.forever(Effect.zipRight(Effect.ignore(Policy.protect(call, policy)), Effect.sleep("5 seconds"))),
                delay
              )
            }).pipe(Effect.provide(Fleet.layer()))
          )
        yield* Effect.all([caller("first", 0), caller("second", 2000), Effect.sleep("18 seconds")])
        expect([calls, yield* operations.holds]).toMatchObject([["first"], [{ provider: "api", reason }]])
        yield* Effect.all([act({ _tag: "ClearHolds", providers: ["api"] }), Effect.sleep("5 seconds")])
        expect([calls, yield* operations.holds]).toEqual([["first", "first", "second"], []])
      })
    )
  }

  it.effect(
    "clear one key's hold on a model, and leave another key's",
    operating(function*({ act, operations }) {
      const provider = groq({ apiKey: ({ tenant }) => Redacted.make(`key-${tenant}`), hold: { quota: "1 hour" } })
      const as = (tenant) => Effect.isSuccess(Llm.withOptions(ask, { tenant }))
      const program = Effect.gen(function*() {
        yield* Effect.all([as("a"), Effect.sleep(1000)])
        const [{ provider }] = yield* operations.holds
        yield* Effect.all([as("b"), Effect.sleep(1000)])
        yield* Effect.all([act({ _tag: "ClearHolds", providers: [provider] }), Effect.sleep(1000)])
        return yield* Effect.all([as("a"), as("b")])
      })
      const script = [Fault.error("QuotaExhausted"), Fault.error("QuotaExhausted"), Fault.ok]
      expect((yield* Effect.provide(scenario([provider], script, program), Fleet.layer())).value).toEqual([true, false])
    })
  )

  it.effect(
    "list damaged runs, and remove them",
    operating(function*({ act, operations, problems, store }) {
      const task = define("t", () => Effect.all([step("a", Effect.void), step("b", failure("Overloaded"))]))
      yield* Effect.all([Effect.flip(task.execute("cut", "x".repeat(5000))), act({ _tag: "PauseTask", task: "t" })])
      for (const id of ["flipped", "whole"]) yield* Run.execute(id, Effect.void)
      const [cut, flipped] = yield* store.list("runs", { limit: 2 })
      yield* store.swap({ ...cut, expected: cut.value, value: cut.value.slice(0, 50) })
      yield* store.swap({ ...flipped, expected: flipped.value, value: flipped.value.replace("\"lease\"", "\"Lease\"") })
      const states = (filter) => Effect.map(operations.runs(filter), ({ items }) => items.map(({ state }) => state))
      expect([yield* problems, yield* states({ state: "Damaged" }), yield* states()])
        .toEqual([["Damaged"], ["Damaged"], ["Finished", "Damaged", "Damaged"]])
      expect((yield* operations.run(cut.key)).value.state).toBe("Damaged")
      expect((yield* act({ _tag: "RemoveRuns", state: "Damaged" })).changed).toEqual([cut.key])
      const counts = Effect.forEach(
        [`steps-${cut.key}`, "inputs", "letters", "evidence"],
        (space) => Effect.map(store.list(space, { limit: 9 }), ({ length }) => length)
      )
      expect(yield* counts).toEqual([0, 0, 0, 1])
      yield* act({ _tag: "RemoveRuns", ids: ["flipped"] })
      expect([yield* problems, yield* states()]).toEqual([[], ["Finished"]])
    })
  )

  it.effect(
    "count an empty budget as a problem",
    operating(function*({ problems }) {
      yield* Effect.flatMap(
        ErrorBudget.ErrorBudget,
        (budget) => Effect.replicateEffect(budget.record("api", "Failure"), 20)
      )
        .pipe(Effect.provide(ErrorBudget.layer({ objectives: { api: { target: 0.9 } } })))
      expect((yield* problems).toSorted()).toEqual(["Budget", "Incident"])
    })
  )
})
