import { HttpClient, HttpClientResponse } from "@effect/platform"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Stream } from "effect"
import { Deadline, Http, Llm } from "effect-resilience"
import { ScriptedClient } from "effect-resilience/testing"
import { ask, groq } from "../support/chain.js"
import { hang, now, observed, virtually } from "../support/time.js"

/** The first request gets `status` with a wait of 30 seconds after `delay`, and by default a body that never comes. */
const stalling = (status, delay = 0, body = Stream.fromEffect(hang)) =>
  Effect.gen(function*() {
    const healthy = yield* ScriptedClient.make([])
    const times = []
    const stalled = (request) =>
      Object.create(
        HttpClientResponse.fromWeb(request, new Response(null, { status, headers: { "retry-after": "30" } })),
        {
          stream: { value: body }
        }
      )
    const client = HttpClient.make((request) =>
      Effect.flatMap(
        now,
        (time) =>
          times.push(time) === 1
            ? Effect.delay(Effect.succeed(stalled(request)), delay)
            : healthy.client.execute(request)
      )
    )
    return { client, times }
  })

const callers = {
  "a guarded HttpClient": (client, options) =>
    Effect.map(Http.protect(client, options), (guarded) => guarded.get("https://shop.test")),
  "a chain": (client, options) =>
    Effect.map(
      Layer.build(Layer.provide(Llm.fallback([groq()], options), Layer.succeed(HttpClient.HttpClient, client))),
      (context) => Effect.provide(ask, context)
    )
}

describe.each(Object.entries(callers))("a wait in the headers of an error whose body stalls, for %s", (_, caller) => {
  it.effect(
    "holds back the retry after a timeout",
    virtually(function*() {
      const { client, times } = yield* stalling(429)
      yield* yield* caller(client, { timeout: { idle: "2 seconds" } })
      expect(times).toEqual([0, 32_000])
    })
  )

  it.effect(
    "holds back the next call after its caller has left",
    virtually(function*() {
      for (const leave of [Effect.timeout("2 seconds"), Deadline.within("2 seconds")]) {
        const { client, times } = yield* stalling(503)
        const call = yield* caller(client, {})
        yield* Effect.ignore(leave(call))
        yield* call
        expect(times.map((time) => time - times[0])).toEqual([0, 30_000])
      }
    })
  )

  it.effect(
    "holds back the hedge",
    virtually(function*() {
      const { client, times } = yield* stalling(429, 500)
      yield* yield* caller(client, { hedge: { delay: "1 second" } })
      expect(times).toEqual([0, 30_500])
    })
  )

  it.effect(
    "holds back its own retry where `hold` is off",
    virtually(function*() {
      const { client, times } = yield* stalling(429)
      yield* yield* caller(client, { timeout: { idle: "2 seconds" }, hold: false })
      expect(times).toEqual([0, 32_000])
    })
  )

  it.effect(
    "is judged by its status, so a 401 is not retried as a timeout",
    virtually(function*() {
      const { client, times } = yield* stalling(401)
      const { events } = yield* observed(yield* caller(client, { timeout: { idle: "2 seconds" } }))
      expect(events.filter(({ _tag }) => _tag === "Attempted").map(({ reason }) => reason)).toEqual(["Auth"])
      expect(times).toEqual([0])
    })
  )

  it.effect(
    "is dropped once the body shows that the fault was one request's own",
    virtually(function*() {
      const tooLarge = new TextEncoder().encode(JSON.stringify({ error: { code: "request_too_large" } }))
      const { client, times } = yield* stalling(429, 0, Stream.fromEffect(Effect.delay(Effect.succeed(tooLarge), 2000)))
      const call = yield* caller(client, {})
      yield* Effect.ignore(call)
      yield* call
      expect(times).toEqual([0, 2000])
    })
  )

  it.effect(
    "holds back nobody if the error cannot pass, or `hold` is off",
    virtually(function*() {
      for (const [status, options] of [[401, {}], [429, { hold: false }]]) {
        const { client, times } = yield* stalling(status)
        const call = yield* caller(client, options)
        yield* Effect.ignore(Effect.timeout(call, "2 seconds"))
        yield* call
        expect(times.map((time) => time - times[0])).toEqual([0, 2000])
      }
    })
  )
})
