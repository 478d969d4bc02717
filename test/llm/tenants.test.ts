import { describe, expect, it } from "@effect/vitest"
import { Config, ConfigProvider, Duration, Effect, Metric, Redacted, Stream } from "effect"
import { ApiKey, Llm, Provider } from "effect-resilience"
import { Capacity, Fault } from "effect-resilience/testing"
import { anthropic, ask, dialects, groq, openai, scenario } from "../support/chain.js"
import { failure, hang, now, observed, virtually } from "../support/time.js"

const crowd = (count, effect, concurrency = count) => Effect.replicateEffect(observed(effect), count, { concurrency })
const answers = (outcomes) => outcomes.filter(({ error }) => error === undefined).length
const as = (tenant, effect = ask) => Llm.withOptions(effect, { tenant })
const byTenant = { apiKey: ({ tenant }) => Redacted.make(`secret-of-${tenant}`) }
const keyOf = ({ headers }) => headers["x-api-key"] ?? headers.authorization.slice(7)

describe("options for one call", () => {
  const options = {
    tenant: "acme",
    headers: { "X-Trace": "t1" },
    providers: { anthropic: { model: "haiku", headers: { "x-own": "a" }, body: { service_tier: "auto" } } }
  }
  const lastPart = Effect.map(
    Stream.runLast(Llm.streamText({ prompt: "Hi" }).pipe(Llm.withOptions(options))),
    (o) => o.value
  )

  for (const [kind, call] of [["an effect", Llm.withOptions(ask, options)], ["a stream", lastPart]]) {
    it.effect(
      `reach only their provider and their call, in ${kind}`,
      virtually(function*() {
        const script = [Fault.ok, Fault.status(503), Fault.ok]
        const { events, requests, value } = yield* scenario(
          [anthropic(), groq()],
          script,
          Effect.all([call, call, ask]),
          { retry: false }
        )
        expect(
          requests.map(({ body, headers }) => [body.model, headers["x-trace"], headers["x-own"], body.service_tier])
        ).toEqual([
          ["haiku", "t1", "a", "auto"],
          ["haiku", "t1", "a", "auto"],
          ["llama", "t1", undefined, undefined],
          ["claude", undefined, undefined, undefined]
        ])
        expect([value.map(({ model }) => model), events[0].tenant, events.at(-1).tenant])
          .toEqual([["haiku", "llama", "claude"], "acme", undefined])
      })
    )
  }

  it.effect(
    "do not leak to a stream's reader, and add up when nested",
    virtually(function*() {
      const stream = Llm.withOptions(Llm.streamText({ prompt: "Hi" }), { tenant: "inner", headers: { b: "2" } })
      const program = Llm.withOptions(Stream.runForEach(Stream.take(stream, 1), () => ask), {
        tenant: "outer",
        headers: { a: "1" }
      })
      const { requests } = yield* scenario([groq(byTenant)], [], program)
      expect(requests.map((request) => [keyOf(request), request.headers.a, request.headers.b]))
        .toEqual([["secret-of-inner", "1", "2"], ["secret-of-outer", "1", undefined]])
    })
  )

  it.effect(
    "shorten the deadline, and never lengthen it",
    virtually(function*() {
      for (const [deadline, took] of [[2000, 2000], [60_000, 10_000]]) {
        const outcome = yield* scenario([groq()], [Fault.silence], Llm.withOptions(ask, { deadline }), {
          deadline: 10_000
        })
        expect([outcome.took, outcome.error.phase, outcome.error.attempts.length]).toEqual([took, "deadline", 1])
      }
    })
  )

  it.effect(
    "that cannot be followed fail the call, name the cause and send nothing",
    virtually(function*() {
      const own = Provider.layer({ name: "own", generate: () => Effect.succeed("Hi") })
      for (const [bad, words] of [
        [{ tenant: " " }, "tenant must be"],
        [{ tenant: "a\nb" }, "control character"],
        [{ headers: { a: "x\r\nb: hunter2" } }, "line break"],
        [{ headers: { "a b": "x" } }, "header's name"],
        [{ headers: { Host: "evil.test" } }, "header's name"],
        [{ providers: { grok: {} } }, `"groq", "own"`],
        [{ providers: { groq: { modle: "x" } } }, "modle"],
        [{ providers: { groq: { body: { n: 1n } } } }, "BigInt"],
        [{ providers: { own: { model: "x" } } }, "takes no model"]
      ]) {
        const { error, requests } = yield* scenario([groq(), own], [], Llm.withOptions(ask, bad))
        expect([error.reason, requests, error.message]).toEqual(["InvalidRequest", [], expect.stringContaining(words)])
        expect(error.message).not.toContain("hunter2")
      }
    })
  )
})

