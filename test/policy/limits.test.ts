import { describe, expect, it } from "@effect/vitest"
import { Duration, Effect, Fiber } from "effect"
import {
  Bulkhead,
  Fallback,
  Hedge,
  LastGood,
  Llm,
  Policy,
  RateLimit,
  RetryBudget,
  SingleFlight
} from "effect-resilience"
import { Fault } from "effect-resilience/testing"
import { anthropic, ask, groq, scenario } from "../support/chain.js"
import { down, failure, hang, now, observed, scripted, virtually } from "../support/time.js"

const crowd = (count, effect) => Effect.replicateEffect(Effect.either(effect), count, { concurrency: "unbounded" })
const brief = (results) => results.map((result) => result.left?.reason ?? result.right)

describe("a retry budget", () => {
  it.effect(
    "keeps an outage near one request a call",
    virtually(function*() {
      const budget = yield* RetryBudget.make()
      const { effect, times } = scripted(down)
      yield* Effect.forEach(
        Array(300).keys(),
        (index) => Effect.delay(Effect.either(RetryBudget.protect(effect, budget)), index * 33),
        { concurrency: "unbounded" }
      )
      expect([times.length > 300, times.length <= 330]).toEqual([true, true])
      expect(yield* Effect.delay(RetryBudget.available(budget), "10 minutes")).toBe(10)
    })
  )

  it.effect(
    "allows 40% retries while calls succeed",
    virtually(function*() {
      const policy = yield* Policy.make({ budget: {}, retry: { baseDelay: 0 } })
      const results = yield* Effect.forEach(
        Array(2000).keys(),
        (index) =>
          Effect.either(Policy.protect(scripted(index % 5 < 2 ? down : Effect.void, Effect.void).effect, policy))
      )
      expect(results.filter(({ left }) => left)).toEqual([])
    })
  )

  it.effect(
    "is shared with hedges",
    virtually(function*() {
      const policy = yield* Policy.make({ budget: { ratio: 0, reserve: 3 }, hedge: { delay: 1 } })
      const { effect, times } = scripted(Effect.sleep(50))
      yield* crowd(20, Policy.protect(effect, policy))
      expect(times).toHaveLength(23)
    })
  )
})

describe("a bulkhead", () => {
  it.effect(
    "runs, queues in order, and sheds the rest",
    virtually(function*() {
      const bulkhead = yield* Bulkhead.make({ maxConcurrent: 2, maxQueue: 3 })
      expect(brief(yield* crowd(6, Bulkhead.protect(Effect.delay(now, 10), bulkhead)))).toEqual([
        10,
        10,
        20,
        20,
        30,
        "Shed"
      ])
    })
  )

  it.effect(
    "lets calls past one that hangs, and bounds their wait",
    virtually(function*() {
      const bulkhead = yield* Bulkhead.make({ maxConcurrent: 2, maxWait: 15 })
      yield* Effect.forkScoped(Bulkhead.protect(hang, bulkhead))
      expect(brief(yield* crowd(3, Bulkhead.protect(Effect.delay(now, 10), bulkhead)).pipe(Effect.delay(0)))).toEqual([
        10,
        20,
        "Shed"
      ])
    })
  )

  it.effect(
    "holds no slot during backoff",
    virtually(function*() {
      const policy = yield* Policy.make({ bulkhead: { maxConcurrent: 1, maxQueue: 0 }, retry: { jitter: "none" } })
      yield* Effect.forkScoped(Policy.protect(down, policy))
      expect(yield* Effect.delay(Policy.protect(now, policy), 100)).toBe(100)
    })
  )
})

