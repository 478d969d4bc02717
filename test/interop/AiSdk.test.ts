import { createAnthropic } from "@ai-sdk/anthropic"
import { createGoogleGenerativeAI } from "@ai-sdk/google"
import { createOpenAI } from "@ai-sdk/openai"
import { describe, expect, it } from "@effect/vitest"
import { generateText, Output, stepCountIs, streamText, tool } from "ai"
import { Effect, Redacted, Schema, Stream } from "effect"
import { Llm } from "effect-resilience"
import { AiSdk, createModel } from "effect-resilience/ai-sdk"
import { Fault, FaultServer } from "effect-resilience/testing"
import { z } from "zod"
import { ask, groq, read, scenario } from "../support/chain.js"
import { eventually } from "../support/sockets.js"
import { virtually } from "../support/time.js"

Object.assign(globalThis, { AI_SDK_LOG_WARNINGS: false })
const apiKey = "canary-sdk-key-81c3f7"
const test = (name, body) => it.effect(name, virtually(body))
const reply = "one two three four"
const good = Fault.reply(reply)

describe.each([
  ["gemini", (fetch) => createGoogleGenerativeAI({ apiKey, fetch })("gemini-3-pro")],
  ["claude", (fetch) => createAnthropic({ apiKey, fetch })("claude-sonnet-4-5")],
  ["gpt", (fetch) => createOpenAI({ apiKey, fetch })("gpt-4.1")]
])("%s as a provider", (name, model) => {
  const provider = AiSdk.provider({ name, model })

  test("answers, with its usage, objects and tool calls", function*() {
    const usage = { inputTokens: 100, cachedInputTokens: 30, outputTokens: 9 }
    expect((yield* scenario([provider], [Fault.reply({ text: reply, usage })])).value).toMatchObject({
      text: reply,
      provider: name,
      usage
    })
    const schema = Schema.Struct({ n: Schema.Number })
    expect((yield* scenario([provider], [], Llm.generateObject({ prompt: "N", schema }))).value.value).toEqual({ n: 1 })
    const { value } = yield* scenario(
      [provider],
      [],
      read({ tools: { add: { parameters: schema } }, toolChoice: "required" })
    )
    expect(value.finish.toolCalls).toMatchObject([{ name: "add", input: { n: 1 } }])
  })

  test("is retried unseen before its first content", function*() {
    for (const fault of [
      Fault.status(503),
      Fault.reset,
      Fault.silence,
      Fault.html,
      Fault.empty,
      Fault.errorIn200("Overloaded"),
      Fault.close({ after: 0 })
    ]) {
      const { requests, value } = yield* scenario([provider], [fault, good], read())
      expect([value.text, requests.length], Fault.describe(fault)).toEqual([reply, 2])
    }
  })

  test("fails on a stream that is cut or stalls, with its partial text", function*() {
    for (const [fault, reason] of [[Fault.close, "Network"], [Fault.cut, "Network"], [Fault.stall, "Timeout"]]) {
      const { requests, value } = yield* scenario([provider], [fault({ after: 2, reply })], read())
      expect([value.failure.reason, value.failure.partial, requests[0].open]).toEqual([reason, "one two ", false])
    }
  })

  test("does not blame a slow reader, and closes when the reader leaves", function*() {
    const slow = Llm.streamText({ prompt: "Hi" }).pipe(
      Stream.tap(() => Effect.sleep("3 minutes")),
      Stream.take(8),
      Stream.runCount
    )
    const { requests, value } = yield* scenario([provider], [Fault.reply("word ".repeat(200))], slow)
    expect([value, requests.map(({ open }) => open)]).toEqual([8, [false]])
  })

  test("keeps its stated wait, hides its key, and falls back", function*() {
    const waited = yield* scenario([provider], [Fault.error("RateLimited", { retryAfter: "7 seconds" }), good])
    expect(waited.times[1]).toBeGreaterThanOrEqual(7000)
    const echo = ({ host }) =>
      host.includes("groq") ? good : Fault.status(500, { body: { error: { message: `Bad ${apiKey}` } } })
    const { value } = yield* scenario([provider, groq()], echo)
    expect([value.provider, JSON.stringify(value.attempts).includes("canary")]).toEqual(["groq", false])
  })
})

test("a provider takes a key and a model for each call", function*() {
  const provider = AiSdk.provider({
    apiKey: ({ tenant }) => Redacted.make(`key-${tenant}`),
    model: (fetch, { apiKey, model = "gemini-3-pro" }) => createGoogleGenerativeAI({ apiKey, fetch })(model)
  })
  const { requests } = yield* scenario(
    [provider],
    [],
    Llm.withOptions(ask, { tenant: "acme", providers: { google: { model: "gemini-3-flash" } } })
  )
  expect([requests[0].headers["x-goog-api-key"], requests[0].url]).toEqual([
    "key-acme",
    expect.stringContaining("gemini-3-flash")
  ])
})

