/** Differences of Effect 4 that compile. Each test is written as a user of Effect 4 would write it. */
import { describe, expect, it } from "@effect/vitest"
import { Cause, Clock, Context, Duration, Effect, Exit, Fiber, Layer, Random, Redacted, Schema } from "effect"
import { Classify, Deadline, Events, Failure, Llm, OpenAi, Policy, Run, SingleFlight, Store } from "effect-resilience"
import { Experiment, Fault, ScriptedClient, VirtualTime } from "effect-resilience/testing"
import { AiError } from "effect/ai"
import { HttpClient, HttpClientError, HttpClientRequest, HttpClientResponse } from "effect/http"
import { TestClock } from "effect/testing"
import { createRequire } from "node:module"
import { groq, openai, scenario } from "../support/chain.js"
import { repository } from "../support/major.js"
import { down, quiet, scripted, virtually } from "../support/time.js"

const verdict = (error) => {
  const { _tag, reason } = Classify.error(error)
  return `${_tag}/${reason}`
}

const json = (value) => Fault.reply({ json: value })

describe("errors of new shapes", () => {
  const request = HttpClientRequest.get("https://api.test/")
  const http = (Reason, status) => {
    const response = status && HttpClientResponse.fromWeb(request, new Response(null, { status }))
    return new HttpClientError.HttpClientError({ reason: new Reason({ request, ...response && { response } }) })
  }
  const ai = (reason) => new AiError.AiError({ module: "OpenAi", method: "generateText", reason })

  it("of the HTTP client are classified", () => {
    expect([
      http(HttpClientError.TransportError),
      http(HttpClientError.InvalidUrlError),
      http(HttpClientError.DecodeError, 200),
      http(HttpClientError.StatusCodeError, 429)
    ].map(verdict)).toEqual([
      "Transient/Network",
      "Permanent/InvalidRequest",
      "Transient/BadGateway",
      "Transient/RateLimited"
    ])
  })

  it("of effect/ai are classified, with their wait and none of the model's words", () => {
    const limited = Classify.error(ai(new AiError.RateLimitError({ retryAfter: Duration.seconds(7) })))
    expect([limited.reason, Duration.toSeconds(limited.retryAfter)]).toEqual(["RateLimited", 7])
    const unfit = ai(new AiError.InvalidOutputError({ description: "got private words" }))
    expect(Classify.error(unfit).message).not.toContain("private")
    const body = JSON.stringify({ error: { code: "context_length_exceeded", message: "Too long" } })
    expect([
      unfit,
      ai(new AiError.QuotaExhaustedError({})),
      ai(new AiError.AuthenticationError({ kind: "InvalidKey" })),
      ai(new AiError.NetworkError({ reason: "TransportError", method: "POST", url: "https://api.test/" })),
      ai(new AiError.InvalidRequestError({ http: { response: { status: 400, headers: {} }, body } }))
    ].map(verdict)).toEqual([
      "Stochastic/MalformedOutput",
      "Permanent/QuotaExhausted",
      "Permanent/Auth",
      "Transient/Network",
      verdict({ status: 400, body })
    ])
  })
})

describe("subscribers in Layers", () => {
  const call = Effect.flatMap(Policy.make({ retry: false }), (policy) => Policy.protect(Effect.void, policy))
  const listeners = () => {
    const heard = []
    return { heard, as: (name) => () => Effect.sync(() => heard.push(name)) }
  }

  it.effect("are all kept when their Layers are merged, nested or provided with provideMerge", () =>
    Effect.gen(function*() {
      const { as, heard } = listeners()
      const app = Layer.provideMerge(Layer.merge(Events.layer(as("a")), Events.layer(as("b"))), Events.layer(as("c")))
      yield* call.pipe(Effect.provide(app), Events.subscribe(as("d")), Effect.provide(Events.layer(as("e"))))
      expect(heard.toSorted()).toEqual(["a", "b", "c", "d", "e"])
    }))

  it.effect("reach only the Layer that they are provided to with Layer.provide", () =>
    Effect.gen(function*() {
      const { as, heard } = listeners()
      const app = Layer.provide(Layer.effectDiscard(call), Events.layer(as("while the Layer is built")))
      yield* Effect.provide(call, app)
      expect(heard).toEqual(["while the Layer is built"])
    }))

  it.effect("do not hear their own calls", () =>
    Effect.gen(function*() {
      let heard = 0
      yield* Effect.provide(call, Events.layer(() => ++heard < 5 ? call : Effect.void))
      expect(heard).toBe(1)
    }))
})

