import { FetchHttpClient, HttpClient } from "@effect/platform"
import { describe, expect, it } from "@effect/vitest"
import { Clock, Config, ConfigProvider, Context, Effect, Fiber, Layer, Option, Random, Schema } from "effect"
import { Llm, Run } from "effect-resilience"
import { NodeTransport } from "effect-resilience/node"
import { Check, Fault, FaultServer, Simulation } from "effect-resilience/testing"
import { readFile } from "node:fs/promises"
import { scenarios } from "../../scripts/scenarios.js"
import { anthropic, ask, groq } from "../support/chain.js"
import { node, program } from "../support/processes.js"
import { hang, settle } from "../support/time.js"
import { planted } from "./planted.js"

const found = (scenario, options = {}) =>
  Effect.map(Simulation.search(scenario, options), ({ counterexample }) => Option.getOrUndefined(counterexample))

describe("a planted bug", () => {
  for (const [name, { checks, scenario }] of Object.entries(planted)) {
    it.effect(`is caught, shrunk and replayed, and its fix passes: ${name}`, () =>
      Effect.gen(function*() {
        for (const seed of [1, 2, 3]) {
          const counterexample = yield* found(scenario(false), { checks, seed })
          expect([counterexample.faults.length > 0, counterexample.faults.length <= 3], counterexample.replay).toEqual([
            true,
            true
          ])
          const plan = JSON.parse(/\{.*\}/.exec(counterexample.replay)[0])
          expect(yield* Simulation.replay(scenario(false), plan, { checks })).toMatchObject({
            timeline: counterexample.timeline,
            violation: { value: { message: counterexample.message } }
          })
        }
        yield* Simulation.assert(scenario(true), { checks, runs: 400 })
      }))
  }

  it.effect("replays under TestClock", () =>
    Effect.gen(function*() {
      for (
        const { checks, scenario } of [planted["Retry-After is ignored"], planted["a payment repeats after a crash"]]
      ) {
        const counterexample = yield* found(scenario(false), { checks })
        expect((yield* settle(Effect.flip(Simulation.inject(scenario(false), counterexample, { checks })))).message)
          .toBe(counterexample.message)
      }
    }))
})

