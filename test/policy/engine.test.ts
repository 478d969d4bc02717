/** The fine points of one attempt: what ends it, and what it is taken for. */
import { describe, expect, it, vi } from "@effect/vitest"
import { Cause, Duration, Effect, Exit, Option } from "effect"
import {
  Breaker,
  Bulkhead,
  Deadline,
  Events,
  Failure,
  Fallback,
  Hedge,
  LastGood,
  Policy,
  RateLimit,
  RetryBudget,
  SingleFlight
} from "effect-resilience"
import { protect } from "../../src/policy/engine/protect.js"
import { down, failure, hang, now, observed, scripted, virtually } from "../support/time.js"

const under = (options, effect) => Effect.flatMap(Policy.make(options), (policy) => Policy.protect(effect, policy))

describe("an attempt", () => {
  it.effect(
    "whose finalizer dies at its timeout is a defect, and is not retried",
    virtually(function*() {
      const { effect, times } = scripted(Effect.onInterrupt(hang, () => Effect.die("bug")))
      const exit = yield* Effect.exit(under({ timeout: 10 }, effect))
      expect([[...Cause.defects(exit.cause)], times.length]).toEqual([["bug"], 1])
    })
  )

  it.effect(
    "has run its finalizers before its timeout or its interruption is over",
    virtually(function*() {
      const slowToEnd = under({ timeout: 100, retry: false }, Effect.onInterrupt(hang, () => Effect.sleep(50)))
      expect((yield* observed(slowToEnd)).took).toBe(150)
      expect((yield* observed(Effect.timeout(slowToEnd, 10))).took).toBe(60)
    })
  )

  it.effect(
    "is not repeated for a failure that lists attempts of its own",
    virtually(function*() {
      const attempt = { provider: "p", number: 1, startedAt: 0, duration: Duration.zero, outcome: "Transient" }
      const { effect, times } = scripted(Effect.fail(failure("ServerError", { attempts: [attempt, attempt] })))
      yield* Effect.ignore(under({}, effect))
      expect(times).toHaveLength(1)
    })
  )

  it.effect(
    "is not sent once the deadline has passed",
    virtually(function*() {
      const { effect, times } = scripted(Effect.void)
      const late = Effect.uninterruptible(Effect.delay(Effect.either(under({}, effect)), 20))
      yield* Effect.ignore(Deadline.within(late, 10))
      expect(times).toEqual([])
    })
  )

  it.effect(
    "that fails beside a defect is that defect",
    virtually(function*() {
      const { effect, times } = scripted(Effect.ensuring(down, Effect.die("bug")))
      expect([Cause.isDie((yield* Effect.exit(under({}, effect))).cause), times.length]).toEqual([true, 1])
    })
  )

  it.effect(
    "that meets its deadline in an error's body has timed out, whatever the headers said",
    virtually(function*() {
      const { settings } = yield* Policy.make({ deadline: 1000 })
      const run = (attempt) => (attempt.onHeaders({ status: 401, headers: {} }, () => failure("Auth")), hang)
      expect(yield* Effect.flip(protect({ settings, run, phased: true }))).toMatchObject({ phase: "deadline" })
    })
  )
})

describe("a hedge", () => {
  it.effect(
    "counts its losers, so that its quantile neither sinks nor climbs",
    virtually(function*() {
      const hedge = yield* Hedge.make({ delay: 100, quantile: 0.9 })
      const slow = Effect.suspend(() => Hedge.protect(scripted(hang, Effect.sleep(10)).effect, hedge))
      yield* Effect.replicateEffect(slow, 60)
      expect((yield* observed(slow)).took).toBe(110)
    })
  )

  it.effect(
    "keeps the deadline of the target that it goes to",
    virtually(function*() {
      const { took } = yield* observed(Fallback.run([
        { effect: Effect.delay(down, 500), policy: yield* Policy.make({ retry: false, hedge: { delay: 100 } }) },
        { effect: Effect.sleep("1 hour"), policy: yield* Policy.make({ deadline: "1 second" }) }
      ]))
      expect(took).toBe(1100)
    })
  )
})

describe("a rate limit", () => {
  it.effect(
    "holds for calls that a bulkhead lets go together",
    virtually(function*() {
      const policy = yield* Policy.make({ rateLimit: { requests: 1, per: 1000 }, bulkhead: { maxConcurrent: 5 } })
      const { effect, times } = scripted(Effect.flatMap(now, (time) => Effect.sleep(Math.max(0, 20_000 - time))))
      yield* Effect.replicateEffect(Policy.protect(effect, policy), 10, { concurrency: 10 })
      expect(times.map((time) => time / 1000)).toEqual([0, 1, 2, 3, 4, 20, 21, 22, 23, 24])
    })
  )

  it.effect(
    "keeps its waiters in order when one leaves",
    virtually(function*() {
      const call = RateLimit.protect(now, yield* RateLimit.make({ requests: 1, per: "5 seconds" }))
      const [, , c, d] = yield* Effect.all([
        call,
        Effect.delay(Effect.timeoutOption(call, 1000), 1),
        Effect.delay(call, 2),
        Effect.delay(call, 2000)
      ], { concurrency: 4 })
      expect([c, d]).toEqual([5000, 10_000])
    })
  )

  it.effect(
    "is never exceeded, whichever callers time out",
    virtually(function*() {
      const limit = yield* RateLimit.make({ requests: 1, per: "1 second" })
      const { effect, times } = scripted(Effect.void)
      yield* Effect.forEach(
        Array(400).keys(),
        (index) =>
          RateLimit.protect(effect, limit).pipe(
            Effect.timeoutOption(index * 7919 % 9000),
            Effect.ignore,
            Effect.delay(index * 150)
          ),
        { concurrency: "unbounded" }
      )
      expect(Math.min(...times.slice(1).map((time, index) => time - times[index]))).toBe(1000)
      expect(times.length).toBeGreaterThan(55)
    })
  )
})

