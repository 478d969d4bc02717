import { describe, expect, it } from "@effect/vitest"
import { Effect, Logger, LogLevel, Stream } from "effect"
import { Breaker, Llm, Policy } from "effect-resilience"
import { Fault } from "effect-resilience/testing"
import { anthropic, ask, groq, scenario } from "../support/chain.js"
import { down, hang, now, observed, scripted, virtually } from "../support/time.js"

const crowd = (count, effect) => Effect.replicateEffect(observed(effect), count, { concurrency: "unbounded" })
const answers = (outcomes) => outcomes.filter(({ error }) => error === undefined).length
const downUntil = (millis, then = Fault.ok) => ({ at }) => at < millis ? Fault.status(503) : then

describe("patience", () => {
  it.effect(
    "carries a crowd through an outage, and the wait is no attempt",
    virtually(function*() {
      const { requests, value } = yield* scenario([groq()], downUntil(20_000), crowd(50, ask))
      expect(answers(value)).toBe(50)
      expect(Math.max(...value.map(({ value }) => value.attempts.length))).toBeOneOf([2, 3])
      expect([requests.length < 120, value[0].events.some(({ why }) => why === "Outage")]).toEqual([true, true])
    })
  )

  it.effect(
    "counts from the start of the outage, and then a call waits no longer than its own retries would",
    virtually(function*() {
      const program = Effect.all([crowd(30, ask), crowd(30, ask)])
      const { value: [first, later] } = yield* scenario([groq()], [Fault.status(503)], program)
      expect(new Set(first.map(({ took }) => Math.floor(took / 1000)))).toEqual(new Set([30]))
      expect(Math.max(...later.map(({ took }) => took))).toBe(1400)
      expect(new Set(later.map(({ error }) => error._tag))).toEqual(new Set(["Transient"]))
    })
  )

  it.effect(
    "finds a provider back within seconds of a long outage",
    virtually(function*() {
      const calls = Effect.forEach(Array(200).keys(), (index) => Effect.delay(observed(ask), index * 1000), {
        concurrency: "unbounded"
      })
      const { value } = yield* scenario([groq()], downUntil(150_000), calls)
      expect(answers(value.slice(150))).toBe(50)
    })
  )

  it.effect(
    "waits for whichever provider comes back first",
    virtually(function*() {
      for (const [back, degraded] of [["anthropic", false], ["groq", true]]) {
        const script = ({ at, host }) => at > 9000 && host.includes(back) ? Fault.ok : Fault.status(503)
        const { value } = yield* scenario([anthropic(), groq()], script, crowd(20, ask))
        expect(value.map(({ value }) => value?.degraded)).toEqual(Array(20).fill(degraded))
      }
    })
  )

  it.effect(
    "waits for the primary when the fallback's key is bad",
    virtually(function*() {
      const script = (request) => request.host.includes("groq") ? Fault.status(401) : downUntil(5000)(request)
      expect(answers((yield* scenario([anthropic(), groq()], script, crowd(20, ask))).value)).toBe(20)
    })
  )

  it.effect(
    "ends with the deadline, and can be turned off",
    virtually(function*() {
      for (
        const [options, most] of [[{ deadline: 4000 }, 4000], [{ patience: false }, 0], [{ patience: 2000 }, 2000]]
      ) {
        const { took, value } = yield* scenario([groq()], [Fault.status(503)], crowd(20, ask), options)
        expect([answers(value), took]).toEqual([0, most])
      }
    })
  )

  it.effect(
    "is off for a policy and a lone breaker, unless they are given one",
    virtually(function*() {
      const work = (until) => Effect.flatMap(now, (time) => time < until ? down : Effect.void)
      for (const [patience, expected] of [[undefined, 0], ["30 seconds", 20]]) {
        for (const [module, options] of [[Policy, { breaker: {} }], [Breaker, {}]]) {
          const guard = yield* module.make({ ...options, patience })
          const call = module.protect(work((yield* now) + 5000), guard)
          yield* Effect.forkScoped(crowd(5, call))
          const outcomes = yield* Effect.delay(crowd(20, call), 10)
          // A lone breaker does not retry, so each probe that fails costs it a call.
          expect(answers(outcomes)).toBe(module === Breaker && patience ? 16 : expected)
        }
      }
    })
  )

  it.effect(
    "does not wait for a breaker that was tripped for longer",
    virtually(function*() {
      const tripped = (duration) =>
        Effect.flatMap(
          Llm.Llm,
          ({ policies }) => Effect.zipRight(Breaker.trip(policies[0].breaker.value, duration), ask)
        )
      expect(yield* scenario([groq()], [], tripped("1 hour"))).toMatchObject({
        took: 0,
        error: { reason: "CircuitOpen" }
      })
      expect(yield* scenario([groq()], [], tripped("5 seconds"))).toMatchObject({ took: 5000, error: undefined })
    })
  )

  it.effect(
    "leaves a budget that the user sized in force",
    virtually(function*() {
      const options = { budget: { ratio: 0, reserve: 1 }, breaker: false, adaptive: false }
      expect((yield* scenario([groq()], [Fault.status(503)], crowd(10, ask), options)).requests).toHaveLength(13)
    })
  )
})