describe("a search", () => {
  it.effect("names a failure, a defect, a deadlock and a run with no end", () =>
    Effect.gen(function*() {
      const endings = [
        Effect.fail("no"),
        Effect.die("bug"),
        hang,
        Effect.never,
        Effect.forever(Effect.sleep("1 hour")),
        Effect.forever(Effect.yieldNow()),
        Effect.uninterruptible(
          Effect.iterate(0, { while: (count) => count < 1e6, body: (count) => Effect.succeed(count + 1) })
        )
      ]
      const problems = yield* Effect.forEach(
        endings,
        (scenario) => Effect.map(found(scenario, { maxSteps: 50 }), ({ problem }) => problem)
      )
      expect(problems).toEqual(["Failed", "Died", "Deadlock", "Deadlock", "NoEnd", "NoEnd", "NoEnd"])
    }))

  it.effect("gives a scenario the caller's services and Config, and its own clock", () => {
    const Mine = Context.GenericTag("Mine")
    const seen = []
    const scenario = Effect.map(
      Effect.all([Mine, Config.string("NAME"), Effect.delay(Clock.currentTimeMillis, 5)]),
      (all) => seen.push(all)
    )
    return Simulation.assert(scenario, { runs: 1 }).pipe(
      Effect.provideService(Mine, "service"),
      Effect.withConfigProvider(ConfigProvider.fromJson({ NAME: "config" })),
      Effect.map(() => expect(seen).toEqual([["service", "config", 5]]))
    )
  })

  it.effect("finds a race by the order of fibers", () =>
    Effect.gen(function*() {
      const racy = Effect.suspend(() => {
        const order = []
        return Effect.filterOrFail(
          Effect.forEach([1, 2], (id) => Effect.delay(Effect.sync(() => order.push(id)), 5), { concurrency: 2 }),
          () => order[0] === 1
        )
      })
      expect((yield* found(racy)).faults).toMatchObject([{ _tag: "Order" }])
    }))

  for (const [name, work] of Object.entries({
    race: Effect.race(Effect.void, Effect.void),
    raceAll: Effect.raceAll([Effect.void, Effect.void]),
    timeout: Effect.timeout(Effect.void, 5),
    forEach: Effect.forEach([1, 2, 3], Effect.succeed, { concurrency: 2 })
  })) {
    it.effect(`takes no interrupted ${name} for a deadlock, whatever the order of fibers`, () =>
      Simulation.assert(
        Effect.gen(function*() {
          const fiber = yield* Effect.fork(Effect.forever(work))
          yield* Effect.repeatN(Effect.yieldNow(), yield* Random.nextIntBetween(0, 8))
          yield* Fiber.interrupt(fiber)
        }),
        { runs: 1000, faults: ["order"] }
      ))
  }

  it.effect("takes the call after a hedged one for no retry of the hedge that lost", () => Effect.gen(function*() {
    const get = HttpClient.get("https://x.test")
    const answered = Effect.flatMap(get, ({ text }) => text)
    const scenario = Effect.all([Effect.all([answered, Effect.delay(get, 500)], { concurrency: 2 }), answered])
    const checks = [Check.statedWaitsKept()]
    const problemWith = (first) =>
      Effect.map(
        Simulation.replay(
          scenario,
          {
            seed: 1,
            faults: [first, Fault.status(429, { retryAfter: "30 seconds" })].map((fault, request) => ({
              _tag: "Http",
              host: "x.test",
              request,
              fault
            }))
          },
          { checks }
        ),
        ({ violation }) => violation.value?.problem
      )
    expect([yield* problemWith(Fault.delay(1000)), yield* problemWith(Fault.delay(1000, Fault.status(500)))]).toEqual([
      undefined,
      "Check"
    ])
  }))

  it.effect("takes a caller who is interrupted as its answer comes for one who was never told", () =>
    Effect.gen(function*() {
      const get = HttpClient.get("https://x.test").pipe(Effect.zipRight(hang))
      const scoped = Effect.flatMap(
        HttpClient.HttpClient,
        (client) => Effect.scoped(Effect.provideService(get, HttpClient.HttpClient, HttpClient.withScope(client)))
      )
      const leavesAfter = (millis) =>
        Effect.gen(function*() {
          const fiber = yield* Effect.fork(scoped)
          yield* Effect.repeatN(Effect.sleep(millis / 2), 1)
          yield* Fiber.interrupt(fiber)
          yield* Effect.delay(HttpClient.get("https://x.test"), 1000)
        })
      for (const [check, fault] of [
        [Check.statedWaitsKept(), Fault.status(429, { retryAfter: "30 seconds" })],
        [Check.noPermanentRetry(), Fault.status(401)]
      ]) {
        const plan = {
          seed: 1,
          faults: [{ _tag: "Http", host: "x.test", request: 0, fault: Fault.delay(1000, fault) }]
        }
        const runs = yield* Effect.forEach(
          [998, 1000, 1002],
          (millis) => Simulation.replay(leavesAfter(millis), plan, { checks: [check] })
        )
        expect(runs.map(({ violation }) => violation.value?.check)).toEqual([undefined, undefined, check.name])
      }
    }))

  it.effect("blames a request after a 401 only if its token is the same", () =>
    Effect.gen(function*() {
      const get = (token) => HttpClient.get("https://x.test", { headers: { authorization: `Bearer ${token}` } })
      const check = Check.noPermanentRetry()
      const blame = (status, token) => {
        const plan = { seed: 1, faults: [{ _tag: "Http", host: "x.test", request: 0, fault: Fault.status(status) }] }
        const twice = Effect.zipRight(get("the-first-token"), Effect.delay(get(token), 100))
        return Effect.map(
          Simulation.replay(twice, plan, { checks: [check] }),
          ({ violation }) => violation.value?.check
        )
      }
      expect(
        yield* Effect.all([blame(401, "a-renewed-token"), blame(401, "the-first-token"), blame(400, "a-renewed-token")])
      )
        .toEqual([undefined, check.name, check.name])
    }))

  it.effect("finds a side effect repeated by a crash, and a task that is dropped", () =>
    Effect.gen(function*() {
      const mail = (repeatable) =>
        Effect.ignore(Run.execute("r", Run.step("mail", Schema.Void, Simulation.sideEffect("mail"), { repeatable })))
      const checks = [Check.noSideEffectTwice()]
      expect([(yield* found(mail(true), { checks })).faults, yield* found(mail(false), { checks, runs: 300 })])
        .toMatchObject([[{ _tag: "Crash" }], undefined])
      expect((yield* found(Effect.timeoutOption(Run.execute("r", hang), 5), { checks: [Check.everyTaskEnds()] })).check)
        .toBe("every task ends")
    }))

  it.effect("says so when a program does real asynchronous work, even beside a timeout", () =>
    Effect.gen(function*() {
      const timer = Effect.async((resume) => void setTimeout(() => resume(Effect.void), 200))
      for (const work of [
        timer,
        Effect.timeout(timer, "1 second"),
        Effect.promise(() => readFile("package.json")),
        Effect.promise(async () => {
          await Promise.resolve()
          await new Promise((done) => setTimeout(done, 200))
        })
      ]) {
        expect(yield* found(work)).toMatchObject({
          problem: "RealAsync",
          message: expect.stringContaining("real asynchronous work")
        })
      }
      expect(yield* found(Effect.timeout(Effect.promise(async () => 1), 5), { runs: 3 })).toBeUndefined()
    }))

  for (
    const [name, transport] of [["NodeTransport", NodeTransport.layer], ["FetchHttpClient", FetchHttpClient.layer]]
  ) {
    it.scopedLive(`never reaches a real provider through ${name}`, () =>
      Effect.gen(function*() {
        const server = yield* FaultServer.make([])
        const counterexample = yield* found(
          Effect.exit(
            Effect.provide(ask, Layer.provide(Llm.fallback([groq({ baseUrl: server.url })]), transport))
          )
        )
        expect([counterexample.message, yield* server.requests]).toEqual([
          expect.stringMatching(`${name} opens no socket.* program's edge`),
          []
        ])
      }))
  }

  it.effect("makes up good replies for schemas that decode a string, in both dialects", () => {
    const { BigDecimal, BigInt, Date, URL } = Schema
    const schema = Schema.Struct({
      BigDecimal,
      BigInt,
      Date,
      URL,
      at: Schema.DateTimeUtc,
      size: Schema.NumberFromString,
      id: Schema.UUID
    })
    const askOf = (provider) => Effect.provide(Llm.generateObject({ prompt: "Hi", schema }), Llm.fallback([provider]))
    return Simulation.assert(Effect.all([askOf(groq()), askOf(anthropic())]), { runs: 1, faults: [] })
  })

  it.effect("reports what it reached, and takes configured replies", () =>
    Effect.gen(function*() {
      const scenario = Effect.filterOrDie(
        Effect.either(Effect.provide(ask, Llm.fallback([groq()]))),
        ({ right }) => (right?.text ?? "Mine") === "Mine",
        () => "wrong"
      )
      const report = yield* Simulation.assert(scenario, { runs: 100, reply: "Mine", faults: ["wait", "transient"] })
      expect(Simulation.format(report)).toMatch(
        /Nothing went wrong in 100 runs[^]*503 \d+.*Retry-After \d+\n.*Retry \d+/
      )
      expect(
        (yield* Effect.flip(Simulation.assert(Effect.flatMap(HttpClient.get("https://x.test"), ({ json }) => json))))
          .message
      ).toMatch(/GET x.test\/ -> [^]*Replay: Simulation.replay/)
    }))

  it.scopedLive("gives the same trace for a seed in a fresh process, and another for another seed", () =>
    Effect.gen(function*() {
      const tracer = program("trace.ts")
      const [first, again, other] = yield* Effect.forEach(
        ["7", "7", "8"],
        (seed) => Effect.flatMap(node(tracer, seed), (child) => Effect.map(child.exit, () => child.output))
      )
      expect([first.length > 20_000, first === again, first === other]).toEqual([true, true, false])
    }))
})

