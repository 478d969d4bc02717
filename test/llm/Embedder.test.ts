import { describe, expect, it } from "@effect/vitest"
import { Cause, Effect, Layer, Redacted } from "effect"
import { Embedder, Llm, OpenAi, Pool } from "effect-resilience"
import { Fault, ScriptedClient } from "effect-resilience/testing"
import { openai } from "../support/chain.js"
import { virtually } from "../support/time.js"

const test = (name, body) => it.effect(name, virtually(body))
const host = (name, options = {}) =>
  OpenAi.embedder({ name, model: "small", baseUrl: `https://${name}.test/v1`, ...options })
const run = (providers, script, program, options = {}) =>
  Effect.zipWith(Effect.either(program), ScriptedClient.requests, ({ left, right }, requests) => ({
    error: left,
    value: right,
    requests
  })).pipe(
    Effect.provide(Layer.provideMerge(Embedder.fallback(providers, options), ScriptedClient.layer(script)))
  )
const texts = (count, length = 1) => Array.from({ length: count }, (_, n) => `${n}`.padEnd(length, " word"))
const replying = (...data) => Fault.reply({ json: { data } })

describe("an Embedder", () => {
  test("batches to the vendor's limits, and keeps the order", function*() {
    const many = texts(5000)
    const script = (_, index) => Fault.delay(1000 - index * 100)
    const { requests, value } = yield* run(
      [host("east")],
      script,
      Effect.zip(Embedder.embed(many), Embedder.embed([many[4000]]))
    )
    expect(requests.map(({ body }) => body.input.length)).toEqual([2048, 2048, 904, 1])
    expect([value[0].vectors.length, value[0].vectors[4000]]).toEqual([5000, value[1].vectors[0]])
    const long = yield* run([host("east")], [], Embedder.embed(texts(60, 30_000)))
    expect(long.value.attempts.map(({ outcome }) => outcome)).toEqual(["Success", "Success"])
    expect(long.value.usage.inputTokens).toBe(450_000)
  })

  test("halves a batch that a provider finds too large", function*() {
    const saying = (message) => Fault.status(400, { body: { error: { message } } })
    const { vectors } = (yield* run([host("east")], [], Embedder.embed(texts(7)))).value
    for (const refusal of [
      Fault.status(413),
      saying("Too many tokens overall, split into more batches."),
      saying("total number of texts must be at most 2 - received 7")
    ]) {
      const script = ({ body }) => body.input.length > 2 ? refusal : Fault.ok
      expect((yield* run([host("east")], script, Embedder.embed(texts(7)))).value.vectors).toEqual(vectors)
    }
  })

  test("orders a reply by its indexes, and reads base64", function*() {
    const { value } = yield* run(
      [host("east")],
      [replying({ index: 1, embedding: [2] }, { index: 0, embedding: "AACAPw==" })],
      Embedder.embed(["a", "b"])
    )
    expect([value.vectors, value.usage.estimated]).toEqual([[[1], [2]], true])
  })

  test("falls back from a wrong count, length or number", function*() {
    const item = (index, embedding = [1, 2]) => ({ index, embedding })
    for (const bad of [
      replying(item(0)),
      replying(item(1), item(1)),
      replying(item(0), item(1, [1])),
      replying(item(0), item(1, [0, 0])),
      replying(item(0), item(1, [1, null])),
      replying(item(0, [1]), item(1, [1])),
      Fault.html
    ]) {
      const { value } = yield* run(
        [host("east", { dimensions: 2 }), host("west", { dimensions: 2 })],
        { east: [bad] },
        Embedder.embed(["a", "b"])
      )
      expect([value.provider, value.degraded, value.attempts[0].reason]).toEqual(["west", true, "BadGateway"])
    }
  })

  test("stands only on one model", function*() {
    const built = (...providers) =>
      Effect.map(Effect.flip(Effect.sandbox(run(providers, [], Effect.void))), (cause) => String(Cause.squash(cause)))
    expect(yield* built(host("a"), host("b", { model: "large" }))).toContain("cannot be compared")
    expect(yield* built(host("a"), host("b", { dimensions: 4 }))).toContain("at 4 dimensions")
    expect(yield* built(host("a"), host("b", { body: { dimensions: 4 } }))).toContain("at 4 dimensions")
    expect(yield* built(host("a"), host("b", { model: "acme/small" }), host("c", { model: "other/small" })))
      .toContain("cannot be compared")
    expect(yield* built(openai())).toContain("no embedding model")
    expect(
      (yield* run([host("a"), host("b", { model: "prod", sameAs: "openai/small" })], [], Embedder.embed([]))).value
        .vectors
    ).toEqual([])
  })

  test("takes pools and a key for each tenant, and refuses an empty text before any request", function*() {
    const apiKey = ({ tenant }) => Redacted.make(`key-${tenant}`)
    const pool = Pool.layer([host("east", { apiKey }), host("west", { apiKey })])
    const { requests, value } = yield* run(
      [pool],
      { east: [Fault.status(401)] },
      Llm.withOptions(Embedder.embed(["a"]), { tenant: "acme" })
    )
    expect([value.provider, value.degraded, requests[0].headers.authorization]).toEqual([
      "west",
      false,
      "Bearer key-acme"
    ])
    expect(yield* run([pool], [], Embedder.embed(["a", ""]))).toMatchObject({
      error: { message: expect.stringContaining("texts[1]") },
      requests: []
    })
  })
})
