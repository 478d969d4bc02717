import { describe, expect, it } from "@effect/vitest"
import { Effect, FastCheck as fc, Option, Schema } from "effect"
import { Llm, Message } from "effect-resilience"
import { Fault } from "effect-resilience/testing"
import { z } from "zod"
import * as z3 from "zod/v3"
import { extract } from "../../src/llm/output/extract.js"
import { anthropic, ask, dialects, groq, openai, scenario } from "../support/chain.js"
import { legacyReviews } from "../support/legacySchemas.js"
import { virtually } from "../support/time.js"

const Review = Schema.Struct({
  stars: Schema.Int.pipe(Schema.between(1, 5)).annotations({ description: "The rating" })
})
const review = (request = {}) => Llm.generateObject({ prompt: "Rate it", schema: Review, ...request })
const json = (value) => Fault.reply({ json: value })
const lastTurn = ({ body }) => body.messages.at(-1).content

describe("objects", () => {
  const schemas = {
    "effect/Schema": Review,
    ...legacyReviews,
    zod: z.object({ stars: z.int().min(1).max(5).describe("The rating") })
  }

  for (const [library, schema] of Object.entries(schemas)) {
    it.effect(
      `keep the constraints of ${library}, and are repaired when they break one`,
      virtually(function*() {
        const { requests, took, value } = yield* scenario(
          [openai()],
          [json({ stars: 9 }), json({ stars: "many" }), json({ stars: 4 })],
          review({ schema, temperature: 1 })
        )
        expect(value).toMatchObject({
          value: { stars: 4 },
          repaired: true,
          degraded: false,
          usage: { inputTokens: 30 }
        })
        expect(requests[0].body.response_format.json_schema.schema).toMatchObject({
          type: "object",
          properties: { stars: { type: "integer", minimum: 1, maximum: 5, description: "The rating" } }
        })
        expect(requests.map(({ body }) => [body.temperature, body.messages.length])).toEqual([
          [1, 1],
          [0.3, 3],
          [0.3, 3]
        ])
        expect(lastTurn(requests[2])).toMatch(/rejected.*stars: .*xpected number/)
        expect(took).toBe(0)
      })
    )
  }

  it.effect(
    "of a schema that cannot describe itself need a JSON Schema",
    virtually(function*() {
      const schema = z3.object({ stars: z3.number() })
      expect((yield* scenario([openai()], [], review({ schema }))).error.message).toContain("jsonSchema")
      const jsonSchema = { type: "object", properties: { stars: { type: "number" } }, required: ["stars"] }
      expect((yield* scenario([openai()], [], review({ schema, jsonSchema }))).value.value).toEqual({ stars: 1 })
    })
  )

  it.effect(
    "ask for strict mode only where it is possible",
    virtually(function*() {
      const strict = (schema) =>
        Effect.map(
          scenario([openai()], [], review({ schema })),
          ({ requests }) => requests[0].body.response_format.json_schema.strict
        )
      expect([
        yield* strict(Review),
        yield* strict(Schema.Struct({ a: Schema.optional(Schema.String) })),
        yield* strict(Schema.Struct({}))
      ]).toEqual([true, false, true])
    })
  )

  it.effect(
    "give Anthropic what it enforces, and the rest in words",
    virtually(function*() {
      const { requests } = yield* scenario([anthropic({ body: { output_config: { effort: "low" } } })], [], review())
      const { effort, format } = requests[0].body.output_config
      expect([effort, format.type, format.schema.properties.stars.minimum]).toEqual(["low", "json_schema", undefined])
      expect(format.schema.properties.stars.description).toContain("\"maximum\":5")
      const open = yield* scenario(
        [anthropic()],
        [json({ a: 1 })],
        review({ schema: Schema.Record({ key: Schema.String, value: Schema.Number }) })
      )
      expect([open.value.value, open.requests[0].body.output_config]).toEqual([{ a: 1 }, undefined])
      expect(open.requests[0].body.system).toContain("JSON Schema")
    })
  )

  it.effect(
    "may be arrays and plain values",
    virtually(function*() {
      const schema = Schema.Array(Schema.Number)
      for (const reply of [json({ value: [1] }), json([1]), Fault.ok]) {
        expect((yield* scenario([groq()], [reply], review({ schema }))).value.value).toEqual([1])
      }
    })
  )

  it.effect(
    "are found among fences, prose and thinking",
    virtually(function*() {
      for (const text of [
        "```json\r\n{\"stars\": 3}\r\n```",
        "Sure {as asked} [see 1]: {\"stars\": 3}. Enjoy :-}",
        "<think>{\"stars\": 1}</think>{\"stars\": 3}",
        "\uFEFF{\"stars\": 3}"
      ]) {
        expect((yield* scenario([groq()], [Fault.reply(text)], review(), { retry: false })).value.value).toEqual({
          stars: 3
        })
      }
    })
  )

  it("are never made from cut JSON", () =>
    fc.assert(
      fc.property(
        fc.dictionary(fc.string(), fc.jsonValue({ maxDepth: 3 }), { minKeys: 1 }),
        fc.nat(),
        fc.constantFrom("", "Here:\n```json\n"),
        (value, cut, lead) => {
          const text = JSON.stringify(value)
          expect(extract(lead + text).values).toEqual([JSON.parse(text)])
          expect(extract(lead + text.slice(0, cut % text.length)).values).toEqual([])
        }
      ),
      { seed: 1, numRuns: 500 }
    ))

  it.effect(
    "that stay bad go to the next provider, which starts afresh",
    virtually(function*() {
      const { requests, value } = yield* scenario([anthropic(), groq()], { anthropic: [Fault.malformed] }, review())
      expect(value).toMatchObject({ provider: "groq", degraded: true, repaired: false })
      expect([requests.length, lastTurn(requests[4]), requests[1].body.temperature]).toEqual([5, "Rate it", undefined])
    })
  )

  it.effect(
    "keep the model's words out of errors",
    virtually(function*() {
      const { error, requests } = yield* scenario([groq()], [json({ stars: "private words" })], review())
      expect(error).toMatchObject({ _tag: "Stochastic", reason: "MalformedOutput", usage: { inputTokens: 40 } })
      expect([JSON.stringify(error).includes("private"), lastTurn(requests[1]).includes("private")]).toEqual([
        false,
        true
      ])
    })
  )

  for (const [code, reason] of [["json_validate_failed", "MalformedOutput"], ["tool_use_failed", "BadToolCall"]]) {
    it.effect(
      `Groq's ${code} is repaired`,
      virtually(function*() {
        const body = {
          error: { message: "Failed to generate.", type: "invalid_request_error", code, failed_generation: "{" }
        }
        const { requests, value } = yield* scenario(
          [groq()],
          [Fault.status(400, { body }), Fault.ok],
          review({ temperature: 0.1 })
        )
        expect([value.attempts[0].reason, requests[1].body.temperature]).toEqual([reason, 0.1])
        expect(lastTurn(requests[1])).toContain("rejected")
      })
    )
  }
})