describe("the toolkit itself", () => {
  for (const [name, { cost = 1, scenario, ...options }] of Object.entries(scenarios)) {
    it.effect(`holds its rules: ${name}`, () => Simulation.assert(scenario, { ...options, runs: 200 / cost }))
  }

  it.effect("runs no first choice again whose error lost its class, though it was once retried", () =>
    Effect.gen(function*() {
      const plan = { seed: 1558237252, faults: [{ _tag: "Store", operation: 15, how: "fail", forMillis: 120_000 }] }
      expect((yield* Simulation.replay(scenarios.runs.scenario, plan)).violation.value).toBeUndefined()
    }))

  it.effect("keeps the wait that a hedge is told as its twin wins, in any order of fibers", () =>
    Effect.gen(function*() {
      const { checks, reply, scenario } = scenarios.http
      const faults = [
        { _tag: "Sample", how: "malformed", delayMillis: 1000 },
        Fault.status(503, { retryAfter: "2 minutes" })
      ].map((fault, request) => ({ _tag: "Http", host: "prices.test", request, fault }))
      for (let seed = 1; seed <= 100; seed++) {
        const plan = { seed: 411396078, faults: [{ _tag: "Order", seed }, ...faults] }
        const { violation } = yield* Simulation.replay(scenario, plan, { checks, reply })
        expect(violation.value, `order ${seed}`).toBeUndefined()
      }
    }))
})
