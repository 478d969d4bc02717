/** An AI SDK program that falls back from OpenAI to Anthropic. Effect appears here only to run the stand-in server. */
import { createAnthropic } from "@ai-sdk/anthropic"
import { createOpenAI } from "@ai-sdk/openai"
import { generateText } from "ai"
import { Effect } from "effect"
import { createModel } from "effect-resilience/ai-sdk"
import { Fault, FaultServer } from "effect-resilience/testing"
import assert from "node:assert"

const ask = (baseURL: string) => {
  const openai = createOpenAI({ baseURL, apiKey: "not-a-key" })
  const anthropic = createAnthropic({ baseURL, apiKey: "not-a-key" })
  const model = createModel([openai("gpt-5"), anthropic("claude-opus-5-5")], {
    retry: { maxAttempts: 2 },
    onEvent: (event) => console.log(event._tag, event.provider)
  })
  return generateText({ model, prompt: "Hello", maxOutputTokens: 1000 })
}

const server = FaultServer.make({ responses: [Fault.status(503)], messages: [Fault.reply("Hello from Claude")] })
const { providerMetadata, text } = await Effect.runPromise(
  Effect.scoped(Effect.flatMap(server, ({ url }) => Effect.promise(() => ask(`${url}/v1`))))
)
console.log(text, providerMetadata?.resilience)
assert.equal(text, "Hello from Claude")
assert.equal(providerMetadata?.resilience?.degraded, true)
