import { HttpClient } from "@effect/platform"
import { describe, expect, it } from "@effect/vitest"
import { Effect, FastCheck as fc, Layer, Schema, Stream } from "effect"
import { Llm, Provider } from "effect-resilience"
import { Fault, ScriptedClient, VirtualTime } from "effect-resilience/testing"
import { answer } from "../../src/chaos/internal/answer.js"
import { PulledResponse } from "../../src/http/response.js"
import { anthropic, dialects, groq, openai, read, scenario } from "../support/chain.js"
import { virtually } from "../support/time.js"

const reply = "one two three four"
const good = Fault.reply(reply)
const tools = { weather: { parameters: Schema.Struct({ city: Schema.String }) } }
const sse = (body) => Fault.status(200, { body, headers: { "content-type": "text/event-stream" } })
const chunk = (delta, finish_reason = null) =>
  `data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`

/** A client whose body comes from `pull`. */
const pulling = (pull) =>
  Layer.succeed(
    HttpClient.HttpClient,
    HttpClient.make((request) =>
      Effect.succeed(new PulledResponse(request, { status: 200, headers: {} }, { pull, close: Effect.void }))
    )
  )

describe.each(dialects)("a stream from %s", (name, provider) => {
  const run = (script, request = {}, options = {}) => scenario([provider()], script, read(request), options)

  it.effect(
    "gives its text and then Finish",
    virtually(function*() {
      const { value } = yield* run([good])
      expect(value.tags).toEqual(["Text", "Text", "Text", "Text", "Finish"])
      expect(value.finish).toMatchObject({
        text: reply,
        provider: name,
        finishReason: "stop",
        usage: { inputTokens: 10, outputTokens: 4 }
      })
    })
  )

  it.effect(
    "treats an error event before content as it treats the status",
    virtually(function*() {
      for (const kind of ["Overloaded", "RateLimited", "ServerError", "Auth", "QuotaExhausted", "ContextOverflow"]) {
        const [byStatus, byEvent] = yield* Effect.forEach(
          [Fault.error(kind), Fault.errorIn200(kind)],
          (fault) =>
            Effect.map(
              scenario([provider(), openai({ baseUrl: "http://next.test" })], { "api.": [fault] }, read()),
              ({ value }) => (value.finish ?? value.failure).attempts.map(({ provider, reason }) => [provider, reason])
            )
        )
        expect(byEvent).toEqual(byStatus)
        expect(byEvent[0][1]).toBe(kind)
      }
    })
  )

  it.effect(
    "hides any fault before its first content",
    virtually(function*() {
      const after = 0
      for (const fault of [
        Fault.status(503),
        Fault.reset,
        Fault.silence,
        Fault.html,
        Fault.empty,
        Fault.reply(" \n"),
        Fault.cut({ after }),
        Fault.close({ after }),
        Fault.stall({ after })
      ]) {
        const { requests, value } = yield* run([fault, good])
        expect([value.text, value.tags.length, requests.length], Fault.describe(fault)).toEqual([reply, 5, 2])
      }
    })
  )

  it.effect(
    "fails after content, with the partial text and no second request",
    virtually(function*() {
      const midway = { after: 2, reply }
      for (const [fault, reason] of [
        [Fault.cut(midway), "Network"],
        [Fault.close(midway), "Network"],
        [Fault.stall(midway), "Timeout"],
        [Fault.errorIn200("Overloaded", midway), "Overloaded"]
      ]) {
        const { requests, value } = yield* scenario([provider(), groq()], [fault, good], read())
        expect(value.failure).toMatchObject({ _tag: "Transient", reason, partial: "one two " })
        expect([value.tags, requests.map(({ open }) => open)]).toEqual([["Text", "Text"], [false]])
      }
    })
  )

  it.effect(
    "that stalls fails within the idle limit",
    virtually(function*() {
      const { took, value } = yield* run([Fault.stall()])
      expect([value.failure.phase, took]).toEqual(["idle", 120_000])
    })
  )

  it.effect(
    "of nothing but keep-alives fails, yet a model may think behind them for 370 s",
    virtually(function*() {
      const stalled = yield* run([Fault.keepAlive({ every: "15 seconds" })], {}, { retry: false })
      expect([stalled.value.failure.phase, stalled.took]).toEqual(["content", 600_000])
      const thinking = yield* run([Fault.keepAlive({ every: "15 seconds", for: "370 seconds", reply })])
      expect([thinking.value.text, thinking.took]).toEqual([reply, 370_000])
    })
  )

  it.effect(
    "restarts on request, says so, and sends the original messages",
    virtually(function*() {
      const { requests, value } = yield* run([Fault.cut({ reply: "lost words" }), Fault.status(503), good], {
        restart: true
      })
      expect(value.tags).toEqual(["Text", "Restart", "Text", "Text", "Text", "Text", "Finish"])
      expect(value.finish.text).toBe(reply)
      expect(requests[2].body).toEqual(requests[0].body)
    })
  )

  it.effect(
    "that always fails after content is opened at most maxAttempts times",
    virtually(function*() {
      const { requests, value } = yield* run([Fault.cut({ reply })], { restart: true }, { retry: { maxAttempts: 3 } })
      expect([requests.length, value.failure.attempts.length, value.failure.partial]).toEqual([3, 3, "one "])
    })
  )

  it.effect(
    "never hands over a tool call that was cut",
    virtually(function*() {
      const calling = { toolCalls: [{ name: "weather", input: { city: "Oslo" } }] }
      for (const fault of [
        Fault.close({ reply: calling }),
        Fault.close({ reply: calling, after: 2 }),
        Fault.reply({ toolCalls: [{ name: "weather", input: "{\"city\":\"Os" }] })
      ]) {
        expect((yield* run([fault], { tools }, { retry: false })).value.tags).toEqual([])
        const { value } = yield* run([fault, Fault.reply(calling)], { tools })
        expect(value.parts).toMatchObject([
          { _tag: "ToolCall", name: "weather", input: { city: "Oslo" } },
          { _tag: "Finish", finishReason: "toolCalls" }
        ])
      }
    })
  )

  it.effect(
    "shows reasoning only on request, and only then does it forbid a retry",
    virtually(function*() {
      const script = [Fault.cut({ reply: { reasoning: "Let me see", text: reply } }), good]
      expect((yield* run(script)).value.text).toBe(reply)
      expect((yield* run(script, { reasoning: true })).value).toMatchObject({
        tags: ["Reasoning"],
        failure: { reason: "Network" }
      })
    })
  )

  it.effect(
    "closes its connection when the reader leaves",
    virtually(function*() {
      const { requests } = yield* scenario(
        [provider()],
        [Fault.stall()],
        Stream.runHead(Llm.streamText({ prompt: "Hi" }))
      )
      expect(requests.map(({ open }) => open)).toEqual([false])
    })
  )

  it("gives the same parts for any chunking, line ending, comment and unknown event", async () => {
    const content = {
      reasoning: "hmm",
      text: "Grüße 你好 🙂 data: x",
      toolCalls: [{ id: "a", name: "weather", input: { city: "Tromsø" } }]
    }
    const url = name === "anthropic" ? "http://x/v1/messages" : "http://x/chat/completions"
    const { pull } = answer({ url, body: { stream: true, model: "m" } }, content)
    const events = []
    for (let bytes; (bytes = Effect.runSync(pull));) events.push(new TextDecoder().decode(bytes))
    const parts = (pieces) =>
      Effect.runPromise(VirtualTime.run(
        read({ tools, reasoning: true }).pipe(
          Effect.provide(
            Layer.provide(Llm.fallback([provider()], { retry: false }), pulling(Effect.sync(() => pieces.shift())))
          )
        )
      ))
    const expected = await parts(events.map((event) => Buffer.from(event)))
    expect([expected.text, expected.tags.at(-2)]).toEqual([content.text, "ToolCall"])
    const noise = fc.constantFrom(
      "",
      ": ping\n\n",
      "\n",
      "event: novel\ndata: {\"type\":\"novel\"}\n\n",
      "id: 7\nretry: 5\n\n",
      "event: ping\ndata: pong\n\n"
    )
    await fc.assert(
      fc.asyncProperty(
        fc.infiniteStream(fc.integer({ min: 1, max: 90 })),
        fc.infiniteStream(noise),
        fc.constantFrom("\n", "\r\n", "\r"),
        fc.boolean(),
        async (sizes, noises, eol, bom) => {
          const bytes = Buffer.from(
            (bom ? "\uFEFF" : "") + events.map((event) => noises.next().value + event).join("").replaceAll("\n", eol)
          )
          const pieces = []
          for (let at = 0; at < bytes.length;) pieces.push(bytes.subarray(at, at += sizes.next().value))
          expect(await parts(pieces)).toEqual(expected)
        }
      ),
      { seed: 1, numRuns: 80 }
    )
  })
})

