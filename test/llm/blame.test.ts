/** A fault stays with its cause, and a fallback never costs an answer. */
import { describe, expect, it } from "@effect/vitest"
import { Effect, Stream } from "effect"
import { Breaker, Deadline, Fallback, Llm, Policy } from "effect-resilience"
import { Fault } from "effect-resilience/testing"
import { anthropic, ask, groq, openai, scenario } from "../support/chain.js"
import { hang, now, observed, virtually } from "../support/time.js"

const crowd = (count, effect, concurrency = count) => Effect.replicateEffect(observed(effect), count, { concurrency })
const answers = (outcomes) => outcomes.filter(({ error }) => error === undefined).length
const say = (prompt) => Llm.generateText({ prompt })
const promptOf = ({ body }) => body.messages.at(-1).content
const opened = (events) => events.filter(({ state }) => state === "Open").length
const both = [anthropic(), groq()]

describe("a long hold", () => {
  const large = say("word ".repeat(5000))
  for (const fault of [
    Fault.status(402),
    Fault.status(429, { retryAfter: 60_000 }),
    Fault.status(429, { retryAfter: "12 hours" })
  ]) {
    it.effect(
      `from ${Fault.describe(fault)} for one large request costs small ones nothing`,
      virtually(function*() {
        const script = (request) => promptOf(request).length > 100 ? fault : Fault.delay(200)
        const program = Effect.zipRight(Effect.fork(observed(large)), Effect.delay(crowd(20, ask), 10))
        const { value } = yield* scenario([openai()], script, program)
        expect([answers(value), Math.max(...value.map(({ took }) => took))]).toEqual([20, 400])
      })
    )
  }

  it.effect(
    "is tested now and then by requests of any size, and ends when one succeeds",
    virtually(function*() {
      const script = ({ at }) => at < 30_000 ? Fault.status(429, { retryAfter: "12 hours" }) : Fault.ok
      const { times, value } = yield* scenario([openai()], script, crowd(100, Effect.delay(ask, 1000), 1))
      expect([times.slice(0, 6), answers(value)]).toEqual([[1000, 2000, 5000, 14_000, 41_000, 42_000], 60])
    })
  )

  it.effect(
    "is not tested if the user set its length",
    virtually(function*() {
      const program = Effect.zip(observed(large), crowd(50, Effect.delay(ask, 1000), 1))
      const { requests } = yield* scenario([openai()], [Fault.status(402)], program, { hold: { quota: "1 minute" } })
      expect(requests).toHaveLength(1)
    })
  )
})

describe("a provider is not blamed for", () => {
  for (const [bad, concurrency] of [[5, 1], [5, 10], [30, 1], [30, 50]]) {
    it.effect(
      `${bad} jobs in a row that always get a 500, ${concurrency} at a time`,
      virtually(function*() {
        const jobs = Array.from({ length: 200 }, (_, index) => index >= 20 && index < 20 + bad ? "bad" : "good")
        const script = (request) => promptOf(request) === "bad" ? Fault.status(500) : Fault.delay(100)
        const { value } = yield* scenario(
          [groq()],
          script,
          Effect.forEach(jobs, (job) => observed(say(job)), { concurrency })
        )
        expect(answers(value)).toBe(200 - bad)
      })
    )
  }

  it.effect(
    "such jobs once they have used up the patience, however short the retries",
    virtually(function*() {
      for (const retry of [{ baseDelay: 1 }, false]) {
        const jobs = Effect.forEach([...Array(40).fill("bad"), ...Array(20).fill("good")], (job) => observed(say(job)))
        const script = (request) => promptOf(request) === "bad" ? Fault.status(500) : Fault.ok
        expect(answers((yield* scenario([groq()], script, jobs, { patience: 2000, retry })).value)).toBe(20)
      }
    })
  )

  it.effect(
    "idle connections that are reset, though it is for resets that go on",
    virtually(function*() {
      for (const [resets, degraded] of [[20, 0], [Infinity, 20]]) {
        const script = ({ host }, index) =>
          host.includes("anthropic") && index >= 20 && index < 20 + resets ? Fault.reset : Fault.delay(100)
        const { events, value } = yield* scenario(both, script, Effect.zipRight(crowd(20, ask), crowd(20, ask)))
        expect([value.filter(({ value }) => value.degraded).length, opened(events) > 0]).toEqual([
          degraded,
          degraded > 0
        ])
      }
    })
  )

  for (const [limit, options] of [["timeout", { timeout: 5000 }], ["deadline", { deadline: 5000 }]]) {
    it.effect(
      `slow readers that run into the ${limit}, though it is for streams that stall`,
      virtually(function*() {
        const reading = (pause) => Stream.runForEach(Llm.streamText({ prompt: "Hi" }), () => Effect.sleep(pause))
        const slow = yield* scenario([groq()], [Fault.reply("word ".repeat(2000))], crowd(10, reading(100)), options)
        expect([answers(slow.value), opened(slow.events)]).toEqual([0, 0])
        expect(opened((yield* scenario([groq()], [Fault.stall()], crowd(10, reading(0)), options)).events)).toBe(1)
      })
    )
  }

  it.effect(
    "a caller whose deadline is shorter than its usual answer",
    virtually(function*() {
      const hasty = Llm.withOptions(ask, { deadline: 300 })
      const program = Effect.zipRight(ask, crowd(30, hasty, 1))
      expect(opened((yield* scenario(both, { anthropic: [Fault.delay(2000)] }, program)).events)).toBe(0)
    })
  )
})