describe("a rate limit", () => {
  it.effect(
    "paces requests, and refuses a wait that is too long",
    virtually(function*() {
      const limit = yield* RateLimit.make({ requests: 2, per: "1 second", maxWait: "1 second" })
      expect(brief(yield* crowd(5, RateLimit.protect(now, limit)))).toEqual([0, 0, 500, 1000, "Shed"])
    })
  )

  it.effect(
    "paces tokens, and refunds an interrupted wait",
    virtually(function*() {
      const limit = yield* RateLimit.make({ tokens: 100, per: "1 second" })
      const spend = (tokens) => now.pipe(RateLimit.protect(limit, { tokens }))
      yield* spend(100)
      yield* Effect.timeoutOption(spend(100), 10)
      expect([yield* spend(50), yield* spend(500), yield* spend(1)]).toEqual([500, 1500, 5510])
    })
  )

  it.effect(
    "settles a model call's estimate against its usage",
    virtually(function*() {
      const { times } = yield* scenario(
        [groq({ rateLimit: { tokens: 1000 } })],
        [],
        Effect.replicateEffect(Llm.generateText({ prompt: "Hi", maxTokens: 900 }), 3)
      )
      expect(times).toEqual([0, 0, 0])
    })
  )

  it.effect(
    "sends a call that it refuses to the next provider",
    virtually(function*() {
      const { hosts } = yield* scenario(
        [anthropic({ rateLimit: { requests: 1, maxWait: 0 } }), groq()],
        [],
        Effect.replicateEffect(ask, 2)
      )
      expect(hosts).toEqual(["anthropic", "groq"])
    })
  )
})

describe("a chain", () => {
  it.effect(
    "skips a provider whose quota or breaker says so",
    virtually(function*() {
      for (const [fault, most] of [[Fault.error("QuotaExhausted"), 1], [Fault.status(503), 9]]) {
        const { hosts, value } = yield* scenario(
          [anthropic(), groq()],
          { anthropic: [fault] },
          Effect.replicateEffect(ask, 50)
        )
        expect([hosts.filter((host) => host === "anthropic").length, value[49].attempts.length, value[49].degraded])
          .toEqual([most, 1, true])
      }
    })
  )
})

describe("a hedge", () => {
  it.effect(
    "takes the first answer and cancels the loser",
    virtually(function*() {
      let cancelled = false
      const { effect } = scripted(
        Effect.onInterrupt(hang, () => Effect.sync(() => cancelled = true)),
        Effect.delay(now, 5)
      )
      expect([yield* Hedge.protect(effect, yield* Hedge.make({ delay: 100 })), cancelled]).toEqual([105, true])
    })
  )

  it.effect(
    "is not sent for a quick call, and a quick error does not beat a slow answer",
    virtually(function*() {
      const hedge = yield* Hedge.make({ delay: 100 })
      const quick = scripted(Effect.delay(down, 99))
      yield* Effect.either(Hedge.protect(quick.effect, hedge))
      expect(quick.times).toHaveLength(1)
      expect(yield* Hedge.protect(scripted(Effect.delay(Effect.succeed("slow"), 500), down).effect, hedge)).toBe("slow")
      expect(
        yield* Hedge.protect(
          scripted(Effect.delay(down, 150), Effect.delay(Effect.succeed("second"), 500)).effect,
          hedge
        )
      ).toBe("second")
    })
  )

  it.effect(
    "waits for a latency quantile once it has samples",
    virtually(function*() {
      const hedge = yield* Hedge.make({ quantile: 0.9 })
      const early = yield* observed(
        Effect.forEach(Array(20).keys(), (index) => Hedge.protect(Effect.sleep(10 * (index + 1)), hedge))
      )
      expect(early.events.filter(({ _tag }) => _tag === "Hedged")).toEqual([])
      expect((yield* observed(Hedge.protect(scripted(hang, Effect.void).effect, hedge))).took).toBe(180)
    })
  )

  it.effect(
    "to the next provider marks its answer degraded",
    virtually(function*() {
      const { took, value } = yield* scenario([anthropic(), groq()], { anthropic: [Fault.silence] }, ask, {
        hedge: { delay: 200 }
      })
      expect([took, value.provider, value.degraded, value.attempts.map(({ outcome }) => outcome)]).toEqual([
        200,
        "groq",
        true,
        ["Success", "Cancelled"]
      ])
    })
  )

  it.effect(
    "counts toward maxAttempts",
    virtually(function*() {
      for (const to of ["same", "next"]) {
        const [first, second] = [scripted(Effect.delay(down, 50)), scripted(Effect.delay(down, 50))]
        const make = Policy.make({ retry: { maxAttempts: 3 }, hedge: { delay: 10, to } })
        const { events } = yield* observed(
          Fallback.run([{ effect: first.effect, policy: yield* make }, { effect: second.effect, policy: yield* make }])
        )
        expect([first.times.length, second.times.length, events.filter(({ _tag }) => _tag === "Attempted").length])
          .toEqual([3, 3, 6])
      }
    })
  )
})

