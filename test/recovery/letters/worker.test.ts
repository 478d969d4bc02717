import { describe, expect, it } from "@effect/vitest"
import { Effect, Schema } from "effect"
import { DeadLetters, Run } from "effect-resilience"
import { down, failure, now, scripted } from "../../support/time.js"
import { letterStates, life, services, spawn, statusOf, stored, working } from "../support.js"

const range = (length) => [...Array(length).keys()]
const send = (payload, key) => DeadLetters.send({ task: "mail", payload, key, error: failure("ServerError") })
const mail = (handle) => DeadLetters.handler("mail", Schema.Number, handle)
const slowPoll = { pollEvery: "1 minute" }

describe("a delivery counts only against a letter's own lack of progress", () => {
  it.effect(
    "so 200 letters wait out an outage of 3 hours, and then drain",
    stored(function*() {
      const sent = []
      yield* Effect.forEach(range(200), (id) => send(id))
      const handler = mail((id) =>
        Effect.flatMap(now, (time) => time < 3 * 3_600_000 ? down : Effect.sync(() => sent.push(id)))
      )
      // Each worker is a new process, which remembers nothing.
      for (let round = 0; round < 7; round++) {
        yield* (yield* spawn(() => working([handler], "30 minutes", { ...slowPoll, sweepEvery: "1 hour" }))).join
      }
      expect([sent.length, yield* letterStates]).toEqual([200, []])
    })
  )

  it.effect(
    "so bad letters are parked while others succeed",
    stored(function*() {
      const handler = mail((id) => id < 0 ? down : Effect.void)
      yield* Effect.forEach([-1, -2, -3, -4], (id) => send(id))
      const traffic = Effect.forEach(range(24), (id) => Effect.delay(send(id), "10 minutes"))
      yield* Effect.provide(
        Effect.zipRight(traffic, Effect.sleep("20 minutes")),
        DeadLetters.layerWorker([handler], slowPoll)
      )
      expect(yield* letterStates).toEqual(Array(4).fill("Parked"))
    })
  )

  it.effect(
    "so a run that advances on each delivery finishes",
    stored(function*() {
      const { step } = services(
        Object.fromEntries(range(12).map((id) => [`s${id}`, scripted(down, Effect.void).effect]))
      )
      const task = Run.define(
        { name: "task", input: Schema.Void },
        () => Effect.forEach(range(12), (id) => step(`s${id}`))
      )
      yield* Effect.zipRight(Effect.flip(task.execute("r")), working([task], "4 hours", slowPoll))
      expect([yield* statusOf("r"), yield* letterStates]).toEqual(["Finished", []])
    })
  )

  it.effect(
    "so a run that advances between crashes finishes",
    stored(function*() {
      const { does, step } = services({ s0: down })
      const task = Run.define(
        { name: "task", input: Schema.Void },
        () => Effect.forEach(range(9), (id) => step(`s${id}`))
      )
      yield* Effect.flip(task.execute("r"))
      for (const id of range(9)) {
        yield* life((
          { crash }
        ) => (does[`s${id}`] = undefined, does[`s${id + 1}`] = crash, working([task], "1 hour", slowPoll)))
      }
      expect([yield* statusOf("r"), yield* letterStates]).toEqual(["Finished", []])
    })
  )

  it.effect(
    "so a run that is Busy is not parked",
    stored(function*() {
      const { step } = services({ a: scripted(down, Effect.sleep("3 hours")).effect })
      const task = Run.define({ name: "task", input: Schema.Void, lease: "10 minutes" }, () => step("a"))
      yield* Effect.flip(task.execute("r"))
      const owner = yield* spawn(() => task.execute("r"))
      yield* Effect.delay(working([task], "160 minutes", slowPoll), 10)
      expect([yield* letterStates, yield* owner.join, yield* letterStates]).toEqual([["Waiting"], "a", []])
    })
  )

  it.effect(
    "so only the letter that crashes its worker is parked",
    stored(function*() {
      yield* Effect.forEach(range(6), (id) => send(id))
      for (let lives = 0; lives < 10; lives++) {
        yield* life(({ crash }) =>
          working([mail((id) => id === 3 ? Effect.delay(crash, 1000) : Effect.sleep("10 seconds"))], "5 minutes", {
            concurrency: 8
          })
        )
      }
      expect(yield* DeadLetters.list()).toMatchObject([{ payload: 3, state: "Parked" }])
    })
  )
})

for (const [ending, outcome] of [["succeeds", Effect.void], ["fails for good", Effect.fail(failure("Auth"))]]) {
  it.effect(
    `a letter that is sent while its key is leased runs, when the delivery ${ending}`,
    stored(function*() {
      const seen = []
      const handler = mail((id) =>
        Effect.suspend(() => (seen.push(id), id === 1 ? Effect.delay(outcome, 100) : Effect.void))
      )
      yield* Effect.all([send(1, "key"), DeadLetters.sweep()])
      yield* Effect.all([DeadLetters.drain([handler]), Effect.delay(send(2, "key"), 50)], { concurrency: 2 })
      expect([seen, yield* letterStates]).toEqual([[1, 2], []])
    })
  )
}

it.effect(
  "the other lanes work while one letter takes 6 hours",
  stored(function*() {
    const sent = []
    const handler = mail((id) => id === 0 ? Effect.sleep("6 hours") : Effect.sync(() => sent.push(id)))
    yield* send(0)
    yield* Effect.provide(
      Effect.zipRight(
        Effect.forEach([1, 2, 3], (id) => Effect.delay(send(id), "20 minutes")),
        Effect.sleep("20 minutes")
      ),
      DeadLetters.layerWorker([handler], { concurrency: 8 })
    )
    expect(sent).toEqual([1, 2, 3])
  })
)

it.effect(
  "a record in a newer format is skipped, reported and left alone",
  stored(function*({ store }) {
    const value = "{\"format\":2}"
    const task = Run.define({ name: "task", input: Schema.Void }, () => Effect.void)
    const { id } = yield* send(0)
    yield* Effect.all([task.execute("r"), send(1), DeadLetters.sweep()])
    yield* store.swap({
      space: "letters",
      key: id,
      expected: (yield* store.get({ space: "letters", key: id })).value,
      value
    })
    for (const space of ["runs", "unfinished", "incidents"]) {
      yield* store.swap({ space, key: "0", expected: undefined, value })
    }
    expect([yield* DeadLetters.sweep(), yield* DeadLetters.drain([mail(() => Effect.void), task])]).toEqual([
      { due: 0, parked: 0, depth: 1, skipped: 2 },
      { succeeded: 1, failed: 0 }
    ])
    expect([(yield* Run.list).length, yield* DeadLetters.list(), yield* Run.prune(0)]).toEqual([1, [], 1])
    expect((yield* store.list("letters", { limit: 9 })).map((entry) => entry.value)).toEqual([value])
  })
)