describe("under a deadline", () => {
  const ways = {
    "the chain's": (call) => [call, { deadline: 10_000 }],
    "Deadline.within": (call) => [Deadline.within(call, 10_000), {}],
    "withOptions": (call) => [Llm.withOptions(call, { deadline: 10_000 }), {}]
  }
  for (const [name, way] of Object.entries(ways)) {
    const [call, options] = way(ask)

    it.effect(
      `${name}: adding a fallback loses no answer`,
      virtually(function*() {
        for (
          const script of [[Fault.delay(6000)], [Fault.status(429, { retryAfter: 6000 }), Fault.silence, Fault.ok]]
        ) {
          for (const providers of [both, [...both, openai()]].slice(0, script.length === 1 ? 2 : 1)) {
            const { requests, took, value } = yield* scenario(providers, script, call, options)
            expect([took, value.degraded, requests.some(({ open }) => open)]).toEqual([6000, false, false])
          }
        }
      })
    )

    it.effect(
      `${name}: the breaker learns of a silent primary`,
      virtually(function*() {
        const calls = Effect.forEach(Array(100).keys(), (index) => Effect.delay(call, index * 1000), {
          concurrency: "unbounded"
        })
        const { hosts } = yield* scenario(both, { anthropic: [Fault.silence] }, calls, options)
        expect(hosts.filter((host) => host === "anthropic").length).toBeLessThanOrEqual(16)
      })
    )
  }

  it.effect(
    "only one of two overlapping streams is delivered",
    virtually(function*() {
      const script = {
        anthropic: [Fault.delay(7000, Fault.reply("from the first"))],
        groq: [Fault.delay(1000, Fault.reply("from the second"))]
      }
      const parts = Stream.runCollect(Llm.streamText({ prompt: "Hi" }))
      const { value } = yield* scenario(both, script, parts, { deadline: 10_000 })
      expect([...value].filter(({ _tag }) => _tag === "Text").map(({ text }) => text).join("")).toBe("from the second")
    })
  )

  it.effect(
    "work that is not a model's is stopped before its fallback starts, and its breaker learns too",
    virtually(function*() {
      const [first, second] = [yield* Policy.make({ breaker: { consecutiveFailures: 2 } }), yield* Policy.make()]
      const stopped = []
      const effect = Effect.onInterrupt(hang, () => Effect.map(now, (time) => stopped.push(time)))
      const run = Deadline.within(Fallback.run([{ effect, policy: first }, { effect: now, policy: second }]), 1000)
      const started = yield* Effect.replicateEffect(Effect.map(run, ({ value }) => value), 3)
      expect([stopped, yield* Breaker.state(first.breaker.value)]).toEqual([started, "Open"])
    })
  )

  for (const pause of [0, 4000]) {
    it.effect(
      `Deadline.within fails a stream as the chain's own deadline does, with a reader that takes ${pause} ms`,
      virtually(function*() {
        const script = {
          anthropic: [Fault.error("QuotaExhausted")],
          groq: [Fault.stall({ after: 5, reply: "a b c d e f g" })]
        }
        const run = (wrap, options) =>
          Effect.gen(function*() {
            let text = ""
            const read = Stream.runForEach(
              wrap(Llm.streamText({ prompt: "Hi" })),
              (part) => (text += part.text, Effect.sleep(pause))
            )
            const { error } = yield* scenario(both, script, read, options)
            return {
              ...error,
              message: error.message,
              attempts: error.attempts.map(({ startedAt, ...rest }) => rest),
              text
            }
          })
        const own = yield* run((stream) => stream, { deadline: 10_000 })
        expect(yield* run(Deadline.within(10_000), {})).toEqual(own)
        expect([own.phase, own.attempts.length, own.partial]).toEqual(["deadline", 2, own.text])
      })
    )
  }

  it.effect(
    "Deadline.within gives a call's attempts, and still stops what catches that failure",
    virtually(function*() {
      for (const call of [ask, Effect.orElse(ask, () => hang), Deadline.within(ask, 5000)]) {
        const { error, took } = yield* scenario([groq()], [Fault.silence], Deadline.within(call, 1000))
        expect([took, error.phase, error.attempts.length]).toEqual([1000, "deadline", 1])
      }
    })
  )

  it.effect(
    "Deadline.within ends any stream, and runs its finalizers",
    virtually(function*() {
      const seen = []
      const ticks = Stream.ensuring(Stream.repeatEffect(Effect.delay(now, 300)), Effect.sync(() => seen.push("end")))
      const { error, took } = yield* observed(
        Stream.runForEach(Deadline.within(ticks, 1000), (time) => Effect.sync(() => seen.push(time)))
      )
      expect([seen, took, error.phase]).toEqual([[300, 600, 900, "end"], 1000, "deadline"])
    })
  )
})
