import { describe, expect, it } from "@effect/vitest"
import { Effect, FastCheck as fc, Stream } from "effect"
import { Llm } from "effect-resilience"
import { Capacity, Fault } from "effect-resilience/testing"
import { crowds, ours } from "../../bench/support/crowds.js"
import { FairQueue } from "../../src/policy/guards/FairQueue.js"
import { rateLimitsOf } from "../../src/wire/rateLimits.js"
import { anthropic, ask, groq, openai, scenario } from "../support/chain.js"
import { observed, virtually } from "../support/time.js"

const crowd = (count, effect, concurrency = count) => Effect.replicateEffect(observed(effect), count, { concurrency })
const answers = (outcomes) => outcomes.filter(({ error }) => error === undefined).length

describe("on default options", () => {
  it.each(Object.keys(crowds))("%s", async (name) => {
    const figures = await crowds[name].play(ours, { seed: 4, refusalMillis: 80, pace: 2 })
    const misses = ({ target, value }) => target && !(target[0] === "<=" ? value <= target[1] : value >= target[1])
    expect(figures.filter(misses)).toEqual([])
  })
})

describe("the learned limit", () => {
  const full = (slots) => Capacity.slots({ slots, latency: 1000 })

  it.effect(
    "grows again with the provider, and is forgotten when nobody needs it",
    virtually(function*() {
      const [small, large] = [full(5), full(100)]
      const limit = Effect.map(Llm.health, ([{ limit }]) => limit)
      const program = Effect.all([
        Effect.zipRight(Effect.fork(crowd(800, ask, 80)), Effect.delay(limit, 4500)),
        Effect.delay(limit, 12_000),
        Effect.zipRight(Effect.delay(ask, "2 minutes"), limit)
      ])
      const { value } = yield* scenario([groq()], (request) => (request.at < 5000 ? small : large)(request), program)
      expect([value[0], value[1] >= 80, value[2]]).toEqual([5, true, undefined])
    })
  )

  it.effect(
    "sends the overflow to a fallback, and keeps the primary full",
    virtually(function*() {
      const primary = full(10)
      const script = (request) => request.host.includes("groq") ? Fault.delay(1000) : primary(request)
      const { took, value } = yield* scenario([anthropic(), groq()], script, crowd(400, ask, 40))
      expect([answers(value), took < 13_000]).toEqual([400, true])
      expect(value.filter(({ value }) => !value.degraded).length).toBeGreaterThanOrEqual(90)
    })
  )

  it.effect(
    "counts a stream until it ends",
    virtually(function*() {
      const reading = Stream.runForEach(Llm.streamText({ prompt: "Hi" }), () => Effect.sleep(100))
      const program = Effect.zipRight(Effect.fork(reading), Effect.delay(Llm.health, 1000))
      const script = [Fault.keepAlive({ every: 100, for: 500, reply: "word ".repeat(500) })]
      expect((yield* scenario([groq()], script, program)).value[0].inFlight).toBe(1)
    })
  )

  it.effect(
    "sheds beyond its queue and its wait, and can be turned off",
    virtually(function*() {
      const run = (adaptive) => scenario([groq()], full(2), crowd(30, ask), { adaptive })
      expect(answers((yield* run({})).value)).toBe(30)
      expect(answers((yield* run({ maxQueue: 4 })).value)).toBeLessThan(12)
      expect(answers((yield* run({ maxWait: 2500 })).value)).toBeLessThan(12)
      expect((yield* run(false)).events.filter(({ why }) => why === "Capacity")).toEqual([])
    })
  )

  it.effect(
    "serves patient callers while impatient ones overload it",
    virtually(function*() {
      const flood = Effect.forEach(
        Array(1000).keys(),
        (index) => Effect.delay(Effect.ignore(Effect.timeout(ask, 5000)), index * 150),
        { concurrency: "unbounded" }
      )
      const program = Effect.zipRight(Effect.fork(flood), Effect.delay(crowd(5, ask), 10_000))
      const { value } = yield* scenario([groq()], full(2), program)
      expect([answers(value), Math.max(...value.map(({ took }) => took)) < 40_000]).toEqual([5, true])
    })
  )
})

