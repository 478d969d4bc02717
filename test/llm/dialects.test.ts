import { describe, expect, it } from "@effect/vitest"
import { Effect, Schema, Stream } from "effect"
import { Llm, Message } from "effect-resilience"
import { Fault, FaultServer } from "effect-resilience/testing"
import OpenAI from "openai"
import { z } from "zod"
import { anthropic, dialects, groq, openai, read, scenario } from "../support/chain.js"
import { virtually } from "../support/time.js"

const test = (name, body) => it.effect(name, virtually(body))
const responses = (options = {}) => openai({ api: "responses", ...options })
const all = [...dialects, ["responses", responses]]
const tools = { look: { parameters: Schema.Struct({ q: Schema.String }) } }
const text = (request = {}) => Llm.generateText({ prompt: "Hi", ...request })
const bodyOf = (provider, program) =>
  Effect.map(scenario([provider], [], program, { retry: false }), ({ requests }) => requests[0].body)
const whole = (body) => Fault.status(200, { body })
const sse = (...events) =>
  Fault.status(200, {
    body: events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(""),
    headers: { "content-type": "text/event-stream" }
  })
const chunk = (delta, finish_reason = null) => ({ choices: [{ index: 0, delta, finish_reason }] })

const twoTurns = (first) =>
  Effect.flatMap(
    first,
    ({ message, toolCalls }) =>
      Llm.generateText({
        tools,
        messages: [Message.user("Hi"), message, ...toolCalls.map((call) => Message.toolResult(call, "ok"))]
      })
  )
const ways = {
  whole: text({ tools }),
  streamed: Effect.map(Stream.runLast(Llm.streamText({ prompt: "Hi", tools })), ({ value }) => value)
}

describe("the Responses API", () => {
  const calling = { reasoning: "Hmm well", toolCalls: [{ id: "call_1", name: "look", input: { q: "a" } }] }

  for (const [way, first] of Object.entries(ways)) {
    test(`is stateless, and replays the items of a ${way} reply`, function*() {
      const { requests } = yield* scenario([responses()], [Fault.reply(calling), Fault.ok], twoTurns(first))
      expect(requests[1].url).toBe("https://api.openai.com/v1/responses")
      expect(requests[1].body).toMatchObject({
        store: false,
        tools: [{ type: "function", name: "look", strict: true }],
        input: [
          { role: "user" },
          { type: "reasoning", encrypted_content: "encrypted-by-gpt", summary: [{ text: "Hmm well" }] },
          { type: "function_call", call_id: "call_1", arguments: "{\"q\":\"a\"}" },
          { type: "function_call_output", call_id: "call_1", output: "ok" }
        ]
      })
    })
  }

  test("gives objects, and leaves commentary out of the answer", function*() {
    const said = (phase, text) => ({ type: "message", id: phase, phase, content: [{ type: "output_text", text }] })
    const reply = whole({
      object: "response",
      status: "completed",
      output: [said("commentary", "{\"n\":0}"), said("final_answer", "{\"n\":1}")]
    })
    const { requests, value } = yield* scenario(
      [responses()],
      [reply],
      Llm.generateObject({ system: "S", prompt: "N", schema: z.object({ n: z.number() }) })
    )
    expect(value.value).toEqual({ n: 1 })
    expect(requests[0].body).toMatchObject({
      instructions: "S",
      text: { format: { type: "json_schema", strict: true } }
    })
  })

  test("takes no 200 for a success that is none", function*() {
    const output = [{ type: "message", content: [{ type: "output_text", text: "Half" }] }]
    for (const [rest, reason] of [
      [{ status: "failed", error: { code: "server_error", message: "x" } }, "ServerError"],
      [{ status: "incomplete", incomplete_details: { reason: "content_filter" } }, "ContentPolicy"],
      [{ status: "incomplete", incomplete_details: { reason: "steered" } }, "Truncated"],
      [{ status: "in_progress" }, "Truncated"]
    ]) {
      expect(
        (yield* scenario([responses()], [whole({ object: "response", output, ...rest })], text(), { retry: false }))
          .error.reason
      ).toBe(reason)
    }
    expect((yield* scenario([responses()], [Fault.close({ reply: "a b c" })], read())).value.failure).toMatchObject({
      reason: "Network",
      partial: "a "
    })
  })

  it.scopedLive("of the fakes is read by OpenAI's SDK, as are their embeddings", () =>
    Effect.flatMap(
      FaultServer.make([Fault.reply({ ...calling, text: "One two" })]),
      ({ url }) =>
        Effect.promise(async () => {
          const client = new OpenAI({ baseURL: `${url}/v1`, apiKey: "k", maxRetries: 0 })
          const request = { model: "m", input: "Hi" }
          for (const reply of [
            await client.responses.create(request),
            await client.responses.stream(request).finalResponse()
          ]) {
            expect(reply.output).toMatchObject([
              { type: "reasoning" },
              { content: [{ text: "One two" }] },
              { call_id: "call_1" }
            ])
          }
          const { data } = await client.embeddings.create({ model: "e", input: ["a", "b"], dimensions: 3 })
          expect(data.map(({ embedding }) => Math.hypot(...embedding).toFixed(3))).toEqual(["1.000", "1.000"])
          await expect(client.embeddings.create({ model: "e", input: "" })).rejects.toMatchObject({ status: 400 })
          await expect(
            client.responses.create({
              ...request,
              store: false,
              input: [{ type: "reasoning", id: "rs_1", summary: [] }]
            })
          ).rejects.toMatchObject({ status: 400 })
        })
    ))
})

