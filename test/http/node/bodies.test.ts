import { FetchHttpClient, HttpBody, HttpClient } from "@effect/platform"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Stream } from "effect"
import { Http } from "effect-resilience"
import { NodeTransport } from "effect-resilience/node"
import { createServer } from "node:http"
import { buffer } from "node:stream/consumers"
import { brotliCompressSync, deflateRawSync, deflateSync, gzipSync } from "node:zlib"
import { listening } from "../../support/sockets.js"

const serve = (handler) => Effect.map(listening(createServer(handler)), ({ port }) => `http://127.0.0.1:${port}`)
const textOf = (call, layer = NodeTransport.layer) => Effect.provide(Effect.flatMap(call, ({ text }) => text), layer)

const form = new FormData()
form.set("field", "é")
form.set("file", new Blob(["abc"], { type: "text/csv" }), "a.csv")
const bytes = Uint8Array.from([104, 105, 106, 107])

describe("NodeTransport's requests", () => {
  it.scopedLive("carry every body as FetchHttpClient's do", () =>
    Effect.gen(function*() {
      const url = yield* serve(async (request, response) => {
        const { "content-length": length, "content-type": type = "" } = request.headers
        const seen = JSON.stringify([type, length, (await buffer(request)).toString()])
        response.end(seen.replaceAll(type.split("boundary=")[1] ?? "\0", "BOUNDARY"))
      })
      const raw = ["é", "", bytes, bytes.buffer, new DataView(bytes.buffer, 1, 2), new Uint16Array(bytes.buffer), form]
      for (const body of [
        HttpBody.empty,
        HttpBody.formData(form),
        HttpBody.urlParams([["a", "é"]]),
        HttpBody.stream(Stream.make(bytes, bytes)),
        HttpBody.raw("{}", { contentType: "application/json" }),
        HttpBody.raw("four", { contentLength: 9 }),
        ...[...raw, new URLSearchParams({ a: "é" }), new Blob([bytes], { type: "a/b" }), new Blob([]), null]
          .map((value) => HttpBody.raw(value))
      ]) {
        const call = HttpClient.post(url, { body })
        expect(yield* textOf(call)).toBe(yield* textOf(call, FetchHttpClient.layer))
      }
      expect(yield* textOf(HttpClient.post(url, { body: HttpBody.raw(new Blob([bytes]).stream()) }))).toContain("hijk")
    }))

  it.scopedLive("trim their headers as FetchHttpClient's do", () =>
    Effect.gen(function*() {
      const call = HttpClient.get(yield* serve(({ headers }, response) => response.end(headers.key)), {
        headers: { key: "\t a b\r\n" }
      })
      expect([yield* textOf(call), yield* textOf(call, FetchHttpClient.layer)]).toEqual(["a b", "a b"])
    }))

  it.scopedLive("have a User-Agent, which the caller can replace", () =>
    Effect.gen(function*() {
      const url = yield* serve(({ headers }, response) => response.end(headers["user-agent"]))
      expect([
        yield* textOf(HttpClient.get(url)),
        yield* textOf(HttpClient.get(url, { headers: { "User-Agent": "mine" } }))
      ]).toEqual(["effect-resilience", "mine"])
    }))
})

describe("a compressed response over NodeTransport", () => {
  const sending = (body, encoding = "gzip") =>
    serve((_, response) =>
      response.writeHead(200, { "content-encoding": encoding, "content-length": body.length }).end(body)
    )
  const guarded = (url, options) =>
    Effect.flatMap(
      Effect.flatMap(HttpClient.HttpClient, Http.protect({ retry: false, ...options })),
      (http) => http.get(url)
    )
  const text = "hello ".repeat(100_000)

  it.scopedLive("is decoded", () =>
    Effect.gen(function*() {
      for (const [encoding, compress] of [
        ["GZIP", gzipSync],
        ["deflate", deflateSync],
        ["br", brotliCompressSync],
        ["deflate", deflateRawSync],
        ["gzip, br", (text) => brotliCompressSync(gzipSync(text))]
      ]) {
        const url = yield* sending(compress(text), encoding)
        expect([yield* textOf(HttpClient.get(url)), yield* textOf(guarded(url)), yield* textOf(HttpClient.head(url))])
          .toEqual([text, text, ""])
      }
    }))

  it.scopedLive("is left as it came for a caller who asked for it", () =>
    Effect.gen(function*() {
      const response = yield* HttpClient.get(yield* sending(gzipSync(text)), { headers: { "accept-encoding": "gzip" } })
      expect(Buffer.from(yield* response.arrayBuffer)).toEqual(gzipSync(text))
    }).pipe(Effect.provide(NodeTransport.layer)))

  it.scopedLive("is held to the size limit once decoded", () =>
    Effect.gen(function*() {
      const small = yield* Effect.flip(textOf(guarded(yield* sending(gzipSync(text)), { maxBodyBytes: 10_000 })))
      const bare = yield* Effect.flip(textOf(HttpClient.get(yield* sending(gzipSync(Buffer.alloc(33 * 2 ** 20))))))
      const bomb = gzipSync(gzipSync(Buffer.alloc(40 * 2 ** 20)))
      const flowing = yield* Effect.flip(textOf(guarded(yield* sending(bomb, "gzip, gzip"))))
      expect([small.message, bare.cause.message, flowing.cause.message]).toEqual([
        expect.stringContaining("longer than 10000 bytes"),
        expect.stringContaining(`longer than ${32 * 2 ** 20} bytes`),
        expect.stringContaining(`longer than ${32 * 2 ** 20} bytes`)
      ])
    }))

  it.scopedLive("fails when it is cut or damaged", () =>
    Effect.gen(function*() {
      for (const body of [gzipSync(text).subarray(0, 200), Buffer.from("not gzip")]) {
        expect((yield* Effect.flip(textOf(guarded(yield* sending(body))))).cause._tag).toBe("Transient")
      }
    }))
})