describe.each(dialects)("from %s", (_, provider) => {
  it.effect(
    "a check rejects an answer that parses but is wrong",
    virtually(function*() {
      const check = (text) => text.includes("[9]") ? Effect.fail("There is no source 9") : Effect.void
      const { requests, value } = yield* scenario(
        [provider()],
        [Fault.reply("See [9]"), Fault.reply("See [1]")],
        Llm.generateText({ prompt: "Cite", check })
      )
      expect([value.text, value.attempts[0].reason]).toEqual(["See [1]", "FailedCheck"])
      expect(lastTurn(requests[1])).toContain("There is no source 9")
      expect(
        (yield* scenario([provider()], [], review({ check: ({ stars }) => Effect.succeed(stars > 1) }))).error.reason
      ).toBe("FailedCheck")
    })
  )

  it.effect(
    "an empty reply is a bad sample, and a refusal is not",
    virtually(function*() {
      expect((yield* scenario([provider()], [Fault.empty])).error).toMatchObject({
        reason: "EmptyOutput",
        attempts: { length: 4 }
      })
      expect((yield* scenario([provider(), groq()], [Fault.refusal], review())).error).toMatchObject({
        reason: "ContentPolicy",
        attempts: { length: 1 }
      })
    })
  )

  it.effect(
    "only text cut by the caller's own limit is returned",
    virtually(function*() {
      const cut = (program) => scenario([provider()], [Fault.truncated], program)
      expect((yield* cut(Llm.generateText({ prompt: "Hi", maxTokens: 3 }))).value.finishReason).toBe("length")
      expect((yield* cut(ask)).error.reason).toBe("Truncated")
      expect((yield* cut(review({ maxTokens: 3 }))).error.message).toMatch(/limit of 3 tokens.*maxTokens/)
    })
  )

  it.effect(
    "a tool call is decoded, and a bad one never reaches the caller",
    virtually(function*() {
      const tools = { add: { description: "Adds", parameters: Schema.Struct({ n: Schema.NumberFromString }) } }
      const calling = (name, input) => Fault.reply({ toolCalls: [{ name, input }] })
      const program = Llm.generateText({ prompt: "Add", tools, toolChoice: "required" })
      for (const bad of [
        calling("constructor", {}),
        calling("add", { n: "x" }),
        calling("add", "{\"n\":"),
        Fault.reply("No tool")
      ]) {
        const { value } = yield* scenario([provider()], [bad, calling("add", { n: "2" })], program)
        expect([value.attempts[0].reason, value.toolCalls[0].input, value.message.content[0].input]).toEqual([
          "BadToolCall",
          { n: 2 },
          { n: "2" }
        ])
      }
    })
  )
})