describe("a probe", () => {
  const afterOutage = (program) => Effect.zipRight(crowd(3, Effect.timeout(ask, 100)), Effect.delay(program, 2000))

  it.effect(
    "that takes long is joined by others",
    virtually(function*() {
      const { value } = yield* scenario(
        [groq()],
        downUntil(1000, Fault.delay("2 minutes")),
        afterOutage(crowd(40, ask))
      )
      expect([answers(value), Math.max(...value.map(({ took }) => took)) < 125_000]).toEqual([40, true])
    })
  )

  it.effect(
    "that streams proves the provider with its first content",
    virtually(function*() {
      const slowly = Stream.runForEach(Llm.streamText({ prompt: "Hi" }), () => Effect.sleep("1 second"))
      const script = (request) =>
        request.host.includes("groq") ? Fault.ok : downUntil(1000, Fault.reply("word ".repeat(200)))(request)
      const program = afterOutage(Effect.zipRight(Effect.fork(slowly), Effect.delay(crowd(39, ask), 10)))
      const { value } = yield* scenario([anthropic(), groq()], script, program)
      expect(value.filter(({ value }) => value.degraded).length).toBe(0)
    })
  )

  it.effect(
    "that hangs on a lone breaker is joined after a break, unless `probes` is set",
    virtually(function*() {
      for (const [probes, joined] of [[undefined, true], [1, false]]) {
        const breaker = yield* Breaker.make({ consecutiveFailures: 1, probes })
        yield* Effect.ignore(Breaker.protect(down, breaker))
        yield* Effect.forkScoped(Effect.delay(Breaker.protect(hang, breaker), 1000))
        const admitted = (delay) =>
          Effect.delay(Effect.isSuccess(Breaker.protect(scripted(Effect.void).effect, breaker)), delay)
        expect([yield* admitted(1500), yield* admitted(2000)]).toEqual([false, joined])
      }
    })
  )
})

describe("the log", () => {
  const logged = (providers, script, program) =>
    Effect.suspend(() => {
      const lines = []
      const logger = Logger.make(({ logLevel, message }) =>
        lines.push(`${logLevel.label ?? logLevel.toUpperCase()} ${message}`)
      )
      return scenario(providers, script, program).pipe(
        Logger.withMinimumLogLevel(LogLevel.Info),
        Effect.provide(Logger.replace(Logger.defaultLogger, logger)),
        Effect.as(lines)
      )
    })
  const steady = (gap) => Effect.replicateEffect(Effect.delay(Effect.ignore(ask), gap), 1000)

  it.effect(
    "tells of an outage and its end in a few lines, at any rate of calls",
    virtually(function*() {
      for (const gap of [30, 5000, 60_000]) {
        const end = (yield* now) + 990 * gap
        const script = ({ at, host }) => host.includes("anthropic") && at < end ? Fault.status(503) : Fault.ok
        const lines = yield* logged(
          [anthropic(), groq()],
          script,
          Effect.zipRight(steady(gap), Effect.delay(ask, 61_000))
        )
        expect(lines.length).toBeLessThanOrEqual(30)
        expect([lines[0], lines.at(-1)]).toEqual([
          "WARN anthropic: falling back to groq after Overloaded",
          "INFO anthropic: answering again"
        ])
      }
    })
  )

  it.effect(
    "is never silent about a sole provider that fails",
    virtually(function*() {
      for (const status of [401, 400, 503]) {
        expect(yield* logged([groq()], [Fault.status(status)], ask)).toEqual([expect.stringContaining(`(${status})`)])
      }
      expect((yield* logged([groq()], [Fault.status(401)], steady(30))).length).toBe(1)
    })
  )
})
