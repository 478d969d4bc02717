/** Generated conversations move between every dialect, and no strict fake ever has to refuse one. */
import { createAnthropic } from "@ai-sdk/anthropic"
import { createGoogleGenerativeAI } from "@ai-sdk/google"
import { expect, it } from "@effect/vitest"
import { Effect, FastCheck as fc, Layer, Schema, Stream } from "effect"
import { Llm, Message } from "effect-resilience"
import { AiSdk } from "effect-resilience/ai-sdk"
import { Fault, ScriptedClient, VirtualTime } from "effect-resilience/testing"
import { anthropic, groq, openai } from "../support/chain.js"

Object.assign(globalThis, { AI_SDK_LOG_WARNINGS: false })

const providers = {
  claude: anthropic(),
  thinking: anthropic({ model: "claude-opus-5-1", body: { thinking: { type: "enabled", budget_tokens: 9000 } } }),
  groq: groq(),
  chat: openai(),
  responses: openai({ api: "responses" }),
  otherResponses: openai({ api: "responses", model: "other" }),
  gateway: openai({ baseUrl: "https://gateway.test/v1", model: "google/gemini-3-pro" }),
  mistral: openai({ baseUrl: "https://api.mistral.ai/v1", model: "magistral" }),
  deepseek: openai({ baseUrl: "https://api.deepseek.com", model: "deepseek-reasoner" }),
  gemini: AiSdk.provider({ model: (fetch) => createGoogleGenerativeAI({ apiKey: "k", fetch })("gemini-3-pro") }),
  sdkClaude: AiSdk.provider({ model: (fetch) => createAnthropic({ apiKey: "k", fetch })("claude-sonnet-4-0") })
}

const tools = {
  look: { parameters: Schema.Struct({ q: Schema.String }) },
  plot: { parameters: Schema.Struct({ at: Schema.optional(Schema.Tuple(Schema.Number, Schema.Number)) }) }
}

const words = fc.constantFrom("plain", "", " \n", "half \ud83d", "whole 🙂", "say \\ud83d")

const step = fc.record({
  provider: fc.constantFrom(...Object.keys(providers)),
  stays: fc.boolean(),
  streams: fc.boolean(),
  reasoning: fc.constantFrom(undefined, "Let me think"),
  text: words,
  calls: fc.array(
    fc.record({ id: fc.constantFrom(undefined, "sameid000"), q: words, result: words, isError: fc.boolean() }),
    {
      maxLength: 3
    }
  ),
  bad: fc.constantFrom(
    undefined,
    undefined,
    Fault.badToolCall,
    Fault.reply({ toolCalls: [{ name: "look", input: "{" }] })
  ),
  interjects: fc.boolean(),
  user: words,
  options: fc.record(
    {
      temperature: fc.constantFrom(0, 1, 1.4),
      stop: fc.constant(["", "\t", "§1", "§2", "§3", "§4", "§5"]),
      cache: fc.boolean(),
      maxTokens: fc.constantFrom(100, 4000)
    },
    { requiredKeys: [] }
  )
})

const talk = Effect.fnUntraced(function*(steps) {
  const messages = [Message.user("Begin")]
  let name
  for (const { bad, calls, interjects, options, provider, reasoning, stays, streams, text, user } of steps) {
    name = stays ? name ?? provider : provider
    const isSilent = calls.length === 0 && messages.at(-1).role === "tool"
    const toolCalls = calls.map(({ id, q }, n) => ({ id, name: "look", input: { q: q + n } }))
    const good = Fault.reply({ reasoning, text: calls.length > 0 || isSilent ? text : `Well ${text}`, toolCalls })
    const request = { system: "Be brief", messages, tools, ...options }
    const result = yield* (streams
      ? Effect.map(Stream.runLast(Llm.streamText(request)), ({ value }) => value)
      : Llm.generateText(request)).pipe(
        Effect.provide(Layer.provide(Llm.fallback([providers[name]]), ScriptedClient.layer(bad ? [bad, good] : [good])))
      )
    expect(result.attempts.filter(({ status }) => status === 400).map(({ message }) => message)).toEqual([])
    expect(result.toolCalls).toHaveLength(calls.length)
    // As it would be stored and read back.
    messages.push(Schema.decodeSync(Schema.parseJson(Message.Message))(JSON.stringify(result.message)))
    messages.push(
      ...result.toolCalls.map((call, n) => Message.toolResult(call, calls[n].result, { isError: calls[n].isError }))
    )
    if (calls.length === 0 || interjects) {
      messages.push(Message.user(user))
    }
  }
})

it("a conversation with tools, reasoning and repairs draws no 400 from any dialect", () =>
  fc.assert(
    fc.asyncProperty(
      fc.array(step, { minLength: 3, maxLength: 8 }),
      (steps) => Effect.runPromise(VirtualTime.run(talk(steps)))
    ),
    { seed: 1, numRuns: Number(process.env.RUNS ?? 80), endOnFailure: true }
  ))
