import { LanguageModel, Prompt, Tool, Toolkit } from "@effect/ai"
import { AnthropicClient, AnthropicLanguageModel } from "@effect/ai-anthropic"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Redacted, Schema, Stream } from "effect"
import { Llm, Message } from "effect-resilience"
import { Ai } from "effect-resilience/ai"
import { Fault } from "effect-resilience/testing"
import { anthropic, ask, groq, read, scenario } from "../support/chain.js"
import { virtually } from "../support/time.js"

const Count = Schema.Struct({ n: Schema.NumberFromString })
const calling = (input) => Fault.reply({ reasoning: "hmm", toolCalls: [{ id: "toolu_1", name: "add", input }] })

describe("a LanguageModel as a provider", () => {
  const model = Layer.provide(
    AnthropicLanguageModel.layer({ model: "claude-sonnet-4-5" }),
    AnthropicClient.layer({ apiKey: Redacted.make("k") })
  )
  const providers = [Ai.provider(model, { name: "theirs" }), groq()]

  it.effect(
    "is classified, retried and left like any other",
    virtually(function*() {
      const { times, value } = yield* scenario(providers, [
        Fault.status(429, { retryAfter: "3 seconds" }),
        Fault.reset,
        Fault.reply("Hi there")
      ])
      expect([value.text, value.provider, value.usage.outputTokens, times]).toEqual(["Hi there", "theirs", 2, [
        0,
        3000,
        3400
      ]])
      expect((yield* scenario(providers, [Fault.status(401)], ask)).error).toMatchObject({
        reason: "Auth",
        attempts: { length: 1 }
      })
      expect((yield* scenario(providers, { anthropic: [Fault.error("QuotaExhausted")] })).value.provider).toBe("groq")
    })
  )

  it.effect(
    "has a response in another format blamed on the service, and a bad object on the model",
    virtually(function*() {
      const object = Llm.generateObject({ prompt: "Count", schema: Count })
      const firstReason = (fault, call) =>
        Effect.map(scenario(providers, [fault, Fault.ok], call), ({ value }) => value.attempts[0].reason)
      const foreign = Fault.status(403, { body: { message: "Blocked at the gateway" } })
      expect([
        yield* firstReason(foreign, ask),
        yield* firstReason(foreign, object),
        yield* firstReason(Fault.reply("no JSON"), object)
      ]).toEqual(["BadGateway", "BadGateway", "MalformedOutput"])
    })
  )

  it.effect(
    "streams, and a cut is a failure",
    virtually(function*() {
      expect((yield* scenario(providers, [Fault.reply("a b")], read())).value.tags).toEqual(["Text", "Text", "Finish"])
      expect((yield* scenario(providers, [Fault.close({ reply: "a b" })], read())).value.failure).toMatchObject({
        reason: "Network",
        partial: "a "
      })
    })
  )

  it.effect(
    "gets tools and schemas, and its answers are checked",
    virtually(function*() {
      const tools = { add: { parameters: Count } }
      const talk = Effect.flatMap(
        Llm.generateText({ prompt: "Add", tools }),
        ({ message, toolCalls }) =>
          Effect.as(
            Llm.generateText({ tools, messages: [Message.user("Add"), message, Message.toolResult(toolCalls[0], 3)] }),
            toolCalls
          )
      )
      const { requests, value } = yield* scenario(providers, [calling({ n: "x" }), calling({ n: "2" }), Fault.ok], talk)
      expect([value[0].input, requests[0].body.tools[0].input_schema.required, requests[2].body.messages.length])
        .toEqual([{ n: 2 }, ["n"], 3])
      const object = yield* scenario(
        providers,
        [],
        Llm.generateObject({ prompt: "Count", schema: Schema.Struct({ n: Schema.Number }) })
      )
      expect([object.value.value, object.value.provider]).toEqual([{ n: 1 }, "theirs"])
    })
  )
})

describe("a chain as a LanguageModel", () => {
  const through = (script, program) => scenario([anthropic(), groq()], script, Effect.provide(program, Ai.layer))

  it.effect(
    "falls back, and says so",
    virtually(function*() {
      const { value } = yield* through(
        { anthropic: [Fault.status(503)], groq: [Fault.reply("Hi")] },
        LanguageModel.generateText({ prompt: "Hello" })
      )
      expect([value.text, value.content.at(-1).metadata.resilience]).toEqual(["Hi", {
        provider: "groq",
        degraded: true,
        repaired: false
      }])
      expect((yield* through([Fault.status(401)], LanguageModel.generateText({ prompt: "Hello" }))).error.cause.reason)
        .toBe("Auth")
    })
  )

  it.effect(
    "repairs objects, and streams",
    virtually(function*() {
      expect(
        (yield* through(
          [Fault.reply({ json: { n: "x" } }), Fault.reply({ json: { n: "2" } })],
          LanguageModel.generateObject({ prompt: "Count", schema: Count })
        )).value.value
      ).toEqual({ n: 2 })
      const { value } = yield* through(
        [Fault.reply("a b")],
        Stream.runCollect(LanguageModel.streamText({ prompt: "Hi" }))
      )
      expect([...value].map(({ type }) => type)).toEqual([
        "text-start",
        "text-delta",
        "text-delta",
        "text-end",
        "response-metadata",
        "finish"
      ])
    })
  )

  it.effect(
    "runs a toolkit, and goes on from its results",
    virtually(function*() {
      const toolkit = Toolkit.make(Tool.make("add", { parameters: { n: Schema.Number }, success: Schema.Number }))
      const talk = Effect.gen(function*() {
        const first = yield* LanguageModel.generateText({ prompt: "Add", toolkit })
        yield* LanguageModel.generateText({
          prompt: Prompt.merge(Prompt.make("Add"), Prompt.fromResponseParts(first.content)),
          toolkit
        })
        return first.toolResults[0].result
      }).pipe(Effect.provide(toolkit.toLayer({ add: ({ n }) => Effect.succeed(n + 1) })))
      const { requests, value } = yield* through([calling({ n: 2 }), Fault.ok], talk)
      const [, assistant, results] = requests[1].body.messages
      expect([value, results.content[0].content, assistant.content.map(({ type }) => type)]).toEqual([3, "3", [
        "tool_use"
      ]])
    })
  )
})
