import { describe, expect, it } from "@effect/vitest"
import { Context, Data, Effect, Schema, Stream } from "effect"
import { Agent, Llm, Policy, Spend } from "effect-resilience"
import { Fault } from "effect-resilience/testing"
import { z } from "zod"
import { anthropic, dialects, groq, openai, scenario } from "../support/chain.js"
import { down, hang, now, scripted, virtually } from "../support/time.js"
import { calling, Invoice, paying, resultsIn, turnsIn } from "./support.js"

const pay = (more = {}) => ({
  parameters: Invoice,
  execute: ({ invoice }) => Effect.succeed({ paid: invoice }),
  ...more
})
const agent = (tool, options = {}) => Agent.run({ prompt: "Pay", tools: { pay: pay(tool) }, ...options })
const once = [calling("pay", { invoice: 1 }), Fault.reply("Paid.")]

/** What the model is told of one call of a tool. */
const told = (tool, options) =>
  Effect.map(scenario([openai()], once, agent(tool, options)), ({ value }) => value.messages[2])

describe("Agent.run", () => {
  for (const [name, provider] of dialects) {
    it.effect(
      `calls tools until there is an answer, on ${name}`,
      virtually(function*() {
        const script = (request) => Fault.reply(paying(2, { inputTokens: 100, outputTokens: 10 })(request))
        const priced = Effect.provide(
          agent({}, { system: "Be brief" }),
          Spend.layerPrices(() => ({ input: 1, output: 10 }))
        )
        const { requests, value } = yield* scenario([provider()], script, priced)
        expect(value).toMatchObject({
          text: "All paid.",
          value: "All paid.",
          steps: 3,
          degraded: false,
          usage: { totalTokens: 330 }
        })
        expect(value.cost).toBeCloseTo(600 / 1e6, 12)
        expect(value.messages.map(({ role }) => role).join(" ")).toBe("user assistant tool assistant tool assistant")
        expect(value.messages[4].content).toBe("{\"paid\":1}")
        expect(JSON.stringify(requests[2].body)).toContain("Be brief")
      })
    )
  }

  it.effect(
    "decodes the input with any schema, and gives tools their services",
    virtually(function*() {
      const Bank = Context.GenericTag("Bank")
      const tools = {
        a: {
          parameters: Schema.Struct({ n: Schema.NumberFromString }),
          execute: ({ n }) => Effect.map(Bank, (rate) => n * rate)
        },
        b: Agent.tool({ parameters: z.object({ n: z.number().default(4) }), execute: ({ n }) => Effect.succeed(n) })
      }
      const script = [
        Fault.reply({ toolCalls: [{ name: "a", input: { n: "2" } }, { name: "b", input: {} }] }),
        Fault.ok
      ]
      const { requests } = yield* scenario(
        [openai()],
        script,
        Effect.provideService(Agent.run({ prompt: "Go", tools }), Bank, 3)
      )
      expect(resultsIn(requests[1])).toEqual(["6", "4"])
    })
  )

  it.effect(
    "runs a turn's calls side by side, each with its own key, and answers in their order",
    virtually(function*() {
      const keys = new Set()
      const execute = (
        { invoice },
        { idempotencyKey }
      ) => (keys.add(idempotencyKey), Effect.as(Effect.sleep(invoice), invoice))
      const script = [
        Fault.reply({ toolCalls: [300, 100, 200].map((invoice) => ({ name: "pay", input: { invoice } })) }),
        Fault.ok
      ]
      const together = yield* scenario([openai()], script, agent({ execute }))
      const inTurn = yield* scenario([openai()], script, agent({ execute }, { concurrency: 1 }))
      expect([together.took, inTurn.took, keys.size]).toEqual([300, 600, 6])
      expect(resultsIn(together.requests[1])).toEqual(["300", "100", "200"])
    })
  )

  it.effect(
    "tells the model of a tool's failure, with no key in it",
    virtually(function*() {
      class Declined extends Data.TaggedError("Declined") {}
      for (
        const [work, content] of [
          [Effect.fail("No such invoice"), "No such invoice"],
          [
            Effect.fail(new Error("Bad key sk-abcdefghijklmnopqrstuvwxyz012345")),
            expect.not.stringContaining("abcdefgh")
          ],
          [new Declined({ short: 5, apiKey: "hunter2" }), expect.stringMatching(/^(?!.*hunter2).*"short":5.*Declined/)],
          [Effect.tryPromise(() => JSON.parse("{")), expect.stringContaining("JSON")],
          [hang, "The tool gave no result in 3 s."]
        ]
      ) expect(yield* told({ execute: () => work, timeout: "3 seconds" })).toMatchObject({ isError: true, content })
    })
  )

  it.effect(
    "writes any result as text, within a bound",
    virtually(function*() {
      const circular = {}
      circular.self = circular
      for (
        const [result, content] of [
          [undefined, "Done."],
          [{ id: 5n, tags: new Set(["a"]) }, "{\"id\":\"5\",\"tags\":[\"a\"]}"],
          [circular, expect.stringMatching(/^The call was made, but its result cannot be written as JSON/)],
          [{ toJSON: () => JSON.parse("{") }, expect.stringMatching(/^The call was made/)],
          ["x".repeat(400_007), expect.stringMatching(/x\n\[The last 7 characters were left out.]$/)]
        ]
      ) {
        expect(yield* told({ execute: () => Effect.succeed(result) })).toEqual({
          role: "tool",
          id: "call_1_0",
          content
        })
      }
    })
  )

  it.effect(
    "retries a tool under its policy with one key, unless it is unsafe to repeat",
    virtually(function*() {
      const policy = yield* Policy.make({ retry: { maxAttempts: 3 } })
      const flaky = (keys, { effect }) => (_, { idempotencyKey }) => (keys.push(idempotencyKey), effect)
      const [safe, unsafe] = [[], []]
      expect((yield* told({ policy, execute: flaky(safe, scripted(down, down, Effect.succeed("Yes"))) })).content).toBe(
        "Yes"
      )
      const doubt = yield* told({ policy, repeatable: false, execute: flaky(unsafe, scripted(down, Effect.void)) })
      expect([safe.length, new Set(safe).size, unsafe.length]).toEqual([3, 1, 1])
      expect(doubt.content).toContain("may have taken effect")
    })
  )

  it.effect(
    "offers no tool that is undefined",
    virtually(function*() {
      const { requests } = yield* scenario([openai()], once, agent({}, { tools: { pay: pay(), refund: undefined } }))
      expect(requests[0].body.tools.map((tool) => tool.function.name)).toEqual(["pay"])
    })
  )

  it.effect(
    "hides no defect of a tool",
    virtually(function*() {
      for (const [execute, words] of [
        [() => Effect.die(new Error("A bug")), "A bug"],
        [async () => 1, "must return an Effect"]
      ]) {
        const { error, requests } = yield* scenario([openai()], once, Effect.sandbox(agent({ execute })))
        expect([error.defect.message, requests.length]).toEqual([expect.stringContaining(words), 1])
      }
    })
  )

  it.effect(
    "stops at maxSteps, without calls whose results nobody would read, and can be continued",
    virtually(function*() {
      const { effect, times } = scripted(Effect.void)
      const script = (request) => Fault.reply(paying(4)(request))
      const { error, requests } = yield* scenario(
        [openai()],
        script,
        agent({ execute: () => effect }, { maxSteps: 3, prompt: "A secret" })
      )
      expect([error._tag, error.reason, error.steps, requests.length, times.length]).toEqual([
        "AgentError",
        "MaxSteps",
        3,
        3,
        2
      ])
      expect(JSON.stringify(error)).not.toContain("A secret")
      const { value } = yield* scenario(
        [anthropic()],
        script,
        agent({}, { prompt: undefined, messages: error.messages })
      )
      expect([value.text, value.steps]).toEqual(["All paid.", 3])
    })
  )

  for (
    const [name, input, execute, count] of [
      ["one call", () => ({ invoice: 1 }), () => Effect.void, 5],
      ["one call that fails", () => ({ invoice: 1 }), () => down, 5],
      ["one call whose result changes", () => ({ invoice: 1 }), () => Effect.zipRight(Effect.sleep(1), now), 11],
      [
        "one call with its keys in any order",
        (turn) => turn % 2 ? { invoice: 1, a: 2 } : { a: 2, invoice: 1 },
        () => Effect.void,
        5
      ],
      ["three calls in turn", (turn) => ({ invoice: turn % 3 }), () => Effect.void, 7]
    ]
  ) {
    it.effect(
      `stops an agent that repeats ${name} after ${count} requests`,
      virtually(function*() {
        const script = (request) => calling("pay", input(turnsIn(request)))
        const { error, requests } = yield* scenario([openai()], script, agent({ execute }, { maxSteps: 1000 }))
        expect([error.reason, requests.length]).toEqual(["Repeating", count])
      })
    )
  }

  it.effect(
    "lets an agent repeat a call between new ones",
    virtually(function*() {
      const script = (request) =>
        turnsIn(request) < 30 ? calling("pay", { invoice: turnsIn(request) % 2 && turnsIn(request) }) : Fault.ok
      expect((yield* scenario([openai()], script, agent({}, { maxSteps: 40 }))).value.steps).toBe(31)
    })
  )

  it.effect(
    "goes on with another provider in mid-conversation, and says so",
    virtually(function*() {
      const script = {
        anthropic: [calling("pay", { invoice: 1 }, { reasoning: "First one." }), Fault.error("QuotaExhausted")],
        groq: [calling("pay", { invoice: 2 }), Fault.reply("Paid.")]
      }
      const { value } = yield* scenario([anthropic(), groq()], script, agent())
      expect(value).toMatchObject({ text: "Paid.", provider: "groq", degraded: true, steps: 3 })
    })
  )

  it.effect(
    "forces a tool in the first turn only",
    virtually(function*() {
      const { value } = yield* scenario([openai()], [], agent({}, { toolChoice: "required" }))
      expect(value.steps).toBe(2)
    })
  )

  it.effect(
    "asks `approve` outside a run, and runs a call only on a plain yes",
    virtually(function*() {
      const asked = []
      const tool = { needsApproval: true, approvalTimeout: "1 hour" }
      const answer = (decision) => told(tool, { approve: (approval) => (asked.push(approval), decision) })
      expect((yield* answer(Effect.succeed(true))).content).toBe("{\"paid\":1}")
      expect(asked).toEqual([{ _tag: "Approval", tool: "pay", input: { invoice: 1 } }])
      for (const no of [false, "no", undefined, null, { approved: "false" }]) {
        expect((yield* answer(Effect.succeed(no))).content).toBe("The call was not approved, and was not made.")
      }
      expect((yield* answer(hang)).content).toContain("Nobody answered")
    })
  )

  it.effect(
    "names a bad option before it sends anything",
    virtually(function*() {
      for (
        const [tool, options, words] of [
          [{}, { maxSteps: 0 }, "maxSteps"],
          [{}, { maxStep: 3 }, "maxStep"],
          [{ execute: undefined }, {}, "tools.pay.execute"],
          [{ needApproval: true }, {}, "needApproval"],
          [{ timeout: "soon" }, {}, "tools.pay.timeout"],
          [{ needsApproval: true }, {}, "inside a Run"]
        ]
      ) {
        const { error, requests } = yield* scenario([openai()], [], Effect.sandbox(agent(tool, options)))
        expect([error.defect.message, requests.length]).toEqual([expect.stringContaining(words), 0])
      }
      expect((yield* scenario([openai()], [], agent({}, { prompt: " " }))).error.reason).toBe("InvalidRequest")
    })
  )
})

