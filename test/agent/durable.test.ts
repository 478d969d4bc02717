import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Option, Schema, Stream } from "effect"
import { Agent, Llm, Policy, Run, Spend, Store } from "effect-resilience"
import { Check, Fault, Simulation } from "effect-resilience/testing"
import { life, stored, working } from "../recovery/support.js"
import { anthropic, groq, openai } from "../support/chain.js"
import { down, hang, scripted } from "../support/time.js"
import { calling, Invoice, paying, resultsIn, turnsIn, world } from "./support.js"

const billed = { inputTokens: 990, outputTokens: 10 }
const agent = (tool, options) =>
  Agent.run({ prompt: "Pay", tools: { pay: { parameters: Invoice, execute: () => Effect.void, ...tool } }, ...options })

const waiting = Effect.map(Run.get("r"), ({ value }) => value?.waiting ?? [])
const approveAll = Effect.flatMap(waiting, Effect.forEach(({ name }) => Run.signal("r", name, true)))

describe("an agent in a run", () => {
  it.effect(
    "that is killed five times in 15 turns uses 15 keys, and repeats only what was in flight",
    stored(function*() {
      const calls = []
      const deaths = new Set(["call 2", "turn 5", "call 7", "turn 11", "call 14"])
      let current
      const { provide, requests } = yield* world((request) => {
        if (!deaths.delete(`turn ${turnsIn(request)}`)) return Fault.reply(paying(15, billed)(request))
        Effect.runFork(current.crash)
        return Fault.silence
      })
      const execute = ({ invoice }, { idempotencyKey }) =>
        Effect.suspend(
          () => (calls.push([invoice, idempotencyKey]), deaths.delete(`call ${invoice}`) ? current.crash : Effect.void)
        )
      let exit
      let lives = 0
      do exit = (lives++, yield* life((self) => (current = self, provide(Run.execute("r", agent({ execute }))))))
      while (exit._tag === "Failure" && lives < 9)
      expect([lives, exit.value.text, exit.value.steps, exit.value.usage.totalTokens]).toEqual([
        6,
        "All paid.",
        16,
        16_000
      ])
      expect([new Set(calls.map(([, key]) => key)).size, new Set(calls.map(String)).size, calls.length]).toEqual([
        15,
        15,
        18
      ])
      expect((yield* requests).length).toBe(18)
    })
  )

  it.effect(
    "stores twice as much for twice the turns",
    stored(function*({ store }) {
      const sizeOf = (turns) =>
        Effect.gen(function*() {
          const sizes = new Map()
          const swap = (change) => (sizes.set(change.space + change.key, change.value?.length ?? 0), store.swap(change))
          const { provide } = yield* world([], { reply: paying(turns) })
          const program = Run.execute(
            `r${turns}`,
            agent({ execute: () => Effect.succeed("x".repeat(2000)) }, { maxSteps: 99 })
          )
          yield* Effect.provideService(provide(program), Store.Store, { ...store, swap })
          return [...sizes.values()].reduce((a, b) => a + b)
        })
      expect((yield* sizeOf(40)) / (yield* sizeOf(20))).toBeCloseTo(2, 1)
    })
  )

  for (
    const [where, limited] of [
      ["inside", (program) => Run.execute("r", Spend.limit(program, { tokens: 5500 }))],
      ["around", (program) => Spend.limit(Run.execute("r", program), { tokens: 5500 })]
    ]
  ) {
    it.effect(
      `keeps to a limit ${where} the run across a restart`,
      stored(function*() {
        const { provide, requests } = yield* world([], { reply: paying(15, billed) })
        const program = (crash) =>
          provide(limited(agent({ execute: ({ invoice }) => invoice === 2 ? crash : Effect.void }, { maxTokens: 400 })))
        yield* life(({ crash }) => program(crash))
        expect([(yield* Effect.flip(program(Effect.void))).code, (yield* requests).length]).toEqual(["SpendLimit", 5])
      })
    )
  }

  it.effect(
    "never makes a call again that the model was told had failed",
    stored(function*() {
      let calls = 0
      const { provide, requests } = yield* world([
        calling("pay", { invoice: 1 }),
        Fault.error("Auth"),
        Fault.reply("Sorry.")
      ])
      const program = provide(Run.execute("r", agent({ execute: () => (calls++, down) })))
      yield* Effect.flip(program)
      expect([(yield* program).text, calls, resultsIn((yield* requests)[2])]).toEqual(["Sorry.", 1, [
        "Error: ServerError"
      ]])
    })
  )

  for (const [name, trouble] of [["a crash", ({ crash }) => crash], ["a timeout", () => hang]]) {
    it.effect(
      `sends an unsafe call to review after ${name}`,
      stored(function*() {
        const { provide, requests } = yield* world([], { reply: paying(1) })
        const program = (work) => provide(Run.execute("r", agent({ repeatable: false, execute: () => work })))
        yield* life((self) => program(trouble(self)))
        expect(yield* Effect.flip(program(Effect.die("ran again")))).toMatchObject({
          reason: "NeedsReview",
          step: "agent call pay 1.1"
        })
        yield* Run.review("r", "agent call pay 1.1", { happened: true, result: "Paid by hand" })
        expect((yield* program(Effect.die("ran again"))).text).toBe("All paid.")
        expect((yield* requests).map(resultsIn)).toEqual([[], ["Paid by hand"]])
      })
    )
  }

  it.effect(
    "keeps its steps apart from a second agent's, and from those of an agent in a tool",
    stored(function*() {
      const { provide, requests } = yield* world([], { reply: paying(1) })
      const keys = []
      const inner = (end) => agent({ execute: (_, { idempotencyKey }) => (keys.push(idempotencyKey), end) })
      const program = (end) =>
        provide(Run.execute("r", Effect.zipRight(inner(Effect.void), agent({ execute: () => inner(end) }))))
      yield* life(({ crash }) => program(crash))
      yield* program(Effect.void)
      expect([keys.length, new Set(keys).size, (yield* requests).length]).toEqual([3, 2, 6])
    })
  )

  it.effect(
    "goes on under its keys when a step around it is retried",
    stored(function*() {
      const { provide } = yield* world([], { reply: paying(2) })
      const policy = yield* Policy.make({ retry: { maxAttempts: 2 }, timeout: "5 seconds" })
      const [keys, { effect }] = [[], scripted(Effect.void, hang, Effect.void)]
      const inner = Effect.asVoid(agent({ execute: (_, { idempotencyKey }) => (keys.push(idempotencyKey), effect) }))
      yield* provide(Run.execute("r", Run.step("all", Schema.Void, inner, { policy })))
      expect([keys.length, new Set(keys).size]).toEqual([3, 2])
    })
  )

  it.effect(
    "streams nothing twice",
    stored(function*() {
      const { provide } = yield* world([], { reply: paying(2) })
      const tags = []
      const program = (end) =>
        Agent.stream({
          prompt: "Pay",
          tools: {
            pay: { parameters: Invoice, execute: ({ invoice }) => invoice ? Effect.delay(end, 1) : Effect.void }
          }
        }).pipe(
          Stream.runForEach(({ _tag }) => Effect.sync(() => tags.push(_tag))),
          (body) => provide(Run.execute("r", body))
        )
      yield* life(({ crash }) => program(crash))
      yield* program(Effect.void)
      expect(tags.join(" ")).toBe("Turn ToolCall ToolResult Turn ToolCall ToolResult Turn Text Text Finish")
    })
  )
})

