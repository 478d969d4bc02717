import { describe, expect, it } from "@effect/vitest"
import { Data, Effect, Schema } from "effect"
import { DeadLetters, Run } from "effect-resilience"
import { failure, hang, scripted } from "../../support/time.js"
import { letterStates, life, reason, services, spawn, statusOf, stored, working } from "../support.js"

class SoldOut extends Data.TaggedError("SoldOut") {}

const trip = (flight, options) => {
  const { does, done, step, work } = services({ flight })
  const book = (name) => step(name, { undo: (booking) => work(`cancel ${booking}`) })
  const body = Effect.all([book("hotel"), book("car"), step("flight")])
  return { does, done, body, task: Run.define({ name: "trip", input: Schema.Void, ...options }, () => body) }
}
const undone = ["hotel", "car", "cancel car", "cancel hotel"]
const rejected = Effect.fail(failure("InvalidRequest"))
const overloaded = Effect.fail(failure("Overloaded"))

describe("undos", () => {
  it.effect(
    "cannot reverse a step that was cut short, and the letter says so",
    stored(function*() {
      const { done, step, work } = services({ car: hang, flight: Effect.delay(Effect.fail(new SoldOut()), 10) })
      const undo = (booking) => work(`cancel ${booking}`)
      const all = Effect.all([step("hotel", { undo }), step("car", { undo }), step("flight")], { concurrency: 3 })
      yield* Effect.flip(Run.execute("r", all, { expectedErrors: ["SoldOut"] }))
      expect([done, (yield* DeadLetters.list())[0].failure.message]).toEqual([
        ["hotel", "cancel hotel"],
        expect.stringContaining("check them: \"car\"")
      ])
    })
  )

  it.effect(
    "run in reverse after a final failure, once, and the run stays failed",
    stored(function*() {
      const { does, done, task } = trip(rejected)
      expect(yield* reason(task.execute("r"))).toBe("InvalidRequest")
      delete does.flight
      yield* Effect.zipRight(DeadLetters.retry((yield* DeadLetters.list())[0].id), working([task], "1 hour"))
      expect([yield* reason(task.execute("r")), done, yield* letterStates, (yield* Run.list)[0].final]).toEqual([
        "InvalidRequest",
        undone,
        ["Parked"],
        "Ended"
      ])
    })
  )

  it.effect(
    "run for any failure of a bare run, which no worker would retry",
    stored(function*() {
      const { body, done } = trip(overloaded)
      expect([yield* reason(Run.execute("r", body)), done]).toEqual(["Overloaded", undone])
    })
  )

  it.effect(
    "wait while a worker may still succeed",
    stored(function*() {
      const { done, task } = trip(scripted(overloaded, overloaded, Effect.void).effect)
      yield* Effect.zipRight(Effect.flip(task.execute("r")), working([task], "1 hour"))
      expect(done).toEqual(["hotel", "car", "flight"])
    })
  )

  it.effect(
    "run when the worker gives up",
    stored(function*() {
      const { done, task } = trip(overloaded)
      yield* Effect.zipRight(Effect.flip(task.execute("r")), working([task], "3 hours"))
      expect([done, yield* letterStates]).toEqual([undone, ["Parked"]])
    })
  )

  for (const at of ["cancel car", "cancel hotel"]) {
    it.effect(
      `are finished after a crash in ${at}, though the flight would work now`,
      stored(function*() {
        const { does, done, task } = trip(rejected)
        yield* life(({ crash }) => (does[at] = crash, task.execute("r")))
        does[at] = does.flight = undefined
        yield* working([task], 10)
        expect([done, yield* reason(task.execute("r"))]).toEqual([undone, "InvalidRequest"])
      })
    )
  }

  it.effect(
    "keep their order when one fails, and go on with the same key",
    stored(function*() {
      const keys = []
      const { done, step, work } = services({
        flight: rejected,
        "cancel car": scripted(overloaded, Effect.void).effect
      })
      const undo = (name, { idempotencyKey }) => (keys.push(idempotencyKey), work(`cancel ${name}`))
      const task = Run.define(
        { name: "trip", input: Schema.Void },
        () => Effect.all([step("hotel", { undo }), step("car", { undo }), step("flight")])
      )
      expect([yield* reason(task.execute("r")), [...done], yield* letterStates]).toEqual([
        "InvalidRequest",
        ["hotel", "car"],
        ["Waiting"]
      ])
      yield* working([task], 10)
      expect([done, keys[0] === keys[1], keys[1] === keys[2]]).toEqual([undone, true, false])
    })
  )

  it.effect(
    "do not run on a shutdown or a cancellation",
    stored(function*() {
      const { done, task } = trip(hang)
      yield* Effect.timeoutOption(task.execute("r"), 10)
      yield* Effect.delay((yield* spawn(() => task.execute("r"))).terminate, 10)
      expect(done).toEqual(["hotel", "car"])
    })
  )

  it.effect(
    "go to review when the code has lost one",
    stored(function*() {
      const { body, does } = trip(rejected)
      yield* life(({ crash }) => (does["cancel car"] = crash, Run.execute("r", body)))
      expect(yield* Effect.flip(Run.execute("r", Effect.void))).toMatchObject({ reason: "NeedsReview", step: "car" })
    })
  )

  it.effect(
    "of a child run before its parent falls back",
    stored(function*() {
      const { done, task } = trip(overloaded)
      yield* Run.execute(
        "r",
        Effect.orElse(
          task.execute("child"),
          () => Run.step("train", Schema.Number, Effect.sync(() => done.push("train")))
        )
      )
      expect(done).toEqual([...undone, "train"])
    })
  )

  it.effect(
    "are refused on a step inside another",
    stored(function*() {
      const { body } = trip(Effect.void)
      const exit = yield* Effect.exit(Run.execute("r", Run.step("outer", Schema.Void, Effect.asVoid(body))))
      expect(exit.cause.defect.message).toContain("Put the undo on the outer step")
    })
  )
})

it.effect(
  "an expected error ends a run for good, with its undos and no letter",
  stored(function*({ incidents }) {
    const { does, done, task } = trip(scripted(overloaded, Effect.fail(new SoldOut())).effect, {
      expectedErrors: ["SoldOut"]
    })
    yield* Effect.zipRight(Effect.flip(task.execute("r")), working([task], "1 hour"))
    delete does.flight
    expect([(yield* Effect.flip(task.execute("r")))._tag, done, yield* letterStates, incidents]).toEqual([
      "SoldOut",
      undone,
      [],
      []
    ])
    expect([yield* statusOf("r"), yield* Run.prune(0)]).toEqual(["Failed", 1])
  })
)
