import { describe, expect, it } from "@effect/vitest"
import { Duration, Effect, FastCheck as fc, Fiber, Random, Stream } from "effect"
import { Breaker, Fallback, Policy } from "effect-resilience"
import { VirtualTime } from "effect-resilience/testing"
import { down, failure, hang, now, observed, quiet, scripted, virtually } from "../support/time.js"

const call = (breaker, effect) => Effect.either(Breaker.protect(effect, breaker))
const repeat = (count, effect) => Effect.replicateEffect(effect, count)
const crowd = (count, effect) => Effect.replicateEffect(effect, count, { concurrency: "unbounded" })
const opened = (options = {}) => Effect.tap(Breaker.make(options), (breaker) => repeat(5, call(breaker, down)))
const ajar = (options = {}) => Effect.tap(opened(options), () => Effect.sleep("1 second"))

describe("a breaker", () => {
  it.effect(
    "opens after 5 failures in a row, however sparse, and says how long to wait",
    virtually(function*() {
      const breaker = yield* Breaker.make()
      yield* repeat(4, Effect.delay(call(breaker, down), "20 minutes"))
      expect(yield* Breaker.state(breaker)).toBe("Closed")
      yield* call(breaker, down)
      const { effect, times } = scripted(Effect.void)
      expect((yield* call(breaker, effect)).left).toMatchObject({
        reason: "CircuitOpen",
        retryAfter: Duration.seconds(1),
        message: expect.stringContaining("ServerError")
      })
      expect(times).toEqual([])
    })
  )

  it.effect(
    "opens on a failure rate with no streak",
    virtually(function*() {
      const breaker = yield* Breaker.make()
      const results = yield* Effect.forEach(
        Array(24).keys(),
        (index) => call(breaker, index % 3 === 0 ? Effect.void : down)
      )
      expect(results.findIndex((result) => result.left?.reason === "CircuitOpen")).toBe(20)
    })
  )

  it.effect(
    "doubles its break up to a minute, and starts afresh once closed",
    virtually(function*() {
      const breaker = yield* opened()
      const breaks = yield* repeat(
        8,
        Effect.gen(function*() {
          const { retryAfter } = (yield* call(breaker, down)).left
          yield* Effect.delay(call(breaker, down), retryAfter)
          return Duration.toSeconds(retryAfter)
        })
      )
      expect(breaks).toEqual([1, 2, 4, 8, 16, 32, 60, 60])
      yield* Effect.delay(call(breaker, Effect.void), "1 minute")
      expect((yield* repeat(6, call(breaker, down)))[5].left.retryAfter).toEqual(Duration.seconds(1))
    })
  )

  it.effect(
    "counts no cancellation, bad request or bad sample",
    virtually(function*() {
      const breaker = yield* Breaker.make()
      yield* repeat(100, Effect.timeoutOption(call(breaker, hang), 1))
      for (const reason of ["InvalidRequest", "ContextOverflow", "MalformedOutput"]) {
        yield* repeat(100, call(breaker, Effect.fail(failure(reason))))
      }
      yield* repeat(4, call(breaker, down))
      expect(yield* Breaker.state(breaker)).toBe("Closed")
      yield* call(breaker, down)
      expect(yield* Breaker.state(breaker)).toBe("Open")
    })
  )

  it.effect(
    "admits the next probe after one that is cancelled or ends neutrally",
    virtually(function*() {
      const breaker = yield* ajar()
      yield* Effect.timeoutOption(call(breaker, hang), 1)
      yield* call(breaker, Effect.fail(failure("InvalidRequest")))
      expect([
        yield* Breaker.state(breaker),
        (yield* call(breaker, Effect.succeed(1))).right,
        yield* Breaker.state(breaker)
      ]).toEqual(["HalfOpen", 1, "Closed"])
    })
  )

  it.effect(
    "lets one of 50 callers probe",
    virtually(function*() {
      const breaker = yield* ajar()
      const { effect, times } = scripted(Effect.sleep(10))
      yield* crowd(50, call(breaker, effect))
      expect(times).toHaveLength(1)
    })
  )

  it.effect(
    "closes only after successThreshold good probes",
    virtually(function*() {
      const breaker = yield* ajar({ successThreshold: 3 })
      expect(yield* repeat(3, Effect.zipRight(call(breaker, Effect.void), Breaker.state(breaker)))).toEqual([
        "HalfOpen",
        "HalfOpen",
        "Closed"
      ])
    })
  )

  it.effect(
    "wakes the calls that wait in backoff when it opens",
    virtually(function*() {
      const primary = yield* Policy.make({ breaker: {}, retry: { baseDelay: "5 seconds", jitter: "none" } })
      const run = Fallback.run([{ effect: down, policy: primary }, { effect: now, policy: yield* Policy.make() }])
      const answers = yield* Effect.forEach([0, 10, 20, 30, 40], (start) => Effect.delay(run, start), {
        concurrency: 5
      })
      expect(answers.map(({ value }) => value)).toEqual([40, 40, 40, 40, 40])
    })
  )

  it.effect(
    "can be watched, tripped and reset",
    virtually(function*() {
      const breaker = yield* Breaker.make({ name: "db" })
      const watcher = yield* Breaker.changes(breaker).pipe(Stream.take(5), Stream.runCollect, Effect.fork)
      const { events } = yield* observed(
        Effect.all([
          Breaker.trip(breaker),
          Effect.delay(call(breaker, Effect.void), "1 day"),
          Breaker.reset(breaker),
          Breaker.trip(breaker, 5),
          Effect.delay(call(breaker, Effect.void), 5)
        ]).pipe(Effect.delay(1))
      )
      expect([...yield* Fiber.join(watcher)]).toEqual(["Closed", "Open", "Closed", "Open", "HalfOpen"])
      expect(events.slice(0, 2)).toMatchObject([
        { _tag: "BreakerChanged", provider: "db", state: "Open" },
        { _tag: "Refused" }
      ])
    })
  )

  it("follows a plain model under any overlap of calls", () => {
    const command = fc.oneof(
      { weight: 5, arbitrary: fc.constant(["start"]) },
      {
        weight: 5,
        arbitrary: fc.tuple(
          fc.constantFrom("ok", "fail", "fail", "fail", "neutral", "cancel"),
          fc.constantFrom(0, 0, 0, 1, 2)
        )
      },
      { weight: 2, arbitrary: fc.tuple(fc.constant("wait"), fc.constantFrom(400, 1000, 4000)) }
    )
    const seen = new Set()
    const property = (commands) =>
      Effect.gen(function*() {
        const breaker = yield* Breaker.make({
          consecutiveFailures: 2,
          probes: 2,
          successThreshold: 2,
          minimumRequests: 50
        })
        const model = { state: "Closed", era: 0, streak: [], until: 0, breaks: 0, good: 0, sent: 0 }
        const enter = (state, time) =>
          Object.assign(
            model,
            { state, era: model.era + 1, streak: [], good: 0 },
            state === "Open" && { until: time + 1000 * 2 ** model.breaks++ },
            state === "Closed" && { breaks: 0 }
          )
        const running = []
        for (const [what, argument] of commands) {
          const time = yield* now
          if (what === "wait") yield* Effect.sleep(argument)
          else if (what === "start") {
            if (model.state === "Open" && time >= model.until) enter("HalfOpen")
            const admitted = model.state === "Closed" ||
              (model.state === "HalfOpen" && running.filter(({ era }) => era === model.era).length < 2)
            const entry = { era: model.era, place: admitted ? model.sent++ : -1 }
            entry.fiber = yield* Effect.fork(call(breaker, Effect.async((resume) => void (entry.end = resume))))
            yield* Effect.sleep(0)
            expect(entry.end !== undefined).toBe(admitted)
            if (admitted) running.push(entry)
          } else if (running.length > 0) {
            const [{ end, era, fiber, place }] = running.splice(argument % running.length, 1)
            if (what !== "cancel") end({ ok: Effect.void, fail: down, neutral: Effect.fail(failure("Auth")) }[what])
            yield* what === "cancel" ? Fiber.interrupt(fiber) : Fiber.await(fiber)
            if (era !== model.era) seen.add("late")
            else if (model.state === "HalfOpen") {
              if (what === "fail") enter("Open", time)
              if (what === "ok" && ++model.good === 2) enter("Closed")
            } else if (what === "ok") model.streak = []
            else if (what === "fail" || place > Math.min(...model.streak.map(([at]) => at))) {
              const places = (model.streak = [...model.streak, [place, what]]).map(([at]) => at)
              const unbroken = Math.max(...places) - Math.min(...places) < places.length
              if (what === "fail" && unbroken && model.streak.filter(([, how]) => how === "fail").length >= 2) {
                enter("Open", time)
              }
            }
          }
          const expected = model.state === "Open" && (yield* now) >= model.until ? "HalfOpen" : model.state
          expect(yield* Breaker.state(breaker)).toBe(expected)
          seen.add(expected)
        }
      })
    return fc.assert(
      fc.asyncProperty(
        fc.array(command, { minLength: 20, maxLength: 60 }),
        (commands) => Effect.runPromise(VirtualTime.run(quiet(property(commands))))
      ),
      { seed: 1, numRuns: 200 }
    )
      .then(() => expect([...seen].toSorted()).toEqual(["Closed", "HalfOpen", "Open", "late"]))
  })
})

