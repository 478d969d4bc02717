import { describe, expect, it } from "@effect/vitest"
import { Duration, Effect, FastCheck as fc, Option, Schedule } from "effect"
import { Deadline, Retry } from "effect-resilience"
import { delayMillis } from "../../src/policy/engine/backoff.js"
import { timeoutMessage } from "../../src/policy/engine/expiry.js"
import { down, failure, hang, observed, scripted, settle, virtually } from "../support/time.js"

const timesUnder = (schedule, ...steps) => {
  const { effect, times } = scripted(...steps)
  return Effect.map(Effect.either(Effect.retry(effect, schedule)), () => times.map((time) => time - times[0]))
}

const told = (retryAfter) => Effect.fail(failure("RateLimited", { retryAfter: Duration.decode(retryAfter) }))

describe("Retry.schedule", () => {
  it.effect("makes 4 attempts, doubling from 200 ms, with plain Effect.retry", () =>
    Effect.map(
      settle(timesUnder(Retry.schedule({ jitter: "none" }), down)),
      (times) => expect(times).toEqual([0, 200, 600, 1400])
    ))

  it.effect(
    "stops growing at 8 s",
    virtually(function*() {
      const times = yield* timesUnder(Retry.schedule({ jitter: "none", maxAttempts: 1100 }), down)
      expect([times.length, times[1099] - times[1098]]).toEqual([1100, 8000])
    })
  )

  it.effect(
    "retries what is transient, and your own errors only when marked",
    virtually(function*() {
      const mine = Effect.fail("busy")
      expect(yield* timesUnder(Retry.schedule(), Effect.fail(failure("Auth")))).toHaveLength(1)
      expect(yield* timesUnder(Retry.schedule(), Effect.fail(new TypeError("fetch failed")))).toHaveLength(4)
      expect(yield* timesUnder(Retry.schedule(), mine)).toHaveLength(1)
      expect(yield* timesUnder(Retry.schedule({}, () => Option.some(failure("Overloaded"))), mine)).toHaveLength(4)
    })
  )

  it.effect(
    "keeps a stated wait exactly, and never one that is too long",
    virtually(function*() {
      expect(yield* timesUnder(Retry.schedule(), told("2 seconds"), Effect.void)).toEqual([0, 2000])
      expect(yield* timesUnder(Retry.schedule(), told("61 seconds"))).toEqual([0])
      expect(yield* timesUnder(Retry.schedule({ maxRetryAfter: "2 minutes" }), told("61 seconds"), Effect.void))
        .toEqual([0, 61_000])
    })
  )

  it.effect(
    "skips a wait that passes the deadline",
    virtually(function*() {
      expect(yield* Deadline.within(timesUnder(Retry.schedule({ jitter: "none" }), down), "1 second")).toEqual([
        0,
        200,
        600
      ])
    })
  )

  it.effect(
    "composes with other Schedules",
    virtually(function*() {
      expect(yield* timesUnder(Schedule.intersect(Retry.schedule({ jitter: "none" }), Schedule.spaced(500)), down))
        .toEqual([0, 500, 1000, 1800])
    })
  )

  it("keeps every delay within the range of its jitter", () =>
    fc.assert(
      fc.property(
        fc.nat(5000),
        fc.nat(100_000),
        fc.double({ min: 0, max: 1, noNaN: true }),
        fc.nat(1e9),
        (retry, baseMillis, chance, previous) => {
          const delay = (jitter) =>
            delayMillis({ baseMillis, maxMillis: 8000, factor: 2, jitter }, retry, previous, chance)
          const nominal = delay("none")
          for (const [jitter, least, most] of [
            ["none", 0, 8000],
            ["full", 0, nominal],
            ["equal", nominal / 2, nominal],
            ["decorrelated", Math.min(baseMillis, 8000), 8000]
          ]) {
            expect(delay(jitter)).toBeGreaterThanOrEqual(least)
            expect(delay(jitter)).toBeLessThanOrEqual(most)
          }
        }
      ),
      { seed: 1, numRuns: 500 }
    ))

  it.effect(
    "spreads a crowd over the whole of the first delay",
    virtually(function*() {
      const firsts = (yield* Effect.all(Array.from({ length: 200 }, () => timesUnder(Retry.schedule(), down)), {
        concurrency: "unbounded"
      })).map((times) => times[1])
      expect([Math.min(...firsts) < 10, Math.max(...firsts) > 190, Math.max(...firsts) <= 200]).toEqual([
        true,
        true,
        true
      ])
    })
  )

  it("names a bad option and its range", () => {
    for (const options of [
      { maxAttempts: 1.5 },
      { baseDelay: NaN },
      { baseDelay: "-1 seconds" },
      { jitter: "some" },
      { factor: 0 },
      { maxDelay: "soon" }
    ]) {
      expect(() => Retry.schedule(options)).toThrow(new RegExp(`retry.${Object.keys(options)[0]} must be`))
    }
  })
})

describe("Deadline", () => {
  it.effect(
    "interrupts at its time, and an inner one can only shorten it",
    virtually(function*() {
      const { error, took } = yield* observed(hang.pipe(Deadline.within("1 hour"), Deadline.within("2 seconds")))
      expect([error.phase, took]).toEqual(["deadline", 2000])
      expect(
        Duration.toMillis(
          yield* Deadline.remaining.pipe(Effect.delay(100), Deadline.within(300), Deadline.within(9000))
        )
      ).toBe(200)
    })
  )

  it.effect(
    "that ran out while it was worked out is a timeout, and one that is no duration is a defect",
    virtually(function*() {
      const within = (duration) => Deadline.within(Effect.die("it ran"), duration)
      for (const spent of [0, -5]) expect((yield* Effect.flip(within(spent))).phase).toBe("deadline")
      const defect = yield* Effect.catchAllDefect(within(NaN), Effect.succeed)
      expect(defect.message).toContain("deadline must be a duration")
    })
  )
})

describe("a timeout's message", () => {
  it.each([["connect", "no connection"], ["firstByte", "no response bytes"], ["idle", "no further bytes"]])(
    "for %s says %s",
    (phase, words) => {
      expect(timeoutMessage({ phase, limit: "4 minutes", provider: "groq", variable: "GROQ_X" })).toMatch(
        new RegExp(`${words}.*groq within 240 s.*timeout.${phase}.*GROQ_X`)
      )
    }
  )
})
