import { describe, expect, it } from "@effect/vitest"
import { Effect, Option, Random } from "effect"
import { Agent, Llm } from "effect-resilience"
import { Fault } from "effect-resilience/testing"
import { Invoice } from "../agent/support.js"
import { dialects, openai, scenario } from "../support/chain.js"
import { failure, virtually } from "../support/time.js"

const options = { correct: Llm.fitContext }
const words = (label) => `${label} ${"word ".repeat(100)}`
const exchange = (id, result = words(id)) => [
  { role: "assistant", content: [{ _tag: "ToolCall", id, name: "pay", input: {} }] },
  { role: "tool", id, content: result }
]
const chat = (turns) =>
  Array.from(
    { length: turns },
    (
      _,
      n
    ) => [{ role: "user", content: words(`q${n}`) }, ...exchange(`c${n}`), {
      role: "assistant",
      content: words(`a${n}`)
    }]
  ).flat()
const windowOf = (chars) => ({ body }) =>
  JSON.stringify(body).length > chars ? Fault.error("ContextOverflow") : Fault.ok
const fit = (messages, message = "Too long") =>
  Effect.map(
    Llm.fitContext(failure("ContextOverflow", { message }), { messages, tools: [] }),
    (fitted) => Option.getOrUndefined(fitted)?.messages
  )

