import { describe, expect, it } from "@effect/vitest"
import { Data, Effect, Either, Schema } from "effect"
import { DeadLetters, Policy, Run } from "effect-resilience"
import { failure, hang, now, scripted } from "../../support/time.js"
import { letterStates, life, reason, services, statusOf, stored, working } from "../support.js"

const failing = (why = "Overloaded") => Effect.failSync(() => failure(why))
const task = (body, options) => Run.define({ name: "task", input: Schema.Void, ...options }, () => body)

class Declined extends Schema.TaggedError()("Declined", { code: Schema.Number }) {}
class NoSeats extends Data.TaggedError("NoSeats") {}

describe("a restart takes the branch that the run took", () => {
  const branches = {
    "a fallback": [failing(), (step) => Effect.firstSuccessOf([step("card"), step("invoice")])],
    "a caught tag": [
      Effect.fail(new NoSeats()),
      (step) => Effect.catchTag(step("card"), "NoSeats", () => step("invoice"))
    ],
    "a caught string": [
      Effect.fail("no"),
      (step) => Effect.catchIf(step("card"), (e) => e === "no", () => step("invoice"))
    ],
    "a caught defect": [
      Effect.die(new Error("bug")),
      (step) => Effect.catchAllDefect(step("card"), () => step("invoice"))
    ],
    "a caught class": [
      Effect.fail(new Declined({ code: 51 })),
      (step) =>
        Effect.catchIf(
          step("card", { error: Declined }),
          (e) => e instanceof Declined && e.code === 51,
          () => step("invoice")
        )
    ],
    "spent retries": [
      failing(),
      (step) => Effect.orElse(Effect.retry(step("card"), { times: 3 }), () => step("invoice"))
    ],
    "a timeout": [hang, (step) => Effect.orElse(Effect.timeout(step("card"), "5 seconds"), () => step("invoice"))],
    "a race": [hang, (step) => Effect.race(step("card"), step("invoice"))],
    "a fallback inside a step": [
      failing(),
      (step, then) =>
        Run.step("pay", Schema.String, Effect.zipLeft(Effect.orElse(step("card"), () => step("invoice")), then))
    ],
    "a child run": [failing(), (step) => Effect.orElse(Run.execute("child", step("card")), () => step("invoice"))]
  }
  for (const [name, [trouble, pay]] of Object.entries(branches)) {
    for (const [how, stop] of Object.entries({
      "a crash": ({ crash }) => crash,
      "an error of its own": () => Effect.fail(new Error("Stop.")),
      "a later failure": (_, step) => step("mail")
    })) {
      it.effect(
        `after ${name} and ${how}`,
        stored(function*() {
          const { does, done, step } = services({ card: trouble, mail: failing() })
          const run = (then) => Run.execute("r", Effect.zipLeft(pay(step, then), then))
          yield* life((self) => run(stop(self, step)))
          delete does.card
          expect([yield* run(Effect.void), yield* run(Effect.void), done]).toEqual(["invoice", "invoice", ["invoice"]])
        })
      )
    }
  }

  it.effect(
    "in a loop whose items each fall back",
    stored(function*() {
      const { does, done, step } = services({ "card 1": failing(), "card 2": failing() })
      const all = Effect.forEach([0, 1, 2, 3], (id) => Effect.orElse(step(`card ${id}`), () => step(`invoice ${id}`)))
      yield* Effect.flip(Run.execute("r", Effect.zipRight(all, Effect.fail("mine"))))
      does["card 1"] = does["card 2"] = undefined
      yield* Run.execute("r", all)
      expect(done).toEqual(["card 0", "invoice 1", "invoice 2", "card 3"])
    })
  )

  it.effect(
    "with results in the order that they first came",
    stored(function*() {
      const { step } = services({ a: Effect.sleep(30), b: Effect.sleep(10), c: Effect.sleep(20) })
      const run = Run.execute(
        "r",
        Effect.suspend(() => {
          const order = []
          return Effect.as(
            Effect.forEach("abc", (name) => Effect.map(step(name), () => order.push(name)), { concurrency: 3 }),
            order
          )
        })
      )
      expect([yield* run, yield* run]).toEqual([["b", "c", "a"], ["b", "c", "a"]])
    })
  )

  it.effect(
    "and stores no key of the error that it pins",
    stored(function*({ store }) {
      const error = Object.assign(new Error("Bad key sk-abcdefghijklmnop1234"), {
        config: { a: "hunter2" },
        apiKey: "hunter2"
      })
      const { step } = services({ card: Effect.fail(error) })
      const written = []
      const swap = store.swap
      store.swap = (change) => (written.push(change.value), swap(change))
      yield* Run.execute("r", Effect.orElse(step("card"), () => step("invoice")))
      expect(written.join()).toContain("Bad key")
      expect(written.join()).not.toMatch(/abcdefgh|hunter2/)
    })
  )

  it.effect(
    "or asks for a review when nothing cuts a lost step short any more",
    stored(function*() {
      const { does, step } = services({ card: hang })
      yield* life(({ crash }) =>
        Run.execute("r", Effect.all([Effect.timeoutOption(step("card"), 10), step("b"), crash]))
      )
      delete does.card
      expect(yield* reason(Run.execute("r", step("card")))).toBe("NeedsReview")
      yield* Run.review("r", "card", { happened: false })
      expect(yield* Run.execute("r", step("card"))).toBe("card")
    })
  )
})