describe.each([["succeeds", Effect.void], ["fails", down], ["hangs", hang]])("around work that %s", (_, work) => {
  it.effect(
    "an event handler that never ends leaves the call to its timeouts and deadlines",
    virtually(function*() {
      const call = (options) => Events.subscribe(under({ breaker: {}, ...options }, work), () => hang)
      for (const ended of [Effect.timeout(call({}), 1000), Deadline.within(call({}), 1000), call({ deadline: 1000 })]) {
        expect((yield* observed(ended)).took).toBe(1000)
      }
    })
  )

  it.effect(
    "an event handler that throws, fails or is interrupted changes nothing",
    virtually(function*() {
      const call = Effect.exit(under({ timeout: 10 }, work))
      const usual = Exit.isSuccess(yield* call)
      for (
        const handler of [() => JSON.parse("{"), () => Effect.fail("no"), () => Effect.interrupt, () => Effect.die(1)]
      ) {
        const { events, value } = yield* observed(Events.subscribe(call, handler))
        expect([
          Exit.isSuccess(value),
          Exit.isFailure(value) && (Cause.isDie(value.cause) || Cause.isInterrupted(value.cause))
        ]).toEqual([usual, false])
        expect(events.filter(({ _tag }) => _tag === "Attempted")).toHaveLength(usual ? 1 : 4)
      }
    })
  )
})

describe("a second copy of the package", () => {
  it("has its failures understood, and its guards shared", async () => {
    vi.resetModules()
    const other = {
      ...await import("../../src/failure/Failure.js"),
      Breaker: await import("../../src/policy/Breaker.js")
    }
    const foreign = other.make("Overloaded", { message: "busy" })
    expect([other.Transient === Failure.Transient, Failure.isFailure(foreign)]).toEqual([false, true])
    await Effect.runPromise(
      virtually(function*() {
        const breaker = yield* other.Breaker.make({ consecutiveFailures: 1 })
        const { effect, times } = scripted(Effect.fail(foreign))
        yield* Effect.ignore(under({ breaker }, effect))
        expect([times.length, yield* Breaker.state(breaker)]).toEqual([4, "Open"])
      })()
    )
  })

  it("does not make a failure of anything that merely has the tag", () => {
    expect([{ _tag: "Transient", reason: "Timeout" }, Object.create(null), null].some(Failure.isFailure)).toBe(false)
  })
})

describe("handles", () => {
  const makers = {
    breaker: [Breaker, {}],
    budget: [RetryBudget, {}],
    bulkhead: [Bulkhead, { maxConcurrent: 1 }],
    rateLimit: [RateLimit, { requests: 1 }],
    hedge: [Hedge, { delay: 1 }],
    policy: [Policy, {}],
    lastGood: [LastGood, { maxStaleness: 1 }],
    singleFlight: [SingleFlight]
  }

  it.each(Object.keys(makers))("%s has a TypeId and `pipe`, and is refused in another guard's place", (own) => {
    const [module, options] = makers[own]
    const handle = Effect.runSync(module.make(options))
    expect([handle[module.TypeId], handle.pipe((self) => self)]).toEqual([module.TypeId, handle])
    for (const option of ["breaker", "budget", "bulkhead", "rateLimit", "hedge"]) {
      const build = () => Effect.runSync(Policy.make({ [option]: handle }))
      if (option === own) expect(build()._tag).toBe("Policy")
      else expect(build).toThrow(new RegExp(`${option} must be .*, got a ${handle._tag}`))
    }
  })

  it.effect(
    "carry a name into events",
    virtually(function*() {
      for (const [module, options] of Object.values(makers).slice(0, 6)) {
        const { events } = yield* observed(module.protect(Effect.void, yield* module.make({ ...options, name: "db" })))
        expect(events[0].provider).toBe("db")
      }
    })
  )

  it.effect(
    "take `classify` where they judge errors",
    virtually(function*() {
      const classify = (error) => error === "down" ? Option.some(failure("ServerError")) : Option.none()
      const breaker = yield* Breaker.make({ consecutiveFailures: 2, classify })
      for (const [error, state] of [["other", "Closed"], ["down", "Open"]]) {
        yield* Effect.replicateEffect(Effect.ignore(Breaker.protect(Effect.fail(error), breaker)), 2)
        expect(yield* Breaker.state(breaker)).toBe(state)
      }
      const cache = yield* LastGood.make({ maxStaleness: 100, classify, when: ({ _tag }) => _tag === "Transient" })
      const served = (effect) => Effect.isSuccess(LastGood.protect(effect, cache, "k"))
      expect(yield* Effect.forEach([Effect.succeed(1), Effect.fail("down"), Effect.fail("other")], served))
        .toEqual([true, true, false])
    })
  )
})
