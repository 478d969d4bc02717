import { HttpBody } from "@effect/platform"
import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { ScriptedClient } from "effect-resilience/testing"

const [claude, chat, groq, responses] = [
  "/v1/messages",
  "/v1/chat/completions",
  "/openai/v1/chat/completions",
  "/v1/responses"
]
const user = (content) => ({ role: "user", content })
const call = { role: "assistant", tool_calls: [{ id: "call_1", function: { name: "f", arguments: "{}" } }] }
const chatLoop = [user("Go"), call, { role: "tool", tool_call_id: "call_1", content: "ok" }]
const claudeLoop = (...first) => [
  user("Go"),
  { role: "assistant", content: [...first, { type: "tool_use", id: "a", name: "f", input: {} }] },
  user([{ type: "tool_result", tool_use_id: "a", content: "ok" }])
]
const thinking = { type: "enabled", budget_tokens: 2000 }

const post = (path, body, options = {}) =>
  Effect.gen(function*() {
    const { client } = yield* ScriptedClient.make([], options)
    const response = yield* client.post(`https://fake.test${path}`, {
      body: HttpBody.unsafeJson({ model: "m", ...body })
    })
    return [response.status, yield* response.text]
  })

describe("a fake refuses", () => {
  for (const [words, path, body] of [
    ["surrogate", claude, { messages: [user("half \ud83d")] }],
    ["non-whitespace text", claude, { messages: [user(" ")] }],
    ["range: 0..1", claude, { temperature: 1.5 }],
    ["greater than `thinking.budget_tokens`", claude, { thinking, max_tokens: 2000 }],
    ["must start with a thinking block", claude, { thinking, messages: claudeLoop() }],
    ["Invalid `signature`", claude, { messages: claudeLoop({ type: "thinking", signature: "another's" }) }],
    ["without `tool_result`", claude, { messages: [...claudeLoop().slice(0, 2), user("Well?")] }],
    ["draft 2020-12", claude, { tools: [{ name: "f", input_schema: { properties: { a: { items: [{}] } } } }] }],
    ["must not come after", claude, {
      system: ["5m", "1h"].map((ttl) => ({ type: "text", text: "A", cache_control: { type: "ephemeral", ttl } }))
    }],
    ["maximum length 4", chat, { stop: ["a", "b", "c", "d", "e"] }],
    ["additionalProperties", chat, { response_format: { json_schema: { strict: true, schema: { type: "object" } } } }],
    ["must be followed by tool messages", chat, { messages: [user("Go"), call] }],
    ["thought_signature", chat, { model: "gemini-3-pro", messages: chatLoop }],
    ["Missing `reasoning_content`", chat, { model: "deepseek-reasoner", messages: chatLoop }],
    ["length of 9", chat, { model: "mistral-large", messages: chatLoop }],
    ["'reasoning_content' is unsupported", groq, {
      messages: [{ role: "assistant", content: "a", reasoning_content: "b" }]
    }],
    ["Unknown parameter: 'stop'", responses, { stop: ["a"] }],
    ["could not be verified", responses, { input: [{ type: "reasoning", summary: [], encrypted_content: "x" }] }]
  ]) {
    it.effect(`what the vendor answers with "${words}", unless it is told not to`, () =>
      Effect.gen(function*() {
        expect(yield* post(path, body)).toEqual([400, expect.stringContaining(words)])
        expect((yield* post(path, body, { strict: false }))[0]).toBe(200)
      }))
  }
})
