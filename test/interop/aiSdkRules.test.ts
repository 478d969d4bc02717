/** The built-in providers, `AiSdk.provider` and `createModel` meet the same replies, and must do the same. */
import { createAnthropic } from "@ai-sdk/anthropic"
import { createGoogleGenerativeAI } from "@ai-sdk/google"
import { createOpenAI } from "@ai-sdk/openai"
import { FetchHttpClient } from "@effect/platform"
import { describe, expect, it } from "@effect/vitest"
import { generateText, Output, stepCountIs, streamText, tool } from "ai"
import { Effect, Layer, Logger, LogLevel, Schema } from "effect"
import { Llm } from "effect-resilience"
import { AiSdk, createModel } from "effect-resilience/ai-sdk"
import { Fault, FaultServer } from "effect-resilience/testing"
import { z } from "zod"
import { anthropic, keys, openai, read } from "../support/chain.js"
import { traced } from "../support/telemetry.js"

Object.assign(globalThis, { AI_SDK_LOG_WARNINGS: false })

const apiKey = keys.openai
const models = {
  chat: (settings) => createOpenAI({ apiKey, ...settings }).chat("gpt-4o"),
  responses: (settings) => createOpenAI({ apiKey, ...settings })("gpt-5"),
  claude: (settings) => createAnthropic({ apiKey, ...settings })("claude-sonnet-4-5"),
  gemini: (settings) => createGoogleGenerativeAI({ apiKey, ...settings })("gemini-3-pro")
}
const builtIn = {
  chat: (baseUrl) => openai({ baseUrl }),
  responses: (baseUrl) => openai({ baseUrl, api: "responses" }),
  claude: (baseUrl) => anthropic({ baseUrl: baseUrl.replace(/\/v1$/, "") })
}

const whole = (body) => Fault.status(200, { body })
const sse = (...events) =>
  Fault.status(200, {
    body: events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(""),
    headers: { "content-type": "text/event-stream" }
  })
const usage = { input_tokens: 1, output_tokens: 1 }
const said = (text, more = {}) => ({
  type: "message",
  id: `msg_${text.length}`,
  role: "assistant",
  content: [{ type: "output_text", text, annotations: [] }],
  ...more
})
const response = (output, more = {}) => ({
  id: "r",
  created_at: 1,
  object: "response",
  status: "completed",
  output,
  usage,
  ...more
})
const claude = (stop_reason) =>
  whole({ type: "message", content: [{ type: "text", text: "Half" }], stop_reason, usage })
const gemini = (finishReason) => whole({ candidates: [{ content: { parts: [{ text: "Half" }] }, finishReason }] })
const chunk = (content, finish_reason = null) => ({ choices: [{ index: 0, delta: { content }, finish_reason }] })
const messageEvents = (item, output_index) => [
  { type: "response.output_item.added", output_index, item },
  { type: "response.output_text.delta", output_index, item_id: item.id, delta: item.content[0].text },
  { type: "response.output_item.done", output_index, item }
]
const completed = (items) =>
  sse(...items.flatMap(messageEvents), { type: "response.completed", response: response(items) })
