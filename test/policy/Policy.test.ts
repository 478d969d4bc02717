import { describe, expect, it } from "@effect/vitest"
import { Cause, Duration, Effect, FastCheck as fc, Fiber, Layer, Metric, Option, Runtime, Schedule } from "effect"
import { Breaker, Bulkhead, Deadline, Events, Fallback, Llm, Policy, RetryBudget } from "effect-resilience"
import { Loop } from "../../src/chaos/internal/Loop.js"
import { down, failure, hang, observed, quiet, scripted, virtually } from "../support/time.js"

describe("Policy", () => {
  it.effect(
    "fails with the effect's own error, untouched",
    virtually(function*() {
      const mine = { _tag: "Busy" }
      const policy = yield* Policy.make({
        retry: { maxAttempts: 3 },
        classify: () => Option.some(failure("Overloaded"))
      })
      const { effect, times } = scripted(Effect.fail(mine))
      expect(yield* Effect.flip(effect.pipe(Policy.protect(policy)))).toBe(mine)
      expect(times).toHaveLength(3)
    })
  )

  it.effect(
    "turns a hang into a Timeout, and waits for its finalizer",
    virtually(function*() {
      let open = 0
      const policy = yield* Policy.make({ retry: { maxAttempts: 2, jitter: "none" }, timeout: "1 second" })
      const { error, took } = yield* observed(
        Policy.protect(
          Effect.acquireUseRelease(Effect.sync(() => open++), () => hang, () => Effect.sync(() => open--)),
          policy
        )
      )
      expect([error.reason, error.phase, error.attempts.length, took, open]).toEqual(["Timeout", "attempt", 2, 2200, 0])
    })
  )

  it.effect(
    "never retries a defect, in the effect or in classify",
    virtually(function*() {
      const policy = yield* Policy.make({
        bulkhead: { maxConcurrent: 1, maxQueue: 0 },
        classify: () => {
          throw new Error("bug")
        }
      })
      for (
        const step of [Effect.die("bug"), down, Effect.failCause(Cause.sequential(Cause.fail("x"), Cause.die("bug")))]
      ) {
        const { effect, times } = scripted(step)
        expect([Cause.isDie((yield* Effect.exit(Policy.protect(effect, policy))).cause), times.length]).toEqual([
          true,
          1
        ])
      }
    })
  )

  it.effect(
    "gives a lone call all its attempts, whatever the breaker and the budget",
    virtually(function*() {
      const policy = yield* Policy.make({
        retry: { maxAttempts: 60, baseDelay: 1, maxDelay: 1 },
        breaker: { consecutiveFailures: 1, minimumRequests: 2 },
        budget: { reserve: 1 }
      })
      const { effect, times } = scripted(down)
      yield* Effect.either(Policy.protect(effect, policy))
      expect([times.length, yield* Breaker.state(policy.breaker.value)]).toEqual([60, "Open"])
    })
  )

  it.effect(
    "does not retry what an inner policy exhausted, even wrapped",
    virtually(function*() {
      const [inner, outer] = yield* Effect.all([Policy.make({ retry: { maxAttempts: 3 } }), Policy.make()])
      const { effect, times } = scripted(down)
      yield* effect.pipe(
        Policy.protect(inner),
        Effect.mapError((cause) => new Error("wrapped", { cause })),
        Effect.withSpan("between"),
        Policy.protect(outer),
        Policy.protect(outer),
        Effect.either
      )
      expect(times).toHaveLength(3)
    })
  )

  it.effect(
    "retries around an inner policy that does not",
    virtually(function*() {
      const [inner, outer] = yield* Effect.all([Policy.make({ retry: false, timeout: 5 }), Policy.make()])
      const { effect, times } = scripted(hang)
      yield* effect.pipe(Policy.protect(inner), Policy.protect(outer), Effect.either)
      expect(times).toHaveLength(4)
    })
  )

  it.effect(
    "holds every caller for a stated wait",
    virtually(function*() {
      const policy = yield* Policy.make()
      const { effect, times } = scripted(
        Effect.fail(failure("RateLimited", { retryAfter: Duration.seconds(5) })),
        Effect.void
      )
      yield* Effect.all([0, 1000, 4999].map((start) => Effect.delay(Policy.protect(effect, policy), start)), {
        concurrency: 3
      })
      expect(times).toEqual([0, 5000, 5000, 5000])
    })
  )

  it.effect(
    "leaves an exhausted quota alone for a minute",
    virtually(function*() {
      const policy = yield* Policy.make()
      const { effect, times } = scripted(Effect.fail(failure("QuotaExhausted")), Effect.void)
      const call = Effect.either(Policy.protect(effect, policy))
      yield* call
      expect((yield* Effect.delay(call, "59 seconds")).left).toMatchObject({
        reason: "Shed",
        retryAfter: Duration.seconds(1)
      })
      yield* Effect.delay(call, "1 second")
      expect(times).toEqual([0, 60_000])
    })
  )

  it.effect(
    "names a bad option when it is built",
    virtually(function*() {
      for (const [options, name] of [
        [{ timeout: 0 }, "timeout"],
        [{ breaker: { failureRate: 2 } }, "breaker.failureRate"],
        [{ bulkhead: {} }, "maxConcurrent"],
        [{ rateLimit: {} }, "rateLimit"],
        [{ hedge: {} }, "hedge"],
        [{ retries: 3 }, "retries"]
      ]) {
        expect((yield* Effect.exit(Policy.make(options))).cause.defect.message).toContain(name)
      }
    })
  )

  it("leaks no permit, timer or fiber, wherever it is interrupted", () =>
    fc.assert(
      fc.property(
        fc.array(fc.tuple(fc.constantFrom("ok", "fail", "hang"), fc.nat(30)), { minLength: 1, maxLength: 6 }),
        fc.nat(400),
        (steps, stopAt) => {
          const loop = new Loop()
          const start = (effect) => loop.start(Runtime.defaultRuntime, quiet(effect))
          const [bulkhead, budget, breaker] = Effect.runSync(
            Effect.all([
              Bulkhead.make({ maxConcurrent: 2 }),
              RetryBudget.make(),
              Breaker.make({ consecutiveFailures: 2, breakFor: 5 })
            ])
          )
          const policy = Effect.runSync(
            Policy.make({
              bulkhead,
              budget,
              breaker,
              timeout: 40,
              deadline: 500,
              retry: { baseDelay: 10, jitter: "none" },
              hedge: { delay: 15 },
              rateLimit: { requests: 3, per: 30 }
            })
          )
          const { effect } = scripted(
            ...steps.map(([how, millis]) => Effect.delay({ ok: Effect.void, fail: down, hang }[how], millis))
          )
          const fiber = start(
            Effect.all(Array(5).fill(Effect.either(Policy.protect(effect, policy))), { concurrency: 5 })
          )
          for (loop.drain(stopAt); loop.steps < stopAt && loop.wakesAt !== undefined; loop.drain(stopAt)) loop.jump()
          start(Fiber.interrupt(fiber))
          loop.drain(Infinity)
          expect([loop.wakesAt, loop.fibers.size, Effect.runSync(Bulkhead.load(bulkhead))]).toEqual([undefined, 0, {
            running: 0,
            queued: 0
          }])
          expect([budget.guard.inFlight, breaker.guard.inFlight, breaker.guard.watchers.size]).toEqual([0, 0, 0])
        }
      ),
      { seed: 1, numRuns: 400 }
    ))
})

