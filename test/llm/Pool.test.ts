import { HttpClient, HttpClientResponse } from "@effect/platform"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Exit, Layer, Stream } from "effect"
import { Llm, Pool } from "effect-resilience"
import { Fault } from "effect-resilience/testing"
import { anthropic, ask, groq, openai, read, scenario } from "../support/chain.js"
import { now, virtually } from "../support/time.js"

const region = (name, options = {}) => openai({ name, baseUrl: `https://api.${name}.test`, ...options })
const pool = Pool.layer([region("east"), region("west"), region("north")])
const calls = (count, gap = 0) => Effect.replicateEffect(Effect.delay(ask, gap), count)
const tally = (names) =>
  Object.fromEntries([...new Set(names)].map((name) => [name, names.filter((n) => n === name).length]))
const states = Effect.map(Llm.health, (all) => all.map(({ state }) => state))

describe("a pool", () => {
  it.effect(
    "shares calls among equal members, and none of them is degraded",
    virtually(function*() {
      const { hosts, value } = yield* scenario([pool, groq()], [Fault.delay(100)], calls(30))
      expect([tally(hosts), value.some(({ degraded }) => degraded)]).toEqual([{ east: 10, west: 10, north: 10 }, false])
    })
  )

  it.effect(
    "hands a failed call to another member at once, stream or not",
    virtually(function*() {
      for (
        const fault of [Fault.status(503), Fault.status(429, { retryAfter: 20_000 }), Fault.reset, Fault.status(401)]
      ) {
        for (const program of [ask, Effect.map(read(), ({ finish }) => finish)]) {
          const { took, value } = yield* scenario([pool, groq()], { east: [fault] }, program)
          expect([took, value.provider, value.degraded]).toEqual([0, "west", false])
        }
      }
    })
  )

  for (const kind of ["Auth", "Forbidden", "QuotaExhausted", "ModelNotFound"]) {
    it.effect(
      `sets a member aside after ${kind}, and takes it back once it works`,
      virtually(function*() {
        const script = ({ at, host }) => host.includes("east") && at < 20_000 ? Fault.error(kind) : Fault.ok
        const { requests, value } = yield* scenario(
          [pool],
          script,
          Effect.all([calls(50, 100), states, calls(60, 1000), states])
        )
        const east = requests.filter(({ host }) => host.includes("east"))
        expect([value[1][0], value[3][0]]).toEqual(["Rejected", "Healthy"])
        expect([east.filter(({ at }) => at < 20_000).length, east.length > 5]).toEqual([2, true])
      })
    )
  }

  it.effect(
    "leaves its fastest member when that falls silent, however calls are ended",
    virtually(function*() {
      for (const limit of [Effect.timeout(5000), Llm.withOptions({ deadline: 5000 })]) {
        const script = ({ at, host }) =>
          host.includes("east") ? at > 20_000 ? Fault.silence : Fault.delay(100) : Fault.delay(400)
        const program = Effect.replicateEffect(Effect.delay(Effect.isSuccess(limit(ask)), 6000), 40)
        const { value } = yield* scenario([pool], script, program)
        expect(value.filter((isAnswered) => !isAnswered)).toHaveLength(1)
      }
    })
  )

  it.effect(
    "is not drawn to a member that refuses every request at once",
    virtually(function*() {
      for (
        const [fault, mostLost] of [[Fault.status(400), 10], [{ ...Fault.status(404), body: "<html>No</html>" }, 0]]
      ) {
        const script = ({ host }) => host.includes("west") ? fault : Fault.delay(1000)
        const program = Effect.replicateEffect(Effect.isSuccess(ask), 100, { concurrency: 5 })
        const { value } = yield* scenario([pool], script, program)
        expect(value.filter((isAnswered) => !isAnswered).length).toBeLessThanOrEqual(mostLost)
      }
    })
  )

  it.effect(
    "fails with a refused key only when no member is left, and that stops the chain",
    virtually(function*() {
      const { error, hosts } = yield* scenario([pool, groq()], [Fault.status(401)])
      expect([error.reason, hosts]).toEqual(["Auth", ["east", "west", "north"]])
    })
  )

  it.effect(
    "falls back when its members are down or refused, and that is degraded",
    virtually(function*() {
      const script = { east: [Fault.status(503)], west: [Fault.status(401)], north: [Fault.status(401)] }
      expect((yield* scenario([pool, groq()], script)).value).toMatchObject({ provider: "groq", degraded: true })
    })
  )

  it.effect(
    "does not repeat a bad request on every member, and repairs on the member that erred",
    virtually(function*() {
      expect((yield* scenario([pool], [Fault.status(400)])).hosts).toEqual(["east"])
      expect((yield* scenario([pool], [Fault.empty, Fault.ok])).hosts).toEqual(["east", "east"])
    })
  )

  it.effect(
    "hedges to another member before the fallback",
    virtually(function*() {
      const { value } = yield* scenario([pool, groq()], { east: [Fault.silence] }, ask, { hedge: { delay: 100 } })
      expect(value).toMatchObject({ provider: "west", degraded: false })
    })
  )

  it.effect(
    "counts as one tier of a deadline, and flattens a pool inside it",
    virtually(function*() {
      const nested = Pool.layer([Pool.layer([groq(), groq()]), groq()])
      const program = Effect.zip(ask, Llm.health)
      const { times, value } = yield* scenario([nested, anthropic()], { groq: [Fault.silence] }, program, {
        deadline: 10_000
      })
      expect([times, value[1].map(({ provider }) => provider)]).toEqual([
        [0, 5000],
        ["groq", "groq-2", "groq-3", "anthropic"]
      ])
    })
  )

  it.effect(
    "needs a member",
    virtually(function*() {
      const exit = yield* Effect.exit(scenario([Pool.layer([])], []))
      expect(Exit.isFailure(exit) && exit.cause.defect.message).toContain("A pool's members must be at least one")
    })
  )
})