describe("reasoning in Chat Completions", () => {
  const call = { id: "a", type: "function", function: { name: "look", arguments: "{\"q\":\"a\"}" } }
  const detail = (text, rest = {}) => ({ type: "reasoning.text", index: 0, text, ...rest })
  const thought = (text) => ({ type: "thinking", thinking: [{ type: "text", text }] })
  for (const [fields, pieces] of [
    [{ reasoning_content: "ab" }, [{ reasoning_content: "a" }, { reasoning_content: "b" }]],
    [{
      reasoning: "ab",
      reasoning_details: [detail("ab", { signature: "s" }), { type: "reasoning.encrypted", data: "x" }]
    }, [
      { reasoning: "a", reasoning_details: [detail("a")] },
      { reasoning: "b", reasoning_details: [detail("b")] },
      { reasoning_details: [detail("", { signature: "s" }), { type: "reasoning.encrypted", data: "x" }] }
    ]],
    [{ content: [thought("ab")] }, [{ content: [thought("a")] }, { content: [thought("b")] }]]
  ]) {
    test(`goes back as ${Object.keys(fields)}, to its origin alone`, function*() {
      const replies = {
        whole: whole({ choices: [{ message: { ...fields, tool_calls: [call] }, finish_reason: "tool_calls" }] }),
        streamed: sse(...pieces.map((piece) => chunk(piece)), chunk({ tool_calls: [call] }, "tool_calls"))
      }
      for (const way of ["whole", "streamed"]) {
        const script = { "api.openai": [replies[way], Fault.error("QuotaExhausted")] }
        const { requests } = yield* scenario([openai(), groq()], script, twoTurns(ways[way]))
        expect(requests[1].body.messages[1]).toEqual({
          role: "assistant",
          content: null,
          ...fields,
          tool_calls: [call]
        })
        expect(JSON.stringify(requests[2].body)).not.toMatch(/"ab"|reasoning/)
      }
    })
  }
})