describe("createModel", () => {
  const serving = (name, script, body) =>
    it.scopedLive(name, () =>
      Effect.flatMap(FaultServer.make(script), ({ requests, url }) =>
        Effect.promise(() => {
          const settings = { baseURL: `${url}/v1`, apiKey }
          const models = [createOpenAI(settings).chat("gpt-4o"), createAnthropic(settings)("claude-sonnet-4-5")]
          return body(
            createModel(models, { retry: { maxAttempts: 2, baseDelay: 1 }, patience: false }),
            () => Effect.runPromise(requests)
          )
        })))
  const partsOf = async ({ fullStream }) => {
    const parts = []
    for await (const part of fullStream) parts.push(part)
    return parts
  }

  serving(
    "falls back across vendors, and says so",
    { chat: [Fault.status(503)], messages: [good] },
    async (model, requests) => {
      const { providerMetadata, text } = await generateText({
        model,
        prompt: "Hi",
        providerOptions: { openai: { user: "u1" } }
      })
      expect([text, providerMetadata.resilience]).toMatchObject([reply, {
        provider: "anthropic",
        degraded: true,
        attempts: 3
      }])
      expect((await requests())[0].body.user).toBe("u1")
    }
  )

  serving(
    "reports what all its attempts cost",
    [
      Fault.reply({ text: "", usage: { inputTokens: 1000, outputTokens: 0 } }),
      Fault.reply({ text: reply, usage: { inputTokens: 1000, outputTokens: 10 } })
    ],
    async (model) => {
      const { providerMetadata } = await generateText({ model, prompt: "Hi" })
      expect(providerMetadata.resilience.cost).toBeCloseTo((2000 * 2.5 + 10 * 10) / 1e6, 12)
    }
  )

  serving("is not retried by the SDK", [Fault.status(503)], async (model, requests) => {
    await expect(generateText({ model, prompt: "Hi" })).rejects.toMatchObject({
      _tag: "Transient",
      reason: "Overloaded"
    })
    expect(await requests()).toHaveLength(4)
  })

  serving("hides a stream's faults before its first content", {
    chat: [Fault.errorIn200("Overloaded"), Fault.close({ after: 0 })],
    messages: [good]
  }, async (model) => {
    const result = streamText({ model, prompt: "Hi" })
    const types = (await partsOf(result)).map(({ type }) => type)
    expect([await result.text, types.filter((type) => /text-start|error/.test(type))]).toEqual([reply, ["text-start"]])
  })

  serving(
    "reports a cut after content, and sends nothing twice",
    [Fault.close({ after: 2, reply })],
    async (model, requests) => {
      const parts = await partsOf(streamText({ model, prompt: "Hi", onError: () => {} }))
      expect(parts.find(({ type }) => type === "error").error).toMatchObject({ reason: "Network", partial: "one two " })
      expect(await requests()).toHaveLength(1)
    }
  )

  serving("goes on with a tool loop on another vendor", {
    chat: [Fault.reply({ toolCalls: [{ name: "look", input: { q: "a" } }] }), Fault.error("QuotaExhausted")],
    messages: [good]
  }, async (model) => {
    const tools = { look: tool({ inputSchema: z.object({ q: z.string() }), execute: async () => "seen" }) }
    const { steps, text } = await generateText({ model, prompt: "Hi", tools, stopWhen: stepCountIs(3) })
    expect([text, steps.length]).toEqual([reply, 2])
  })

  serving("corrects a limit, and samples again for broken JSON", {
    chat: [Fault.ok, Fault.malformed],
    messages: [Fault.reply("```json\n{\"n\":2}\n```")]
  }, async (model, requests) => {
    const { output } = await generateText({
      model,
      prompt: "Hi",
      maxOutputTokens: 20_000,
      output: Output.object({ schema: z.object({ n: z.number() }) })
    })
    expect([output, (await requests()).map(({ body }) => body.max_tokens)]).toEqual([{ n: 2 }, [
      20_000,
      16_384,
      20_000
    ]])
  })

  serving("closes its socket on an abort", [Fault.stall({ reply })], async (model, requests) => {
    const aborter = new AbortController()
    await partsOf(streamText({ model, prompt: "Hi", abortSignal: aborter.signal, onChunk: () => aborter.abort() }))
    await Effect.runPromise(eventually(Effect.promise(async () => (await requests()).every(({ open }) => !open))))
    expect(await requests()).toHaveLength(1)
  })

  it("names a bad model or option", () => {
    expect(() => createModel(["openai/gpt-5"])).toThrow("models[0]")
    expect(() => createModel([], { retries: 1 })).toThrow("retries")
  })
})