describe("a typed answer", () => {
  const schema = Schema.Struct({ total: Schema.NumberFromString })
  const answering = (input) => calling("final_answer", input)

  for (
    const [name, script, options, value, requests] of [
      ["from the answer's tool", [once[0], answering({ total: "5" })], { schema }, { total: 5 }, 2],
      ["from text", [once[0], Fault.reply("Here: {\"total\": \"5\"}")], { schema }, { total: 5 }, 2],
      ["that is no object", [answering({ value: [1, 2] })], { schema: z.array(z.number()) }, [1, 2], 1],
      ["after prose", [Fault.reply("It is five."), answering({ total: "5" })], { schema }, { total: 5 }, 2],
      ["after a misfit", [answering({ sum: 5 }), answering({ total: "5" })], { schema }, { total: 5 }, 2],
      [
        "after a failed check",
        [answering({ total: "-1" }), Fault.reply({ json: { total: "-2" } }), answering({ total: "5" })],
        { schema, check: ({ total }) => Effect.succeed(total > 0) },
        { total: 5 },
        3
      ],
      [
        "only once the other calls are answered",
        [
          Fault.reply({
            toolCalls: [{ name: "pay", input: { invoice: 1 } }, { name: "final_answer", input: { total: "0" } }]
          }),
          answering({ total: "5" })
        ],
        { schema, maxSteps: 2 },
        { total: 5 },
        2
      ]
    ]
  ) {
    it.effect(
      `comes ${name}`,
      virtually(function*() {
        const outcome = yield* scenario([openai()], script, agent({}, options))
        expect([outcome.error, outcome.value?.value, outcome.requests.length]).toEqual([undefined, value, requests])
      })
    )
  }

  it.effect(
    "leaves a conversation that can go on",
    virtually(function*() {
      const program = Effect.flatMap(
        agent({}, { schema }),
        ({ messages }) => Llm.generateText({ messages, prompt: "Thanks" })
      )
      const { requests } = yield* scenario([openai()], [answering({ total: "5" }), Fault.ok], program)
      expect(requests[0].body.tools[1].function.parameters.required).toEqual(["total"])
      expect(resultsIn(requests[1])).toEqual(["Accepted."])
    })
  )
})