describe("a streamed tool call", () => {
  const piece = (index, id, name, input) => ({ index, id, function: { name, arguments: input } })
  const [head, tail, full, other] = ["{\"q\":", "\"a\"}", "{\"q\":\"a\"}", "{\"q\":\"b\"}"]
  const _ = undefined
  for (const [how, pieces, expected] of [
    ["with no index", [piece(_, "x", "look", head), piece(_, _, _, tail)], "a"],
    [
      "with its name on each piece",
      [piece(0, _, "look", head), piece(0, _, "look", tail), piece(0, _, "look", "")],
      "a"
    ],
    ["with a new id on each piece", [
      piece(0, "x", "look", ""),
      piece(0, "y", "look", head),
      piece(0, "z", "look", tail),
      piece(0, "w", "look", "")
    ], "a"],
    ["with a new index on each piece", [piece(0, "x", "look", ""), piece(1, _, _, head), piece(2, "x", _, tail)], "a"],
    ["with its name in pieces", [piece(0, "x", "lo", ""), piece(0, _, "ok", ""), piece(0, _, _, full)], "a"],
    ["with its name last", [piece(0, "x", _, full), piece(0, _, "look", "")], "a"],
    ["with the arguments so far on each piece", [piece(0, "x", "look", head), piece(0, "x", "look", full)], "a"],
    ["that is repeated whole at the end", [
      piece(0, "x", "look", head),
      piece(0, _, _, tail),
      piece(0, "x", "look", full)
    ], "a"],
    ["that opens with {}", [piece(0, "x", "look", "{}"), piece(0, _, _, head), piece(0, _, _, tail)], "a"],
    ["beside another with the same id", [piece(0, "x", "look", full), piece(1, "x", "look", other)], "ab"],
    ["beside its twin", [piece(0, "x", "look", full), piece(1, "y", "look", full)], "aa"],
    ["interleaved with another", [
      piece(0, "x", "look", head),
      piece(1, "y", "look", head),
      piece(0, _, _, tail),
      piece(1, _, _, "\"b\"}")
    ], "ab"]
  ]) {
    test(`${how} is one call`, function*() {
      const stream = sse(...pieces.map((one) => chunk({ tool_calls: [one] })), chunk({}, "tool_calls"))
      const { value } = yield* scenario([openai()], [stream], read({ tools }), { retry: false })
      expect(value.finish?.toolCalls.map(({ input }) => input.q).join("") ?? value.failure.message).toBe(expected)
    })
  }
})

describe.each(all)("from %s", (_, provider) => {
  test("text ends at any stop sequence, however many and however it is split", function*() {
    const request = { stop: ["§1", "§2", "§3", "§4", "two thr"] }
    const reply = [Fault.reply("one two two three four")]
    expect((yield* scenario([provider()], reply, text(request))).value.text).toBe("one two ")
    const { requests, value } = yield* scenario([provider()], reply, read(request))
    expect([value.text, value.finish.text, value.finish.finishReason, requests[0].open]).toEqual([
      "one two ",
      "one two ",
      "stop",
      false
    ])
    expect((yield* scenario([provider()], [Fault.reply("one two")], read(request))).value.text).toBe("one two")
  })

  test("usage counts cache reads, cache writes and reasoning", function*() {
    const usage = { inputTokens: 100, cachedInputTokens: 30, cacheWriteTokens: 20, outputTokens: 9, reasoningTokens: 5 }
    const { value } = yield* scenario([provider()], [Fault.reply({ text: "Hi", usage })])
    expect(value.usage).toEqual({ ...usage, totalTokens: 109 })
  })

  test("a stream that is cut or left is billed as an estimate", function*() {
    const { value } = yield* scenario([provider()], [Fault.cut({ after: 3, reply: "first second third last" })], read())
    expect(value.failure.usage).toMatchObject({ estimated: true, outputTokens: 5 })
  })

  test("an empty turn after a tool's result ends the turn", function*() {
    const script = [Fault.reply({ toolCalls: [{ name: "look", input: { q: "a" } }] }), Fault.empty]
    const { requests, value } = yield* scenario([provider()], script, twoTurns(ways.whole))
    expect([value.text, requests.length]).toEqual(["", 2])
  })
})

