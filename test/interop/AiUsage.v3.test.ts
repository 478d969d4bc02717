import { AnthropicClient, AnthropicLanguageModel } from "@effect/ai-anthropic"
import { expect, it } from "@effect/vitest"
import { Effect, Layer, Redacted } from "effect"
import { Llm } from "effect-resilience"
import { Ai } from "effect-resilience/ai"
import { Fault, ScriptedClient } from "effect-resilience/testing"

const claude = AnthropicLanguageModel.layer({ model: "claude-sonnet-4-5" }).pipe(
  Layer.provide(AnthropicClient.layer({ apiKey: Redacted.make("k") }))
)

const ask = (stop_reason) => {
  const usage = {
    input_tokens: 50,
    output_tokens: 9,
    cache_read_input_tokens: 30,
    cache_creation_input_tokens: 20,
    cache_creation: null,
    server_tool_use: null,
    service_tier: "standard",
    inference_geo: null
  }
  const content = [{ type: "text", text: "Hi", citations: null }]
  const body = {
    id: "m",
    type: "message",
    role: "assistant",
    model: "claude-sonnet-4-5",
    content,
    stop_reason,
    stop_sequence: null,
    container: null,
    context_management: null,
    usage
  }
  const chain = Llm.fallback([Ai.provider(claude, { name: "claude" })], { retry: false })
  return Effect.provide(
    Llm.generateText({ prompt: "Hi" }),
    Layer.provide(chain, ScriptedClient.layer([Fault.status(200, { body })]))
  )
}

it.live("Ai.provider counts Claude's cache reads and writes as input", () =>
  Effect.map(
    ask("end_turn"),
    ({ usage }) =>
      expect(usage).toMatchObject({ inputTokens: 100, cachedInputTokens: 30, cacheWriteTokens: 20, totalTokens: 109 })
  ))

it.live("Ai.provider takes a paused turn for no answer", () =>
  Effect.map(Effect.flip(ask("pause_turn")), ({ reason }) => expect(reason).toBe("Truncated")))