describe("schemas", () => {
  it.effect(
    "that encode to something other than JSON are saved and resumed",
    virtually(function*() {
      const Result = Schema.Struct({
        at: Schema.Date,
        big: Schema.BigInt,
        bytes: Schema.Uint8Array,
        took: Schema.Duration
      })
      const value = { at: new Date(5), big: 7n, bytes: Uint8Array.of(1, 2), took: Duration.seconds(3) }
      const run = (work) => Run.execute("run", Run.step("step", Result, work))
      const results = yield* Effect.all([run(Effect.succeed(value)), run(Effect.die("It ran again"))]).pipe(
        Effect.provide(Store.layerMemory)
      )
      expect(results).toEqual([value, value])
    })
  )

  it.effect(
    "are described to a model as closed objects with plain numbers",
    virtually(function*() {
      const schema = Schema.Struct({ stars: Schema.Number, at: Schema.Date, none: Schema.Struct({}) })
      const good = { stars: 4, at: "2020-01-02T00:00:00.000Z", none: {} }
      const { requests, value } = yield* scenario(
        [openai()],
        [json({ ...good, stars: "NaN" }), json({ ...good, stars: "many" }), json(good)],
        Llm.generateObject({ prompt: "Rate it", schema })
      )
      expect(value.value).toEqual({ ...good, at: new Date(good.at) })
      const { schema: sent, strict } = requests[0].body.response_format.json_schema
      expect([strict, sent.additionalProperties, sent.properties.stars]).toEqual([true, false, { type: "number" }])
      expect(sent.properties.none).toMatchObject({ type: "object", additionalProperties: false })
      const repair = requests[2].body.messages.at(-1).content
      expect(repair).toContain("stars: Expected number, actual \"many\"")
      expect([sent.properties.at.description, repair.includes("NaN")]).toEqual([expect.stringContaining("Date"), false])
    })
  )

  it.effect(
    "keep a number's bounds and a string's pattern in view of the model",
    virtually(function*() {
      const schema = Schema.Struct({
        stars: Schema.Int.check(Schema.isBetween({ minimum: 1, maximum: 5 })),
        code: Schema.String.check(Schema.isPattern(/^[A-Z]+$/))
      })
      const asked = Llm.generateObject({ prompt: "Rate it", schema })
      const { requests } = yield* scenario([openai()], [json({ stars: 1, code: "A" })], asked)
      const { code, stars } = requests[0].body.response_format.json_schema.schema.properties
      expect(stars).toEqual({ type: "integer", minimum: 1, maximum: 5 })
      expect(JSON.stringify(code)).toContain("[A-Z]+")
    })
  )

  it.effect(
    "describe a tool without parameters as an object",
    virtually(function*() {
      const tools = { now: { parameters: Schema.Struct({}) } }
      const { requests } = yield* scenario([openai()], [Fault.ok], Llm.generateText({ prompt: "When?", tools }))
      expect(requests[0].body.tools[0].function.parameters).toMatchObject({ type: "object", properties: {} })
    })
  )

  it.effect(
    "keep a model's words and a saved value out of errors",
    virtually(function*() {
      const schema = Schema.Struct({ stars: Schema.Number })
      const asked = Llm.generateObject({ prompt: "Rate it", schema })
      const { error } = yield* scenario([openai()], () => json({ stars: "private" }), asked)
      const saving = Run.execute("run", Run.step("step", schema, Effect.succeed({ stars: "private" })))
      const refused = yield* Effect.flip(Effect.provide(saving, Store.layerMemory))
      expect([error._tag, refused.message]).toEqual(["Stochastic", expect.stringContaining("stars: Expected number")])
      expect(JSON.stringify([error, error.message, refused.message])).not.toContain("private")
    })
  )

  it.effect(
    "of Effect 3 are refused before any request",
    virtually(function*() {
      const Old = createRequire(repository)("effect/Schema")
      const asked = Llm.generateObject({ prompt: "Rate it", schema: Old.Struct({ stars: Old.Number }) })
      const { requests, value } = yield* scenario([openai()], [], Effect.exit(asked))
      expect([Cause.pretty(value.cause), requests]).toEqual([expect.stringContaining("made with Effect 3"), []])
    })
  )

  it.effect(
    "that read a number from a string reject other text with FiniteFromString",
    virtually(function*() {
      const schema = Schema.Struct({ size: Schema.FiniteFromString })
      const asked = Llm.generateObject({ prompt: "How big?", schema })
      const { value } = yield* scenario([openai()], [json({ size: "x" }), json({ size: "2" })], asked)
      expect(value).toMatchObject({ value: { size: 2 }, repaired: true })
    })
  )
})

