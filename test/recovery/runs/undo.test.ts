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
  let refusals = 0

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
    "get deliveries of their own once the worker has given up",
    stored(function*() {
      const { does, done, task } = trip(overloaded)
      does["cancel car"] = scripted(overloaded, overloaded, Effect.void).effect
      yield* Effect.zipRight(Effect.flip(task.execute("r")), working([task], "5 hours"))
      expect([done, yield* letterStates]).toEqual([undone, ["Parked"]])
    })
  )

  for (const [how, trouble] of Object.entries({
    "timed out": hang,
    "was reset": Effect.fail(failure("Network")),
    "timed out and was then refused": Effect.suspend(() => refusals++ === 0 ? hang : rejected)
  })) {
    it.effect(
      `leave a letter for a step that ${how}, even if the run succeeds`,
      stored(function*() {
        const { done, step, work } = services({ hotel: trouble })
        const hotel = Effect.retry(Effect.timeout(step("hotel", { undo: work }), 10), { times: 1 })
        yield* Effect.replicateEffect(Run.execute("r", Effect.orElse(hotel, () => step("hostel"))), 2)
        expect([done, yield* DeadLetters.list()]).toMatchObject([
          ["hostel"],
          [{
            state: "Parked",
            failure: { runId: "r", message: expect.stringContaining("check them: \"hotel\"") }
          }]
        ])
      })
    )
  }

  it.effect(
    "leave no letter for a step that was refused",
    stored(function*() {
      const { step, work } = services({ hotel: Effect.fail(new SoldOut()) })
      yield* Run.execute("r", Effect.orElse(step("hotel", { undo: work }), () => step("hostel")))
      expect(yield* letterStates).toEqual([])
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

describe("a child's undos", () => {
  const journey = (ending, options) => {
    const { does, done, step, work } = services()
    const book = (name) => step(name, { undo: (booking) => work(`cancel ${booking}`) })
    const stay = Run.execute(
      "stay",
      Effect.all([book("hotel"), Run.execute("meals", book("dinner")), step("register")])
    )
    const body = Effect.suspend(() => ending({ book, stay, step }))
    return { does, done, task: Run.define({ name: "journey", input: Schema.Void, ...options }, () => body) }
  }
  const whole = ({ book, stay, step }) => Effect.all([book("car"), stay, book("tour"), step("flight")])
  const cancelled = (done) => done.filter((name) => name.startsWith("cancel"))
  const inReverse = ["cancel tour", "cancel dinner", "cancel hotel", "cancel car"]

  for (const [how, [flight, letters]] of Object.entries({
    "for good": [rejected, ["Parked"]],
    "with an expected error": [Effect.fail(new SoldOut()), []],
    "until its worker gives up": [overloaded, ["Parked"]]
  })) {
    it.effect(
      `run in their place when the parent fails ${how}`,
      stored(function*() {
        const { does, done, task } = journey(whole, { expectedErrors: ["SoldOut"] })
        does.flight = flight
        const error = yield* Effect.flip(task.execute("r"))
        yield* working([task], "3 hours", { pollEvery: "5 minutes" })
        expect([cancelled(done), yield* letterStates]).toEqual([inReverse, letters])
        if (flight !== overloaded) expect((yield* Effect.flip(task.execute("r")))._tag).toBe(error._tag)
      })
    )
  }

  for (const at of inReverse) {
    for (const how of ["a crash", "a failure"]) {
      it.effect(
        `are finished after ${how} in ${at}`,
        stored(function*() {
          const { does, done, task } = journey(whole)
          does.flight = rejected
          yield* life(({ crash }) => (does[at] = how === "a crash" ? crash : overloaded, task.execute("r")))
          delete does[at]
          yield* working([task], "10 seconds")
          expect([cancelled(done), (yield* Run.get("r")).value.final]).toEqual([inReverse, "Ended"])
        })
      )
    }
  }

  it.effect(
    "run when the parent is cancelled",
    stored(function*() {
      const { done, task } = journey(({ stay }) => Effect.zipRight(stay, Run.waitFor("go", Schema.Void)))
      yield* Effect.all([task.start("r"), Run.cancel("r"), working([task], "10 seconds")])
      expect([cancelled(done), yield* letterStates]).toEqual([["cancel dinner", "cancel hotel"], []])
    })
  )

  it.effect(
    "run when a timeout cut the child off and the parent succeeds without it",
    stored(function*() {
      const { does, done, task } = journey(({ stay, step }) =>
        Effect.orElse(Effect.timeout(stay, 50), () => step("tent"))
      )
      Object.assign(does, { register: hang, "cancel hotel": scripted(overloaded, Effect.void).effect })
      expect(yield* reason(task.execute("r"))).toBe("Abandoned")
      yield* working([task], "10 seconds")
      expect([yield* task.execute("r"), done, yield* letterStates]).toEqual([
        "tent",
        ["hotel", "dinner", "tent", "cancel dinner", "cancel hotel"],
        []
      ])
    })
  )
})

it.effect(
  "a child that was undone does not cut short again an unsafe step beside it that a review has cleared",
  stored(function*() {
    const { body, done, does } = trip(Effect.delay(rejected, 100))
    const mail = Run.step("mail", Schema.Void, Effect.sleep(1000), { repeatable: false })
    const run = Run.execute("r", Effect.all([Run.execute("child", body), mail], { concurrency: 2 }))
    yield* Effect.flip(run)
    expect((yield* Run.get("r")).value.failure).toMatchObject({ reason: "NeedsReview", step: "mail" })
    yield* Run.review("r", "mail", { happened: false })
    delete does.flight
    yield* Effect.flip(run)
    expect([(yield* Run.get("r")).value, done]).toMatchObject([
      { failure: { reason: "InvalidRequest" }, unfinished: [] },
      undone
    ])
  })
)

it.effect(
  "a child that was undone after a passing failure is not taken for one that a retry could mend",
  stored(function*() {
    const { body, done } = trip(Effect.delay(Effect.fail(failure("RateLimited")), 100))
    const ask = Run.step("ask", Schema.Void, Effect.sleep(50))
    const mail = Run.step("mail", Schema.Void, Effect.sleep(1000), { repeatable: false })
    const both = Effect.all([Run.execute("child", body), Effect.zipRight(ask, mail)], { concurrency: 2 })
    const run = Run.define({ name: "task", input: Schema.Void }, () => both).execute("r")
    yield* Effect.flip(run)
    yield* Run.review("r", "mail", { happened: false })
    for (let again = 0; again < 3; again++) {
      yield* Effect.flip(run)
      expect([(yield* Run.get("r")).value, done]).toMatchObject([
        { failure: { category: "Permanent", reason: "RateLimited" }, unfinished: [] },
        undone
      ])
    }
  })
)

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
