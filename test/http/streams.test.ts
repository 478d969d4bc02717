/** Bodies that a guarded `HttpClient` does not hold in memory, in both directions. */
import { FetchHttpClient, HttpBody, HttpClient } from "@effect/platform"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Option, Stream } from "effect"
import { Http } from "effect-resilience"
import { NodeTransport } from "effect-resilience/node"
import { gate, inTurn, json, openStream, quick, serve } from "../interop/fetch/support.js"

describe.each([["NodeTransport", NodeTransport.layer], ["FetchHttpClient", FetchHttpClient.layer]])(
  "over %s",
  (_, transport) => {
    const run = (effect, options) =>
      Effect.runPromise(Effect.provide(effect, Layer.provide(Http.layer({ ...quick, ...options }), transport)))
    const put = (url, pieces, options) => {
      const body = HttpBody.stream(Stream.fromAsyncIterable(pieces, (error) => error))
      const call = HttpClient.put(url, { body, headers: { "x-kept": "1" } })
      return run(Effect.map(call, ({ status }) => status), options)
    }
    const once = async function*(between) {
      yield Buffer.from("ab")
      await between?.()
      yield Buffer.from("cd")
    }

    it("a stream that can be read once is sent again whole, unless it is longer than `maxBodyBytes`", async () => {
      for (const [maxBodyBytes, status, bodies] of [[4, 200, ["abcd1", "abcd1"]], [3, 503, ["abcd1"]]]) {
        const { seen, url } = await serve(inTurn(json(503, {}), json(200, {})))
        expect(await put(url, once(), { maxBodyBytes })).toBe(status)
        expect(seen.map(({ body, headers }) => body + headers["x-kept"])).toEqual(bodies)
      }
    })

    it("the piece that a failed attempt was waiting for goes to the next one", async () => {
      const retried = gate()
      const { seen, server, url } = await serve(json(200, {}))
      let count = 0
      server.on("request", ({ socket }) => count++ === 0 ? socket.resetAndDestroy() : retried.open())
      expect([await put(url, once(() => retried)), seen.map(({ body }) => String(body))]).toEqual([200, ["abcd"]])
    })

    it("a stream that fails never arrives as a shorter one", async () => {
      const { seen, url } = await serve(json(200, {}))
      const failing = () => Promise.reject(new Error("disk"))
      await expect(put(url, once(failing))).rejects.toThrow()
      expect(seen).toEqual([])
    })

    it.each(["text/plain", "application/octet-stream", "application/vnd.amazon.eventstream"])(
      "a response of %s flows before its end",
      async (type) => {
        const { url } = await serve((response) => openStream(response, type).write("first"))
        const first = await run(Effect.flatMap(HttpClient.get(url), ({ stream }) => Stream.runHead(stream)))
        expect(Buffer.from(Option.getOrThrow(first)).toString()).toBe("first")
      }
    )

    it.each([
      ["of a stated length", { "content-length": 33 * 2 ** 20 }],
      ["of JSON", { "content-type": "application/json" }]
    ])("a download %s comes whole past 32 MiB", async (_, headers) => {
      const body = Buffer.alloc(33 * 2 ** 20, "abcdefg")
      const { seen, url } = await serve((response) => response.writeHead(200, headers).end(body))
      const got = await run(Effect.flatMap(HttpClient.get(url), ({ arrayBuffer }) => arrayBuffer))
      expect([body.equals(Buffer.from(got)), seen.length]).toEqual([true, 1])
    })
  }
)