describe("a compensation written by hand never ends in a false success", () => {
  const sagas = {
    "rethrown": (step, [, flight, cancel]) => Effect.tapError(step(flight), () => step(cancel)),
    "in a finalizer": (step, [, flight, cancel]) => Effect.onError(step(flight), () => Effect.orDie(step(cancel))),
    "under an error of its own": (step, [, flight, cancel]) =>
      Effect.catchAll(step(flight), () => Effect.zipRight(step(cancel), Effect.fail(new NoSeats())))
  }
  for (const [name, fly] of Object.entries(sagas)) {
    for (
      const names of [["book hotel", "book flight", "cancel hotel"], ["a", "b", "c"], ["step 1", "step 2", "undo 1"]]
    ) {
      it.effect(
        `${name}, with ${names}`,
        stored(function*() {
          const { does, done, step } = services({ [names[1]]: failing() })
          const trip = task(Effect.all([step(names[0]), fly(step, names), step("confirm")]))
          yield* Effect.flip(trip.execute("r"))
          delete does[names[1]]
          yield* working([trip], "2 hours")
          yield* Effect.flip(trip.execute("r"))
          expect([done.includes("confirm"), yield* statusOf("r"), yield* letterStates]).toEqual([false, "Failed", [
            "Parked"
          ]])
          if (names[0] === "book hotel") expect(done).toEqual(["book hotel", "cancel hotel"])
        })
      )
    }
  }

  it.effect(
    "in a batch",
    stored(function*() {
      const { does, done, step } = services({ "flight 2": failing() })
      const trip = (id) =>
        Effect.zipRight(step(`hotel ${id}`), Effect.tapError(step(`flight ${id}`), () => step(`cancel ${id}`)))
      const run = Run.execute("r", Effect.validateAll([1, 2, 3], trip))
      yield* Effect.flip(run)
      delete does["flight 2"]
      yield* Effect.flip(run)
      expect(done).not.toContain("flight 2")
    })
  )

  it.effect(
    "that took effect before a crash, and is refused afterwards",
    stored(function*() {
      const { does, done, step } = services({ flight: failing() })
      const run = Run.execute(
        "r",
        Effect.zipRight(step("hotel"), Effect.tapError(step("flight"), () => step("cancel")))
      )
      yield* life(({ crash }) => (does.cancel = crash, run))
      Object.assign(does, { flight: undefined, cancel: failing("RateLimited") })
      yield* Effect.replicateEffect(Effect.flip(run), 2)
      expect(done).toEqual(["hotel"])
    })
  )

  it.effect(
    "that saved a step of its own before it was refused",
    stored(function*() {
      const { done, step } = services({ flight: scripted(failing(), Effect.void).effect, tell: failing("RateLimited") })
      const amends = Run.step("amends", Schema.String, Effect.zipRight(step("cancel"), step("tell")))
      const run = Run.execute("r", Effect.zipRight(step("hotel"), Effect.tapError(step("flight"), () => amends)))
      yield* Effect.replicateEffect(Effect.flip(run), 2)
      expect(done).toEqual(["hotel", "cancel"])
    })
  )

  it.effect(
    "in a step that is retried",
    stored(function*() {
      const { done, step } = services({ flight: scripted(failing(), Effect.void).effect })
      const trip = Effect.zipRight(step("hotel"), Effect.tapError(step("flight"), () => step("cancel")))
      yield* Effect.flip(Run.execute("r", Run.step("trip", Schema.String, trip, { policy: yield* Policy.make() })))
      expect(done).toEqual(["hotel", "cancel"])
    })
  )

  it.effect(
    "when the error's class was lost and the code goes another way",
    stored(function*() {
      const { step } = services({ flight: Effect.fail(new NoSeats()) })
      const trip = Effect.catchAll(step("flight"), (error) => error instanceof NoSeats ? step("cancel") : Effect.void)
      yield* life(({ crash }) => Run.execute("r", Effect.zipRight(trip, crash)))
      expect(yield* Effect.flip(Run.execute("r", trip))).toMatchObject({ reason: "NeedsReview", step: "cancel" })
      yield* Run.review("r", "cancel", { happened: true, result: "cancel" })
      yield* Run.execute("r", trip)
    })
  )
})