describe("a key that varies", () => {
  for (const [name, provider] of dialects) {
    it.effect(
      `is read once for each attempt, and every one is kept out of errors, on ${name}`,
      virtually(function*() {
        const used = []
        const apiKey = Effect.sync(() => Redacted.make(used[used.length] = `rotating${used.length}word`))
        const script = () => Fault.status(500, { body: { error: { message: `Saw ${used.join(" and ")}` } } })
        const { error, events, requests } = yield* scenario([provider({ apiKey })], script)
        expect([requests.map(keyOf), used.length]).toEqual([used, 4])
        expect(JSON.stringify([error, error.message, events])).not.toContain("rotating")
      })
    )
  }

  it.effect(
    "can be a Config",
    virtually(function*() {
      const run = scenario([groq({ apiKey: Config.redacted("KEY") })], [])
      const { requests } = yield* Effect.withConfigProvider(run, ConfigProvider.fromJson({ KEY: "k1" }))
      expect(requests.map(keyOf)).toEqual(["k1"])
    })
  )

  it.effect(
    "that is unusable is a typed failure of that tenant's call alone",
    virtually(function*() {
      const keys = {
        blank: Redacted.make(" "),
        broken: Redacted.make("a\nhunter2"),
        missing: Redacted.make(undefined),
        nothing: undefined,
        failing: Effect.fail(new Error("no such row")),
        good: Redacted.make("k")
      }
      const program = Effect.forEach(Object.keys(keys), (tenant) => crowd(5, as(tenant)))
      const { requests, value } = yield* scenario([groq({ apiKey: ({ tenant }) => keys[tenant] })], [], program)
      expect(value.map(([{ error }]) => error?.reason)).toEqual([...Array(5).fill("Auth"), undefined])
      expect([requests.length, value[4][0].error.message, JSON.stringify(value).includes("hunter2")])
        .toEqual([5, expect.stringContaining("no such row"), false])
    })
  )

  it.effect(
    "whose source is down is retried, is not held against the provider, and cannot outlast the deadline",
    virtually(function*() {
      const apiKey = Effect.flatMap(
        now,
        (time) => time < 500 ? Effect.fail(failure("Network")) : Effect.succeed(Redacted.make("k"))
      )
      const { events, value } = yield* scenario([groq({ apiKey })], [], crowd(20, ask))
      expect([answers(value), events.filter(({ _tag }) => _tag === "BreakerChanged")]).toEqual([20, []])
      expect(yield* scenario([groq({ apiKey: hang })], [], ask, { deadline: 3000 })).toMatchObject({
        took: 3000,
        error: { reason: "Timeout" }
      })
    })
  )

  it.effect(
    "is not sent again after a 401 if it has not changed",
    virtually(function*() {
      expect((yield* scenario([groq(byTenant)], [Fault.status(401)], as("a"))).requests).toHaveLength(1)
    })
  )
})