describe("single flight", () => {
  it.effect(
    "runs duplicates once, keys apart, and remembers nothing",
    virtually(function*() {
      const group = yield* SingleFlight.make()
      const { effect, times } = scripted(Effect.delay(down, 10), Effect.delay(now, 10))
      expect(
        brief(
          yield* Effect.forEach(["a", "a", "b"], (key) => Effect.either(SingleFlight.protect(effect, group, key)), {
            concurrency: 3
          })
        )
      ).toEqual(["ServerError", "ServerError", 10])
      expect([yield* effect.pipe(SingleFlight.protect(group, "a")), times.length]).toEqual([20, 3])
    })
  )

  it.effect(
    "goes on while any caller waits, and stops with the last",
    virtually(function*() {
      const group = yield* SingleFlight.make()
      let stopped = 0
      const work = SingleFlight.protect(
        Effect.onInterrupt(Effect.delay(now, 100), () => Effect.sync(() => stopped++)),
        group,
        1
      )
      const [, second] = yield* Effect.all([Effect.timeoutOption(work, 10), work], { concurrency: 2 })
      expect([second, stopped]).toEqual([100, 0])
      yield* Fiber.interrupt(yield* Effect.zipLeft(Effect.fork(work), Effect.sleep(1)))
      expect(stopped).toBe(1)
    })
  )
})

describe("the last good value", () => {
  it.effect(
    "is served with its age and an event, until it is too old",
    virtually(function*() {
      const cache = yield* LastGood.make({ maxStaleness: "1 minute" })
      expect(yield* LastGood.protect(Effect.succeed(7), cache, "k")).toEqual({
        value: 7,
        stale: false,
        age: Duration.zero
      })
      const { events, value } = yield* observed(Effect.delay(LastGood.protect(down, cache, "k"), "1 minute"))
      expect([value, events[0]._tag]).toEqual([{ value: 7, stale: true, age: Duration.minutes(1) }, "ServedStale"])
      expect((yield* Effect.flip(LastGood.protect(Effect.fail(failure("Auth")), cache, "k"))).reason).toBe("Auth")
      expect((yield* Effect.flip(Effect.delay(LastGood.protect(down, cache, "k"), 1))).reason).toBe("ServerError")
    })
  )

  it.effect(
    "is kept for a bounded number of keys",
    virtually(function*() {
      const cache = yield* LastGood.make({ maxStaleness: "1 hour", capacity: 2 })
      yield* Effect.forEach(["a", "b", "a", "c"], (key) => LastGood.protect(Effect.succeed(key), cache, key))
      expect(yield* Effect.forEach(["a", "b", "c"], (key) => Effect.isSuccess(LastGood.protect(down, cache, key))))
        .toEqual([true, false, true])
    })
  )

  it.effect(
    "joins single flight in Policy.keyed",
    virtually(function*() {
      const { effect, times } = scripted(Effect.delay(Effect.succeed(1), 5), down)
      const get = yield* Policy.keyed(yield* Policy.make(), () => effect, { lastGood: { maxStaleness: "1 hour" } })
      yield* crowd(10, get("k"))
      expect([(yield* get("k")).stale, times.length]).toEqual([true, 5])
    })
  )
})

describe("a hedged retry that is refused", () => {
  for (const reason of ["MalformedOutput", "Overloaded"]) {
    it.effect(
      `ends the call, after ${reason}`,
      virtually(function*() {
        const policy = yield* Policy.make({ hedge: { delay: "1 minute" }, retry: { jitter: "none", baseDelay: 0 } })
        const throttled = Effect.fail(failure("RateLimited", { retryAfter: Duration.minutes(2) }))
        yield* Effect.fork(Effect.delay(Effect.ignore(Policy.protect(throttled, policy)), 500))
        const { error, events, took } = yield* observed(
          Policy.protect(Effect.delay(Effect.fail(failure(reason)), 1000), policy)
        )
        expect([error.reason, events.map(({ _tag }) => _tag), took]).toEqual([reason, ["Attempted", "Refused"], 1000])
      })
    )
  }
})