describe("a quota in the headers", () => {
  it("is read in each vendor's spelling", () => {
    const read = (headers) =>
      rateLimitsOf(headers).map(({ limit, remaining, reset, unit }) => [unit, limit, remaining, reset])
    const three = (name, ...values) =>
      Object.fromEntries(["limit", "remaining", "reset"].map((field, at) => [name(field), values[at]]))
    expect(read(three((f) => `x-ratelimit-${f}-tokens`, "1000", "10", "6m0.5s"))).toEqual([["tokens", 1000, 10, {
      inMillis: 360_500
    }]])
    expect(read(three((f) => `x-ratelimit-${f}-requests`, "60", "59", "17ms"))).toEqual([["requests", 60, 59, {
      inMillis: 17
    }]])
    expect(read(three((f) => `x-ratelimit-${f}-requests`, "60", "0", "12"))).toEqual([["requests", 60, 0, {
      inMillis: 12_000
    }]])
    expect(read(three((f) => `x-ratelimit-${f}`, "20", "3", "1798353569000"))).toEqual([["requests", 20, 3, {
      atMillis: 1798353569000
    }]])
    expect(read(three((f) => `anthropic-ratelimit-output-tokens-${f}`, "8000", "0", "1970-01-01T00:01:00Z")))
      .toEqual([["outputTokens", 8000, 0, { atMillis: 60_000 }]])
    for (const [limit, remaining] of [["-1", "-1"], ["0", "0"], ["x", "1"], [undefined, "5"]]) {
      expect(read(three((f) => `x-ratelimit-${f}-tokens`, limit, remaining, "0"))).toEqual([])
    }
  })

  it.effect(
    "paces the callers that a stated wait held, so they do not return together",
    virtually(function*() {
      const quota = Capacity.quota({ limit: 10, per: 10_000 })
      const { requests, value } = yield* scenario([openai()], (sent) => Fault.delay(1, quota(sent)), crowd(40, ask))
      const later = requests.slice(40)
      expect([answers(value), later.length, new Set(later.map(({ at }) => at)).size]).toEqual([40, 30, 30])
    })
  )

  it.effect(
    "is kept when it refills all at once, with no wait stated",
    virtually(function*() {
      let [window, used] = [0, 0]
      const script = ({ at }) => {
        if (Math.floor(at / 20_000) !== window) [window, used] = [Math.floor(at / 20_000), 0]
        const fits = used < 20 && ++used
        const headers = {
          "x-ratelimit-limit-requests": "20",
          "x-ratelimit-remaining-requests": String(20 - used),
          "x-ratelimit-reset-requests": `${(window + 1) * 20_000 - at}ms`
        }
        return fits ? { _tag: "Reply", headers, delayMillis: 100 } : Fault.status(429, { headers })
      }
      const { requests, took, value } = yield* scenario([openai()], script, crowd(100, ask, 10))
      expect([answers(value), requests.length <= 115, took < 90_000]).toEqual([100, true, true])
    })
  )

  it.effect(
    "sends a call to the fallback, where it would wait over a second",
    virtually(function*() {
      const quota = Capacity.quota({ limit: 5 })
      const script = (request) => request.host.includes("groq") ? Fault.ok : quota(request)
      const { hosts, took } = yield* scenario([openai(), groq()], script, crowd(10, ask, 1))
      expect([hosts.join(" "), took]).toEqual([`${"openai ".repeat(5)}${"groq ".repeat(5)}`.trim(), 0])
    })
  )
})

describe("a queue", () => {
  it("serves tenants in turn and each in order, within its bound, as a plain model does", () => {
    const command = fc.oneof(
      fc.tuple(fc.constant("add"), fc.constantFrom("a", "a", "b", "c")),
      fc.constant(["grant"]),
      fc.tuple(fc.constant("remove"), fc.nat())
    )
    fc.assert(
      fc.property(fc.array(command, { maxLength: 80, size: "max" }), (commands) => {
        const queue = new FairQueue(6)
        let [model, turns] = [[], []]
        const own = (tenant) => model.filter(({ request }) => request.tenant === tenant)
        for (const [order, [what, argument]] of commands.entries()) {
          let gone
          if (what === "add") {
            const waiter = { request: { tenant: argument, wake() {} }, order, state: "Idle" }
            const most = Math.max(0, ...turns.map((tenant) => own(tenant).length))
            gone = queue.add(waiter)
            if (model.length < 6) expect(gone).toBeUndefined()
            else if (most <= own(argument).length + 1) expect(gone).toBe(waiter)
            else expect([own(gone.request.tenant).length, own(gone.request.tenant).at(-1)]).toEqual([most, gone])
            model.push(waiter)
            if (!turns.includes(argument)) turns.push(argument)
          } else if (model.length > 0 && what === "remove") queue.remove(gone = model[argument % model.length])
          else if (model.length > 0) {
            expect(queue.turn).toEqual(own(turns[0]))
            queue.grant(gone = queue.turn[0])
            turns.push(turns.shift())
          }
          model = model.filter((waiter) => waiter !== gone)
          turns = turns.filter((tenant) => own(tenant).length > 0)
          expect(queue.size).toBe(model.length)
        }
      }),
      { seed: 1, numRuns: 200 }
    )
  })
})