describe("a failure that a fallback answered is not taken for a batch's", () => {
  const listing = (wrap) => (step) =>
    Effect.catchAll(
      step("pay card"),
      (first) => Effect.zipRight(step("pay invoice"), Effect.mapError(step("ship"), (last) => wrap([first, last])))
    )
  const payments = (step) =>
    Effect.all([Effect.orElse(step("pay card"), () => step("pay invoice")), step("pay tip"), step("pay courier")])
  for (const [name, body] of Object.entries({
    "its steps are named alike": payments,
    "the run's own error hides the later one": (step) => Effect.mapError(payments(step), () => failure("Overloaded")),
    "an AggregateError lists it": listing((all) => new AggregateError(all)),
    "an array lists it": listing((all) => all)
  })) {
    it.effect(
      `though ${name}`,
      stored(function*() {
        const twice = () => scripted(failing(), failing(), Effect.void).effect
        const { does, done, step } = services({ "pay card": failing(), "pay courier": twice(), ship: twice() })
        const order = task(body(step))
        yield* Effect.flip(order.execute("r"))
        delete does["pay card"]
        yield* working([order], "1 hour", { pollEvery: "5 minutes" })
        expect([done.includes("pay card"), yield* statusOf("r")]).toEqual([false, "Finished"])
      })
    )
  }

  for (const repeatable of [true, false]) {
    it.effect(
      `though the fallback's answer was lost, with repeatable ${repeatable}`,
      stored(function*() {
        const { does, done, step } = services({ "pay card": failing(), "pay invoice": failing("Network") })
        const order = task(Effect.orElse(step("pay card"), () => step("pay invoice", { repeatable })))
        yield* Effect.flip(order.execute("r"))
        does["pay card"] = does["pay invoice"] = undefined
        if (!repeatable) yield* Run.review("r", "pay invoice", { happened: true, result: "pay invoice" })
        expect([yield* order.execute("r"), done.includes("pay card")]).toEqual(["pay invoice", false])
      })
    )
  }

  it.effect(
    "nor does an item run again once the whole batch has been refunded",
    stored(function*() {
      const { done, step } = services({ "ship 2": scripted(failing(), Effect.void).effect })
      const run = Run.execute(
        "r",
        Effect.tapError(Effect.validateAll([1, 2, 3], (id) => step(`ship ${id}`)), () => step("refund"))
      )
      yield* Effect.replicateEffect(Effect.flip(run), 2)
      expect(done).toEqual(["ship 1", "ship 3", "refund"])
    })
  )

  for (const [name, ship] of Object.entries({
    "a list": (step) => Effect.validateAll([1, 2, 3], (id) => step(`ship ${id}`)),
    "a timeout": (step) => Effect.timeout(step("slow"), 10)
  })) {
    it.effect(
      `and a run whose error is ${name} that it has answered is parked at once`,
      stored(function*() {
        const { step } = services({ "ship 2": failing(), slow: hang })
        yield* Effect.flip(task(Effect.tapError(ship(step), () => step("refund"))).execute("r"))
        expect(yield* DeadLetters.list()).toMatchObject([{
          state: "Parked",
          failure: { message: expect.stringContaining("would meet it again") }
        }])
      })
    )
  }
})