describe("Fallback", () => {
  const named = (name, options = {}) => Policy.make({ name, retry: { maxAttempts: 2 }, ...options })

  it.effect(
    "says who answered",
    virtually(function*() {
      const answer = yield* Fallback.run([
        { effect: down, policy: yield* named("db") },
        { effect: Effect.succeed(1), policy: yield* named("replica") }
      ])
      expect(answer).toMatchObject({ value: 1, provider: "replica", degraded: true, attempts: { length: 3 } })
    })
  )

  it.effect(
    "stops at an unknown error unless fallbackOn says otherwise",
    virtually(function*() {
      const candidates = [
        { effect: Effect.fail("mine"), policy: yield* named("a") },
        { effect: Effect.succeed(1), policy: yield* named("b") }
      ]
      expect(yield* Effect.flip(Fallback.run(candidates))).toBe("mine")
      expect((yield* Fallback.run(candidates, { fallbackOn: () => true })).value).toBe(1)
    })
  )

  it.effect(
    "shares an outer deadline, which does not count against a breaker",
    virtually(function*() {
      const first = yield* named("a", { breaker: { consecutiveFailures: 1 } })
      const { took, value } = yield* observed(
        Deadline.within(
          Fallback.run([{ effect: hang, policy: first }, { effect: Effect.succeed(1), policy: yield* named("b") }]),
          1000
        )
      )
      expect([value.value, took, yield* Breaker.state(first.breaker.value)]).toEqual([1, 500, "Closed"])
    })
  )
})

