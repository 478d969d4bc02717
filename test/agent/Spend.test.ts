import { createOpenAI } from "@ai-sdk/openai"
import { describe, expect, it } from "@effect/vitest"
import { Duration, Effect, Either, Fiber, Layer, Random, Redacted, Schema, Stream } from "effect"
import { Embedder, Fallback, Llm, Message, OpenAi, Policy, Pool, Provider, Run, Spend } from "effect-resilience"
import { AiSdk } from "effect-resilience/ai-sdk"
import { Fault } from "effect-resilience/testing"
import { life, spawn, stored, unavailable } from "../recovery/support.js"
import { anthropic, dialects, groq, openai, scenario } from "../support/chain.js"
import { hang, virtually } from "../support/time.js"
import { world } from "./support.js"

const prompt = "word ".repeat(800)
const usage = { inputTokens: 1000, outputTokens: 10 }
const billed = (text = "Yes.") => Fault.reply({ text, usage })
const ask = Llm.generateText({ prompt, maxTokens: 10 })
const refusal = { _tag: "Permanent", reason: "QuotaExhausted", code: "SpendLimit" }
const crowd = (size, call = ask) => Effect.all(Array(size).fill(call), { concurrency: "unbounded", mode: "either" })
const answered = (results) => results.filter(Either.isRight).length
const left = Effect.map(Spend.remaining, ({ tokens }) => tokens)
const spentBy = (program) =>
  Spend.limit(Effect.zipRight(Effect.either(program), Effect.map(left, (n) => 1e6 - n)), { tokens: 1e6 })

