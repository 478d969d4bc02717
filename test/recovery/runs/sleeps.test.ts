import { describe, expect, it } from "@effect/vitest"
import { Effect, Random, Schedule, Schema } from "effect"
import { Run } from "effect-resilience"
import { failure, hang, now, scripted } from "../../support/time.js"
import { life, reason, services, stored } from "../support.js"

const busy = Effect.failSync(() => failure("Overloaded"))
const orInvoice = (step, effect, millis = 5000) => Effect.orElse(Effect.timeout(effect, millis), () => step("invoice"))
const poll = (step, pause, index = 0) =>
  index === 4
    ? step("card")
    : Effect.suspend(() => Effect.all([step(`poll ${index}`), pause, poll(step, pause, index + 1)]))
const slowly = (millis, effect = Effect.void) => Effect.delay(effect, millis)
const polls = Object.fromEntries([0, 1, 2, 3].map((index) => [`poll ${index}`, slowly(900)]))

describe("a timeout or a race that was decided between steps", () => {
  const paced = (step) => Effect.all([step("quote"), Effect.sleep(2000), step("card")])
  const backoff = (step, schedule) => Effect.retry(step("card"), schedule)
  const programs = {
    "in a sleep": [{}, (step) => orInvoice(step, paced(step))],
    "in a poll's pause": [polls, (step) => orInvoice(step, poll(step, Effect.sleep(1000)))],
    "in a pause of random length": [
      polls,
      (step) => orInvoice(step, poll(step, Effect.flatMap(Random.next, (chance) => Effect.sleep(900 + 200 * chance))))
    ],
    "in a backoff": [{ card: slowly(1500, busy) }, (step) => orInvoice(step, backoff(step, Schedule.spaced(1500)))],
    "in a jittered backoff": [
      { card: slowly(1500, busy) },
      (step) => orInvoice(step, backoff(step, Schedule.jittered(Schedule.spaced(1500))))
    ],
    "by a retry that goes by the clock": [
      { card: slowly(1500, busy) },
      (step) =>
        Effect.flatMap(now, (since) => {
          const isEarly = () => Effect.map(now, (time) => time - since < 3000)
          return Effect.orElse(backoff(step, { schedule: Schedule.spaced(500), while: isEarly }), () => step("invoice"))
        })
    ],
    "in an inner timeout of the same length": [
      {},
      (step) => orInvoice(step, Effect.all([step("quote"), Effect.timeoutOption(hang, 5000), step("card")]))
    ],
    "by a hedge": [{}, (step) => Effect.race(paced(step), slowly(4500, step("invoice")))],
    "by the later of two sleeps": [
      {},
      (step) =>
        Effect.flatMap(
          Effect.race(
            Effect.as(Effect.all([step("quote"), Effect.sleep(2000)]), "card"),
            slowly(5000, Effect.succeed("invoice"))
          ),
          (name) => step(name)
        )
    ],
    "in a child": [{}, (step) => orInvoice(step, Run.execute("child", paced(step)))],
    "inside a step": [
      {},
      (step, then) => Run.step("pay", Schema.Unknown, Effect.zipLeft(orInvoice(step, paced(step)), then))
    ]
  }
  for (const [name, [troubles, pay]] of Object.entries(programs)) {
    for (const [how, stop] of Object.entries({
      "a crash": ({ crash }) => crash,
      "a later failure": (_, step) => step("mail"),
      "its end": () => Effect.void
    })) {
      it.effect(
        `${name} is decided the same way after ${how}`,
        stored(function*() {
          const { does, done, step } = services({ quote: slowly(4000), mail: busy, ...troubles })
          const run = (then) => Run.execute("r", pay.length === 2 ? pay(step, then) : Effect.zipLeft(pay(step), then))
          yield* life((self) => run(stop(self, step)))
          does.card = does.mail = undefined
          const then = how === "a later failure" ? step("mail") : Effect.void
          expect([yield* run(then), yield* run(then)]).toEqual(["invoice", "invoice"])
          expect(done.filter((each) => each === "card" || each === "invoice")).toEqual(["invoice"])
        })
      )
    }
  }

  it.effect(
    "gives a finished run the result that it had, without the wait",
    stored(function*() {
      const { step } = services({ quote: slowly(4000) })
      const inTime = Effect.as(Effect.all([step("quote"), Effect.sleep(2000)]), "in time")
      const run = Run.execute("r", Effect.orElseSucceed(Effect.timeout(inTime, 5000), () => "too late"))
      expect([yield* run, yield* run, yield* now, (yield* Run.get("r")).value.unfinished]).toEqual([
        "too late",
        "too late",
        5000,
        []
      ])
    })
  )

  it.effect(
    "tells a pause from the timeout around it, though the pause is now the longer",
    stored(function*() {
      const { step } = services()
      const run = (millis) => Run.execute("r", orInvoice(step, Effect.delay(step("card"), millis)))
      expect([yield* run(4900), yield* run(5100)]).toEqual(["card", "card"])
    })
  )

  it.effect(
    "has its full time again if nothing was done about it",
    stored(function*() {
      const { step } = services({ quote: slowly(4000) })
      const run = Run.execute("r", Effect.timeout(paced(step), 5000))
      yield* Effect.flip(run)
      expect([(yield* run).at(-1), yield* now]).toEqual(["card", 7000])
    })
  )

  it.effect(
    "holds for one item of a batch while another runs again, with its backoff in full",
    stored(function*() {
      const { done, step } = services({
        "check 1": scripted(busy, busy, busy, Effect.void).effect,
        "check 2": slowly(4000)
      })
      const item = (id) =>
        Effect.catchTag(
          Effect.timeout(
            Effect.all([
              Effect.retry(step(`check ${id}`), { schedule: Schedule.spaced(700), times: 1 }),
              Effect.sleep(2000),
              step(`card ${id}`)
            ]),
            5000
          ),
          "TimeoutException",
          () => step(`invoice ${id}`)
        )
      const run = Run.execute("r", Effect.validateAll([0, 1, 2], item))
      yield* Effect.flip(run)
      const since = yield* now
      yield* run
      expect(done.filter((name) => !name.startsWith("check"))).toEqual(["card 0", "invoice 2", "card 1"])
      expect((yield* now) - since).toBeGreaterThanOrEqual(2700)
    })
  )

  it.effect(
    "goes to review before the other side begins, once the code has lost the timeout",
    stored(function*() {
      const { done, step } = services({ quote: slowly(4000) })
      yield* life(({ crash }) => Run.execute("r", Effect.zipRight(orInvoice(step, paced(step)), crash)))
      expect([yield* reason(Run.execute("r", paced(step))), done]).toEqual(["NeedsReview", ["quote", "invoice"]])
    })
  )

  it.effect(
    "is not taken for a timeout that the code has gained",
    stored(function*() {
      const { step } = services({ card: scripted(busy, Effect.void).effect })
      const later = Effect.delay(step("card"), 3000)
      yield* Effect.flip(Run.execute("r", later))
      expect(yield* Run.execute("r", orInvoice(step, later))).toBe("card")
    })
  )
})