describe("Events", () => {
  it.effect(
    "reach two Layers built side by side, and survive a handler that dies",
    virtually(function*() {
      const heard = []
      const layers = Layer.mergeAll(
        ...["a", "b"].map((name) => Events.layer(() => Effect.sync(() => heard.push(name)))),
        Events.layer(() => Effect.die("bug"))
      )
      expect(yield* Policy.protect(Effect.succeed(1), yield* Policy.make()).pipe(Effect.provide(layers))).toBe(1)
      expect(heard.toSorted()).toEqual(["a", "b"])
    })
  )

  it.effect(
    "feed the metrics and the current span",
    virtually(function*() {
      const policy = yield* Policy.make({ name: "metered" })
      const span = yield* Policy.protect(scripted(down, Effect.void).effect, policy).pipe(
        Effect.zipRight(Effect.currentSpan),
        Effect.withSpan("call")
      )
      expect(span.events.map(([name]) => name)).toEqual([
        "resilience.Attempted",
        "resilience.Waiting",
        "resilience.Attempted"
      ])
      const counts = (yield* Metric.snapshot).filter(({ metricKey: { name, tags } }) =>
        name === "resilience.events" && tags.some(({ value }) => value === "metered")
      )
      expect(counts.map(({ metricState }) => metricState.count)).toEqual([1, 1, 1])
    })
  )
})

describe("explain", () => {
  const brief = ({ maxDuration, maxRequests, warnings }) => [
    maxRequests,
    Duration.toMillis(maxDuration),
    warnings.join("\n")
  ]

  it.effect(
    "gives the time that a silent dependency really takes",
    virtually(function*() {
      const options = { retry: { maxAttempts: 3, jitter: "none" }, timeout: "240 seconds" }
      const { took } = yield* observed(Policy.protect(hang, yield* Policy.make(options)))
      expect(brief(yield* Policy.explain(options))).toEqual([3, took, "the call: 3 attempts of 240 s are 12 minutes."])
    })
  )

  it.effect(
    "does so for a chain",
    virtually(function*() {
      const policies = [
        { name: "a", timeout: "90 seconds" },
        { name: "b", timeout: "2 seconds", retry: Schedule.intersect(Schedule.spaced(100), Schedule.recurs(2)) }
      ]
      const { took } = yield* observed(
        Fallback.run((yield* Effect.forEach(policies, Policy.make)).map((policy) => ({ effect: hang, policy })))
      )
      expect(brief(yield* Fallback.explain(policies))).toEqual([7, took, ""])
    })
  )

  it.effect(
    "warns of settings that cannot work",
    virtually(function*() {
      const warnings = (explanation) => Effect.map(explanation, (result) => brief(result)[2])
      expect(yield* warnings(Fallback.explain([{ name: "a" }, { name: "b", timeout: 100 }]))).toContain(
        "never reaches the fallback"
      )
      expect(yield* warnings(Llm.explain([{ name: "a" }, { name: "b" }], { deadline: "1 second" }))).toMatch(
        /timeout never fires[^]*b: .*never reached/
      )
      expect(yield* warnings(Policy.explain({ timeout: 100, hedge: { delay: 200 } }))).toContain("hedge is never sent")
      expect(yield* warnings(Policy.explain({ timeout: 100, deadline: 500, retry: { jitter: "none" } }))).toContain(
        "after 2 of 4 attempts"
      )
      expect(brief(yield* Policy.explain({ timeout: 100, retry: Schedule.spaced(10) }))).toEqual([
        Infinity,
        Infinity,
        expect.stringContaining("never end")
      ])
    })
  )
})
