import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Run } from "effect-resilience"
import { failure } from "../../support/time.js"
import { services, stored } from "../support.js"

const yes = { happened: true, result: "reviewed" }
const no = { happened: false }

/** A run whose unsafe step is in doubt, and would now succeed. */
const inDoubt = Effect.gen(function*() {
  const { does, step } = services({ pay: Effect.fail(failure("Network")) })
  const run = Run.execute("r", step("pay", { repeatable: false }))
  yield* Effect.flip(run)
  delete does.pay
  return run
})

const answer = (finding, step = "pay") =>
  Effect.match(Run.review("r", step, finding), { onSuccess: () => "Noted", onFailure: ({ message }) => message })

describe("a second review of one try", () => {
  for (const [name, first, second, reply, result] of [
    ["finds that it happened after all", no, { ...yes, try: 1 }, "Noted", "reviewed"],
    ["repeats that it had no effect", no, { ...no, try: 1 }, "Noted", "pay"],
    ["gives another result", { ...yes, result: "wrong" }, { ...yes, try: 1 }, "Noted", "reviewed"],
    ["is refused if it would run a step again unawares", yes, { ...no, try: 1 }, "without its try", "reviewed"],
    ["withdraws the first if it names no try", yes, no, "Noted", "pay"]
  ]) {
    it.effect(
      name,
      stored(function*() {
        const run = yield* inDoubt
        yield* Run.review("r", "pay", { ...first, try: 1 })
        expect([yield* answer(second), yield* run]).toEqual([expect.stringContaining(reply), result])
      })
    )
  }

  it.effect(
    "is not taken for the answer to whether the run may go on without the step",
    stored(function*() {
      class Declined extends Error {}
      const { does, step } = services({ card: Effect.fail(new Declined()), pay: Effect.fail(failure("Network")) })
      const pay = step("pay", { repeatable: false })
      const run = Run.execute("r", Effect.catchIf(step("card"), (error) => error instanceof Declined, () => pay))
      yield* Effect.flip(run)
      yield* Run.review("r", "pay", { ...yes, try: 1 })
      delete does.card
      const asked = yield* Effect.flip(run)
      expect([asked.message, asked.try]).toEqual([expect.stringContaining("another way"), undefined])
      expect([yield* answer({ ...yes, try: 1 }), yield* answer(yes)]).toEqual([
        expect.stringContaining("has its result already"),
        "Noted"
      ])
    })
  )

  it.effect(
    "is refused once the run has gone on",
    stored(function*() {
      const { does, step } = services({
        pay: Effect.fail(failure("Network")),
        ship: Effect.fail(failure("Overloaded"))
      })
      const run = Run.execute("r", Effect.all([step("pay", { repeatable: false }), step("ship")]))
      yield* Effect.flip(run)
      yield* Run.review("r", "pay", no)
      delete does.pay
      yield* Effect.flip(run)
      for (const finding of [yes, no]) expect(yield* answer(finding)).toContain("is not waiting for review")
    })
  )
})

it.effect(
  "a review names a step that the run does not have, and a try that is no whole number",
  stored(function*() {
    yield* inDoubt
    expect(yield* answer({ ...no, try: 1 }, "pya")).toContain("has no record in this run")
    const defect = yield* Effect.catchAllDefect(answer({ ...no, try: "1" }), Effect.succeed)
    expect(defect.message).toContain("try must be")
  })
)
