/** `fixtures/release-0.2` is a store as release 0.2.0 wrote it. It is never regenerated: every later release must open it. */
import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { DeadLetters, Operations, Run, Spend, Store } from "effect-resilience"
import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { virtually } from "../support/time.js"
import { allowance, LlmLive, program } from "./storedWork.js"

const fixture = fileURLToPath(new URL("fixtures/release-0.2", import.meta.url))

const entries = readdirSync(fixture, { recursive: true }).filter((path) => path.endsWith(".json")).map((path) => {
  const [space, key] = path.slice(0, -".json".length).split(/[\\/]/)
  return { space, key, value: readFileSync(join(fixture, path), "utf8") }
})

/** A test body on the fixture, from the virtual time at which it was written. */
const opened = (body) =>
  virtually(function*() {
    const store = yield* Store.makeMemory
    yield* Effect.forEach(entries, (entry) => store.swap({ ...entry, expected: undefined }))
    yield* Effect.sleep("3 minutes")
    const layers = Layer.provideMerge(Layer.merge(Operations.layer, LlmLive), Layer.succeed(Store.Store, store))
    yield* Effect.provide(Effect.scoped(Effect.gen(body)), layers)
  })

const states = Effect.flatMap(Operations.Operations, (operations) => operations.runs()).pipe(
  Effect.map(({ items }) => Object.fromEntries(items.map(({ runId, state }) => [runId, state])))
)

describe("a store of release 0.2", () => {
  it("has a format version in every record", () => {
    expect([entries.length, new Set(entries.map(({ value }) => JSON.parse(value).format))]).toEqual([42, new Set([1])])
  })

  it.effect(
    "shows an operator all that it holds",
    opened(function*() {
      const operations = yield* Operations.Operations
      expect(yield* states).toEqual({
        "index-1": "Finished",
        "index-2": "Queued",
        "notice-1": "Failed",
        "order-1": "Waiting",
        "support-1": "Waiting",
        "trial-1": "Sleeping",
        "trial-2": "Cancelled",
        "trip-1": "Failed"
      })
      const { budgets, holds, tasks } = yield* operations.status
      expect([budgets, holds, tasks.find(({ name }) => name === "index"), yield* operations.history()]).toMatchObject([
        [{ dependency: "api", calls: 2 }],
        [{ provider: "groq", reason: "QuotaExhausted" }],
        { paused: { by: "operator" } },
        [{ by: "operator", action: "PauseTask" }]
      ])
      expect((yield* allowance(Spend.remaining)).tokens).toBe(100_000 - 220)
    })
  )

  it.effect(
    "has all of its work finished, on the branches that it took and with nothing done twice",
    opened(function*() {
      const operations = yield* Operations.Operations
      const done = []
      const tasks = program(done)
      for (const { name, runId } of (yield* operations.inbox()).approvals) yield* Run.signal(runId, name, true)
      expect((yield* operations.inbox()).reviews).toMatchObject([{ runId: "notice-1", step: "mail", try: 2 }])
      yield* Effect.flip(Run.review("notice-1", "mail", { happened: false, try: 1 }))
      yield* Run.review("notice-1", "mail", { happened: true, result: "sent", try: 2 })
      expect(yield* tasks.notice.execute("notice-1", "hello")).toBe("sent")
      yield* operations.perform({ _tag: "ResumeTask", task: "index" }, { by: "operator" })
      yield* Layer.build(DeadLetters.layerWorker(Object.values(tasks), { pollEvery: "1 hour", sweepEvery: "1 hour" }))
      yield* Effect.sleep("8 days")
      expect(done.toSorted()).toEqual(["cancel hotel", "index", "pay 1", "post ping", "remind", "ship"])
      expect([
        yield* tasks.index.result("index-1"),
        yield* tasks.order.result("order-1"),
        yield* tasks.support.result("support-1")
      ]).toEqual([2000, ["invoice", "1 Main Street", true, "ship"], "All paid."])
    })
  )
})