describe("a reply", () => {
  const stopped = (stop_reason) => whole({ type: "message", content: [{ type: "text", text: "Half" }], stop_reason })

  test("with no clean stop is no answer", function*() {
    for (const stop of ["pause_turn", "something_new"]) {
      expect((yield* scenario([anthropic()], [stopped(stop)])).error).toMatchObject({
        reason: "Truncated",
        code: stop,
        partial: "Half"
      })
    }
    expect((yield* scenario([anthropic()], [stopped("model_context_window_exceeded")])).error)
      .toMatchObject({ reason: "Truncated", partial: "Half", attempts: { length: 1 } })
  })

  test("that waits for approval, or that a gateway's stop follows after its limit, is no answer", function*() {
    const output = [{ type: "message", content: [{ text: "Let me" }] }, { type: "mcp_approval_request" }]
    expect((yield* scenario([responses()], [whole({ status: "completed", output })])).error.reason).toBe("Truncated")
    const stream = sse(chunk({ content: "Half" }, "length"), chunk({}, "stop"))
    expect((yield* scenario([openai()], [stream], read())).value.failure.reason).toBe("Truncated")
  })

  test("that is streamed with a piece missing is completed at its end, and fails in its middle", function*() {
    const output = [{ type: "message", content: [{ text: "one two" }] }]
    const streaming = (delta) =>
      scenario(
        [responses()],
        [sse({ type: "response.output_text.delta", delta }, { type: "response.completed", response: { output } })],
        read()
      )
    expect((yield* streaming("one")).value).toMatchObject({ text: "one two", finish: { text: "one two" } })
    expect((yield* streaming("two")).value.failure).toMatchObject({ reason: "BadGateway", partial: "two" })
  })

  test("whose tool call gives a key twice is a bad sample", function*() {
    const calling = Fault.reply({ toolCalls: [{ name: "look", input: "{\"q\":\"a\",\"q\":\"b\"}" }] })
    expect((yield* scenario([openai()], [calling], text({ tools }))).error.reason).toBe("BadToolCall")
  })

  test("from Gemini counts the thinking that only its total shows", function*() {
    const usage = { prompt_tokens: 35, completion_tokens: 12, total_tokens: 109 }
    const { value } = yield* scenario([openai()], [whole({ choices: [{ message: { content: "Hi" } }], usage })])
    expect(value.usage).toMatchObject({ outputTokens: 74, reasoningTokens: 62, totalTokens: 109 })
  })
})

describe("files", () => {
  const bytes = new Uint8Array([1, 2, 3])
  const about = (file) => Llm.generateText({ messages: [Message.user("Read", Message.file(file))] })
  const pdf = about({ bytes, mediaType: "application/pdf", name: "a.pdf" })
  const data = "data:application/pdf;base64,AQID"

  test("go in each dialect's own form", function*() {
    expect([
      (yield* bodyOf(openai(), pdf)).messages[0].content[1],
      (yield* bodyOf(responses(), pdf)).input[0].content[1],
      (yield* bodyOf(anthropic(), pdf)).messages[0].content[1]
    ]).toEqual([
      { type: "file", file: { filename: "a.pdf", file_data: data } },
      { type: "input_file", filename: "a.pdf", file_data: data },
      { type: "document", title: "a.pdf", source: { type: "base64", media_type: "application/pdf", data: "AQID" } }
    ])
    const plain = yield* bodyOf(groq(), about({ bytes: Buffer.from("Grüße"), mediaType: "Text/Plain; charset=utf-8" }))
    expect(plain.messages[0].content).toContain("Grüße")
  })

  test("of text are read in their own encoding, or refused before any request", function*() {
    const sent = (mediaType, ...bytes) =>
      Effect.map(
        scenario(
          [openai()],
          [],
          Llm.generateText({ messages: [Message.user(Message.file({ bytes: new Uint8Array(bytes), mediaType }))] })
        ),
        ({ error, requests }) => requests[0]?.body.messages[0].content.split("\n")[1] ?? error.message
      )
    expect([
      yield* sent("text/plain", 0xef, 0xbb, 0xbf, 0xc3, 0xa9),
      yield* sent("text/plain", 0xff, 0xfe, 0xe9, 0),
      yield* sent("text/plain; charset=utf-16", 0xfe, 0xff, 0, 0xe9),
      yield* sent("Text/CSV; Charset=\"ISO-8859-1\"", 0xe9)
    ]).toEqual(["é", "é", "é", "é"])
    expect(yield* sent("text/csv", 0xe9)).toContain("Give its encoding")
    expect(yield* sent("text/csv", 0x61, 0)).toContain("Give its encoding")
    expect(yield* sent("text/csv; charset=nonsense", 0x61)).toContain("cannot be read as nonsense")
  })

  test("pass over a provider that cannot read them", function*() {
    const { hosts, value } = yield* scenario([groq(), openai({ files: [] }), anthropic()], [], pdf)
    expect([hosts, value.degraded]).toEqual([["anthropic"], true])
    const refusal = Fault.status(400, { body: { error: { message: "unsupported content[1].type: file" } } })
    expect((yield* scenario([openai(), anthropic()], { openai: [refusal] }, pdf)).value.provider).toBe("anthropic")
    expect((yield* scenario([groq()], [], pdf)).error.message).toContain("can read application/pdf")
  })
})