describe("Agent.stream", () => {
  const stream = (tool, options) => Agent.stream({ prompt: "Pay", tools: { pay: pay(tool) }, ...options })

  it.effect(
    "tells of text, calls and results in order",
    virtually(function*() {
      const script = [
        calling("pay", { invoice: 1 }, { text: "Paying" }),
        Fault.cut({ reply: "It is" }),
        Fault.reply("All paid")
      ]
      const { value } = yield* scenario([anthropic()], script, Stream.runCollect(stream({}, { restart: true })))
      const parts = [...value]
      expect(parts.map(({ _tag }) => _tag).join(" ")).toBe(
        "Turn Text ToolCall ToolResult Turn Text Restart Text Text Finish"
      )
      expect(parts[3]).toEqual({
        _tag: "ToolResult",
        id: parts[2].id,
        name: "pay",
        content: "{\"paid\":1}",
        isError: false
      })
      expect(parts.at(-1)).toMatchObject({ text: "All paid", steps: 2 })
    })
  )

  it.effect(
    "loses no result of many calls to a slow reader",
    virtually(function*() {
      const toolCalls = Array.from({ length: 60 }, (_, invoice) => ({ name: "pay", input: { invoice } }))
      const slowly = Stream.runCollect(Stream.tap(stream({}, { concurrency: 60 }), () => Effect.sleep(10)))
      const { value } = yield* scenario([openai()], [Fault.reply({ toolCalls }), Fault.ok], slowly)
      expect([...value].filter(({ _tag }) => _tag === "ToolResult").length).toBe(60)
    })
  )

  it.effect(
    "makes no call for a reader who leaves when it is announced",
    virtually(function*() {
      const { effect, times } = scripted(Effect.void)
      const slowly = Stream.tap(stream({ execute: () => effect }), () => Effect.sleep(10))
      const left = Stream.runDrain(Stream.takeUntil(slowly, ({ _tag }) => _tag === "ToolCall"))
      const { requests } = yield* scenario([openai()], once, Effect.zipRight(left, Effect.sleep("1 hour")))
      expect([times, requests.length]).toEqual([[], 1])
    })
  )

  it.effect(
    "stops its tools when the reader leaves, and fails as its model does",
    virtually(function*() {
      let wasStopped = false
      const execute = () => Effect.onInterrupt(hang, () => Effect.sync(() => wasStopped = true))
      yield* scenario([openai()], once, Effect.timeoutOption(Stream.runDrain(stream({ execute })), "1 second"))
      const { error } = yield* scenario([openai()], [once[0], Fault.error("Auth")], Stream.runDrain(stream()))
      expect([wasStopped, error.reason]).toEqual([true, "Auth"])
    })
  )
})
