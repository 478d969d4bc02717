import { describe, expect, it } from "@effect/vitest"
import { Duration, Effect, Exit, Fiber, Layer, Schema, Stream } from "effect"
import { Breaker, Degradation, ErrorBudget, Fallback, Fleet, Isolation, Policy, Router, Run } from "effect-resilience"
import { down, failure, hang, scripted } from "../support/time.js"
import { dyingAt, recorder, stored } from "./support.js"

const routed = (options = {}) => {
  const [reports, failures] = [[], []]
  return {
    reports,
    failures,
    layer: Router.layer({
      ...options,
      onReport: (report, failure) => Effect.sync(() => (reports.push(report), failures.push(failure)))
    })
  }
}
const strategies = (reports) => reports.map(({ recovery_action }) => recovery_action.strategy)

describe("the router", () => {
  const odds = (retry, move) => ({
    threshold: 0.7,
    odds: {
      retry_with_backoff: { chance: retry, costMillis: 100 },
      fallback_chain: { chance: 0.99, costMillis: move }
    }
  })

  it.each([
    ["Transient", { attemptsLeft: 1 }, "retry_with_backoff"],
    ["Transient", { canFallBack: true }, "fallback_chain"],
    ["Transient", { attemptsLeft: 1, breakerOpen: true, canFallBack: true }, "fallback_chain"],
    ["Transient", { attemptsLeft: 1, idempotent: false }, "dead_letter"],
    ["Transient", { attemptsLeft: 1, budget: false }, "dead_letter"],
    ["Transient", { canFallBack: true, learned: odds(0.8, 500) }, "retry_with_backoff"],
    ["Transient", { canFallBack: true, learned: odds(0.8, 50) }, "fallback_chain"],
    ["Transient", { canFallBack: true, learned: odds(0.6, 500) }, "fallback_chain"],
    ["Transient", { attemptsLeft: 1, canFallBack: true, learned: odds(0, 1) }, "retry_with_backoff"],
    ["Permanent", { attemptsLeft: 1, correctable: true }, "correct_and_retry"],
    ["Permanent", { attemptsLeft: 1 }, "dead_letter"],
    ["Stochastic", { attemptsLeft: 1 }, "repair_and_retry"],
    ["Stochastic", { canFallBack: true }, "degrade"],
    ["Corruption", { hasCheckpoint: true }, "restore_checkpoint"],
    ["Corruption", {}, "reset_run"],
    ["Cascade", { contained: true }, "isolate_agent"],
    ["Cascade", {}, "emergency_mode"]
  ])(
    "answers %s in %j with %s",
    (category, situation, strategy) => expect(Router.decide(category, situation)).toBe(strategy)
  )

  it.effect(
    "reports each decision once, with the checkpoint and the budget",
    stored(function*() {
      const { failures, layer, reports } = routed()
      const policy = yield* Policy.make({ name: "api", retry: { maxAttempts: 2, jitter: "none" } })
      yield* Run.execute(
        "r",
        Effect.zipRight(
          recorder().step("a"),
          Run.step("b", Schema.Void, Effect.delay(down, 30), { policy, input: { q: 1 } })
        )
      ).pipe(
        Effect.flip,
        Effect.provide(Layer.provideMerge(layer, ErrorBudget.layer({ objectives: { api: { target: 0.9 } } })))
      )
      expect(Schema.decodeUnknownSync(Router.Report)(JSON.parse(JSON.stringify(reports[0])))).toEqual({
        error_id: expect.stringMatching(/^err_[0-9a-f]{16}$/),
        classification: {
          category: "Transient",
          subcategory: "ServerError",
          severity: "low",
          retryable: true,
          estimated_recovery_ms: 200
        },
        recovery_action: {
          strategy: "retry_with_backoff",
          attempt: 1,
          max_attempts: 2,
          next_delay_ms: 200,
          jitter_ms: 0
        },
        checkpoint: {
          step_index: 1,
          completed_steps: ["a"],
          state_hash: expect.stringMatching(/^sha256:[0-9a-f]{64}$/)
        },
        error_budget: { budget_total: 0.1, budget_consumed: 1, budget_remaining_pct: 0 }
      })
      expect(strategies(reports)).toEqual(["retry_with_backoff", "dead_letter"])
      expect(failures[1]).toMatchObject({
        runId: "r",
        step: "b",
        elapsedMillis: 260,
        dependency: "api",
        inputHash: expect.stringMatching(/^sha256:/)
      })
    })
  )

  it.effect(
    "estimates recovery from history",
    stored(function*() {
      const { layer, reports } = routed()
      const policy = yield* Policy.make({ retry: { jitter: "none" } })
      yield* Effect.provide(
        Effect.forEach([1, 2], () => Policy.protect(scripted(down, down, Effect.void).effect, policy)),
        layer
      )
      expect(reports.map(({ classification }) => classification.estimated_recovery_ms)).toEqual([200, 400, 600, 600])
    })
  )

  it.effect(
    "grants extra attempts only when asked to, and only where retries have worked",
    stored(function*() {
      const attempts = (options, training) =>
        Effect.gen(function*() {
          const policy = yield* Policy.make({ retry: { maxAttempts: 2 } })
          yield* Effect.forEach(Array(20), () => Effect.ignore(Policy.protect(scripted(down, training).effect, policy)))
          const { effect, times } = scripted(down)
          return yield* Effect.map(Effect.ignore(Policy.protect(effect, policy)), () => times.length)
        }).pipe(Effect.provide(Router.layer(options)))
      expect([
        yield* attempts({}, Effect.void),
        yield* attempts({ learn: {} }, Effect.void),
        yield* attempts({ learn: {} }, down)
      ]).toEqual([2, 4, 2])
    })
  )
})