describe("a request", () => {
  test("marks its prompt for the cache where a mark is needed", function*() {
    const cached = text({ system: "S", cache: { key: "k", retention: "long" } })
    const cache_control = { type: "ephemeral", ttl: "1h" }
    expect(yield* bodyOf(anthropic(), cached)).toMatchObject({
      system: [{ cache_control }],
      messages: [{ content: [{ cache_control }] }]
    })
    expect((yield* bodyOf(openai({ model: "anthropic/claude" }), cached)).messages[0].content).toMatchObject([{
      cache_control
    }])
    for (const provider of [openai(), responses()]) expect((yield* bodyOf(provider, cached)).prompt_cache_key).toBe("k")
    expect(JSON.stringify(yield* bodyOf(groq(), cached))).not.toContain("cache")
  })

  test("fits its cache marks to those in the provider's body", function*() {
    const file = Message.file({ bytes: new Uint8Array([37]), mediaType: "application/pdf" })
    const [short, long] = [{ type: "ephemeral" }, { type: "ephemeral", ttl: "1h" }]
    const system = (...marks) => ({
      system: marks.map((cache_control) => ({ type: "text", text: "A", cache_control }))
    })
    const bodies = [system(short), system(long), system(short, short), system(long, long, long, short)]
    for (const body of [...bodies, { cache_control: short }, { cache_control: long }]) {
      for (const retention of ["short", "long"]) {
        const request = { system: "B", messages: [Message.user(file)], tools, cache: { retention } }
        const { requests, value } = yield* scenario([anthropic({ body })], [], text(request))
        const isLowered = retention === "long" && JSON.stringify(body).includes(JSON.stringify(short))
        expect([requests.length, value.repaired]).toEqual([1, isLowered])
      }
    }
  })

  test("is streamed only if the call says so", function*() {
    const body = { stream: true, stream_options: { include_usage: true } }
    const { requests, value } = yield* scenario(
      [openai()],
      [],
      Llm.withOptions(text(), { providers: { openai: { body } } })
    )
    expect([requests.length, value.corrections]).toEqual([1, ["stream was left out", "stream_options was left out"]])
  })

  test("adds its tools and system prompt to the provider's own", function*() {
    const body = yield* bodyOf(
      anthropic({ body: { system: "Own", tools: [{ type: "web_search_20250305", name: "web_search" }] } }),
      text({ system: "Asked", tools })
    )
    expect([body.system, body.tools.map(({ name }) => name)]).toEqual(["Own\n\nAsked", ["web_search", "look"]])
  })

  test("keeps the name that the provider's body gives the output limit", function*() {
    const body = yield* bodyOf(openai({ baseUrl: "https://x.test", body: { max_completion_tokens: 7 } }), text())
    expect([body.max_completion_tokens, body.max_tokens]).toEqual([7, undefined])
  })

  test("with an unknown option fails by its name", function*() {
    expect((yield* scenario([groq()], [], text({ max_tokens: 5 }))).error.message).toContain("no option \"max_tokens\"")
  })
})

describe("a schema", () => {
  const sentTo = (provider, schema, jsonSchema = undefined) =>
    bodyOf(provider, Llm.generateObject({ prompt: "Hi", schema, jsonSchema }))

  test("of a record with constrained keys is asked of Claude in words", function*() {
    for (const key of [
      Schema.String.pipe(Schema.pattern(/^a/)),
      Schema.TemplateLiteral("a", Schema.String),
      Schema.NonEmptyString
    ]) {
      const body = yield* sentTo(anthropic(), Schema.Record({ key, value: Schema.Number }))
      expect([body.output_config, body.system]).toEqual([undefined, expect.stringContaining("JSON Schema")])
    }
  })

  test("keeps nullable objects and definitions for Claude", function*() {
    const Point = { type: ["object", "null"], properties: { x: { type: "number" } }, required: ["x"] }
    const jsonSchema = { type: "object", properties: { at: { $ref: "#/definitions/Point" } }, definitions: { Point } }
    const { output_config } = yield* sentTo(anthropic(), Schema.Unknown, jsonSchema)
    expect(output_config.format.schema.properties.at).toEqual({ ...Point, additionalProperties: false })
  })

  test("that is named and used 100 times is sent once", function*() {
    const fields = (count, schema) => Object.fromEntries(Array.from({ length: count }, (_, n) => [`field${n}`, schema]))
    const Named = Schema.Struct(fields(30, Schema.String)).annotations({ identifier: "Named" })
    for (const provider of [openai(), anthropic()]) {
      expect(JSON.stringify(yield* sentTo(provider, Schema.Struct(fields(100, Named)))).length).toBeLessThan(8000)
    }
  })
})

