import { createOpenAI } from "@ai-sdk/openai"
import { expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { Embedder, Llm, OpenAi } from "effect-resilience"
import { AiSdk } from "effect-resilience/ai-sdk"
import { Fault, ScriptedClient } from "effect-resilience/testing"
import { anthropic, ask, groq, openai, read, scenario } from "../support/chain.js"
import { seriesWith, traced } from "../support/telemetry.js"
import { virtually } from "../support/time.js"

const attributesOf = (spans, name) =>
  Object.fromEntries(spans.findLast((span) => span.name.startsWith(name)).attributes)

it.effect(
  "each request has a span under its call's, which ends however the request does",
  virtually(function*() {
    const request = { prompt: "Hi", maxTokens: 9, check: () => Effect.withSpan(Effect.void, "check") }
    const program = Effect.zipRight(Llm.generateText(request), Effect.withSpan(Effect.void, "later"))
    const spans = yield* traced(
      scenario([groq()], [Fault.status(503), Fault.silence, Fault.ok], program, { timeout: "5 seconds" })
    )
    expect(spans.map(({ attributes, name, parent, status }) => [
      name,
      parent.value?.name,
      attributes.get("error.type"),
      Number(status.endTime - status.startTime) / 1e6
    ])).toEqual([
      ["Llm.generateText", undefined, undefined, 5600],
      ["chat llama", "Llm.generateText", "Overloaded", 0],
      ["chat llama", "Llm.generateText", "Timeout", 5000],
      ["chat llama", "Llm.generateText", undefined, 0],
      ["check", "chat llama", undefined, 0],
      ["later", undefined, undefined, 0]
    ])
    expect(Object.fromEntries(spans[3].attributes)).toMatchObject({
      "gen_ai.operation.name": "chat",
      "gen_ai.provider.name": "groq",
      "gen_ai.request.model": "llama",
      "gen_ai.request.max_tokens": 9,
      "gen_ai.response.finish_reasons": ["stop"],
      "gen_ai.usage.input_tokens": 10,
      "server.address": "api.groq.com"
    })
  })
)

it.effect(
  "durations and tokens are measured under the conventions' names",
  virtually(function*() {
    yield* scenario([groq({ model: "measured" })], [Fault.status(503), Fault.delay("2 seconds")])
    const measured = (yield* seriesWith("gen_ai.request.model", "measured")).map((
      { labels, name, state: { count, sum } }
    ) => [`${name} ${labels["error.type"] ?? labels["gen_ai.token.type"] ?? "ok"}`, [count, sum]])
    expect(Object.fromEntries(measured)).toEqual({
      "gen_ai.client.operation.duration Overloaded": [1, 0],
      "gen_ai.client.operation.duration ok": [1, 2],
      "gen_ai.client.token.usage input": [1, 10],
      "gen_ai.client.token.usage output": [1, 5]
    })
  })
)

const sdk = AiSdk.provider({ model: (fetch) => createOpenAI({ apiKey: "k", fetch }).chat("gpt") })

for (const [what, provider, id, more] of [
  ["Messages", anthropic(), "msg_scripted", { "server.port": 443, "gen_ai.usage.cache_creation.input_tokens": 20 }],
  ["Chat Completions", openai({ baseUrl: "http://localhost:8080/v1" }), "chatcmpl-scripted", {
    "server.port": 8080,
    "gen_ai.usage.reasoning.output_tokens": 4
  }],
  ["Responses", openai({ api: "responses", baseUrl: "http://localhost/v1" }), "resp_scripted", {
    "server.port": 80,
    "gen_ai.usage.reasoning.output_tokens": 4
  }],
  ["the AI SDK", sdk, "chatcmpl-scripted", { "gen_ai.usage.reasoning.output_tokens": 4 }]
]) {
  it.effect(
    `a span over ${what} has the reply's id and its kinds of tokens, and a stream's the time to its first content`,
    virtually(function*() {
      const usage = {
        inputTokens: 100,
        cachedInputTokens: 30,
        cacheWriteTokens: 20,
        outputTokens: 9,
        reasoningTokens: 4
      }
      const script = [Fault.status(503), Fault.delay("2 seconds", Fault.reply({ text: "Hello there", usage }))]
      for (const [program, seconds] of [[ask, undefined], [read(), 2]]) {
        const attributes = attributesOf(yield* traced(scenario([provider], script, program)), "chat")
        expect(attributes).toMatchObject({
          "gen_ai.response.id": id,
          "gen_ai.usage.cache_read.input_tokens": 30,
          ...more
        })
        expect(attributes["gen_ai.response.time_to_first_chunk"]).toBe(seconds)
      }
    })
  )
}

it.effect(
  "every gen_ai metric takes the tags of its caller",
  virtually(function*() {
    const as = (team) => Effect.tagMetrics(read(), "team", team)
    yield* scenario([groq()], [], Effect.all([as("red"), as("blue"), as("red"), read()], { concurrency: "unbounded" }))
    for (const [team, calls] of [["red", 2], ["blue", 1]]) {
      const own = (yield* seriesWith("team", team)).filter(({ name }) => name.startsWith("gen_ai."))
      expect(own.map(({ labels, name, state }) => [name, labels["server.port"], state.count]).toSorted()).toEqual([
        ["gen_ai.client.operation.duration", "443", calls],
        ["gen_ai.client.operation.time_to_first_chunk", "443", calls],
        ["gen_ai.client.token.usage", "443", calls],
        ["gen_ai.client.token.usage", "443", calls]
      ])
    }
  })
)

it.effect(
  "a request for embeddings has a span too",
  virtually(function*() {
    const chain = Embedder.fallback([OpenAi.embedder({ model: "small", baseUrl: "https://east.test/v1" })])
    const spans = yield* traced(
      Effect.provide(Embedder.embed(["one two"]), Layer.provide(chain, ScriptedClient.layer([])))
    )
    expect(spans.map(({ name }) => name)).toEqual(["Embedder.embed", "embeddings small"])
    expect(attributesOf(spans, "embeddings")).toMatchObject({
      "gen_ai.operation.name": "embeddings",
      "gen_ai.usage.input_tokens": 2,
      "server.address": "east.test"
    })
  })
)
