import { HttpBody, HttpClient, HttpClientRequest } from "@effect/platform"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Stream } from "effect"
import { Http, Policy } from "effect-resilience"
import { Fault, ScriptedClient } from "effect-resilience/testing"
import { inspect } from "node:util"
import { observed, virtually } from "../support/time.js"

const url = "https://shop.test/orders"

const run = (script, use, options = {}) =>
  Effect.gen(function*() {
    const { client, requests } = yield* ScriptedClient.make(script)
    return { ...yield* observed(use(yield* Http.protect(client, options))), requests: yield* requests }
  })

describe("a guarded HttpClient", () => {
  it.effect(
    "retries a GET through a status, a reset and a cut body",
    virtually(function*() {
      const { requests, value } = yield* run(
        [Fault.status(503), Fault.reset, Fault.cut(), Fault.reply({ json: [1] })],
        (client) => Effect.flatMap(client.get(url), ({ json }) => json)
      )
      expect([value, requests.length]).toEqual([[1], 4])
    })
  )

  it.effect(
    "retries a POST only with an idempotency key, or if it never left",
    virtually(function*() {
      const count = (fault, headers = {}) =>
        Effect.map(run([fault], (client) => client.post(url, { headers })), ({ requests }) => requests.length)
      expect(
        yield* Effect.all(
          [Fault.status(503), Fault.reset, Fault.silence, Fault.refuse, Fault.unreachable].map((fault) => count(fault))
        )
      ).toEqual([1, 1, 1, 4, 4])
      expect(yield* count(Fault.reset, { "Idempotency-Key": "k" })).toBe(4)
    })
  )

  it.effect(
    "hedges no POST",
    virtually(function*() {
      expect((yield* run([Fault.delay(500)], (client) => client.post(url), { hedge: { delay: 1 } })).requests)
        .toHaveLength(1)
    })
  )

  it.effect(
    "hands back the last response as it is, which an outer policy does not retry",
    virtually(function*() {
      const { value } = yield* run(
        [Fault.status(404, { body: "gone" })],
        (client) =>
          Effect.tap(client.get(url), ({ status }) => expect(status).toBe(404)).pipe(Effect.flatMap(({ text }) => text))
      )
      expect(value).toBe("gone")
      const policy = yield* Policy.make()
      expect(
        (yield* run(
          [Fault.status(503)],
          (client) => Policy.protect(HttpClient.filterStatusOk(client).get(url), policy)
        )).requests
      ).toHaveLength(4)
    })
  )

  it.effect(
    "fails with the Failure as its cause, and with no key",
    virtually(function*() {
      const { error } = yield* run(
        [Fault.silence],
        (client) => client.get(`${url}?token=canary-1234`, { headers: { authorization: "Bearer canary-5678" } }),
        { timeout: "1 second" }
      )
      expect([error._tag, error.cause.reason, error.cause.attempts.length]).toEqual(["RequestError", "Timeout", 4])
      expect(inspect(error, { depth: 9 }) + JSON.stringify(error)).not.toContain("canary")
    })
  )

  it.effect(
    "keeps a breaker for each origin, and preprocesses once",
    virtually(function*() {
      const { client, requests } = yield* ScriptedClient.make({ "/bad": [Fault.status(500)] })
      const guarded = yield* HttpClient.mapRequest(client, HttpClientRequest.prependUrl("https://")).pipe(
        Http.protect({ retry: false, breaker: {} })
      )
      yield* Effect.replicateEffect(Effect.either(guarded.get("a.test/bad")), 9)
      expect([(yield* guarded.get("b.test/")).status, (yield* requests).length]).toEqual([200, 6])
    })
  )

  it.effect(
    "hands an event stream over as it comes, under the idle limit",
    virtually(function*() {
      const request = HttpClientRequest.post("https://x.test/chat/completions").pipe(
        HttpClientRequest.bodyUnsafeJson({ stream: true })
      )
      let pieces = 0
      const drain = (client) =>
        Effect.flatMap(
          client.execute(request),
          ({ stream }) => Stream.runForEach(stream, () => Effect.sync(() => pieces++))
        )
      const { error, requests, took } = yield* run([Fault.stall()], drain)
      expect([pieces > 0, error.cause.phase, took, requests[0].open]).toEqual([true, "idle", 120_000, false])
      const left = yield* run(
        [Fault.stall()],
        (client) => Effect.flatMap(client.execute(request), ({ stream }) => Stream.runHead(stream))
      )
      expect(left.requests[0].open).toBe(false)
      expect((yield* run([], drain)).error).toBeUndefined()
    })
  )

  it.effect(
    "fails a second reader of a stream that the first has left",
    virtually(function*() {
      const twice = (client) =>
        Effect.flatMap(client.get(url), ({ stream, text }) => Effect.zipRight(Stream.runHead(stream), text))
      const { error } = yield* run([Fault.stall()], twice, { stream: () => true })
      expect(error.cause.message).toContain("closed by an earlier reader")
    })
  )

  it.effect(
    "fails on a body past its limit",
    virtually(function*() {
      expect(
        (yield* run([Fault.reply("x".repeat(99))], (client) => client.get(url), { maxBodyBytes: 10 })).error.message
      ).toContain("maxBodyBytes")
    })
  )

  it.effect(
    "takes a 402 for an empty quota only from a model, and only for its key",
    virtually(function*() {
      const declined = Fault.status(402, { body: JSON.stringify({ error: { code: "card_declined" } }) })
      const sent = (path, body, keys) => {
        const post = (client, key) =>
          client.post(`https://x.test${path}`, { headers: { "x-api-key": key }, body: HttpBody.unsafeJson(body) })
        const inTurn = (client) => Effect.forEach(keys, (key) => Effect.either(post(client, key)))
        return Effect.map(run([declined, Fault.ok], inTurn), ({ requests }) => requests.length)
      }
      const chat = { model: "m", messages: [{ role: "user", content: "Hi" }] }
      expect([
        yield* sent("/v1/charges", { amount: 5 }, ["a", "a"]),
        yield* sent("/v1/chat/completions", chat, ["a", "a"]),
        yield* sent("/v1/chat/completions", chat, ["a", "b"])
      ]).toEqual([2, 1, 2])
    })
  )

  it.effect(
    "holds a stated wait against every request with that key, and no other",
    virtually(function*() {
      const requests = [[url, "one"], [`${url}/7`, "one"], [`${url}/8`, "two"]]
      const inTurn = (client) =>
        Effect.forEach(requests, ([to, key]) => Effect.either(client.get(to, { headers: { "x-api-key": key } })))
      const sent = yield* run([Fault.status(429, { retryAfter: "5 minutes" }), Fault.ok], inTurn)
      expect(sent.requests.map(({ url }) => url)).toEqual([url, `${url}/8`])
    })
  )

  it.effect(
    "hands back an error of any length",
    virtually(function*() {
      const body = "x".repeat(3_000_000)
      const { value } = yield* run(
        [Fault.status(400, { body })],
        (client) => Effect.flatMap(client.get(url), ({ text }) => text)
      )
      expect(value.length).toBe(body.length)
    })
  )

  it.effect(
    "waits out an outage only if it is given patience",
    virtually(function*() {
      const statusWith = (options) => {
        const twice = (client) => Effect.zipRight(client.get(url), client.get(url))
        const guards = { retry: false, breaker: { consecutiveFailures: 1 }, ...options }
        return Effect.map(
          run([Fault.status(503), Fault.ok], twice, guards),
          ({ error, value }) => value?.status ?? error.cause.reason
        )
      }
      expect([yield* statusWith({}), yield* statusWith({ patience: "30 seconds", adaptive: {} })]).toEqual([
        "CircuitOpen",
        200
      ])
    })
  )
})