describe("JSON among words", () => {
  const [Numbers, Count] = [Schema.Array(Schema.Number), Schema.Struct({ n: Schema.Number })]
  const Optional = Schema.Struct({ n: Schema.optional(Schema.Number) })
  const repair = "a repair"
  for (const [written, schema, expected] of [
    ["As the table in [1] shows, the primes are: [2, 3, 5]", Numbers, [2, 3, 5]],
    ["Smith [1] found none.", Numbers, repair],
    ["Either [7] or [2, 3] would do", Numbers, repair],
    ["The answer is [7]", Numbers, [7]],
    ["You asked for the form {\"n\": 0}. The answer is: {\"n\": 42}", Count, repair],
    ["The form is {\"n\": 0}. The answer is {\"n\": \"many\"}", Count, repair],
    ["The form is {\"n\": 0}. The answer is {n: 42}", Count, repair],
    ["```json\n{\"n\": 0}\n```\nNo, wait: {\"n\": 42}", Count, repair],
    ["In the form {\"n\": <number>}: {\"n\": 42}, that is {\"n\":42}", Count, { n: 42 }],
    ["Draft {\"n\": 1}, or {\"n\": </think>{\"n\": 42}", Count, { n: 42 }],
    ["<think>Perhaps {\"n\": 1}", Count, repair],
    ["◁think▷{\"n\": 1}◁/think▷No idea", Count, repair],
    ["<seed:think>{\"n\": 1}</seed:think>{\"n\": 42}", Count, { n: 42 }],
    ["<|channel|>analysis<|message|>Try {\"n\": 1}<|end|>", Count, repair],
    ["<|channel|>analysis<|message|>{\"n\": 1}<|end|><|channel|>final<|message|>{\"n\": 42}", Count, { n: 42 }],
    ["Draft: {\"n\": 0}. Answer: { // the result\n\"n\": 42}", Count, repair],
    ["Draft: {\"n\": 0}. Answer: {“n”: 42}", Count, repair],
    ["Draft: {\"n\": 0}. Answer: {\\\"n\\\": 42}", Count, repair],
    ["Draft: {\"n\": 0}. Answer: {n = 42}", Count, repair],
    ["You asked for the form {\"n\": 0}, and n is 42", Count, repair],
    ["Here it is in JSON format: {\"n\": 42}", Count, { n: 42 }],
    ["{\"n\": 1, \"n\": 2}", Count, repair],
    ["Use {} for nothing. n is 42", Optional, repair],
    ["{\"error\": \"rate limit\"}", Optional, repair],
    ["{}", Optional, {}],
    ["The answer is {}", Optional, {}],
    ["{\"n\": 42, \"note\": \"a: b\"}", Optional, { n: 42 }],
    ["It lies in [0, 100) [1][2], so {\"n\": 42} [3]", Count, { n: 42 }],
    ["Here: {\"s\": \"</think>\"}", Schema.Struct({ s: Schema.String }), { s: "</think>" }],
    ["Names [1]:\n[\"a\"]\n\n[1] A book", Schema.Array(Schema.String), ["a"]]
  ]) {
    test(`${JSON.stringify(written)} gives ${JSON.stringify(expected)}`, function*() {
      const { error, value } = yield* scenario(
        [groq()],
        [Fault.reply(written)],
        Llm.generateObject({ prompt: "Hi", schema }),
        { retry: false }
      )
      expect(error?.reason === "MalformedOutput" ? repair : value.value).toEqual(expected)
    })
  }
})
