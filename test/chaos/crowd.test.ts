/** The checks on crowds pass on a fair program, and catch an unfair one. */
import { HttpClient } from "@effect/platform"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Either, Option } from "effect"
import { Policy } from "effect-resilience"
import { Check, Fault, Simulation } from "effect-resilience/testing"

const get = (path, key = "one") =>
  Effect.flatMap(
    HttpClient.HttpClient,
    (client) => HttpClient.filterStatusOk(client).get(`https://api.test/${path}`, { headers: { "x-api-key": key } })
  ).pipe(Effect.flatMap((response) => response.text))

const counterexample = (scenario, options) =>
  Effect.map(Simulation.search(scenario, { runs: 30, ...options }), (it) => Option.getOrUndefined(it.counterexample))

const outage = (fields) => ({
  seed: 1,
  faults: [{ _tag: "Http", host: "api.test", request: 0, fault: Fault.status(503), forMillis: 60_000, ...fields }]
})

const answers = (each, options, plan) =>
  Effect.gen(function*() {
    let outcomes
    const scenario = Effect.map(Simulation.crowd(each, options), (all) => outcomes = all.map(Either.isRight))
    yield* Simulation.replay(scenario, plan)
    return outcomes
  })

describe("an outage in a crowd", () => {
  it.effect("spares as many requests as there are slots", () =>
    Effect.gen(function*() {
      expect(yield* answers(() => get("a"), { callers: 4 }, outage({ slots: 3 }))).toEqual([true, true, true, false])
    }))

  it.effect("counts a quota by key", () =>
    Effect.gen(function*() {
      const each = ({ tenant }) => get("a", `key-of-${tenant}`)
      expect(yield* answers(each, { callers: 5, tenants: ["a", "b"] }, outage({ quota: 2 })))
        .toEqual([true, true, true, true, false])
    }))

  it.effect("can be aimed at one tenant", () =>
    Effect.gen(function*() {
      expect(yield* answers(() => get("a"), { callers: 4, tenants: ["a", "b"] }, outage({ tenant: "b" })))
        .toEqual([true, false, true, false])
    }))
})

describe("Check.noStarvation", () => {
  /** One request at a time. `take` picks the waiter who goes next. */
  const queued = (take) =>
    Effect.suspend(() => {
      const waiters = []
      let isBusy = false
      const enter = Effect.async((resume) => {
        if (isBusy) waiters.push(resume)
        else resume(Effect.void)
        isBusy = true
      })
      const leave = Effect.sync(() => waiters.length > 0 ? take(waiters)(Effect.void) : isBusy = false)
      const each = ({ index }) => Effect.zipRight(enter, Effect.ensuring(get(index), leave))
      return Simulation.crowd(each, { callers: 30, over: "15 seconds" })
    })
  const options = { faults: ["overload"], checks: [Check.noStarvation("5 seconds")] }

  it.effect("catches a queue that serves the newest first, in one fault", () =>
    Effect.gen(function*() {
      const found = yield* counterexample(queued((waiters) => waiters.pop()), options)
      expect(found.message).toMatch(/^no starvation: caller \d+ was still waiting .* were answered\.$/)
      expect(found.faults).toMatchObject([{ slots: expect.any(Number) }])
    }))

  it.effect("passes a long queue that keeps its order", () =>
    Effect.gen(function*() {
      expect(yield* counterexample(queued((waiters) => waiters.shift()), options)).toBeUndefined()
    }))
})

describe("Check.tenantsAreIsolated", () => {
  const withBreakers = (breakerOf) =>
    Effect.gen(function*() {
      const make = Policy.make({ breaker: { consecutiveFailures: 2 }, retry: { maxAttempts: 1 } })
      const policies = { a: yield* make, b: yield* make }
      const each = ({ index, tenant }) => Policy.protect(get(index), policies[breakerOf(tenant)])
      yield* Simulation.crowd(each, { callers: 12, over: "5 seconds", tenants: ["a", "b"] })
    })
  const options = { faults: ["tenant"], checks: [Check.tenantsAreIsolated()] }

  it.effect("catches a breaker that two tenants share", () =>
    Effect.gen(function*() {
      const found = yield* counterexample(withBreakers(() => "a"), options)
      expect(found.message).toMatch(/aimed at (a, and caller \d+ of b|b, and caller \d+ of a) got no answer/)
    }))

  it.effect("passes a breaker for each", () =>
    Effect.gen(function*() {
      expect(yield* counterexample(withBreakers((tenant) => tenant), options)).toBeUndefined()
    }))
})
