import { FetchHttpClient, HttpBody, HttpClient } from "@effect/platform"
import { NodeHttpClient } from "@effect/platform-node"
import { afterEach, describe, expect, it, vi } from "@effect/vitest"
import { Effect, Layer, Stream } from "effect"
import { Llm } from "effect-resilience"
import { NodeTransport } from "effect-resilience/node"
import { Fault, FaultServer } from "effect-resilience/testing"
import * as Http from "node:http"
import * as Net from "node:net"
import { anthropic, ask, groq, read } from "../support/chain.js"
import { eventually, freePort, listening } from "../support/sockets.js"
import { quiet } from "../support/time.js"

const through = (providers, options = {}, transport = NodeTransport.layer) => (program) =>
  quiet(Effect.provide(program, Layer.provide(Llm.fallback(providers, { retry: false, ...options }), transport)))

const allClosed = (server) => eventually(Effect.map(server.requests, (requests) => requests.every(({ open }) => !open)))

describe.each([
  ["NodeTransport", NodeTransport.layer],
  [
    "NodeTransport, wrapped",
    Layer.provide(
      Layer.effect(HttpClient.HttpClient, Effect.map(HttpClient.HttpClient, HttpClient.tap(() => Effect.void))),
      NodeTransport.layer
    )
  ],
  ["fetch", FetchHttpClient.layer],
  ["undici", NodeHttpClient.layerUndici],
  ["node:http", NodeHttpClient.layer]
])("over %s", (_, transport) => {
  it.scopedLive("a failing primary hands over to a healthy fallback", () =>
    Effect.gen(function*() {
      const [primary, secondary] = yield* Effect.all([
        FaultServer.make([Fault.status(503), Fault.reset, Fault.cut(), Fault.html]),
        FaultServer.make([Fault.reply("Hi")])
      ])
      const result = yield* ask.pipe(
        through(
          [anthropic({ baseUrl: primary.url }), groq({ baseUrl: secondary.url })],
          { retry: { baseDelay: 1 } },
          transport
        )
      )
      expect([result.text, result.attempts.map(({ reason }) => reason)]).toEqual(["Hi", [
        "Overloaded",
        "Network",
        "Network",
        "BadGateway",
        undefined
      ]])
    }))

  for (const [fault, phase] of [
    [Fault.silence, "firstByte"],
    [Fault.stall(), "idle"],
    [Fault.keepAlive({ every: 20 }), "content"],
    [Fault.silence, "attempt"]
  ]) {
    it.scopedLive(`the ${phase} limit ends an attempt and closes its socket`, () =>
      Effect.gen(function*() {
        const server = yield* FaultServer.make([fault])
        const error = yield* Effect.flip(ask).pipe(
          Effect.zipLeft(allClosed(server)),
          through([groq({ baseUrl: server.url })], { timeout: { [phase]: 300 } }, transport)
        )
        expect(error).toMatchObject({ reason: "Timeout", phase })
      }))
  }

  it.scopedLive("a stream that is cut fails, and one that is left closes its socket", () =>
    Effect.gen(function*() {
      const server = yield* FaultServer.make([Fault.close(), Fault.stall()])
      const { failure } = yield* read().pipe(
        Effect.zipLeft(Stream.runHead(Llm.streamText({ prompt: "Hi" }))),
        Effect.zipLeft(allClosed(server)),
        through([anthropic({ baseUrl: server.url })], {}, transport)
      )
      expect(failure).toMatchObject({ reason: "Network", partial: "Hello " })
    }))

  it.scopedLive("a redirect is not followed", () =>
    Effect.gen(function*() {
      const elsewhere = yield* FaultServer.make([])
      const server = yield* FaultServer.make([Fault.status(302, { headers: { location: elsewhere.url } })])
      const error = yield* Effect.flip(ask).pipe(through([anthropic({ baseUrl: server.url })], {}, transport))
      expect([error.reason, yield* elsewhere.requests]).toEqual(["InvalidRequest", []])
    }))
})

describe("NodeTransport", () => {
  afterEach(() => vi.unstubAllEnvs())

  it.scopedLive("tells a handshake that never ends from a slow answer, and closes it", () =>
    Effect.gen(function*() {
      const { port, sockets } = yield* listening(Net.createServer((socket) => socket.resume()))
      const error = yield* Effect.flip(ask).pipe(
        Effect.zipLeft(eventually(Effect.sync(() => sockets[0]?.destroyed))),
        through([groq({ baseUrl: `https://127.0.0.1:${port}` })], { timeout: { connect: 200 } })
      )
      expect([error.phase, error.message]).toEqual([
        "connect",
        expect.stringContaining("no connection to groq within 200 ms")
      ])
    }))

  it.live("keeps the code of a refused connection", () =>
    Effect.gen(function*() {
      const error = yield* Effect.flip(ask).pipe(through([groq({ baseUrl: `http://127.0.0.1:${yield* freePort}` })]))
      expect(error).toMatchObject({ reason: "Network", code: "ECONNREFUSED", phase: "connect" })
    }))

  it.scopedLive("reuses connections, and sends every kind of body", () =>
    Effect.gen(function*() {
      const { port, sockets } = yield* listening(
        Http.createServer((request, response) => request.pipe(response.setHeader("set-cookie", ["a=1", "b=2"])))
      )
      const form = new FormData()
      form.set("field", "form")
      const bodies = [
        HttpBody.text("text"),
        HttpBody.stream(Stream.encodeText(Stream.make("str", "eam"))),
        HttpBody.formData(form),
        HttpBody.text("x".repeat(3e6))
      ]
      const echoes = yield* Effect.forEach(bodies, (body) =>
        HttpClient.post(`http://127.0.0.1:${port}`, { body }).pipe(
          Effect.tap(({ cookies }) =>
            expect(Object.values(cookies.cookies).map(({ name }) => name)).toEqual(["a", "b"])
          ),
          Effect.flatMap(({ text }) => text),
          Effect.delay(20)
        ))
      expect([echoes[0], echoes[1], echoes[2].includes("name=\"field\""), echoes[3].length, sockets.length]).toEqual([
        "text",
        "stream",
        true,
        3e6,
        1
      ])
    }).pipe(Effect.provide(NodeTransport.layer)))

  it.scopedLive("honours HTTPS_PROXY and NO_PROXY", () =>
    Effect.gen(function*() {
      const tunnels = []
      const proxy = yield* listening(
        Http.createServer().on(
          "connect",
          (request, socket) => (tunnels.push(request.url), socket.end("HTTP/1.1 407 No\r\n\r\n"))
        )
      )
      const target = `127.0.0.1:${yield* freePort}`
      const attempt = (noProxy) => {
        for (const name of ["https_proxy", "HTTPS_PROXY"]) vi.stubEnv(name, `http://127.0.0.1:${proxy.port}`)
        for (const name of ["no_proxy", "NO_PROXY"]) vi.stubEnv(name, noProxy)
        return Effect.flip(ask).pipe(through([groq({ baseUrl: `https://${target}` })]))
      }
      expect([(yield* attempt("")).reason, (yield* attempt("127.0.0.1")).code, tunnels]).toEqual([
        "Auth",
        "ECONNREFUSED",
        [target]
      ])
    }))
})
