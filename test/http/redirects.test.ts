import { FetchHttpClient, HttpClient } from "@effect/platform"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { Llm } from "effect-resilience"
import { NodeTransport } from "effect-resilience/node"
import { Fault, FaultServer } from "effect-resilience/testing"
import { Agent } from "undici"
import { anthropic, ask } from "../support/chain.js"
import { quiet } from "../support/time.js"

const chainOver = (server, middleware, transport = FetchHttpClient.layer) => (program) =>
  quiet(Effect.provide(
    program,
    Llm.fallback([anthropic({ baseUrl: server.url })], { retry: false }).pipe(
      Layer.provide(Layer.effect(HttpClient.HttpClient, Effect.map(HttpClient.HttpClient, middleware))),
      Layer.provide(transport)
    )
  ))

const redirecting = (status) =>
  Effect.gen(function*() {
    const elsewhere = yield* FaultServer.make([])
    return {
      elsewhere,
      server: yield* FaultServer.make([Fault.status(status, { headers: { location: elsewhere.url } })])
    }
  })

const providing = (tag, service) => HttpClient.transform(Effect.provideService(tag, service))
const plainFetch = (url, init) => fetch(url, init)

describe("a chain over FetchHttpClient", () => {
  it.scopedLive("sends the provider only its own request's headers, and runs middleware once", () =>
    Effect.gen(function*() {
      const [tokens, server] = yield* Effect.all([FaultServer.make([]), FaultServer.make([])])
      const login = (client) =>
        HttpClient.transform(
          client,
          (send) => Effect.zipRight(client.post(tokens.url, { headers: { "x-client-secret": "canary" } }), send)
        )
      yield* Effect.zipRight(ask, ask).pipe(chainOver(server, login))
      expect((yield* server.requests).map(({ headers }) => headers["x-client-secret"])).toEqual([undefined, undefined])
      expect(yield* tokens.requests).toHaveLength(2)
    }))

  for (const [what, middleware] of Object.entries({
    "provides its own Fetch": providing(FetchHttpClient.Fetch, plainFetch),
    "provides a RequestInit that follows": providing(FetchHttpClient.RequestInit, { redirect: "follow" }),
    "follows redirects itself": HttpClient.followRedirects(),
    "sends from another fiber": (client) =>
      HttpClient.make((request) =>
        Effect.fromFiberEffect(Effect.forkDaemon(providing(FetchHttpClient.Fetch, plainFetch)(client).execute(request)))
      )
  })) {
    it.scopedLive(`sends no key after a redirect when middleware ${what}`, () =>
      Effect.forEach([302, 307], (status) =>
        Effect.gen(function*() {
          const { elsewhere, server } = yield* redirecting(status)
          const error = yield* Effect.flip(ask).pipe(chainOver(server, middleware))
          expect([error.reason, error.status, yield* elsewhere.requests]).toEqual(["InvalidRequest", status, []])
          expect(error.message).toContain(`redirects to ${elsewhere.url}`)
        })))
  }

  it.scopedLive("sends no key after a redirect when middleware answered the first call from a cache", () =>
    Effect.gen(function*() {
      const { elsewhere, server } = yield* redirecting(302)
      const healthy = yield* FaultServer.make([])
      const cache = [
        yield* HttpClient.post(`${healthy.url}/v1/messages`).pipe(Effect.provide(FetchHttpClient.layer))
      ]
      const cached = HttpClient.transform((send) => cache.length > 0 ? Effect.succeed(cache.pop()) : send)
      const error = yield* Effect.zipRight(ask, Effect.flip(ask)).pipe(chainOver(server, cached))
      expect([error.reason, yield* elsewhere.requests]).toEqual(["InvalidRequest", []])
    }))

  it.scopedLive("is as safe as one over NodeTransport, whose middleware cannot follow a redirect either", () =>
    Effect.gen(function*() {
      const { elsewhere, server } = yield* redirecting(307)
      const error = yield* Effect.flip(ask).pipe(chainOver(server, HttpClient.followRedirects(), NodeTransport.layer))
      expect([error.reason, yield* elsewhere.requests]).toEqual(["InvalidRequest", []])
    }))

  it.scopedLive("keeps the Fetch and the RequestInit that the client was built with", () =>
    Effect.gen(function*() {
      const { elsewhere, server } = yield* redirecting(302)
      const used = []
      const dispatcher = new Agent().compose((dispatch) => (...args) => (used.push("dispatcher"), dispatch(...args)))
      const built = Layer.provide(FetchHttpClient.layer, [
        Layer.succeed(FetchHttpClient.RequestInit, { dispatcher, headers: { "x-team": "a" }, redirect: "follow" }),
        Layer.succeed(FetchHttpClient.Fetch, (url, init) => (used.push("fetch"), fetch(url, init)))
      ])
      yield* Effect.flip(ask).pipe(chainOver(server, (client) => client, built))
      expect([used, (yield* server.requests)[0].headers["x-team"], yield* elsewhere.requests]).toEqual([
        ["fetch", "dispatcher"],
        "a",
        []
      ])
    }))

  it.scopedLive("leaves the caller's other requests to follow redirects", () =>
    Effect.gen(function*() {
      const { elsewhere, server } = yield* redirecting(302)
      yield* Effect.zipRight(Effect.flip(ask), Effect.provide(HttpClient.get(server.url), FetchHttpClient.layer)).pipe(
        chainOver(server, (client) => client)
      )
      expect(yield* elsewhere.requests).toHaveLength(1)
    }))
})