describe("a token that expires", () => {
  const source = (fail = () => false) =>
    Effect.gen(function*() {
      const fetched = []
      const fetch = Effect.flatMap(Effect.delay(now, 100), (time) =>
        fail(time)
          ? Effect.fail(failure("ServerError"))
          : Effect.succeed({ token: Redacted.make(`token-${fetched.push(time)}`), expiresIn: "10 minutes" }))
      return { apiKey: yield* ApiKey.expiring(fetch), fetched }
    })

  it.effect(
    "is fetched once for a crowd, and again just before it expires",
    virtually(function*() {
      const { apiKey, fetched } = yield* source()
      const program = Effect.forEach([0, "8 minutes", "90 seconds"], (gap) => Effect.delay(crowd(50, ask), gap))
      const { requests } = yield* scenario([openai({ apiKey })], [], program)
      expect([fetched.length, requests.map(keyOf)]).toEqual([2, [
        ...Array(100).fill("token-1"),
        ...Array(50).fill("token-2")
      ]])
    })
  )

  it.effect(
    "gives up a sign-in that hangs, though calls overlap, and serves the old token while a renewal hangs",
    virtually(function*() {
      let signIns = 0
      const apiKey = yield* ApiKey.expiring(
        Effect.suspend(() =>
          ++signIns === 2 ? Effect.succeed({ token: Redacted.make("token-2"), expiresIn: "5 minutes" }) : Effect.never
        )
      )
      const after = (seconds) => Effect.delay(Effect.timed(Effect.either(ask)), seconds * 1000)
      const program = Effect.forEach([0, 10, 20, 280, 283], after, { concurrency: "unbounded" })
      const { value } = yield* scenario([openai({ apiKey })], [], program, {
        timeout: "15 seconds",
        retry: { maxAttempts: 4 }
      })
      expect(value.map(([, { right }]) => right !== undefined)).toEqual([false, false, true, true, true])
      expect(value.slice(3).map(([took]) => Duration.toSeconds(took))).toEqual([1, 0])
    })
  )

  it.effect(
    "is renewed once for all after a 401, however late the 401s come, and each call is retried once",
    virtually(function*() {
      const { apiKey, fetched } = yield* source()
      const script = (request, index) =>
        keyOf(request) === "token-1" ? Fault.delay(index * 20, Fault.status(401)) : Fault.ok
      const { value } = yield* scenario([openai({ apiKey })], script, crowd(50, ask))
      expect([answers(value), fetched.length, value[0].value.repaired]).toEqual([50, 2, false])
      const { error, requests } = yield* scenario([openai({ apiKey })], [Fault.status(401)])
      expect([error.reason, requests.map(keyOf)]).toEqual(["Auth", ["token-2", "token-3"]])
    })
  )

  it.effect(
    "serves on while its renewal fails, until it has expired",
    virtually(function*() {
      const { apiKey } = yield* source((time) => time > 1000)
      const tokens = yield* Effect.forEach(
        [0, "570 seconds", "1 minute"],
        (gap) => Effect.delay(Effect.isSuccess(apiKey), gap)
      )
      expect(tokens).toEqual([true, true, false])
    })
  )
})

describe("state by key and model", () => {
  const faults = [
    Fault.error("QuotaExhausted"),
    Fault.status(429),
    Fault.status(429, { retryAfter: "30 seconds" }),
    Fault.status(429, { retryAfter: "12 hours" }),
    Fault.status(401)
  ]
  for (const fault of faults) {
    it.effect(
      `keeps ${Fault.describe(fault)} from another key, and from another model`,
      virtually(function*() {
        const big = Llm.withOptions(ask, { providers: { groq: { model: "big" } } })
        for (const [provider, struck, other, isStruck] of [
          [groq(byTenant), as("a"), as("b"), (request) => keyOf(request) === "secret-of-a"],
          [groq(), big, ask, ({ body }) => body.model === "big"],
          [groq(), ask, big, ({ body }) => body.model !== "big"]
        ]) {
          const program = Effect.zipRight(Effect.fork(crowd(50, struck)), Effect.delay(crowd(50, other), 500))
          const { value } = yield* scenario([provider], (request) => isStruck(request) ? fault : Fault.ok, program)
          expect(value.map(({ error, took }) => [error, took])).toEqual(Array.from(value, () => [undefined, 0]))
        }
      })
    )
  }

  it.effect(
    "holds back two tenants that share a key",
    virtually(function*() {
      const provider = groq({ apiKey: () => Redacted.make("shared") })
      const program = Effect.all([observed(as("a")), observed(as("b"))])
      expect((yield* scenario([provider], [Fault.error("QuotaExhausted")], program)).requests).toHaveLength(1)
    })
  )

  it.effect(
    "learns an outage of the host once for all",
    virtually(function*() {
      const program = Effect.forEach(Array(200).keys(), (index) => Effect.delay(as(`t${index}`), index * 30), {
        concurrency: "unbounded"
      })
      const { hosts } = yield* scenario([anthropic(byTenant), groq()], { anthropic: [Fault.status(503)] }, program)
      expect(hosts.filter((host) => host === "anthropic").length).toBeLessThanOrEqual(8)
    })
  )

  it.effect(
    "learns the capacity of a host that many tenants fill",
    virtually(function*() {
      const program = Effect.forEach(Array(300).keys(), (index) => observed(as(`t${index}`)), { concurrency: 100 })
      const script = Capacity.slots({ slots: 10, latency: 500, refusal: Fault.status(503) })
      expect(answers((yield* scenario([groq(byTenant)], script, program)).value)).toBe(300)
    })
  )

  it.effect(
    "is bounded, and holds no key",
    virtually(function*() {
      const program = Effect.gen(function*() {
        const { partitions } = (yield* Llm.Llm).policies[0].settings
        yield* as("a")
        const kept = [...partitions.keyed.keys()]
        for (let index = 0; index < 10_500; index++) partitions.get(String(index))
        return [kept, partitions.keyed.size]
      })
      expect((yield* scenario([groq(byTenant)], [], program)).value).toEqual([
        [expect.stringMatching(/^[\da-f]{24}$/)],
        10_000
      ])
    })
  )

  it.effect(
    "gives health and metrics by tenant, in a bounded number of series",
    virtually(function*() {
      const script = (request) => keyOf(request) === "secret-of-poor" ? Fault.error("QuotaExhausted") : Fault.ok
      const tenants = ["poor", ...Array.from({ length: 150 }, (_, index) => `m${index}`)]
      const program = Effect.zipRight(
        Effect.forEach(tenants, (tenant) => observed(as(tenant))),
        Effect.forEach(["poor", "m1", "new"], (tenant) => as(tenant, Llm.health))
      )
      const { value } = yield* scenario([groq({ ...byTenant, name: "metered" })], script, program)
      expect(value.map(([{ state }]) => state)).toEqual(["Rejected", "Healthy", "Healthy"])
      const labels = (yield* Metric.snapshot).flatMap(({ metricKey }) =>
        metricKey.tags.filter(({ key }) => key === "tenant")
      )
      expect([new Set(labels.map(({ value }) => value)).size, labels.some(({ value }) => value === "other")]).toEqual([
        101,
        true
      ])
    })
  )
})

