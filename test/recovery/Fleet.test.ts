import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Redacted } from "effect"
import { Breaker, Bulkhead, Fleet, Llm, Policy, Store } from "effect-resilience"
import { Fault } from "effect-resilience/testing"
import { anthropic, ask, groq, scenario } from "../support/chain.js"
import { down, failure, observed, virtually } from "../support/time.js"

/** Runs two processes on one store, one after the other, and yields the second's result. */
const fleet = (first, second) =>
  Effect.flatMap(Store.makeMemory, (store) => {
    const process = Effect.provide(Layer.provide(Fleet.layer(), Layer.succeed(Store.Store, store)))
    const stored = Effect.map(store.list("holds", { limit: 100 }), (all) => JSON.stringify(all))
    return Effect.zipRight(
      process(Effect.ignore(first)),
      Effect.zipWith(stored, process(second), (stored, value) => ({ stored, value }))
    )
  })

const under = (options, effect) => Effect.flatMap(Policy.make(options), (policy) => Policy.protect(effect, policy))
const passes = (options, delay = 0) => Effect.delay(Effect.isSuccess(under(options, Effect.void)), delay)
const noQuota = Effect.fail(failure("QuotaExhausted"))

describe("a fleet", () => {
  it.effect(
    "shares what named policies learn, and nothing of unnamed ones or lone guards",
    virtually(function*() {
      const lone = Effect.flatMap(
        Bulkhead.make({ maxConcurrent: 1 }),
        (guard) => Effect.isSuccess(Bulkhead.protect(Effect.void, guard))
      )
      for (const fault of [down, noQuota]) {
        const trip = (name) => under({ name, breaker: { consecutiveFailures: 1, breakFor: "1 minute" } }, fault)
        const { value } = yield* fleet(
          Effect.all([trip(undefined), trip("db")], { mode: "either" }),
          Effect.all([passes({}), lone, passes({ name: "other" }), passes({ name: "db" })])
        )
        expect(value).toEqual([true, true, true, false])
      }
    })
  )

  it.effect(
    "keeps each policy's own `hold`, whether it tells or hears",
    virtually(function*() {
      for (
        const [hold, expected] of [[undefined, [false, false]], [false, [true, true]], [{ quota: 1000 }, [false, true]]]
      ) {
        for (const [teller, hearer] of [[{ hold }, {}], [{}, { hold }]]) {
          const later = Effect.forEach([0, 1000], (delay) => passes({ name: "db", ...hearer }, delay))
          expect((yield* fleet(under({ name: "db", ...teller }, noQuota), later)).value).toEqual(expected)
        }
      }
    })
  )

  it.effect(
    "shares a hold by key and model, and stores no key",
    virtually(function*() {
      const provider = groq({ apiKey: ({ tenant }) => Redacted.make(`secret-of-${tenant}`) })
      const as = (tenant, model) => observed(Llm.withOptions(ask, { tenant, providers: { groq: { model } } }))
      const { stored, value } = yield* fleet(
        scenario([provider], [Fault.error("QuotaExhausted")], as("a")),
        scenario([provider], [], Effect.all([as("a"), as("b"), as("a", "other")]))
      )
      expect(value.value.map(({ error }) => error?.reason)).toEqual(["QuotaExhausted", undefined, undefined])
      expect([stored.includes("groq#"), stored.includes("secret")]).toEqual([true, false])
    })
  )

  it.effect(
    "keeps one key's throttling from a process with another key",
    virtually(function*() {
      const calls = Effect.replicateEffect(observed(ask), 10, { concurrency: 10 })
      const { value } = yield* fleet(
        scenario([anthropic(), groq()], { anthropic: [Fault.status(429)] }, calls),
        scenario([anthropic({ apiKey: Redacted.make("another") }), groq()], [])
      )
      expect(value.value.degraded).toBe(false)
    })
  )

  it.effect(
    "ends a long hold for all when one process's probe succeeds",
    virtually(function*() {
      const second = Effect.gen(function*() {
        const { value } = yield* scenario([groq()], [], Effect.delay(ask, 2000))
        return [
          value.provider,
          yield* Effect.delay(passes({ name: "groq" }), 1000),
          (yield* scenario([groq()], [])).hosts
        ]
      })
      const { value } = yield* fleet(scenario([groq()], [Fault.status(429, { retryAfter: "12 hours" })]), second)
      expect(value).toEqual(["groq", true, ["groq"]])
    })
  )

  it.effect(
    "sends calls to their fallback for another process's outage, but lets a sole provider be tried unless it was tripped",
    virtually(function*() {
      const outage = under({ name: "anthropic", breaker: { consecutiveFailures: 1, breakFor: "1 minute" } }, down)
      const tripped = Effect.flatMap(Breaker.make({ name: "anthropic" }), (breaker) => Breaker.trip(breaker))
      const hosts = Effect.forEach(
        [[anthropic(), groq()], [anthropic()]],
        (providers) => Effect.map(scenario(providers, []), ({ hosts }) => hosts)
      )
      expect((yield* fleet(outage, hosts)).value).toEqual([["groq"], ["anthropic"]])
      expect((yield* fleet(tripped, hosts)).value).toEqual([["groq"], []])
    })
  )
})