describe("Llm.fitContext", () => {
  for (const [name, provider] of dialects) {
    it.effect(
      `trims until the request fits, and says so, on ${name}`,
      virtually(function*() {
        const call = Llm.generateText({ system: "The rules", messages: chat(20), prompt: "The question" })
        const { events, requests, value } = yield* scenario([provider()], windowOf(12_000), call, options)
        expect([value.trimmed, value.repaired, requests.length, events[0].next]).toEqual([true, true, 3, "Correct"])
        expect(JSON.stringify(requests[2].body)).toMatch(/^(?=.*The rules)(?!.*q0 ).*a19 .*The question/)
      })
    )
  }

  it.effect(
    "leaves alone what fits, what fails otherwise, and what cannot be shortened",
    virtually(function*() {
      const call = Llm.generateText({ messages: chat(3), prompt: "Go" })
      expect((yield* scenario([openai()], [], call, options)).value).not.toHaveProperty("trimmed")
      expect((yield* scenario([openai()], () => Fault.error("Forbidden"), call, options)).requests.length).toBe(1)
      const { error, requests } = yield* scenario(
        [openai()],
        windowOf(100),
        Llm.generateText({ prompt: words("q") }),
        options
      )
      expect([error.reason, requests.length]).toEqual(["ContextOverflow", 1])
    })
  )

  it.effect("goes by the counts in the error", () =>
    Effect.gen(function*() {
      for (
        const message of [
          "prompt is too long: 1000000 tokens > 200000 maximum",
          "This model's maximum context length is 8,192 tokens. However, your messages resulted in 40,960 tokens.",
          "request (10240 tokens) exceeds the available context size (2048 tokens)"
        ]
      ) expect((yield* fit(chat(50), message)).length).toBe(32)
    }))

  it.effect(
    "keeps an agent's task, and cuts a result that is too long by itself",
    virtually(function*() {
      const tools = { pay: { parameters: Invoice, execute: () => Effect.succeed("row ".repeat(5000)) } }
      const script = (request) =>
        request.body.messages.length === 1
          ? Fault.reply({ toolCalls: [{ name: "pay", input: { invoice: 1 } }] })
          : windowOf(12_000)(request)
      const { requests, value } = yield* scenario([openai()], script, Agent.run({ prompt: "The task", tools }), options)
      expect([value.trimmed, value.messages[2].content.length]).toEqual([true, 20_000])
      expect(requests.at(-1).body.messages).toMatchObject([
        { content: "The task" },
        {},
        { content: expect.stringContaining("was cut to fit") }
      ])
    })
  )

  for (const [name, result] of [["words", "row ".repeat(90_000)], ["emoji", "😀".repeat(100_001)]]) {
    it.effect(
      `cuts a result of ${name} that is many times the window, though the error gives no counts`,
      virtually(function*() {
        const messages = [{ role: "user", content: "The task" }, ...exchange("a", result)]
        const { requests, value } = yield* scenario([openai()], windowOf(6000), Llm.generateText({ messages }), options)
        expect([value.trimmed, requests.at(-1).body.messages[2].content.isWellFormed()]).toEqual([true, true])
      })
    )
  }

  it.effect(
    "lets an agent grow to any length, at one more request a turn and with half of the window",
    virtually(function*() {
      const tools = { pay: { parameters: Invoice, execute: ({ invoice }) => Effect.succeed(words(invoice)) } }
      const script = (request) => {
        const paid = parseInt(request.body.messages.at(-1).content) || 0
        const fault = windowOf(6000)(request)
        return fault === Fault.ok && paid < 90
          ? Fault.reply({ toolCalls: [{ name: "pay", input: { invoice: paid + 1 } }] })
          : fault
      }
      const { requests, value } = yield* scenario(
        [openai()],
        script,
        Agent.run({ prompt: "The task", tools, maxSteps: 99 }),
        options
      )
      expect([value.steps, value.trimmed, requests.length <= 2 * 91]).toEqual([91, true, true])
      expect(JSON.stringify(requests.at(-1).body).length).toBeGreaterThan(2500)
    })
  )

  it.effect("holds one conversation's overflow against no other, and against no other provider", () =>
    Effect.gen(function*() {
      const rules = { role: "system", content: "The rules" }
      const [short, long] = [[rules, ...chat(4)], [rules, ...chat(40)]]
      const keptOn = (provider, messages) =>
        Effect.map(
          Llm.fitContext(failure("ContextOverflow", { provider }), { messages, tools: [] }),
          (fitted) => Option.getOrThrow(fitted).messages.length
        )
      yield* keptOn("small", short)
      const grown = [...short, ...chat(36)]
      expect(yield* keptOn("small", long)).toBeGreaterThan(70)
      expect(yield* keptOn("large", grown)).toBeGreaterThan(70)
      expect(yield* keptOn("small", grown)).toBeLessThan(10)
    }))

  it.effect("keeps every generated conversation well formed", () =>
    Effect.gen(function*() {
      for (let round = 0; round < 200; round++) {
        const draws = yield* Effect.replicateEffect(Random.nextIntBetween(0, 5), yield* Random.nextIntBetween(1, 30))
        const original = [
          { role: "system", content: "rules" },
          { role: "user", content: words("first") },
          ...draws.flatMap((draw, n) => {
            const [[callA, a], [callB, b]] = [exchange(`a${n}`), exchange(`b${n}`)]
            return [
              [{ role: "user", content: words(n) }],
              [{ role: "assistant", content: words(n) }],
              [{ role: "system", content: `note ${n}` }],
              [callA, a],
              [{ role: "assistant", content: [...callA.content, ...callB.content] }, b, a]
            ][draw]
          })
        ]
        const withRole = (messages, wanted) => messages.filter(({ role }) => role === wanted)
        for (let messages = original; (messages = yield* fit(messages)) !== undefined;) {
          const calls = withRole(messages, "assistant").flatMap(({ content }) =>
            typeof content === "string" ? [] : content
          )
          expect(withRole(messages, "tool").map(({ id }) => id).sort()).toEqual(calls.map(({ id }) => id).sort())
          expect(withRole(messages, "system")).toEqual(withRole(original, "system"))
          expect(withRole(messages, "user").at(-1)).toBe(withRole(original, "user").at(-1))
          expect([messages.find(({ role }) => role !== "system").role, messages.at(-1).role]).toEqual([
            "user",
            original.at(-1).role
          ])
        }
      }
    }).pipe(Effect.withRandom(Random.make(1))))
})