describe.each([
  ["in a run", (program) => Run.execute("r", program)],
  ["outside a run", (program) => program]
])("an agent inside a tool that is retried, %s,", (where, within) => {
  /** Both agents call their one tool once. `after` follows the inner agent in each attempt. */
  const nested = (inner, { after = Effect.void, script = [] } = {}) =>
    Effect.gen(function*() {
      const { provide, requests } = yield* world(script, { reply: paying(1) })
      const policy = yield* Policy.make({ retry: { maxAttempts: 3 }, timeout: "5 seconds" })
      const execute = () => Effect.zipLeft(Effect.map(agent(inner), ({ messages }) => messages[2].content), after)
      const outcome = yield* Effect.either(provide(within(agent({ policy, execute }))))
      return { error: outcome.left, told: outcome.right?.messages[2].content, sent: (yield* requests).length }
    })
  const noting = (keys, work) => (_, { idempotencyKey }) => (keys.push(idempotencyKey), work)

  for (const [trouble, options, sent] of [
    ["its model was silent", () => ({ script: [Fault.ok, Fault.ok, Fault.silence, Fault.ok] }), 5],
    ["the tool went on to fail", () => ({ after: scripted(down, hang, Effect.void).effect }), 4]
  ]) {
    it.effect(
      `goes on where it was after ${trouble}`,
      stored(function*() {
        const keys = []
        const outcome = yield* nested({ repeatable: false, execute: noting(keys, Effect.succeed("Paid")) }, options())
        expect([outcome, keys.length]).toEqual([{ told: "Paid", sent }, 1])
      })
    )
  }

  it.effect(
    "repeats a call that was cut short under its key",
    stored(function*() {
      const keys = []
      const { told } = yield* nested({ execute: noting(keys, scripted(hang, Effect.succeed("Paid")).effect) })
      expect([told, keys]).toEqual(["Paid", [keys[0], keys[0]]])
    })
  )

  it.effect(
    "does not repeat an unsafe call that was cut short",
    stored(function*() {
      const keys = []
      const { error, told } = yield* nested({ repeatable: false, execute: noting(keys, hang) })
      expect([error?.reason ?? told, keys.length]).toEqual([
        where === "in a run" ? "NeedsReview" : expect.stringContaining("may have taken effect"),
        1
      ])
    })
  )
})