describe("time and chance", () => {
  it.effect("one adjustment of TestClock passes through nested timeouts, retries and a fallback", () =>
    Effect.gen(function*() {
      const client = ScriptedClient.layer({ groq: [Fault.silence], openai: [Fault.status(503), Fault.ok] })
      const outer = yield* Policy.make({ timeout: "1 hour", retry: false })
      const fiber = yield* Llm.generateText({ prompt: "Hi" }).pipe(
        Policy.protect(outer),
        Deadline.within("2 hours"),
        Policy.protect(outer),
        Effect.provide(Llm.fallback([groq(), openai()], { timeout: "5 seconds" }).pipe(Layer.provide(client))),
        quiet,
        Effect.forkChild
      )
      yield* TestClock.adjust("10 minutes")
      expect(fiber.pollUnsafe()).toMatchObject({ value: { provider: "openai", degraded: true } })
    }))

  it.effect(
    "an experiment picks only the faults that it was given",
    virtually(function*() {
      const client = ScriptedClient.layer(() => Fault.ok)
      const experiment = Experiment.layer({
        name: "two faults",
        target: "api.test",
        faults: [Fault.status(500), Fault.status(503)],
        share: 1,
        duration: "1 minute",
        enabled: Effect.succeed(true),
        hypothesis: Effect.succeed(true)
      })
      const responses = yield* Effect.replicateEffect(HttpClient.get("https://api.test/"), 40).pipe(
        Effect.delay(1),
        Effect.provide(Layer.provide(experiment, client))
      )
      expect(new Set(responses.map(({ status }) => status))).toEqual(new Set([500, 503]))
    })
  )

  it.live("a waiting fiber is not taken for real I/O", () =>
    Effect.gen(function*() {
      const exit = yield* Effect.exit(VirtualTime.run(Effect.flatMap(Effect.forkChild(Effect.never), Fiber.join)))
      expect(Cause.squash(exit.cause).message).toContain("no timer is set")
    }))

  it.effect("virtual time keeps the caller's services, and none of its Clock, Random or subscribers", () =>
    Effect.gen(function*() {
      const Name = Context.Service("Name")
      const heard = []
      const inside = Effect.all([Name, Clock.currentTimeMillis, Random.next]).pipe(
        Policy.protect(yield* Policy.make({ retry: false }))
      )
      yield* TestClock.adjust("1 hour")
      const [first, second] = yield* Effect.forEach(
        ["a", "b"],
        (seed) => Random.withSeed(VirtualTime.run(inside), seed)
      )
        .pipe(
          Effect.provideService(Name, "kept"),
          Effect.provide(Events.layer((event) => Effect.sync(() => heard.push(event))))
        )
      expect([first, heard]).toEqual([["kept", 0, second[2]], []])
    }))

  it.effect("a negative duration, or an object with a unit that does not exist, is refused", () =>
    Effect.gen(function*() {
      for (const baseDelay of [{ secs: 5 }, {}, Duration.seconds(-1), { seconds: -1 }]) {
        const exit = yield* Effect.exit(Policy.make({ retry: { baseDelay } }))
        expect(Cause.squash(exit.cause).message).toContain("retry.baseDelay")
      }
      const { effect, times } = scripted(down, Effect.void)
      const policy = yield* Policy.make({ retry: { baseDelay: { seconds: 5 }, jitter: "none" } })
      yield* VirtualTime.run(quiet(Policy.protect(effect, policy)))
      expect(times).toEqual([0, 5000])
    }))
})

describe("fibers and values", () => {
  it.effect(
    "SingleFlight joins callers whose keys are plain objects with equal fields, and no others",
    virtually(function*() {
      const group = yield* SingleFlight.make()
      const ask = (tenant) => SingleFlight.protect(Effect.as(Effect.sleep(5), tenant), group, { tenant: tenant[0] })
      expect(yield* Effect.forEach(["a1", "a2", "b1"], ask, { concurrency: "unbounded" })).toEqual(["a1", "a1", "b1"])
    })
  )

  it.effect(
    "a call in an uninterruptible region runs to its end, although it has a fiber of its own",
    virtually(function*() {
      const policy = yield* Policy.make({ timeout: "1 minute", hedge: { delay: "30 seconds" } })
      let ended = false
      const work = Effect.andThen(Effect.sleep(10), Effect.sync(() => ended = true))
      const fiber = yield* Effect.forkChild(Effect.uninterruptible(Policy.protect(work, policy)))
      yield* Effect.andThen(Effect.sleep(1), Fiber.interrupt(fiber))
      expect([ended, Exit.hasInterrupts(yield* Fiber.await(fiber))]).toEqual([true, true])
    })
  )

  it("an error's name is its tag", () => {
    const failure = Failure.make("Auth", { message: "No" })
    expect([failure.name, String(failure), Failure.isFailure(failure)]).toEqual(["Permanent", "Permanent: No", true])
  })

  it.effect(
    "a key that is read for each attempt is read under the caller's subscribers, and not the Layer's",
    virtually(function*() {
      const heard = []
      const guarded = Effect.flatMap(Policy.make({ name: "vault" }), (policy) => Policy.protect(Effect.void, policy))
      const provider = OpenAi.layer({ model: "m", apiKey: Effect.as(guarded, Redacted.make("sk-key")) })
      const asked = Events.subscribe(
        Llm.generateText({ prompt: "Hi" }),
        ({ provider }) => Effect.sync(() => heard.push(provider))
      )
      yield* scenario([provider], [Fault.ok], asked)
      expect(heard).toEqual(["vault", "openai"])
    })
  )
})
