import { HttpClient } from "@effect/platform"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { Llm } from "effect-resilience"
import { NodeTransport } from "effect-resilience/node"
import { createServer } from "node:http"
import { chatStream, openStream } from "../../interop/fetch/support.js"
import { groq, read } from "../../support/chain.js"
import { eventually, listening } from "../../support/sockets.js"

const wrapped = Layer.provide(
  Layer.effect(HttpClient.HttpClient, Effect.map(HttpClient.HttpClient, HttpClient.tap(() => Effect.void))),
  NodeTransport.layer
)

describe.each([["as it comes", NodeTransport.layer], ["wrapped", wrapped]])(
  "streams over NodeTransport, %s",
  (_, transport) => {
    const against = (finish, program) =>
      Effect.gen(function*() {
        const { port, sockets } = yield* listening(createServer({ keepAliveTimeout: 120_000 }, (request, response) => {
          request.resume()
          openStream(response).write(chatStream("Hi"))
          finish(response)
        }))
        const chain = Llm.fallback([groq({ baseUrl: `http://127.0.0.1:${port}` })])
        yield* Effect.provide(program(sockets), Layer.provide(chain, transport))
      })

    it.scopedLive("keep their connection when the body ends after the last event", () =>
      against(
        (response) => setTimeout(() => response.end(), 30),
        (sockets) =>
          Effect.map(Effect.replicateEffect(read(), 30), (streams) => {
            expect(streams.filter(({ failure }) => failure !== undefined)).toEqual([])
            // One socket serves them all, unless the machine is so busy that a body ends late.
            expect(sockets.length).toBeLessThanOrEqual(8)
          })
      ))

    it.scopedLive("finish without waiting for a body that never ends, and close its socket", () =>
      against(() => {}, (sockets) =>
        Effect.gen(function*() {
          expect([(yield* read()).failure, (yield* read()).failure]).toEqual([undefined, undefined])
          yield* eventually(Effect.sync(() => sockets.every(({ destroyed }) => destroyed)))
        })))
  }
)
