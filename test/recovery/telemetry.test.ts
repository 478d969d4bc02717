import { describe, expect, it } from "@effect/vitest"
import { Effect, Schema } from "effect"
import { DeadLetters, ErrorBudget, Run } from "effect-resilience"
import { inspect } from "node:util"
import { seriesWith, traced } from "../support/telemetry.js"
import { failure, hang } from "../support/time.js"
import { stored } from "./support.js"

/** Runs a test with a tag of its own on every metric, and yields its spans and a summary of each series. */
const observe = (tag, effect) =>
  Effect.gen(function*() {
    const spans = yield* traced(Effect.tagMetrics(effect, "test", tag))
    const metrics = (yield* seriesWith("test", tag)).map((
      { labels: { test: _, unit: __, ...labels }, name, state }
    ) => [
      [name, ...Object.keys(labels).sort().map((key) => labels[key])].join(" "),
      state.sum === undefined ? state.value ?? state.count : [state.count, state.sum]
    ])
    return { spans, metrics: Object.fromEntries(metrics) }
  })

const outline = (spans) =>
  spans.map(({ attributes, name, parent }) => [name, parent.value?.name, attributes.get("error.type")])

describe("telemetry", () => {
  it.effect(
    "follows a run from its submit through a failure and a letter, and holds none of its data",
    stored(function*() {
      let calls = 0
      const mail = Effect.suspend(() => calls++ ? Effect.void : failure("Overloaded", { message: "canary" }))
      const task = Run.define({ name: "order", input: Schema.String }, (input) =>
        Effect.all([
          Run.step("charge", Schema.String, Effect.delay(Effect.succeed(input), "2 seconds")),
          Run.step("mail", Schema.Void, mail)
        ]))
      const { metrics, spans } = yield* observe(
        "run",
        Effect.gen(function*() {
          yield* Effect.withSpan(task.submit("a", "canary"), "request")
          yield* Effect.all([task.submit("b", "canary"), Run.cancel("b"), Effect.sleep("3 seconds")])
          yield* Effect.all([DeadLetters.drain([task]), DeadLetters.sweep(), DeadLetters.drain([task])])
        })
      )
      expect(outline(spans)).toEqual([
        ["request", undefined, undefined],
        ["run order", undefined, "Overloaded"],
        ["step charge", "run order", undefined],
        ["step mail", "run order", "Overloaded"],
        ["deliver order", undefined, undefined],
        ["run order", "deliver order", undefined],
        ["step mail", "run order", undefined]
      ])
      expect(spans[5].links.map(({ span }) => span.spanId)).toEqual([spans[0].spanId])
      expect(Object.fromEntries(spans[5].attributes)).toEqual({
        "resilience.run.id": "a",
        "resilience.task": "order",
        "resilience.run.execution": 2,
        "resilience.run.outcome": "Finished"
      })
      expect(inspect(spans.map(({ attributes, status }) => [attributes, status]), { depth: 9 })).not.toContain("canary")
      expect(metrics).toMatchObject({
        "resilience.runs Submitted order": 2,
        "resilience.runs Cancelled order": 1,
        "resilience.runs Failed order": 1,
        "resilience.runs Finished order": 1,
        "resilience.run.queue.duration order": [1, 3],
        "resilience.run.duration Failed order": [1, 2],
        "resilience.step.duration Succeeded order": [2, 2],
        "resilience.step.duration Failed order": [1, 0],
        "resilience.letters Filed order": 1,
        "resilience.letters Succeeded order": 1
      })
    })
  )

  it.effect(
    "gauges the queue and the stuck runs at each sweep",
    stored(function*() {
      const { metrics } = yield* observe(
        "sweep",
        Effect.gen(function*() {
          yield* Effect.fork(Run.execute("hangs", Run.step("a", Schema.Void, hang), { lease: "30 minutes" }))
          for (const [payload, reason] of ["Auth", "Overloaded", "Overloaded"].entries()) {
            yield* DeadLetters.send({ task: "mail", payload, error: failure(reason) })
          }
          yield* Effect.delay(DeadLetters.sweep(), "2 hours")
        })
      )
      expect(metrics).toMatchObject({
        "resilience.letters Parked mail": 1,
        "resilience.letters.depth Parked": 1,
        "resilience.letters.depth Pending": 2,
        "resilience.letters.age": 7200,
        "resilience.runs.stuck": 1
      })
    })
  )

  it.effect(
    "gauges a budget at each flush",
    stored(function*() {
      const { metrics, spans } = yield* observe(
        "budget",
        Effect.gen(function*() {
          const budgets = yield* ErrorBudget.ErrorBudget
          for (let call = 0; call < 100; call++) yield* budgets.record("api", call < 15 ? "Failure" : "Success")
          yield* budgets.flush
        }).pipe(Effect.provide(ErrorBudget.layer({ objectives: { api: { target: 0.9 } } })))
      )
      expect([metrics["resilience.budget.remaining api"], metrics["resilience.budget.burn_rate api"]])
        .toEqual([0, expect.closeTo(1.5)])
      expect(spans.at(-1).name).toBe("flush budget api")
      expect(spans.at(-1).attributes.get("resilience.budget.frozen")).toBe(true)
    })
  )
})