describe("approval", () => {
  const setUp = (invoices, tool) =>
    Effect.gen(function*() {
      const paid = []
      const toolCalls = invoices.map((invoice) => ({ name: "pay", input: { invoice } }))
      const { provide, requests } = yield* world([Fault.reply({ toolCalls }), Fault.reply("Done.")])
      const execute = ({ invoice }) => Effect.sync(() => (paid.push(invoice), "Paid"))
      const task = Run.define(
        { name: "pay", input: Schema.Void },
        () => provide(agent({ execute, needsApproval: ({ invoice }) => invoice > 100, ...tool }))
      )
      const results = Effect.map(requests, (all) => all.slice(1).flatMap(resultsIn))
      return { paid, task, results }
    })

  it.effect(
    "holds only the calls that need it, with no process alive, until each is approved or denied",
    stored(function*() {
      const { paid, results, task } = yield* setUp([5, 500, 900])
      expect((yield* life(() => task.start("r"))).value).toEqual(Option.none())
      yield* Effect.sleep("3 days")
      const [first, second] = (yield* waiting).toSorted((a, b) => a.name.localeCompare(b.name))
      expect([paid, first.name, first.details]).toEqual([[5], expect.stringMatching(/^agent approve pay 1\.2 \w{8}$/), {
        _tag: "Approval",
        tool: "pay",
        input: { invoice: 500 }
      }])
      yield* Run.signal("r", first.name, "yes")
      yield* Run.signal("r", second.name, { approved: false, reason: "Too much." })
      yield* working([task], "1 minute")
      expect([paid, (yield* waiting).length]).toEqual([[5], 1])
      yield* Run.signal("r", first.name, true)
      yield* working([task], "1 minute")
      expect([paid, (yield* Run.get("r")).value.status]).toEqual([[5, 500], "Finished"])
      expect(yield* results).toEqual(["Paid", "Paid", "Error: The call was not approved, and was not made. Too much."])
    })
  )

  it.effect(
    "is denied when its time is up",
    stored(function*() {
      const { paid, results, task } = yield* setUp([500], { approvalTimeout: "1 hour" })
      yield* task.execute("r")
      expect([paid, yield* results]).toEqual([[], [expect.stringContaining("Nobody answered in time")]])
    })
  )

  it.effect(
    "is asked for every call at once, and keeps no other call from its turn",
    stored(function*() {
      const { paid, task } = yield* setUp([...Array.from({ length: 20 }, (_, n) => 200 + n), 5])
      yield* task.start("r")
      expect([(yield* waiting).length, paid]).toEqual([20, [5]])
    })
  )

  it.effect(
    "counts only for the input that was shown",
    stored(function*() {
      const [shown, other] = [yield* setUp([500]), yield* setUp([9200])]
      yield* shown.task.start("r")
      const [{ name }] = yield* waiting
      yield* other.task.submit("other")
      for (const early of [name, "agent approve pay 1.1"]) yield* Run.signal("other", early, true)
      expect([yield* other.task.start("other"), other.paid]).toEqual([Option.none(), []])
    })
  )

  it.effect(
    "that comes too late is told so, whether or not the run has gone on",
    stored(function*() {
      const { paid, task } = yield* setUp([500, 600], { approvalTimeout: "1 hour" })
      yield* task.start("r")
      const [timely, late] = (yield* waiting).map(({ name }) => name).sort()
      yield* Run.signal("r", timely, true)
      yield* Effect.sleep("2 hours")
      expect([yield* Run.signal("r", timely, true), yield* Run.signal("r", late, true)]).toEqual([true, false])
      yield* task.start("r")
      expect(yield* Run.signal("r", late, true)).toBe(false)
      expect(paid).toEqual([500])
    })
  )

  it.effect(
    "inside a tool that is unsafe to repeat is refused before the inner agent begins",
    stored(function*() {
      const { provide, requests } = yield* world([], { reply: paying(1) })
      const outer = agent({ repeatable: false, execute: () => agent({ needsApproval: true }) })
      const cause = yield* Effect.flip(Effect.sandbox(provide(Run.execute("r", outer))))
      expect([cause.defect.message, (yield* requests).length]).toEqual([expect.stringContaining("unsafe to repeat"), 1])
    })
  )

  it.effect(
    "is still needed after the rule that asked for it has changed",
    stored(function*() {
      let isStrict = true
      const { paid, task } = yield* setUp([5], { needsApproval: () => isStrict })
      yield* task.start("r")
      isStrict = false
      expect([yield* task.start("r"), paid]).toEqual([Option.none(), []])
    })
  )

  it.effect(
    "charges a limit around the waiting run for each turn once",
    stored(function*() {
      const { task } = yield* setUp([500])
      const fiber = yield* Effect.fork(Spend.limit(Effect.zip(task.execute("r"), Spend.remaining), { tokens: 9000 }))
      yield* Effect.delay(approveAll, "1 hour")
      const [{ usage }, { tokens }] = yield* Fiber.join(fiber)
      expect(tokens).toBe(9000 - usage.totalTokens)
    })
  )

  it.effect(
    "lets the run of a stream, or of an agent in a tool, wait with no process",
    stored(function*() {
      const { provide } = yield* world([], { reply: paying(1) })
      const signals = []
      const tools = { pay: { parameters: Invoice, execute: () => Effect.void, needsApproval: true } }
      const inner = Stream.runForEach(
        Agent.stream({ prompt: "Pay", tools }),
        ({ signal }) => Effect.sync(() => signal && signals.push(signal))
      )
      for (const [runId, body] of [["stream", inner], ["nested", agent({ execute: () => inner })]]) {
        const task = Run.define({ name: "pay", input: Schema.Void }, () => provide(body))
        expect(yield* task.start(runId)).toEqual(Option.none())
        yield* Effect.delay(Run.signal(runId, signals.pop(), true), "1 day")
        expect([Option.isSome(yield* task.start(runId)), signals]).toEqual([true, []])
      }
    })
  )
})