for (const [name, limit] of Object.entries({
  "Effect.timeout": Effect.timeout(2000),
  "a timeout with an error of the run's own": Effect.timeoutFail({ duration: 2000, onTimeout: () => "slow" })
})) {
  it.effect(
    `a step that fails the run by ${name} does not unpin a fallback that is named like a batch`,
    stored(function*() {
      const { does, done, step } = services({ "pay card": failing(), ship: hang })
      const pay = Effect.orElse(step("pay card"), () => step("pay invoice"))
      const run = task(Effect.all([pay, step("pay tip"), limit(step("ship"))])).execute("r")
      yield* Effect.flip(run)
      does["pay card"] = does.ship = Effect.void
      yield* Effect.ignore(run)
      expect(done).toEqual(["pay invoice", "pay tip", "ship"])
    })
  )
}

it.effect(
  "a timeout inside a step keeps to its fallback after a crash, in a run that once retried a batch",
  stored(function*() {
    const { does, done, step } = services({ "send 1": failing() })
    let pause = 3000
    const first = Effect.timeout(Effect.zipRight(Effect.suspend(() => Effect.sleep(pause)), step("card")), 2000)
    const pay = Run.step("pay", Schema.String, Effect.orElse(first, () => step("invoice")))
    const run = task(Effect.zipRight(Effect.validateAll(["send 1", "send 2"], (name) => step(name)), pay)).execute("r")
    yield* Effect.flip(run)
    delete does["send 1"]
    yield* life(({ crash }) => (does.invoice = crash, run))
    delete does.invoice
    pause = 1000
    expect([yield* run, done]).toEqual(["invoice", ["send 2", "send 1", "invoice"]])
  })
)

describe("a batch beside another branch", () => {
  it.effect(
    "has its failed item retried, though that branch next began a step about the same item",
    stored(function*() {
      const slow = (millis) => Effect.sleep(millis)
      const { does, done, step } = services({
        "send 1": failing(),
        "send 2": slow(300),
        pack: slow(100),
        "bill 1": hang
      })
      const batch = Effect.validateAll(["send 2", "send 1"], (name) => step(name), { concurrency: 2 })
      const run = task(Effect.all([Effect.all([step("pack"), step("bill 1")]), batch], { concurrency: 2 })).execute("r")
      yield* Effect.flip(run)
      does["send 1"] = does["bill 1"] = Effect.void
      yield* run
      expect(done.toSorted()).toEqual(["bill 1", "pack", "send 1", "send 2"])
    })
  )

  it.effect(
    "is parked if it has answered its failure, though that failure cuts the branch short",
    stored(function*() {
      const { step } = services({ "ship 1": failing(), other: hang })
      const ship = (id) => Effect.tapError(step(`ship ${id}`), () => step(`refund ${id}`))
      const run = task(Effect.all([step("other"), Effect.validateAll([1, 2], ship)], { concurrency: 2 }))
      const pinned = Effect.zipRight(Effect.flip(run.execute("r")), Run.get("r"))
      expect((yield* pinned).value.failure).toMatchObject({ category: "Permanent" })
    })
  )
})

it.effect(
  "a step that timed out right after an item of a batch failed stays with its fallback",
  stored(function*() {
    const { does, done, step } = services({ card: hang, "send 1": failing(), "send 2": Effect.sleep(3000) })
    const pay = Effect.orElse(Effect.timeout(step("card"), 2000), () => step("invoice"))
    const batch = Effect.validateAll(["send 1", "send 2"], (name) => step(name))
    const run = task(Effect.all([pay, batch], { concurrency: 2 })).execute("r")
    yield* Effect.flip(run)
    does.card = does["send 1"] = Effect.void
    expect([yield* run, done]).toEqual([["invoice", ["send 1", "send 2"]], ["invoice", "send 2", "send 1"]])
  })
)