describe("Spend.limit", () => {
  for (
    const [name, request, reported] of [
      ["a long prompt", { prompt, maxTokens: 10 }, usage],
      ["a long prompt and no output limit", { prompt }, usage],
      ["a long answer", { prompt: "Hi", maxTokens: 1000 }, { inputTokens: 10, outputTokens: 1000 }],
      ["a long answer and no output limit", { prompt: "Hi" }, { inputTokens: 10, outputTokens: 1000 }],
      ["an input that was underestimated", { prompt: "Hi" }, usage]
    ]
  ) {
    it.effect(
      `lets 10 of 100 concurrent calls of 1,010 tokens through 10,500, with ${name}`,
      virtually(function*() {
        const program = Spend.limit(crowd(100, Llm.generateText(request)), { tokens: 10_500 })
        const reply = Fault.delay("1 second", Fault.reply({ text: "Yes.", usage: reported }))
        const { requests, value } = yield* scenario([openai(), groq()], () => reply, program)
        expect([requests.length, answered(value)]).toEqual([10, 10])
        for (const result of value.filter(Either.isLeft)) {
          expect(result.left).toMatchObject({ ...refusal, attempts: [] })
        }
      })
    )
  }

  const short = Llm.generateText({ prompt: "Hi", maxTokens: 10 })
  const about = (file) => Llm.generateText({ messages: [Message.user(Message.file(file), "Sum it up")], maxTokens: 10 })
  for (
    const [name, options, call] of [
      ["a system prompt in the provider's body", { body: { system: prompt.repeat(10) } }, short],
      ["tools in the provider's body", {
        body: { tools: [{ name: "a", description: prompt.repeat(10), input_schema: { type: "object" } }] }
      }, short],
      [
        "a body for one call",
        {},
        Llm.withOptions(short, { providers: { anthropic: { body: { system: prompt.repeat(10) } } } })
      ],
      [
        "a JSON file",
        {},
        about({ url: `data:application/json;base64,${btoa(prompt.repeat(10))}`, mediaType: "application/json" })
      ],
      ["a PDF by its URL", {}, about({ url: "https://files.test/a.pdf", mediaType: "application/pdf" })],
      [
        "a small PDF of many pages",
        {},
        about({ url: "data:application/pdf;base64,JVBERi0=", mediaType: "application/pdf" })
      ]
    ]
  ) {
    it.effect(
      `is not passed by a crowd whose tokens are in ${name}`,
      virtually(function*() {
        const reply = Fault.reply({ text: "Yes.", usage: { inputTokens: 10_000, outputTokens: 10 } })
        const program = Spend.limit(crowd(100, call), { tokens: 35_000 })
        const { requests, value } = yield* scenario([anthropic(options)], () => Fault.delay(1000, reply), program)
        expect([requests.length, answered(value)]).toEqual([3, 3])
      })
    )
  }

  it.effect(
    "lets documents go side by side where there is room for the longest",
    virtually(function*() {
      const call = about({ url: "https://files.test/a.pdf", mediaType: "application/pdf" })
      const program = Spend.limit(crowd(20, call), { tokens: 5_000_000 })
      expect((yield* scenario([anthropic()], () => Fault.delay(1000, billed()), program)).took).toBe(1000)
    })
  )

  it.effect(
    "lets a small request go before a large one that still has no room",
    virtually(function*() {
      const sized = (maxTokens, after) => Effect.delay(Llm.generateText({ prompt: "Hi", maxTokens }), after)
      const calls = Effect.all([sized(500, 0), sized(400, 1), sized(900, 2), sized(300, 3)], { concurrency: 4 })
      const script = [Fault.delay("1 minute"), Fault.delay("2 seconds"), Fault.ok]
      const { requests } = yield* scenario([anthropic()], script, Spend.limit(calls, { tokens: 1000 }))
      expect(requests.map(({ at, body }) => [body.max_tokens, Math.floor(at / 10_000)])).toEqual([
        [500, 0],
        [400, 0],
        [300, 0],
        [900, 6]
      ])
    })
  )

  it.effect(
    "counts a provider of the AI SDK, by its own output limit",
    virtually(function*() {
      const model = (fetch) => createOpenAI({ apiKey: "canary-key", fetch }).chat("gpt-4o")
      const program = Spend.limit(crowd(20, Llm.generateText({ prompt })), { usd: 0.013 })
      const { requests, took } = yield* scenario(
        [AiSdk.provider({ model, maxTokens: 10 })],
        () => Fault.delay(1000, billed()),
        program
      )
      expect([requests.map(({ body }) => body.max_tokens), took]).toEqual([Array(5).fill(10), 1000])
    })
  )

  it.effect(
    "counts embeddings, which report their cost",
    virtually(function*() {
      const embedder = Embedder.fallback([
        OpenAi.embedder({ model: "text-embedding-3-small", apiKey: Redacted.make("key") })
      ])
      for (const ceiling of [{ tokens: 3500 }, { usd: 3500 * 0.02 / 1e6 }]) {
        const program = Effect.provide(Spend.limit(crowd(20, Embedder.embed([prompt])), ceiling), embedder)
        const { requests, value } = yield* scenario([openai()], () => Fault.delay(1000), program)
        expect([requests.length, answered(value), value.at(-1).left.code]).toEqual([3, 3, "SpendLimit"])
        expect(value[0].right.cost).toBeCloseTo(1000 * 0.02 / 1e6, 12)
      }
    })
  )

  it.effect(
    "refuses no call while the reservations of others may still come back",
    virtually(function*() {
      const program = Spend.limit(crowd(500, Llm.generateText({ prompt: "Hi", maxTokens: 1000 })), { tokens: 20_000 })
      const { value } = yield* scenario([openai()], () => Fault.delay("1 second"), program)
      expect(answered(value)).toBe(500)
    })
  )

  it.effect(
    "counts repairs and fallbacks, and ends the call at the ceiling",
    virtually(function*() {
      const object = Llm.generateObject({ prompt, maxTokens: 10, schema: Schema.Struct({ n: Schema.Number }) })
      const { error, events, hosts } = yield* scenario(
        [openai(), groq(), anthropic()],
        () => billed("No JSON."),
        Spend.limit(object, { tokens: 3500 }),
        { retry: { maxAttempts: 2 } }
      )
      expect(hosts).toEqual(["openai", "openai", "groq"])
      expect(error).toMatchObject({ ...refusal, usage: { totalTokens: 3030 } })
      expect(error.message).toContain("the spend limit is 3500 tokens, of which 3030 tokens are spent")
      expect(events.at(-1)).toMatchObject({ _tag: "Refused", provider: "groq" })
    })
  )

  it.effect(
    "charges a hedge that loses, and goes on without one that has no room",
    virtually(function*() {
      const script = [Fault.delay("10 seconds", billed()), billed()]
      const options = { hedge: { delay: "1 second" } }
      expect((yield* scenario([openai()], script, spentBy(ask), options)).value).toBe(2020)
      const { requests, value } = yield* scenario([openai()], script, Spend.limit(ask, { tokens: 1500 }), options)
      expect([requests.length, value.text]).toEqual([1, "Yes."])
    })
  )

  it.effect(
    "reserves once for a pool",
    virtually(function*() {
      const pool = Pool.layer([openai({ name: "east" }), openai({ name: "west" })])
      const { value } = yield* scenario([pool], () => billed(), Spend.limit(crowd(5), { tokens: 3100 }))
      expect(answered(value)).toBe(3)
    })
  )

  for (
    const [name, fault, spent] of [
      ["an error status", Fault.status(503), 0],
      ["a refused connection", Fault.refuse, 0],
      ["a connection that is never made", Fault.unreachable, 0],
      ["a request that timed out", Fault.silence, 1010],
      ["a body that was cut", Fault.cut(), 1010]
    ]
  ) {
    it.effect(
      `charges ${spent} for ${name}`,
      virtually(function*() {
        expect((yield* scenario([openai()], [fault], spentBy(ask), { retry: false })).value).toBe(spent)
      })
    )
  }

  for (const [name, provider] of dialects) {
    it.effect(
      `charges for a stream that is left, on ${name}`,
      virtually(function*() {
        const script = [Fault.stall({ after: 40, reply: { text: "word ".repeat(100), usage } })]
        const { value } = yield* scenario(
          [provider()],
          script,
          spentBy(Stream.runDrain(Stream.take(Llm.streamText({ prompt }), 40)))
        )
        expect(value).toBeGreaterThanOrEqual(1040)
        expect(value).toBeLessThan(1400)
      })
    )
  }

  it.effect(
    "charges a provider of your own that reports no usage",
    virtually(function*() {
      const own = Provider.layer({ name: "own", generate: () => Effect.succeed("Yes.") })
      expect((yield* scenario([own], [], spentBy(ask))).value).toBeGreaterThanOrEqual(1000)
    })
  )

  it.effect(
    "covers a stream, and not its reader",
    virtually(function*() {
      const twice = Stream.concat(Llm.streamText({ prompt, maxTokens: 10 }), Llm.streamText({ prompt, maxTokens: 10 }))
      const seen = []
      const program = Stream.runForEach(
        twice.pipe(Spend.limit({ tokens: 1500 })),
        () => Effect.map(left, (n) => seen.push(n))
      )
      const { error, requests } = yield* scenario([openai()], () => billed(), program)
      expect([error.code, requests.length, new Set(seen)]).toEqual(["SpendLimit", 1, new Set([Infinity])])
    })
  )

  it.effect(
    "nests, and starts afresh each time that the effect runs",
    virtually(function*() {
      const inner = Effect.map(Spend.limit(crowd(5), { tokens: 2100 }), answered)
      const { value } = yield* scenario(
        [openai()],
        () => billed(),
        Spend.limit(Effect.all([inner, inner, inner, inner]), { tokens: 5100 })
      )
      expect(value).toEqual([2, 2, 1, 0])
    })
  )

  it.effect(
    "sends what is left as the output limit, and takes no cut answer for a whole one",
    virtually(function*() {
      const program = Spend.limit(Llm.generateText({ prompt }), { tokens: 1100 })
      const { error, requests } = yield* scenario([anthropic()], () => Fault.truncated, program, { retry: false })
      expect([requests[0].body.max_tokens, error.reason]).toEqual([100, "Truncated"])
      const roomy = yield* scenario([groq()], [], Spend.limit(Llm.generateText({ prompt }), { tokens: 100_000 }))
      expect(JSON.stringify(roomy.requests[0].body)).not.toContain("_tokens")
    })
  )

  it.effect(
    "lets a check ask a model under the same ceiling",
    virtually(function*() {
      const judged = Llm.generateText({ prompt: "Write", check: () => Llm.generateText({ prompt: "Judge" }) })
      const { took, value } = yield* scenario([openai()], [], Spend.limit(judged, { tokens: 1000 }))
      expect([value.text.length > 0, took]).toEqual([true, 0])
    })
  )

  it.effect(
    "stops waiting for room at the deadline, and keeps nothing of a call that is interrupted there",
    virtually(function*() {
      const program = Effect.gen(function*() {
        const first = yield* Effect.fork(ask)
        yield* Effect.sleep(1)
        const late = yield* Effect.flip(Llm.withOptions(ask, { deadline: "5 seconds" }))
        yield* Effect.timeoutOption(ask, "1 second")
        yield* Fiber.join(first)
        return [late.reason, yield* left]
      })
      const { requests, value } = yield* scenario(
        [openai()],
        [Fault.delay("1 minute", billed())],
        Spend.limit(program, { tokens: 1500 })
      )
      expect([value, requests.length]).toEqual([["Timeout", 490], 1])
    })
  )

  it.effect(
    "is held against no policy around it, and no outer fallback follows it",
    virtually(function*() {
      const policy = yield* Policy.make({ hold: {}, breaker: {} })
      const guarded = Policy.protect(ask, policy)
      const refused = Spend.limit(ask, { tokens: 1 })
      const program = Effect.all([
        Effect.flip(Spend.limit(guarded, { tokens: 1 })),
        guarded,
        Effect.flip(Fallback.run([{ effect: refused, policy }, { effect: ask, policy }]))
      ])
      const { requests, value } = yield* scenario([openai()], [], program)
      expect([value[0].code, value[2].code, requests.length]).toEqual(["SpendLimit", "SpendLimit", 1])
    })
  )

  it.effect("is never passed by calls that keep to their estimates, whatever goes wrong", () => Effect.gen(function*() {
    for (let seed = 1; seed <= 10; seed++) {
      yield* virtually(function*() {
        const faults = [billed(), billed(), billed(""), Fault.status(503), Fault.status(429, { retryAfter: 500 })]
        const draws = yield* Effect.replicateEffect(Random.nextIntBetween(0, 5000), 400)
        const tokens = yield* Random.nextIntBetween(0, 30_000)
        const script = draws.map((draw) => Fault.delay(draw, faults[draw % 5]))
        const options = { hedge: { delay: "2 seconds" }, bulkhead: { maxConcurrent: 8, maxQueue: 100 } }
        const { requests } = yield* scenario([openai(), groq()], script, Spend.limit(crowd(40), { tokens }), options)
        const spent = 1010 * requests.filter(({ fault }) => fault._tag === "Reply").length
        expect(spent).toBeLessThanOrEqual(tokens)
        expect(spent).toBeGreaterThan(0.5 * tokens - 1100)
      }, seed)()
    }
  }))

  it.effect(
    "names a bad option",
    virtually(function*() {
      for (const [options, word] of [
        [{}, "needs"],
        [{ tokens: -1 }, "tokens"],
        [{ usd: NaN }, "usd"],
        [{ token: 1 }, "token"]
      ]) {
        const cause = yield* Effect.flip(Effect.sandbox(Spend.limit(Effect.void, options)))
        expect(cause.defect.message).toContain(word)
      }
    })
  )
})