describe("the default guards", () => {
  const flaky = (rate) => Effect.flatMap(Random.next, (chance) => chance < rate ? down : Effect.sleep("2 seconds"))
  const answered = (results) => results.filter(({ _tag }) => _tag === "Right").length / results.length

  for (const [traffic, run] of [["one at a time", repeat], ["all at once", crowd]]) {
    it.effect(
      `answer 99% in a 20% brownout with fast errors, ${traffic}`,
      virtually(function*() {
        const policy = yield* Policy.make({ breaker: {}, budget: {} })
        expect(answered(yield* run(3000, Effect.either(Policy.protect(flaky(0.2), policy))))).toBeGreaterThanOrEqual(
          0.99
        )
      })
    )
  }

  it.effect(
    "open at thousands of calls a second",
    virtually(function*() {
      const policy = yield* Policy.make({ breaker: {}, budget: {} })
      const { effect, times } = scripted(
        Effect.flatMap(Random.nextIntBetween(1, 50), (millis) => Effect.delay(down, millis))
      )
      yield* Effect.forEach(
        Array(3000).keys(),
        (index) => Effect.delay(Effect.either(Policy.protect(effect, policy)), index / 3),
        { concurrency: "unbounded" }
      )
      expect(times.length).toBeLessThan(450)
    })
  )
})