const claudeEvents = [
  { type: "message_start", message: { id: "m", role: "assistant", usage } },
  { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
  { type: "content_block_delta", index: 0, delta: { type: "text_delta", text: "Whole" } },
  { type: "content_block_stop", index: 0 }
]
const commented = [said("I will check.", { phase: "commentary" }), said("42", { phase: "final_answer" })]
const fiveStops = ["a1", "b1", "c1", "d1", "END"]

const serving = (name, script, body) =>
  it.scopedLive(
    name,
    () =>
      Effect.flatMap(
        FaultServer.make(script),
        ({ requests, url }) =>
          Effect.promise(() =>
            body(`${url}/v1`, async () => (await Effect.runPromise(requests)).map(({ body }) => body))
          )
      )
  )

const inChain = (provider, program, options = {}) =>
  Effect.runPromise(program.pipe(
    Effect.provide(Layer.provide(Llm.fallback([provider], { retry: false, ...options }), FetchHttpClient.layer)),
    Logger.withMinimumLogLevel(LogLevel.None)
  ))
const asProvider = (kind, baseURL, options = {}) =>
  AiSdk.provider({ model: (fetch) => models[kind]({ baseURL, fetch }), ...options })
const asModel = (kind, baseURL, options = {}) => createModel([models[kind]({ baseURL })], { retry: false, ...options })

/** Each way's text, or the reason of its failure. */
const outcomes = async (kind, baseURL, { stop, streams }) => {
  const program = streams
    ? Effect.map(read({ stop }), ({ failure, text }) => failure?.reason ?? text)
    : Effect.match(Llm.generateText({ prompt: "Hi", stop }), {
      onFailure: ({ reason }) => reason,
      onSuccess: ({ text }) => text
    })
  const call = { model: asModel(kind, baseURL), prompt: "Hi", stopSequences: stop }
  let failure
  const text = streams
    ? await streamText({ ...call, onError: ({ error }) => void (failure = error) }).text
    : await generateText(call).then(({ text }) => text, (error) => void (failure = error))
  const providers = [asProvider(kind, baseURL), ...kind in builtIn ? [builtIn[kind](baseURL)] : []]
  return [failure?.reason ?? text, ...await Promise.all(providers.map((provider) => inChain(provider, program)))]
}

describe("every way in agrees on", () => {
  for (const [name, kind, fault, expected, request = {}] of [
    ["a paused turn", "claude", claude("pause_turn"), "Truncated"],
    ["Gemini's OTHER", "gemini", gemini("OTHER"), "Truncated"],
    ["Gemini's LANGUAGE", "gemini", gemini("LANGUAGE"), "Truncated"],
    ["a cancelled response", "responses", whole(response([said("Half")], { status: "cancelled" })), "Truncated"],
    ["a response in progress", "responses", whole(response([said("Half")], { status: "in_progress" })), "Truncated"],
    ["a cut message", "responses", whole(response([said("Half", { status: "incomplete" })])), "Truncated"],
    ["a cut message in a stream", "responses", completed([said("Half", { status: "incomplete" })]), "Truncated", {
      streams: true
    }],
    ["commentary", "responses", whole(response(commented)), "42"],
    ["commentary in a stream", "responses", completed(commented), "42", { streams: true }],
    ["a fifth stop sequence", "chat", Fault.reply("abc END def"), "abc ", { stop: fiveStops }],
    ["a stop sequence where the API has none", "responses", Fault.reply("abc END def"), "abc ", { stop: ["END"] }],
    ["a blank stop sequence", "claude", Fault.reply("abc\ndef"), "abc", { stop: ["\n"] }],
    ["a stop sequence in pieces", "chat", sse(chunk("abc E"), chunk("N"), chunk("D def", "length")), "abc ", {
      stop: fiveStops,
      streams: true
    }],
    ["the mere start of a stop sequence", "chat", sse(chunk("abc EN", "stop")), "abc EN", {
      stop: fiveStops,
      streams: true
    }],
    [
      "a stream with a finish reason and no closing event",
      "claude",
      sse(...claudeEvents, { type: "message_delta", delta: { stop_reason: "end_turn" }, usage }),
      "Whole",
      { streams: true }
    ],
    ["a stream with neither", "claude", sse(...claudeEvents), "Network", { streams: true }]
  ]) {
    serving(name, [fault], async (baseURL) => {
      expect([...new Set(await outcomes(kind, baseURL, request))]).toEqual([expected])
    })
  }
})

describe("both directions", () => {
  const Scores = Schema.Struct({ r: Schema.Record({ key: Schema.String, value: Schema.Number }) })
  const scores = z.object({ r: z.record(z.string(), z.number()) })

  for (const kind of ["gemini", "claude"]) {
    serving(`ask ${kind} for a record in words`, [Fault.reply({ json: { r: { a: 1 } } })], async (baseURL, bodies) => {
      await inChain(asProvider(kind, baseURL), Llm.generateObject({ prompt: "Hi", schema: Scores }))
      await generateText({ model: asModel(kind, baseURL), prompt: "Hi", output: Output.object({ schema: scores }) })
      for (const { generationConfig, output_config, system, systemInstruction, tools } of await bodies()) {
        expect(generationConfig?.responseSchema ?? output_config ?? tools).toBeUndefined()
        expect(JSON.stringify(system ?? systemInstruction)).toContain("JSON Schema")
      }
    })
  }

  serving("leave a record in a tool open for Gemini, and describe it", [Fault.reply("Hi")], async (baseURL, bodies) => {
    await inChain(
      asProvider("gemini", baseURL),
      Llm.generateText({ prompt: "Hi", tools: { t: { parameters: Scores } } })
    )
    const [{ description, parameters }] = (await bodies())[0].tools[0].functionDeclarations
    expect([parameters.properties.r, description]).toEqual([{ type: "object" }, expect.stringContaining("\"number\"")])
  })

  serving("report a setting that the model drops", [Fault.reply("Hi")], async (baseURL) => {
    const [request, corrections] = [{ prompt: "Hi", temperature: 0 }, ["temperature was left out"]]
    expect(await inChain(asProvider("responses", baseURL), Llm.generateText(request)))
      .toMatchObject({ repaired: true, corrections })
    expect((await generateText({ model: asModel("responses", baseURL), ...request })).providerMetadata.resilience)
      .toMatchObject({ corrections })
  })

  for (const kind of ["chat", "claude"]) {
    serving(`fail a reply of ${kind} that a lowered limit cuts`, [Fault.truncated], async (baseURL) => {
      const options = { retry: { maxAttempts: 2 } }
      const call = Effect.flip(Llm.generateText({ prompt: "Hi", maxTokens: 100_000 }))
      const cut = { reason: "Truncated", message: expect.stringContaining("a lower limit") }
      expect(await inChain(asProvider(kind, baseURL), call, options)).toMatchObject(cut)
      const model = asModel(kind, baseURL, options)
      await expect(generateText({ model, prompt: "Hi", maxOutputTokens: 100_000 })).rejects.toMatchObject(cut)
      expect((await generateText({ model, prompt: "Hi", maxOutputTokens: 50 })).finishReason).toBe("length")
    })
  }

  const block = (index) => ({
    type: "content_block_start",
    index,
    content_block: { type: "redacted_thinking", data: "x".repeat(1000) }
  })
  serving(
    "count blocks that hold no text",
    [sse(...Array.from({ length: 50 }, (_, n) => block(n)))],
    async (baseURL) => {
      const { failure } = await inChain(asProvider("claude", baseURL, { maxBodyBytes: 20_000 }), read())
      expect(failure.message).toContain("too large")
    }
  )
})

serving(
  "a key that a good reply echoes reaches no span",
  [whole({
    id: apiKey,
    model: `m-${apiKey}`,
    choices: [{ index: 0, message: { content: "Hi" }, finish_reason: "stop" }]
  })],
  async (baseURL) => {
    for (const provider of [builtIn.chat(baseURL), asProvider("chat", baseURL)]) {
      const spans = await inChain(provider, traced(Llm.generateText({ prompt: "Hi" })))
      const { attributes } = spans.find(({ name }) => name.startsWith("chat"))
      expect(["model", "id"].map((name) => attributes.get(`gen_ai.response.${name}`)))
        .toEqual(["m-<redacted>", "<redacted>"])
    }
  }
)

describe("createModel adapts a conversation", () => {
  const tools = {
    look: tool({ inputSchema: z.object({ at: z.tuple([z.number(), z.number()]) }), execute: async () => "" })
  }
  const calling = Fault.reply({
    reasoning: "Private thoughts",
    toolCalls: [{ id: "functions.look:0", name: "look", input: { at: [1, 2] } }]
  })
  const request = {
    messages: [
      { role: "user", content: "Half \ud83d" },
      { role: "assistant", content: " " },
      { role: "user", content: "" }
    ],
    tools,
    stopWhen: stepCountIs(2),
    providerOptions: { anthropic: { thinking: { type: "enabled", budgetTokens: 1024 } }, openai: { store: false } }
  }
  const script = (_, index) => [calling, Fault.error("QuotaExhausted")][index] ?? Fault.reply("Done")

  for (const [first, next] of Object.keys(models).flatMap((a) => Object.keys(models).map((b) => [a, b]))) {
    for (const run of first === "claude" ? [generateText, streamText] : [generateText]) {
      serving(`from ${first} to another ${next}, in ${run.name}`, script, async (baseURL, bodies) => {
        const model = createModel([first, next].map((kind) => models[kind]({ baseURL })), { retry: false })
        expect(await (await run({ model, ...request })).text).toBe("Done")
        const [, own, other] = (await bodies()).map((body) => JSON.stringify(body))
        const signature = /Private thoughts|signed-by|encrypted-by/
        expect([signature.test(own), signature.test(other), other.includes("functions.look:0")])
          .toEqual([first !== "chat", false, false])
      })
    }
  }
})