describe("health", () => {
  const cases = {
    Healthy: Fault.ok,
    Slow: Fault.delay(5000),
    Throttled: Fault.status(429, { retryAfter: "5 minutes" }),
    Down: Fault.status(503),
    Rejected: Fault.error("QuotaExhausted")
  }
  for (const [state, fault] of Object.entries(cases)) {
    it.effect(
      `is ${state}, as plain JSON, and Healthy again once the provider answers`,
      virtually(function*() {
        const script = ({ at, host }) => host.includes("anthropic") && at < 60_000 ? fault : Fault.ok
        const program = Effect.all([calls(6), Llm.health, Effect.delay(calls(1), "10 minutes"), states])
        const { value } = yield* scenario([anthropic(), groq()], script, program, { hedge: { delay: 100 } })
        expect(value[1]).toMatchObject([{ provider: "anthropic", model: "claude", state }, { state: "Healthy" }])
        expect([JSON.parse(JSON.stringify(value[1])), value[3]]).toEqual([value[1], ["Healthy", "Healthy"]])
      })
    )
  }
})

describe("a slow provider", () => {
  it.effect(
    "whose error body stalls delays the fallback by a second",
    virtually(function*() {
      const stalled = HttpClient.make((request) =>
        Effect.succeed(Object.create(HttpClientResponse.fromWeb(request, new Response(null, { status: 503 })), {
          stream: { value: Stream.repeatEffect(Effect.delay(Effect.succeed(new Uint8Array([32])), 300)) }
        }))
      )
      const primary = Layer.provide(anthropic(), Layer.succeed(HttpClient.HttpClient, stalled))
      const { value } = yield* scenario([primary, groq()], [])
      expect([yield* now, value.attempts.map(({ status }) => status)]).toEqual([1000, [503, undefined]])
    })
  )
})
