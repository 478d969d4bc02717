/** `fixtures/format-1` is a store as format 1 wrote it. It is never regenerated: every later release must open it. */
import { describe, expect, it } from "@effect/vitest"
import { Effect, Random, Schema } from "effect"
import { DeadLetters, ErrorBudget, Fleet, Policy, Run, Store } from "effect-resilience"
import { FileStore } from "effect-resilience/node"
import { createHash } from "node:crypto"
import { cpSync, readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { sha256 } from "../../src/store/sha256.js"
import { temporaryDirectory } from "../store/support.js"
import { quiet, virtually } from "../support/time.js"
import { dyingAt } from "./support.js"

const fixture = fileURLToPath(new URL("fixtures/format-1", import.meta.url))

const entries = readdirSync(fixture, { recursive: true }).filter((path) => path.endsWith(".json")).map((path) => {
  const [space, key] = path.slice(0, -".json".length).split(/[\\/]/)
  return { space, key, value: readFileSync(join(fixture, path), "utf8") }
})

const holding = (records) => (effect) =>
  Effect.flatMap(
    Store.makeMemory,
    (store) =>
      Effect.zipRight(
        Effect.forEach(records, (entry) => store.swap({ ...entry, expected: undefined })),
        Effect.provideService(effect, Store.Store, store)
      )
  )

/** Uses everything in the fixture, and yields what came of it. */
const use = (ran = []) =>
  Effect.gen(function*() {
    const step = (name, options) =>
      Run.step(name, Schema.String, Effect.sync(() => (ran.push(name), name.toUpperCase())), options)
    const results = []
    const report = Run.define(
      { name: "report", input: Schema.Struct({ day: Schema.Number }) },
      ({ day }) => Effect.tap(Effect.all([step("fetch"), step("send")]), (all) => results.push([day, ...all]))
    )
    const letters = yield* DeadLetters.list()
    const budgets = yield* Effect.either(ErrorBudget.status)
    const finished = yield* Run.execute("finished", Effect.all([step("a"), step("b")]))
    const unsafe = yield* Effect.flip(Run.execute("unsafe", step("pay", { repeatable: false })))
    yield* Effect.zipRight(DeadLetters.sweep(), DeadLetters.drain([report]))
    return { letters, budgets, finished, unsafe: unsafe.reason, results, ran }
  })

describe("format 1", () => {
  it.scoped("opens whole from disk", () =>
    Effect.gen(function*() {
      const directory = yield* temporaryDirectory
      cpSync(fixture, directory, { recursive: true })
      const held = Effect.flatMap(
        Policy.make({ name: "groq" }),
        (policy) => Effect.flip(Policy.protect(Effect.void, policy))
      ).pipe(Effect.provide(Fleet.layer()))
      const [seen, refusal] = yield* quiet(Effect.provide(Effect.all([use(), held]), FileStore.layer(directory)))
      expect(seen).toMatchObject({
        finished: ["A", "B"],
        unsafe: "NeedsReview",
        results: [[7, "FETCH", "SEND"]],
        ran: ["send"],
        budgets: { right: [{ dependency: "api", calls: 3, consumed: 1 }] }
      })
      expect([seen.letters.map(({ state }) => state).toSorted(), refusal.message]).toEqual([
        ["Due", "Parked"],
        expect.stringContaining("quota is exhausted")
      ])
    }))

  it("has a version and a SHA-256, as documented, in every kind of record", () => {
    expect([...new Set(entries.map(({ space }) => space.split("-")[0]))].toSorted()).toEqual([
      "budgets",
      "due",
      "evidence",
      "holds",
      "incidents",
      "letters",
      "runs",
      "steps"
    ])
    for (const { key, space, value } of entries) {
      const { data, format, sha256: sum } = JSON.parse(value)
      expect([format, sum]).toEqual([
        1,
        createHash("sha256").update(`1\n${space}\n${key}\n${JSON.stringify(data)}`).digest("hex")
      ])
    }
    for (let length = 0; length < 200; length++) {
      expect(sha256("é".repeat(length) + "x")).toBe(createHash("sha256").update("é".repeat(length) + "x").digest("hex"))
    }
  })

  const expectNothingWrong = ({ budgets, finished, letters, ran, results, unsafe }, whole) => {
    expect([finished, unsafe, ran.includes("pay")]).toEqual([["A", "B"], "NeedsReview", false])
    for (const result of results) expect(result).toEqual([7, "FETCH", "SEND"])
    expect(budgets.right ?? budgets.left._tag).toEqual(budgets.right ? whole.budgets.right : "Corruption")
    expect(letters).toHaveLength(whole.letters.length)
    for (const letter of letters) {
      if (letter.failure.category !== "Corruption") expect(whole.letters).toContainEqual(letter)
    }
  }

  it.effect(
    "gives nothing wrong with each record in turn cut or bit-flipped",
    virtually(function*() {
      const whole = yield* holding(entries)(use())
      for (const entry of entries) {
        const { length } = entry.value
        const places = [10, ...yield* Effect.replicateEffect(Random.nextIntBetween(0, length - 1), 8)]
        const flip = (at) =>
          entry.value.slice(0, at) + String.fromCharCode(entry.value.charCodeAt(at) ^ (1 << at % 7)) +
          entry.value.slice(at + 1)
        for (const value of ["", ...places.map((at) => entry.value.slice(0, at)), ...places.map(flip)]) {
          expectNothingWrong(
            yield* holding(entries.map((other) => other === entry ? { ...entry, value } : other))(use()),
            whole
          )
        }
      }
    })
  )

  it.effect(
    "gives nothing wrong when the disk fills at any write",
    virtually(function*() {
      const whole = yield* holding(entries)(use())
      let stopped = 0
      for (let full = true; full; stopped++) {
        let writes = 0
        yield* holding(entries)(Effect.gen(function*() {
          const { left, right } = yield* dyingAt(() => writes++ === stopped)(use())
          full = writes > stopped
          expect(left?.reason ?? right.finished).toEqual(left ? "Full" : ["A", "B"])
          const ran = []
          expect({ ...yield* Effect.delay(use(ran), "1 minute"), paid: ran.includes("pay") }).toMatchObject({
            finished: whole.finished,
            unsafe: "NeedsReview",
            paid: false
          })
          expect((yield* Run.get("failed")).value.status).toBe("Finished")
        }))
      }
      expect(stopped).toBeGreaterThan(10)
    })
  )
})