describe("prices", () => {
  const cached = Fault.reply({ text: "Yes.", usage: { inputTokens: 1000, cachedInputTokens: 400, outputTokens: 100 } })

  it.effect(
    "come from the list, with cached input at its own rate",
    virtually(function*() {
      const gpt = yield* scenario([openai({ model: "gpt-4o" })], [cached])
      expect(gpt.value.cost).toBeCloseTo((600 * 2.5 + 400 * 1.25 + 100 * 10) / 1e6, 12)
      const claude = yield* scenario([anthropic({ model: "claude-sonnet-4-5" })], [cached])
      expect(claude.value.cost).toBeCloseTo((600 * 3 + 400 * 0.3 + 100 * 15) / 1e6, 12)
    })
  )

  for (const [retention, rate] of [["short", 3.75], ["long", 6]]) {
    it.effect(
      `charge and reserve a ${retention} write to the cache at its own rate`,
      virtually(function*() {
        const reply = Fault.reply({ text: "Yes.", usage: { ...usage, cacheWriteTokens: 1000 } })
        const cost = (1000 * rate + 10 * 15) / 1e6
        const calls = crowd(30, Llm.generateText({ prompt, maxTokens: 10, cache: { retention } }))
        const { value } = yield* scenario(
          [anthropic({ model: "claude-sonnet-4-5" })],
          () => Fault.delay(1000, reply),
          Spend.limit(calls, { usd: 10.5 * cost })
        )
        expect(answered(value)).toBe(10)
        expect(value[0].right.cost).toBeCloseTo(cost, 12)
      })
    )
  }

  it.effect(
    "can be overridden, and each attempt has its own model's",
    virtually(function*() {
      const prices = Layer.merge(
        Spend.layerPrices({ "gpt-4o": { input: 1, output: 2 } }),
        Spend.layerPrices(({ provider }) => provider === "groq" ? { input: 10, output: 20 } : undefined)
      )
      const { value } = yield* scenario(
        [openai({ model: "gpt-4o" }), groq()],
        [billed(""), billed()],
        Effect.provide(ask, prices),
        { retry: false }
      )
      expect(value.cost).toBeCloseTo(11 * 1020 / 1e6, 12)
    })
  )

  it.effect(
    "hold a ceiling in dollars",
    virtually(function*() {
      const { value } = yield* scenario(
        [openai({ model: "gpt-4o" })],
        () => billed(),
        Spend.limit(crowd(20), { usd: 0.013 })
      )
      expect(answered(value)).toBe(5)
      expect(value.at(-1).left.message).toContain("is $0.013, of which $0.013 are spent")
    })
  )

  for (const options of [
    { model: "constructor" },
    { model: "deepseek/deepseek-r1:free", baseUrl: "https://openrouter.ai/api/v1" }
  ]) {
    it.effect(
      `never take ${options.model} for free`,
      virtually(function*() {
        const limited = Effect.provide(Spend.limit(ask, { usd: 100 }), Spend.layerPrices({}))
        const { error, requests } = yield* scenario([openai(options), groq()], [], limited)
        expect([error._tag, error.code, requests.length]).toEqual(["Permanent", "UnknownPrice", 0])
        expect((yield* scenario([openai(options)], [])).value).not.toHaveProperty("cost")
      })
    )
  }

  it.effect(
    "may be set to nothing, for a model of your own",
    virtually(function*() {
      const limited = Effect.provide(Spend.limit(ask, { usd: 0 }), Spend.layerPrices({ gpt: { input: 0, output: 0 } }))
      expect((yield* scenario([openai()], [], limited)).value.cost).toBe(0)
    })
  )
})