describe("in a queue, a tenant with 300 calls does not starve one with 5", () => {
  const queues = {
    "the learned limit": [{}, () => Capacity.slots({ slots: 5, latency: 1000 })],
    "a quota": [{}, () => Capacity.quota({ limit: 5, per: 1000 })],
    "a bulkhead": [{ bulkhead: { maxConcurrent: 5 } }, () => [Fault.delay(1000)]],
    "a rate limit": [{ rateLimit: { requests: 5, per: 1000, maxWait: 20_000 } }, () => []]
  }
  for (const [name, [options, script]] of Object.entries(queues)) {
    it.effect(
      name,
      virtually(function*() {
        const program = Effect.zipRight(Effect.fork(crowd(300, as("big"))), Effect.delay(crowd(5, as("small")), 2500))
        const { value } = yield* scenario([groq()], script(), program, options)
        expect([answers(value), Math.max(...value.map(({ took }) => took)) <= Duration.toMillis("4 seconds")]).toEqual([
          5,
          true
        ])
      })
    )
  }
})

describe("what a tenant's own data can hold", () => {
  it.effect(
    "fails that call with a typed error, and sends nothing",
    virtually(function*() {
      const keys = {}
      for (
        const [provider, program, reason, words] of [
          [openai({ apiKey: ({ tenant }) => keys[tenant].key }), ask, "Auth", "Its source failed"],
          [openai({ apiKey: async () => Redacted.make("key") }), ask, "Auth", "is a Promise"],
          [openai(), Llm.withOptions(ask, { deadline: 0 }), "Timeout", "deadline"],
          [openai(), Llm.withOptions(ask, { deadline: -5 }), "Timeout", "deadline"]
        ]
      ) {
        const { error, requests } = yield* scenario([provider], [], program)
        expect([error.reason, error.message, requests]).toEqual([reason, expect.stringContaining(words), []])
      }
    })
  )
})

describe("a fault that some tenants meet", () => {
  const apiKey = ({ tenant }) => Redacted.make(`key-${tenant}`)
  const answeredOf = (script, tenantOf, calls, gap, deadline) =>
    Effect.map(
      scenario(
        [openai({ apiKey })],
        script,
        Effect.forEach(
          Array(calls).keys(),
          (index) =>
            Effect.isSuccess(Llm.withOptions(ask, { tenant: tenantOf(index), deadline })).pipe(
              Effect.delay(index * gap)
            ),
          { concurrency: "unbounded" }
        )
      ),
      ({ value }) => value.filter((isAnswered, index) => isAnswered && tenantOf(index) === "y").length
    )

  it.effect(
    "does not throttle a third when two are overloaded",
    virtually(function*() {
      const full = () => Capacity.slots({ slots: 2, latency: 2000, refusal: Fault.status(503) })
      const scripts = { "key-x": full(), "key-z": full(), "key-y": () => Fault.delay(2000) }
      const script = (request) => scripts[keyOf(request)](request)
      expect(yield* answeredOf(script, (index) => "xzy"[index % 3], 90, 100, 8000)).toBe(30)
    })
  )

  it.effect(
    "does not hold back a quick one when a slow one's deadlines open the breaker",
    virtually(function*() {
      const script = (request) => Fault.delay(keyOf(request) === "key-y" ? 900 : 20_000)
      expect(yield* answeredOf(script, (index) => index % 14 === 13 ? "y" : "x", 140, 400, 1100)).toBe(10)
    })
  )
})