describe("an error that has lost its class", () => {
  const order = ({ step, work }, options, otherwise = Effect.fail) =>
    task(Effect.all([
      step("hold", { undo: () => work("release") }),
      Effect.catchAll(step("card", options), (error) => error instanceof Declined ? step("invoice") : otherwise(error)),
      Run.sleep("pause", "1 hour"),
      step("ship")
    ]))
  for (const [name, otherwise] of Object.entries({
    "undoes anything": () => Effect.fail,
    "begins another step": ({ step }) => () => step("invoice again")
  })) {
    it.effect(
      `sends the run to review before it ${name}, and a schema then brings the class back`,
      stored(function*() {
        const world = services({ card: Effect.fail(new Declined({ code: 51 })) })
        const error = yield* Effect.flip(order(world, {}, otherwise(world)).execute("r"))
        expect([error, [...world.done]]).toMatchObject([{ reason: "NeedsReview", step: "invoice" }, [
          "hold",
          "invoice"
        ]])
        yield* order(world, { error: Declined }).execute("r")
        expect(world.done).toEqual(["hold", "invoice", "ship"])
      })
    )
  }

  it.effect(
    "does so for a fallback that was in flight at a crash",
    stored(function*() {
      const world = services({ card: Effect.fail(new Declined({ code: 51 })) })
      yield* life(({ crash }) => (world.does.invoice = crash, order(world).execute("r")))
      expect([yield* reason(order(world).execute("r")), world.done]).toEqual(["NeedsReview", ["hold"]])
    })
  )

  it.effect(
    "does not run the first choice again after its unsafe fallback was reviewed as having happened",
    stored(function*() {
      const world = services({ card: Effect.fail(new Declined({ code: 51 })) })
      const invoice = world.step("invoice", { repeatable: false })
      const pay = task(Effect.catchIf(world.step("card"), (error) => error instanceof Declined, () => invoice))
      yield* life(({ crash }) => (world.does.invoice = crash, pay.execute("r")))
      delete world.does.card
      expect(yield* reason(pay.execute("r"))).toBe("NeedsReview")
      yield* Run.review("r", "invoice", { happened: true, result: "invoice" })
      expect([yield* reason(pay.execute("r")), world.done]).toEqual(["NeedsReview", []])
    })
  )

  for (const [name, wrap] of Object.entries({
    "child": (work) => Run.execute("child", work),
    "step with steps inside": (work) => Run.step("outer", Schema.String, work)
  })) {
    it.effect(
      `does not run the first choice again after its fallback, a ${name}, has paid and then failed`,
      stored(function*() {
        const { does, done, step } = services({ card: Effect.fail(new Declined({ code: 51 })), mail: failing() })
        const fallback = wrap(Effect.zipRight(step("invoice"), step("mail")))
        const pay = (options) =>
          task(Effect.catchIf(step("card", options), (error) => error instanceof Declined, () => fallback)).execute("r")
        yield* Effect.flip(pay())
        does.card = does.mail = Effect.void
        expect([yield* reason(pay()), [...done]]).toEqual(["NeedsReview", ["invoice"]])
        expect([yield* pay({ error: Declined }), done]).toEqual(["mail", ["invoice", "mail"]])
      })
    )
  }

  it.effect(
    "does not unpin the first choice for a fallback that is in doubt, in a run that once retried a batch",
    stored(function*() {
      const { does, done, step } = services({ "send 1": failing(), card: Effect.fail(new Declined({ code: 51 })) })
      const invoice = step("invoice", { repeatable: false })
      const pay = task(Effect.zipRight(
        Effect.validateAll(["send 1", "send 2"], (name) => step(name)),
        Effect.catchIf(step("card"), (error) => error instanceof Declined, () => invoice)
      ))
      yield* Effect.flip(pay.execute("r"))
      delete does["send 1"]
      yield* life(({ crash }) => (does.invoice = crash, pay.execute("r")))
      delete does.card
      yield* Effect.flip(pay.execute("r"))
      yield* Run.review("r", "invoice", { happened: true, result: "invoice" })
      expect([yield* reason(pay.execute("r")), done]).toEqual(["NeedsReview", ["send 2", "send 1"]])
    })
  )

  it.effect(
    "gives a finished run no other result",
    stored(function*() {
      const { step } = services({ card: Effect.fail(new NoSeats()) })
      const run = Run.execute(
        "r",
        Effect.catchAll(step("card"), (error) => error instanceof NoSeats ? step("invoice") : Effect.succeed("free"))
      )
      expect([yield* run, yield* reason(run), yield* statusOf("r")]).toEqual(["invoice", "BadResult", "Finished"])
      const other = Run.execute("s", Effect.catchIf(step("card"), (error) => error instanceof NoSeats, Effect.succeed))
      expect(yield* Effect.zipRight(other, reason(other))).toBe("BadResult")
    })
  )
})