describe("Spend.allowance", () => {
  const allowed = (tenant, tokens, per = "day") => Spend.allowance({ tenant, tokens, per })

  it.effect(
    "is shared by the requests and processes of one tenant, and starts afresh in the next period",
    stored(function*() {
      const { provide, requests } = yield* world(() => Fault.delay("1 second", billed()))
      const serve = (tenant) => spawn(() => provide(Effect.map(crowd(50, allowed(tenant, 10_500)(ask)), answered)))
      const [a, b, other] = yield* Effect.forEach(
        yield* Effect.forEach(["acme", "acme", "globex"], serve),
        ({ join }) => join
      )
      expect([a + b, other, (yield* requests).length]).toEqual([10, 10, 20])
      const error = yield* Effect.flip(provide(allowed("acme", 10_500)(ask)))
      expect(error).toMatchObject(refusal)
      yield* Effect.sleep(Duration.toMillis(error.retryAfter) - 1)
      expect(yield* allowed("acme", 10_500)(left)).toBe(400)
      yield* Effect.sleep(1)
      expect(yield* allowed("acme", 10_500)(left)).toBe(10_500)
    })
  )

  /** Runs a program in a process, and dies if that uses the store more than `most` times. */
  const sparingly = (most, program) =>
    Effect.flatMap(
      spawn(({ link }) => {
        link.fault = () => --most < 0 ? Effect.die("The store was used too often") : undefined
        return program
      }),
      ({ join }) => join
    )

  it.effect(
    "lets calls through that nest allowances in any order",
    stored(function*() {
      const { provide } = yield* world(() => Fault.delay(100, billed()))
      const [a, b, c] = ["a", "b", "c"].map((tenant) => allowed(tenant, 1500))
      const calls = [ask.pipe(a, b), ask.pipe(b, a), ask.pipe(c, b, a), ask.pipe(a, b, c)]
      const results = yield* sparingly(200, provide(Effect.all(calls, { concurrency: 4, mode: "either" })))
      expect(results.map(({ left }) => left?.code).sort()).toEqual([...Array(3).fill("SpendLimit"), undefined])
    })
  )

  it.effect(
    "reads the store once a second for all the calls that wait, and sees another process settle",
    stored(function*() {
      const { provide } = yield* world([Fault.delay("1 minute", billed()), billed()])
      yield* spawn(() => provide(allowed("acme", 2500)(Llm.generateText({ prompt, maxTokens: 1400 }))))
      const waiters = Effect.timed(crowd(50, allowed("acme", 2500)(ask)))
      const [took, results] = yield* sparingly(200, provide(Effect.delay(waiters, 500)))
      expect([answered(results), Duration.toMillis(took)]).toEqual([1, 60_000])
    })
  )

  it.effect(
    "fails all the calls that wait, soon after the store has gone",
    stored(function*() {
      const { provide } = yield* world([Fault.delay("4 minutes", billed())])
      yield* spawn(() => provide(allowed("acme", 1500)(ask)))
      const { join, link } = yield* spawn(() =>
        provide(Effect.timed(Effect.delay(crowd(20, allowed("acme", 1500)(ask)), 1)))
      )
      yield* Effect.sleep("5 seconds")
      link.fault = unavailable
      const [took, results] = yield* join
      expect(new Set(results.map(({ left }) => left.code))).toEqual(new Set(["SpendUnchecked"]))
      expect(Duration.toSeconds(took)).toBeLessThan(40)
    })
  )

  it.effect(
    "follows the calendar",
    stored(function*() {
      const { provide } = yield* world([])
      yield* Effect.sleep(Date.UTC(2028, 1, 10, 5, 30))
      for (const [per, end] of [
        ["hour", Date.UTC(2028, 1, 10, 6)],
        ["week", Date.UTC(2028, 1, 14)],
        ["month", Date.UTC(2028, 2, 1)],
        ["20 minutes", Date.UTC(2028, 1, 10, 5, 40)]
      ]) {
        const { retryAfter } = yield* Effect.flip(provide(allowed("acme", 0, per)(ask)))
        expect(Date.UTC(2028, 1, 10, 5, 30) + Duration.toMillis(retryAfter)).toBe(end)
      }
    })
  )

  it.effect(
    "takes few writes for a crowd",
    stored(function*() {
      const { provide } = yield* world(() => billed())
      let writes = 0
      const { join } = yield* spawn(({ link }) => {
        link.fault = (operation, name) => (writes += name === "swap", Effect.delay(operation, 5))
        return provide(crowd(500, allowed("acme", 1e6)(ask)))
      })
      expect([answered(yield* join), yield* allowed("acme", 1e6)(left)]).toEqual([500, 1e6 - 505_000])
      expect(writes).toBeLessThan(20)
    })
  )

  it.effect(
    "charges a request whose process died, and lets others go on",
    stored(function*() {
      const { provide } = yield* world([Fault.silence, billed()])
      const { kill } = yield* spawn(() => provide(allowed("acme", 5000)(Llm.generateText({ prompt }))))
      yield* Effect.delay(kill, "1 second")
      yield* provide(allowed("acme", 5000)(ask))
      expect(yield* allowed("acme", 5000)(left)).toBe(5000 - 1256 - 1010)
    })
  )

  it.effect(
    "is charged once when it is nested in itself",
    stored(function*() {
      const { provide } = yield* world([billed()])
      expect(yield* provide(Effect.zipRight(ask, left).pipe(allowed("acme", 9000), allowed("acme", 5000)))).toBe(3990)
    })
  )

  for (const [name, fault] of [["down", unavailable], ["silent", () => hang]]) {
    it.effect(
      `sends nothing while the store is ${name}, and loses no answer to it`,
      stored(function*() {
        const { provide, requests } = yield* world(() =>
          Fault.delay("2 seconds", Fault.reply({ text: "Yes.", usage: { ...usage, outputTokens: 5 } }))
        )
        const { join } = yield* spawn(({ link }) =>
          provide(
            allowed("acme", 5000)(Effect.gen(function*() {
              yield* Effect.fork(Effect.delay(Effect.sync(() => link.fault = fault), "1 second"))
              const { text } = yield* ask
              const { _tag, code } = yield* Effect.flip(ask)
              link.fault = undefined
              return [text, _tag, code, yield* left]
            }))
          )
        )
        expect([yield* join, (yield* requests).length]).toEqual([["Yes.", "Transient", "SpendUnchecked", 3995], 1])
      })
    )
  }

  it.effect(
    "keeps a copy of a damaged record, and starts afresh",
    stored(function*({ store }) {
      const { provide } = yield* world(() => billed())
      yield* provide(allowed("acme", 5000)(ask))
      const [entry] = yield* store.list("allowances", { limit: 9 })
      yield* store.swap({ ...entry, expected: entry.value, value: entry.value.slice(0, 50) })
      expect([yield* allowed("acme", 5000)(left), (yield* store.list("evidence", { limit: 9 })).length]).toEqual([
        5000,
        1
      ])
    })
  )
})

describe("a limit inside a run", () => {
  it.effect(
    "keeps what failed and unfinished steps spent, and is pruned with its run",
    stored(function*() {
      const { provide, requests } = yield* world(() => billed())
      const program = (end) =>
        provide(
          Run.execute("r", Spend.limit(Run.step("ask", Schema.Void, Effect.zipRight(ask, end)), { tokens: 3100 }))
        )
      yield* life(({ crash }) => program(crash))
      yield* Effect.flip(program(Effect.fail("lost")))
      yield* life(({ crash }) => program(crash))
      expect([(yield* Effect.flip(program(Effect.void))).code, (yield* requests).length]).toEqual(["SpendLimit", 3])
      yield* Run.execute("r", Run.step("ask", Schema.Void, Effect.void))
      expect(yield* Run.prune(0)).toBe(1)
      expect(yield* Run.execute("r", Spend.limit(left, { tokens: 3100 }))).toBe(3100)
    })
  )
})