describe("a group of agents", () => {
  it.effect(
    "goes on without one that fails or dies",
    stored(function*() {
      const { layer, reports } = routed()
      const exits = yield* Effect.provide(
        Isolation.run({ a: down, b: Effect.die("bug"), c: Effect.delay(Effect.succeed(3), 5), d: Effect.succeed(4) }),
        layer
      )
      expect([Exit.isFailure(exits.a), Exit.isFailure(exits.b), exits.c.value, strategies(reports)]).toEqual([
        true,
        true,
        3,
        ["isolate_agent", "isolate_agent"]
      ])
    })
  )

  it.effect(
    "raises Cascade past its blast radius, and every breaker opens for a while",
    stored(function*({ incidents }) {
      const { layer, reports } = routed()
      const call = Effect.either(Policy.protect(Effect.succeed(1), yield* Policy.make()))
      yield* Effect.gen(function*() {
        const { state } = yield* Degradation.Degradation
        expect(yield* Effect.flip(Isolation.run({ a: down, b: Effect.delay(down, 1), c: hang }))).toMatchObject({
          _tag: "Cascade",
          failed: ["a", "b"]
        })
        expect([(yield* call).left.reason, (yield* state).disabled]).toEqual(["CircuitOpen", ["search"]])
        expect([(yield* Effect.delay(call, "61 seconds")).right, (yield* state).disabled]).toEqual([1, []])
        yield* Effect.flip(Isolation.run({ a: down }))
        yield* Effect.flatMap(Router.Router, ({ standDown }) => Effect.delay(standDown, 1))
        expect((yield* call).right).toBe(1)
      }).pipe(Effect.provide(Layer.merge(layer, Degradation.layer({ features: { search: ["index"] } }))))
      expect([strategies(reports)[1], incidents.map(({ status }) => status)]).toEqual(["emergency_mode", [
        "Opened",
        "Resolved",
        "Opened",
        "Resolved"
      ]])
    })
  )
})

describe("degradation", () => {
  const layer = Degradation.layer({
    levels: [
      { name: "full", needs: ["big", "index"] },
      { name: "basic", needs: [["big", "small"]] },
      { name: "offline" }
    ],
    features: { search: ["index"], chat: [["big", "small"]] }
  })

  it.effect(
    "steps down with its dependencies, and up again after recovery, with notices",
    stored(function*() {
      yield* Effect.gen(function*() {
        const { isEnabled, markDown, notices, state } = yield* Degradation.Degradation
        const heard = yield* Effect.fork(Stream.runCollect(Stream.take(notices, 3)))
        const big = yield* Breaker.make({ name: "big", consecutiveFailures: 1 })
        yield* Effect.delay(Effect.ignore(Breaker.protect(down, big)), 1)
        expect(yield* state).toEqual({ level: "basic", down: ["big"], disabled: [] })
        yield* markDown("small")
        expect([yield* isEnabled("chat"), yield* isEnabled("search")]).toEqual([false, true])
        expect(yield* Effect.delay(isEnabled("chat"), "1 second")).toBe(true)
        yield* Breaker.protect(Effect.void, big)
        expect([...yield* Fiber.join(heard)].map(({ level }) => level)).toEqual(["basic", "offline", "full"])
      }).pipe(Effect.provide(layer))
    })
  )

  it.effect(
    "counts an exhausted quota as down for its stated wait",
    stored(function*() {
      yield* Effect.gen(function*() {
        const { isEnabled } = yield* Degradation.Degradation
        const spent = Effect.fail(failure("QuotaExhausted", { retryAfter: Duration.minutes(10) }))
        yield* Effect.ignore(Policy.protect(spent, yield* Policy.make({ name: "index" })))
        const later = Effect.delay(isEnabled("search"), "5 minutes")
        expect([yield* later, yield* later]).toEqual([false, true])
      }).pipe(Effect.provide(layer))
    })
  )
})

describe("a fleet", () => {
  const member = (start, effect) =>
    Effect.flatMap(
      Policy.make({ name: "api", retry: false, breaker: { consecutiveFailures: 1, breakFor: "10 seconds" } }),
      (policy) => Effect.delay(Effect.either(Fallback.run([{ effect, policy }])), start)
    ).pipe(Effect.provide(Fleet.layer()))

  it.effect(
    "shares an open breaker until its break ends",
    stored(function*() {
      const [, during, after] = yield* Effect.all([
        member(0, down),
        member(600, Effect.void),
        member(10_001, Effect.void)
      ], { concurrency: 3 })
      expect([during.left.reason, after._tag]).toEqual(["CircuitOpen", "Right"])
    })
  )

  it.effect(
    "shares a stated wait",
    stored(function*() {
      const { effect, times } = scripted(
        Effect.fail(failure("RateLimited", { retryAfter: Duration.seconds(5) })),
        Effect.void
      )
      yield* Effect.all([member(0, effect), member(600, effect)], { concurrency: 2 })
      expect(times).toEqual([0, 5000])
    })
  )

  it.effect(
    "goes on alone when the store is down",
    stored(function*() {
      const { right } = yield* dyingAt(() => true)(
        Effect.all([member(0, down), member(600, Effect.void)], { concurrency: 2 })
      )
      expect(right[1]._tag).toBe("Right")
    })
  )
})