describe("a failed item of a batch runs again, alone", () => {
  const names = ["send 1", "send 2", "send 3", "send 4"]
  const summary = (all) => all.some(Either.isLeft) ? Effect.fail(new Error("Some failed.")) : Effect.void
  const batches = {
    "validateAll": (step) => Effect.validateAll(names, (name) => step(name)),
    "concurrent validateAll": (step) => Effect.validateAll(names, (name) => step(name), { concurrency: 2 }),
    "a validated record": (step) =>
      Effect.all(Object.fromEntries(names.map((name) => [name, step(name)])), { mode: "validate" }),
    "wrapped errors": (step) =>
      Effect.validateAll(names, (name) => Effect.mapError(step(name), (cause) => ({ name, cause }))),
    "an AggregateError": (step) =>
      Effect.mapError(Effect.validateAll(names, (name) => step(name)), (all) => new AggregateError(all)),
    "its first error": (step) => Effect.flatMap(Effect.forEach(names, (name) => Effect.exit(step(name))), Effect.all),
    "a concurrent forEach": (step) => Effect.forEach(names, (name) => step(name), { concurrency: 2 })
  }
  for (const [name, batch] of Object.entries(batches)) {
    it.effect(
      `by a worker, after ${name}`,
      stored(function*() {
        const { done, step } = services({ "send 2": scripted(failing(), Effect.void).effect })
        const all = task(batch(step))
        yield* Effect.flip(all.execute("r"))
        expect(yield* DeadLetters.list()).toMatchObject([{
          state: "Waiting",
          failure: { reason: "Overloaded", step: "send 2" }
        }])
        yield* working([all], "10 seconds")
        expect([done.toSorted(), yield* statusOf("r")]).toEqual([names, "Finished"])
      })
    )
  }

  for (const items of [names, ["a", "b", "c"], ["mail ann", "mail bob", "mail cy"]]) {
    it.effect(
      `when it is executed again after a summary error, with ${items}`,
      stored(function*() {
        const { done, step } = services({ [items[1]]: scripted(failing(), Effect.void).effect })
        const run = Run.execute(
          "r",
          Effect.flatMap(Effect.forEach(items, (name) => Effect.either(step(name))), summary)
        )
        yield* Effect.zipRight(Effect.flip(run), run)
        expect(done.toSorted()).toEqual(items)
      })
    )
  }

  for (const items of [names.slice(0, 3), ["a", "b", "c"], ["mail ann", "mail bob", "mail cy"]]) {
    it.effect(
      `in one more execution when the last has failed too, with ${items}`,
      stored(function*() {
        const once = () => scripted(failing(), Effect.void).effect
        const { done, step } = services({ [items[0]]: once(), [items[2]]: once() })
        const run = Run.execute(
          "r",
          Effect.flatMap(Effect.forEach(items, (name) => Effect.either(step(name))), summary)
        )
        yield* Effect.zipRight(Effect.flip(run), run)
        expect(done.toSorted()).toEqual(items)
      })
    )
  }

  it.effect(
    "with the unsafe step that follows it",
    stored(function*() {
      const { done, step } = services({ "fetch 2": scripted(failing(), Effect.void).effect })
      const item = (id) => Effect.zipRight(step(`fetch ${id}`), step(`pay ${id}`, { repeatable: false }))
      const run = Run.execute("r", Effect.validateAll([1, 2, 3], item))
      yield* Effect.zipRight(Effect.flip(run), run)
      expect(done.slice(4)).toEqual(["fetch 2", "pay 2"])
    })
  )

  it.effect(
    "as does a step that only an unrelated branch followed",
    stored(function*() {
      const { done, step } = services({ fetch: Effect.sleep(200), notify: scripted(failing(), Effect.void).effect })
      const branches = [Effect.zipRight(step("fetch"), step("store")), step("notify")].map((each) => Effect.exit(each))
      const all = task(Effect.flatMap(Effect.all(branches, { concurrency: 2 }), (exits) => Effect.all(exits)))
      yield* Effect.zipRight(Effect.flip(all.execute("r")), working([all], "10 seconds"))
      expect(done).toEqual(["fetch", "store", "notify"])
    })
  )

  it.effect(
    "when it timed out",
    stored(function*() {
      const { done, step } = services({ "send 2": scripted(hang, Effect.void).effect })
      const all = task(Effect.validateAll(names, (name) => Effect.timeout(step(name), "1 second")))
      yield* Effect.zipRight(Effect.flip(all.execute("r")), working([all], "10 seconds"))
      expect(done.toSorted()).toEqual(names)
    })
  )

  it.effect(
    "even beside one that cannot pass",
    stored(function*() {
      const { done, step } = services({ "send 1": failing("Auth"), "send 3": scripted(failing(), Effect.void).effect })
      const all = task(Effect.validateAll(names, (name) => step(name)))
      yield* Effect.zipRight(Effect.flip(all.execute("r")), working([all], "10 seconds"))
      expect([done.toSorted(), yield* letterStates]).toEqual([names.slice(1), ["Parked"]])
    })
  )

  it.effect(
    "as does a first choice whose fallback was refused",
    stored(function*() {
      const { step } = services({ card: scripted(failing(), failing(), Effect.void).effect, invoice: failing("Auth") })
      const run = Run.execute("r", Effect.orElse(step("card"), () => step("invoice")))
      expect(yield* Effect.zipRight(Effect.replicateEffect(Effect.flip(run), 2), run)).toBe("card")
    })
  )
})

