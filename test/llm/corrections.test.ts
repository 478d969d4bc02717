import { describe, expect, it } from "@effect/vitest"
import { Effect, Schema } from "effect"
import { Llm, Message } from "effect-resilience"
import { Fault } from "effect-resilience/testing"
import { anthropic, groq, openai, read, scenario } from "../support/chain.js"
import { virtually } from "../support/time.js"

const refusing = (message, param = null, status = 400) =>
  Fault.status(status, { body: { error: { message, type: "invalid_request_error", param } } })
const text = (request) => Llm.generateText({ prompt: "Hi", ...request })
const tools = { look: { parameters: Schema.Struct({}) } }
const Count = Schema.Struct({ n: Schema.Number })
const object = (schema = Count, request = {}) => Llm.generateObject({ prompt: "Count", schema, ...request })
const thinking = (model = "claude") =>
  anthropic({ model, body: { thinking: { type: "enabled", budget_tokens: 10_000 } } })
const midLoop = [
  Message.user("Go"),
  { role: "assistant", content: [{ _tag: "ToolCall", id: "a", name: "look", input: {} }] },
  Message.toolResult({ id: "a" }, "seen")
]
const test = (name, body) => it.effect(name, virtually(body))

describe("what a provider rejects", () => {
  test("is put right one thing after another, remembered, and told each time", function*() {
    const call = text({ temperature: 0.2, maxTokens: 50 })
    const { events, requests, value: [first, second] } = yield* scenario(
      [openai({ model: "o3", baseUrl: "https://gateway.test" })],
      [],
      Effect.zip(call, call)
    )
    expect([first.attempts.length, second.attempts.length]).toEqual([3, 1])
    expect(requests[3].body).toEqual({ model: "o3", messages: requests[0].body.messages, max_completion_tokens: 50 })
    for (const result of [first, second]) {
      expect(result).toMatchObject({ repaired: true, corrections: ["temperature was left out"] })
    }
    expect(events.filter(({ _tag }) => _tag === "Corrected")).toHaveLength(3)
  })

  test("is remembered for that model alone, and for an hour", function*() {
    const call = text({ temperature: 0.2 })
    const other = Llm.withOptions(call, { providers: { openai: { model: "gpt-4o" } } })
    const { requests } = yield* scenario(
      [openai({ model: "o3" })],
      [],
      Effect.all([call, other, Effect.delay(call, "61 minutes")])
    )
    expect(requests.map(({ body }) => body.temperature)).toEqual([0.2, undefined, 0.2, 0.2, undefined])
  })

  test("is not learned from an echo of the prompt", function*() {
    const prompt = "the parameter temperature is not supported here"
    const { requests } = yield* scenario(
      [openai()],
      [refusing(`Cannot read ${prompt}`)],
      text({ prompt, temperature: 0.2 })
    )
    expect(requests).toHaveLength(1)
  })

  for (const [message, most] of [
    [
      "max_tokens is too large: 50000. This model supports at most 16384 completion tokens, whereas you provided 50000.",
      16_384
    ],
    ["Error code: 400 - Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", 8192],
    ["`max_completion_tokens` must be less than or equal to `32768`, which is less than the `context_window`", 32_768],
    ["it has a maxOutputTokens value of 50000 but the supported range is from 1 (inclusive) to 8193 (exclusive)", 8192],
    ["too many tokens: max tokens must be less than or equal to 4096, the maximum output for this model", 4096],
    ["max_tokens is too large: 50000. This model supports at most 100 completion tokens.", 100],
    ["input length and `max_tokens` exceed context limit: 190000 + 50000 > 200000", 10_000]
  ]) {
    test(`lowers maxTokens to ${most}, and an answer that runs into that is no success`, function*() {
      const script = [refusing(message), Fault.truncated, Fault.ok]
      const { requests, value } = yield* scenario([openai()], script, text({ maxTokens: 50_000 }))
      expect([requests[1].body.max_completion_tokens, value.attempts[1].reason]).toEqual([most, "Truncated"])
      expect(value.corrections).toEqual([`maxTokens was lowered from 50000 to ${most}`])
    })
  }

  test("a forced tool is asked for in words, and the reply is still checked", function*() {
    const calling = Fault.reply({ toolCalls: [{ name: "look", input: {} }] })
    const { value } = yield* scenario(
      [anthropic({ model: "claude-opus-5-5" })],
      [calling, Fault.reply("No tool"), calling],
      text({ tools, toolChoice: "required" })
    )
    expect(value.attempts.map(({ reason }) => reason)).toEqual(["InvalidRequest", "BadToolCall", undefined])
  })

  test("a grammar that is too large is asked for in words, and other schemas are not", function*() {
    const script = [refusing("The compiled grammar is too large"), Fault.reply({ json: { n: 1 } })]
    const program = Effect.all([object(), object(), object(Schema.Struct({ n: Schema.Int }))])
    const { requests } = yield* scenario([anthropic()], script, program)
    expect(requests.map(({ body }) => "output_config" in body)).toEqual([true, false, false, true])
  })

  test("a field that we added is left out", function*() {
    const { requests, value } = yield* scenario(
      [openai()],
      [refusing("Unknown name \"stream_options\": Cannot find field."), Fault.ok],
      read()
    )
    expect([requests[1].body.stream_options, value.finish.usage.estimated]).toEqual([undefined, true])
  })

  test("Gemini under another name gets its placeholder once it asks", function*() {
    const script = [refusing("Function call is missing a thought_signature in functionCall parts."), Fault.ok]
    const { requests } = yield* scenario([openai()], script, Llm.generateText({ messages: midLoop, tools }))
    expect(JSON.stringify(requests[1].body)).toContain("skip_thought_signature_validator")
  })

  test("moves the chain on if it was ours and cannot be put right, and stops it if it was the caller's", function*() {
    const run = (fault, options = {}) =>
      scenario(
        [anthropic(), openai(), groq()],
        { anthropic: [Fault.error("QuotaExhausted")], "api.openai": [fault] },
        text({ tools, maxTokens: 9, temperature: 1 }),
        options
      )
    for (const message of [
      "Invalid schema for function 'look'",
      "max_completion_tokens is too large",
      "This model does not support tools",
      "messages[0].content must be a string",
      "qwen3 is not a multimodal model"
    ]) {
      expect((yield* run(refusing(message))).value.provider).toBe("groq")
    }
    expect((yield* run(refusing("temperature is not supported"), { retry: false })).value.provider).toBe("groq")
    expect((yield* run(Fault.error("InvalidRequest"))).hosts).toEqual(["anthropic", "openai"])
  })

  test("x-should-retry: false means one request, and then the fallback", function*() {
    const script = { anthropic: [Fault.status(503, { headers: { "x-should-retry": "false" } })] }
    expect((yield* scenario([anthropic(), groq()], script)).hosts).toEqual(["anthropic", "groq"])
  })
})