describe("a stream", () => {
  const once = (body) => Effect.map(scenario([openai()], [sse(body)], read(), { retry: false }), ({ value }) => value)

  it.effect(
    "needs its finish reason, and then a terminal event or a clean end",
    virtually(function*() {
      const [text, stop] = [chunk({ content: "Hi" }), chunk({}, "stop")]
      for (const body of [text + stop + "data: {\"usa", `${text}data: [DONE]\n\n`, text + stop.slice(0, 20)]) {
        expect((yield* once(body)).failure.reason).toBe("Network")
      }
      expect((yield* once(`${text + stop}data: [DONE]`)).finish.text).toBe("Hi")
      expect((yield* once(text + stop)).finish.text).toBe("Hi")
    })
  )

  it.effect(
    "fails on an error after its finish reason, and on a damaged event",
    virtually(function*() {
      const late = yield* once(
        `${chunk({ content: "Hi" }, "stop")}data: {"error":{"code":502,"message":"gone"}}\n\ndata: [DONE]\n\n`
      )
      expect(late.failure).toMatchObject({ reason: "BadGateway", partial: "Hi" })
      const damaged = yield* once(
        `${chunk({ content: "Hi" })}data: {"choices":[{"del\n\n${chunk({ content: "!" }, "stop")}data: [DONE]\n\n`
      )
      expect([damaged.text, damaged.failure.reason]).toEqual(["Hi", "BadGateway"])
    })
  )

  it.effect(
    "accepts a server that answers with plain JSON",
    virtually(function*() {
      expect(
        (yield* once(JSON.stringify({ choices: [{ message: { content: "Whole" }, finish_reason: "stop" }] }))).tags
      ).toEqual(["Text", "Finish"])
    })
  )

  it.effect(
    "keeps apart calls that share an index and have no id",
    virtually(function*() {
      const call = (city) =>
        chunk({
          tool_calls: [{ index: 0, id: "", function: { name: "weather", arguments: JSON.stringify({ city }) } }]
        })
      const { value } = yield* scenario(
        [openai()],
        [sse(`${call("A") + call("B") + chunk({}, "stop")}data: [DONE]\n\n`)],
        read({ tools })
      )
      expect(value.finish.toolCalls.map(({ id, input }) => [id, input.city])).toEqual([
        ["call_1", "A"],
        ["call_2", "B"]
      ])
    })
  )

  it.effect(
    "reads no faster than its reader, who is never taken for a stalled server",
    virtually(function*() {
      let pulled = 0
      const endless = pulling(Effect.sync(() => Buffer.from(chunk({ content: `${pulled++} ` }))))
      const taken = yield* Llm.streamText({ prompt: "Hi" }).pipe(
        Stream.take(3),
        Stream.tap(() => Effect.sleep("5 minutes")),
        Stream.runCount,
        Effect.provide(Layer.provide(Llm.fallback([openai()]), endless))
      )
      expect(taken).toBe(3)
      expect(pulled).toBeLessThan(70)
    })
  )

  it.effect(
    "with a hedge delivers only the winner",
    virtually(function*() {
      const script = {
        anthropic: [Fault.delay("2 seconds", Fault.reply("slow one"))],
        groq: [Fault.delay("1 second", good)]
      }
      const { requests, value } = yield* scenario([anthropic(), groq()], script, read(), {
        hedge: { delay: "1 second" }
      })
      expect(value.text).toBe(value.finish.text)
      expect(value.finish.attempts.map(({ outcome }) => outcome).toSorted()).toEqual(["Cancelled", "Success"])
      expect(requests.map(({ open }) => open)).toEqual([false, false])
    })
  )

  it.effect(
    "from your own provider is cut unless it ends with a Reply",
    virtually(function*() {
      const own = (...pieces) =>
        scenario(
          [Provider.layer({
            name: "own",
            generate: () => Effect.succeed("whole"),
            ...pieces.length && { stream: () => Stream.make(...pieces) }
          })],
          [],
          read()
        )
      expect((yield* own("a", "b", {})).value.finish.text).toBe("ab")
      expect((yield* own("a", "b")).value.failure).toMatchObject({ reason: "Network", partial: "ab" })
      expect((yield* own()).value.parts[0]).toEqual({ _tag: "Text", text: "whole" })
    })
  )

  it.effect(
    "can be run twice",
    virtually(function*() {
      const stream = Llm.streamText({ prompt: "Hi" })
      const { value } = yield* scenario(
        [groq()],
        [good],
        Effect.zip(Stream.runCount(stream), Stream.runCount(stream)).pipe(Effect.zip(ScriptedClient.requests))
      )
      expect([value[0], value[1].length]).toEqual([[5, 5], 2])
    })
  )
})