describe("a conversation", () => {
  const tools = { look: { parameters: Schema.Struct({}) } }
  const first = Fault.reply({
    reasoning: "I should look",
    toolCalls: [{ id: "toolu_A", name: "look", input: {} }, { id: "toolu_B", name: "look", input: {} }]
  })
  const talk = Effect.gen(function*() {
    const { message, toolCalls } = yield* Llm.generateText({ prompt: "Go", tools })
    const stored = Schema.decodeSync(Schema.parseJson(Message.Message))(JSON.stringify(message))
    return yield* Llm.generateText({
      tools,
      messages: [Message.user("Go"), stored, ...toolCalls.map((call) => Message.toolResult(call, { of: call.id }))]
    })
  })

  it.effect(
    "sends signed thinking and ids back to their origin unchanged",
    virtually(function*() {
      const { requests } = yield* scenario([anthropic()], [first, Fault.ok], talk)
      const [, assistant, results] = requests[1].body.messages
      expect(assistant.content[0]).toEqual({
        type: "thinking",
        thinking: "I should look",
        signature: "signed-by-claude"
      })
      expect(results.content.map(({ tool_use_id }) => tool_use_id)).toEqual(["toolu_A", "toolu_B"])
    })
  )

  it.effect(
    "goes on elsewhere with no signature, and with portable ids still paired",
    virtually(function*() {
      const script = { "api.anthropic": [first, Fault.error("QuotaExhausted")] }
      const other = yield* scenario([anthropic(), anthropic({ baseUrl: "https://other.test" })], script, talk)
      expect(JSON.stringify(other.requests[2].body)).not.toMatch(/signed-by|should look/)
      const [, assistant, ...results] = (yield* scenario([anthropic(), groq()], script, talk)).requests[2].body.messages
      const ids = assistant.tool_calls.map(({ id }) => id)
      expect(results.map(({ content, tool_call_id }) => [tool_call_id, JSON.parse(content).of])).toEqual([
        [ids[0], "toolu_A"],
        [ids[1], "toolu_B"]
      ])
      expect([new Set(ids).size, ids.every((id) => /^[a-z0-9]{9}$/i.test(id))]).toEqual([2, true])
    })
  )

  it.effect(
    "keeps apart turns that reuse an id",
    virtually(function*() {
      const turn = (n) => [{
        role: "assistant",
        content: [{ _tag: "ToolCall", id: "call_0", name: "look", input: {} }]
      }, Message.toolResult({ id: "call_0" }, `${n}`)]
      const { requests } = yield* scenario(
        [groq()],
        [],
        Llm.generateText({ tools, messages: [Message.user("Go"), ...turn(1), ...turn(2)] })
      )
      const ids = requests[0].body.messages.slice(1).map((message) => message.tool_call_id ?? message.tool_calls[0].id)
      expect(ids).toEqual(["c00000000", "c00000000", "c00000001", "c00000001"])
    })
  )
})