describe("Claude with manual thinking", () => {
  test("has room for its budget, and gets no setting that thinking forbids", function*() {
    const { requests, value } = yield* scenario([thinking()], [], text({ temperature: 0.5, topK: 3 }))
    expect([requests.length, requests[0].body.max_tokens > 10_000]).toEqual([1, true])
    expect(value.corrections).toEqual(["temperature was left out", "topK was left out"])
  })

  test("enters a tool loop with thinking off, and says so", function*() {
    const { requests, value } = yield* scenario([thinking()], [], Llm.generateText({ messages: midLoop, tools }))
    expect([requests.length, value.corrections]).toEqual([1, ["thinking was left out"]])
  })

  test("is repaired at its own temperature, and hands back no thinking that was signed over the note", function*() {
    const { requests, value } = yield* scenario(
      [thinking("claude-opus-5-1")],
      [Fault.malformed, Fault.ok],
      object(Count, { temperature: 1 })
    )
    expect(requests.map(({ body }) => body.temperature)).toEqual([1, 1])
    expect(JSON.stringify(value.message)).not.toContain("signed-by")
  })
})

describe("a repair", () => {
  test("adds no user's turn after a tool's result", function*() {
    const { requests } = yield* scenario(
      [openai()],
      [Fault.badToolCall, Fault.ok],
      Llm.generateText({ messages: midLoop, tools })
    )
    expect(requests[1].body.messages.at(-1)).toMatchObject({
      role: "tool",
      content: expect.stringMatching(/^seen.*rejected/s)
    })
  })

  test("that is rejected is taken back", function*() {
    for (const fault of [refusing("Something odd"), Fault.error("ContextOverflow")]) {
      const { requests, value } = yield* scenario([openai()], [Fault.malformed, fault, Fault.ok], object())
      expect([value.value, requests[2].body]).toEqual([{ n: 1 }, requests[0].body])
    }
  })
})
