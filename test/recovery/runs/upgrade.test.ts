/** Runs that release 0.1.0 began. Its records are written out here field by field, as it wrote them. */
import { describe, expect, it } from "@effect/vitest"
import { Effect, Schema } from "effect"
import { DeadLetters, Run } from "effect-resilience"
import { createHash } from "node:crypto"
import { entryOf, keyOf } from "../../../src/store/records.js"
import { now } from "../../support/time.js"
import { services, statusOf, stored } from "../support.js"

const begun = (store, runId, status, steps) =>
  Effect.gen(function*() {
    const at = yield* now
    const lease = { process: "old", number: 1, takenAt: at, expiresAt: at + 30_000 }
    const progress = { steps: 0, recent: [], stateHash: "sha256:" }
    const head = { runId, task: "task", input: 1, status, createdAt: at, updatedAt: at, lease, progress }
    const entries = steps.map((step) => entryOf({ space: `steps-${keyOf(runId)}`, key: keyOf(step.name) }, step))
    for (const entry of [entryOf({ space: "runs", key: keyOf(runId) }, head), ...entries]) {
      yield* store.swap({ ...entry, expected: undefined })
    }
  })

const task = (body) => Run.define({ name: "task", input: Schema.Number }, () => body)

describe("a run of release 0.1.0", () => {
  it.effect(
    "keeps its idempotency keys",
    stored(function*({ store }) {
      yield* begun(store, "r", "Interrupted", [{ state: "Started", name: "a" }])
      const keys = Effect.forEach(
        "ab",
        (name) => Run.step(name, Schema.String, ({ idempotencyKey }) => Effect.succeed(idempotencyKey))
      )
      const old = (name) => createHash("sha256").update(JSON.stringify(["step", "r", name])).digest("hex").slice(0, 32)
      expect(yield* task(keys).execute("r", 1)).toEqual([old("a"), old("b")])
    })
  )

  it.effect(
    "that finished on a fallback gives the same result, and runs nothing",
    stored(function*({ store }) {
      yield* begun(store, "r", "Finished", [
        { state: "Started", name: "card" },
        { state: "Done", name: "invoice", index: 0, result: "invoice" }
      ])
      const { done, step } = services()
      expect([yield* task(Effect.orElse(step("card"), () => step("invoice"))).execute("r", 1), done]).toEqual([
        "invoice",
        []
      ])
    })
  )

  it.effect(
    "is found when its process dies, even while both releases are running",
    stored(function*({ store }) {
      const recover = Effect.delay(
        Effect.zipRight(DeadLetters.sweep(), DeadLetters.drain([task(Effect.void)])),
        "1 hour"
      )
      for (const runId of ["before", "during"]) {
        yield* Effect.zipRight(Effect.delay(begun(store, runId, "Running", []), 10), recover)
        expect(yield* statusOf(runId)).toBe("Finished")
      }
    })
  )
})