describe("an unsafe step with an unknown outcome goes to review", () => {
  const pay = (step) => step("pay", { repeatable: false })
  for (const [name, [trouble, body]] of Object.entries({
    "a reset that a fallback catches": [failing("Network"), (step) => Effect.orElse(pay(step), () => step("invoice"))],
    "a reset that is ignored": [failing("Network"), (step) => Effect.ignore(pay(step))],
    "a timeout": [hang, (step) => Effect.orElse(Effect.timeout(pay(step), 10), () => step("invoice"))],
    "a lost race": [hang, (step) => Effect.race(pay(step), Effect.sleep(10))],
    "a fork that the run outlives": [hang, (step) => Effect.zipRight(Effect.fork(pay(step)), Effect.sleep(10))],
    "a child's reset": [
      failing("Network"),
      (step) => Effect.orElse(Run.execute("child", pay(step)), () => step("invoice"))
    ]
  })) {
    it.effect(
      `after ${name}`,
      stored(function*() {
        const { done, step } = services({ pay: trouble })
        const run = Run.execute("r", body(step))
        const error = yield* Effect.flip(run)
        expect([error.reason, error.step, yield* reason(run), done, yield* letterStates]).toEqual([
          "NeedsReview",
          "pay",
          "NeedsReview",
          [],
          ["Parked"]
        ])
        yield* Run.review(error.runId, "pay", { happened: true, result: "receipt" })
        yield* run
        expect([done, yield* letterStates]).toEqual([[], []])
      })
    )
  }

  it.effect(
    "once the steps beside it have ended",
    stored(function*() {
      const { step } = services({ pay: Effect.delay(failing("Network"), 5), slow: Effect.sleep("1 minute") })
      const both = [Effect.orElse(pay(step), () => step("invoice")), step("slow", { repeatable: false })]
      yield* Effect.flip(Run.execute("r", Effect.all(both, { concurrency: 2 })))
      expect([yield* now, (yield* Run.get("r")).value.unfinished]).toEqual([60_000, ["pay"]])
    })
  )
})

describe("a child run", () => {
  for (const [name, [reasonGiven, changed]] of Object.entries({
    "does not fit its schema": ["BadResult", Run.step("card", Schema.Number, Effect.succeed(1))],
    "fails": ["NeedsReview", Effect.fail("mine")]
  })) {
    it.effect(
      `that has paid lets its parent fall back on nothing when its replay ${name}`,
      stored(function*() {
        const { done, step } = services()
        const pay = (card) => Effect.orElse(Run.execute("c", card), () => step("invoice"))
        yield* life(({ crash }) => Run.execute("r", Effect.zipRight(pay(step("card")), crash)))
        expect([yield* reason(Run.execute("r", pay(changed))), done]).toEqual([reasonGiven, ["card"]])
      })
    )
  }

  it.effect(
    "that two parents share outlasts the first, and is not run again if it is removed",
    stored(function*() {
      const { done, step } = services()
      const child = Run.execute("c", step("pay"))
      const second = task(Effect.zipRight(child, Run.sleep("pause", "1 hour")))
      yield* Effect.all([Run.execute("first", child), second.start("r"), second.start("s")])
      expect([yield* Run.prune(0), yield* second.execute("r"), yield* Run.remove("c")]).toEqual([1, undefined, true])
      expect([yield* reason(second.execute("s")), done]).toEqual(["NeedsReview", ["pay"]])
      yield* Effect.zipRight(Run.review("s", "c (run)", { happened: false }), second.execute("s"))
      expect(done).toEqual(["pay", "pay"])
    })
  )

  it.effect(
    "is left to its parent, so no worker pays again",
    stored(function*() {
      const { does, done, step } = services({ card: failing() })
      const child = Run.define({ name: "child", input: Schema.Void }, () => step("card"))
      yield* Run.execute("r", Effect.orElse(child.execute("c"), () => step("invoice")))
      delete does.card
      yield* working([child], "1 hour")
      expect([done, yield* letterStates, (yield* Run.get("c")).value]).toMatchObject([["invoice"], [], {
        parent: "r",
        status: "Failed"
      }])
    })
  )

  it.effect(
    "resumes with its parent after a failure and a crash, and outlasts a prune",
    stored(function*() {
      const { does, done, step } = services({ b: failing() })
      const child = Run.define({ name: "child", input: Schema.String }, (name) => step(name))
      const parent = task(Effect.forEach("abc", (name) => child.execute(name, name)))
      yield* Effect.flip(parent.execute("r"))
      expect([yield* Run.prune(0), yield* letterStates]).toEqual([0, ["Waiting"]])
      delete does.b
      yield* life(({ crash }) => (does.c = crash, parent.execute("r")))
      delete does.c
      yield* working([parent, child], "1 minute")
      expect([done, yield* letterStates, yield* Run.prune(0)]).toEqual([["a", "b", "c"], [], 4])
    })
  )
})