describe("under the simulator", () => {
  const reply = paying(4, { inputTokens: 100, outputTokens: 10 })
  const chain = () => Llm.fallback([anthropic(), groq(), openai()])

  it.effect(
    "an agent pays each invoice under one key, through crashes and changes of provider",
    () =>
      Effect.gen(function*() {
        const execute = ({ invoice }, { idempotencyKey }) => Simulation.sideEffect(`${invoice} ${idempotencyKey}`)
        const task = Run.define(
          { name: "pay", input: Schema.Void },
          () =>
            agent(
              { execute, needsApproval: ({ invoice }) => invoice === 2 },
              { maxTokens: 50, check: (text) => Effect.succeed(text === "All paid.") }
            ).pipe(
              Spend.limit({ tokens: 100_000 }),
              Spend.allowance({ tenant: "acme", tokens: 100_000, per: "month" })
            )
        )
        const scenario = Effect.gen(function*() {
          yield* task.start("r")
          yield* approveAll
          const { messages, text } = yield* task.execute("r")
          expect([text, messages.length]).toEqual(["All paid.", 10])
        }).pipe(Effect.ignore, Effect.provide(chain()))
        const oneKeyEach = Check.make("one key for each invoice", ({ sideEffects }) => {
          const invoices = [...new Set(sideEffects)].map((name) => name.split(" ")[0])
          return new Set(invoices).size < invoices.length ? `paid ${invoices}` : undefined
        })
        const checks = [oneKeyEach, Check.keysStayHome(), Check.statedWaitsKept(), Check.noPermanentRetry()]
        const { reached } = yield* Simulation.assert(scenario, { runs: 60, reply, checks })
        expect(Object.keys({ ...reached.faults, ...reached.recoveries }).join()).toMatch(/crash.*f[ae]ll ?back/is)
      }),
    300_000
  )

  it.effect("an agent that is starved sends no more than its limit pays for", () => {
    const scenario = Run.execute("r", Spend.limit(agent({}, { maxTokens: 100 }), { tokens: 400 })).pipe(
      Effect.ignore,
      Effect.provide(chain())
    )
    const withinLimit = Check.make("within the limit", ({ requests }) => {
      const answered = requests.filter(({ fault }) => fault._tag === "Reply").length
      return answered * 110 > 400 ? `${answered} requests were answered` : undefined
    })
    return Simulation.assert(scenario, { runs: 60, reply, checks: [withinLimit] })
  }, 300_000)
})