describe("correcting", () => {
  const rejecting = (param, message = `Unsupported parameter: '${param}' is not supported with this model.`) =>
    Fault.status(400, { body: { error: { message, type: "invalid_request_error", param } } })
  const tuned = Llm.generateText({ prompt: "Hi", temperature: 0.5, topP: 0.5, maxTokens: 9 })

  it.effect(
    "drops or renames a rejected parameter, each once",
    virtually(function*() {
      const dropped = yield* scenario([openai()], [rejecting("temperature"), Fault.ok], tuned)
      expect([dropped.value.repaired, dropped.requests.map(({ body }) => body.temperature)]).toEqual([true, [
        0.5,
        undefined
      ]])
      const renamed = yield* scenario([openai()], [rejecting("max_completion_tokens"), Fault.ok], tuned)
      expect(renamed.requests[1].body).toMatchObject({ max_tokens: 9 })
      const twice = yield* scenario([openai()], [rejecting("temperature"), rejecting("top_p")], tuned)
      expect([twice.error.reason, twice.requests.length]).toEqual(["InvalidRequest", 3])
      const worded = yield* scenario(
        [anthropic()],
        [
          Fault.status(400, {
            body: {
              type: "error",
              error: { type: "invalid_request_error", message: "`temperature` is deprecated for this model." }
            }
          }),
          Fault.ok
        ],
        tuned
      )
      expect(worded.requests[1].body.temperature).toBeUndefined()
    })
  )

  it.effect(
    "leaves alone what it cannot fix",
    virtually(function*() {
      for (const fault of [
        rejecting("messages"),
        rejecting("seed"),
        rejecting("max_completion_tokens", "The value is too large.")
      ]) {
        expect((yield* scenario([openai()], [fault], tuned)).requests).toHaveLength(1)
      }
    })
  )

  it.effect(
    "asks for JSON in words when structured output is rejected",
    virtually(function*() {
      const { requests, value } = yield* scenario(
        [groq()],
        [rejecting(null, "This model does not support response format `json_schema`."), json({ stars: 2 })],
        review()
      )
      expect([value.value, requests[1].body.response_format, requests[1].body.messages[0].role]).toEqual([
        { stars: 2 },
        undefined,
        "system"
      ])
    })
  )

  it.effect(
    "takes the user's own correction",
    virtually(function*() {
      const correct = (failure, request) =>
        Effect.succeed(
          failure.reason === "ContextOverflow"
            ? Option.some({ ...request, messages: request.messages.slice(-1) })
            : Option.none()
        )
      const long = Llm.generateText({
        messages: [Message.user("old"), { role: "assistant", content: "older" }],
        prompt: "new"
      })
      const { events, requests } = yield* scenario([groq()], [Fault.error("ContextOverflow"), Fault.ok], long, {
        correct
      })
      expect([requests.map(({ body }) => body.messages.length), events[0].next]).toEqual([[3, 1], "Correct"])
    })
  )
})