describe("changed code", () => {
  it.effect(
    "leaves a finished run finished",
    stored(function*() {
      const { done, step } = services()
      yield* Run.execute("r", step("a"))
      const before = yield* Run.list
      yield* Effect.sleep(5)
      expect([
        yield* reason(Run.execute("r", Effect.all([step("a"), Effect.ignore(step("b"))]))),
        yield* reason(Run.execute("r", Run.step("a", Schema.Number, Effect.succeed(1)))),
        yield* Effect.flip(Run.execute("r", Effect.fail("mine"))),
        yield* Run.execute("r", step("a"))
      ]).toEqual(["BadResult", "BadResult", "mine", "a"])
      expect([done, yield* Run.list, yield* letterStates]).toEqual([["a"], before, []])
    })
  )

  for (const size of [1, 5000]) {
    it.effect(
      `resumes when the input gains a field with a default, at ${size} characters`,
      stored(function*() {
        const text = "x".repeat(size)
        const define = (fields, work) =>
          Run.define(
            { name: "task", input: Schema.Struct({ text: Schema.String, ...fields }) },
            (input) => Effect.as(Run.step("a", Schema.Void, work), input.tier)
          )
        for (const id of ["caller", "worker"]) yield* Effect.flip(define({}, failing()).execute(id, { text }))
        const next = define({ tier: Schema.optionalWith(Schema.String, { default: () => "free" }) }, Effect.void)
        expect(yield* reason(next.execute("caller", { text, tier: "paid" }))).toBe("BadInput")
        expect(yield* next.execute("caller", { text, tier: "free" })).toBe("free")
        yield* working([next], 10)
        expect(yield* statusOf("worker")).toBe("Finished")
      })
    )
  }

  it.effect(
    "can branch on the version that a run began with, and leaves a newer run to newer code",
    stored(function*() {
      const { does, done, step } = services({ ship: failing() })
      const old = task(step("ship"))
      const next = task(
        Effect.flatMap(
          Run.version,
          (version) => Effect.zipRight(version >= 2 ? step("check") : Effect.void, step("ship"))
        ),
        { version: 2 }
      )
      yield* Effect.all([Effect.flip(old.execute("old")), Effect.flip(next.execute("new"))])
      delete does.ship
      yield* working([old], "3 hours")
      expect([yield* reason(old.execute("new")), yield* letterStates]).toEqual(["NewerFormat", ["Waiting"]])
      yield* working([next], 10)
      expect([yield* next.execute("old"), done, yield* letterStates]).toEqual(["ship", ["check", "ship", "ship"], []])
    })
  )

  it.effect(
    "does not pay again under a new name",
    stored(function*() {
      const { done, step } = services({ ship: failing() })
      const run = (name) => Effect.flip(Run.execute("r", Effect.all([step(name, { repeatable: false }), step("ship")])))
      yield* run("pay")
      expect([yield* run("charge"), done]).toMatchObject([{
        reason: "NeedsReview",
        message: expect.stringContaining("Run.version")
      }, ["pay"]])
    })
  )

  it.effect(
    "gives new keys to an id that is used again after a prune",
    stored(function*() {
      const run = Run.execute("r", Run.step("a", Schema.String, ({ idempotencyKey }) => Effect.succeed(idempotencyKey)))
      const [first, , second] = yield* Effect.all([run, Run.prune(0), run])
      expect(first).not.toBe(second)
    })
  )
})
