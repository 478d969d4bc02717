import { FetchHttpClient } from "@effect/platform"
import { describe, expect, it } from "@effect/vitest"
import { Cause, ConfigProvider, Effect, Layer, Logger, LogLevel, Redacted, Tracer } from "effect"
import { Anthropic, Groq, Llm, Message, OpenAi, Provider } from "effect-resilience"
import { Fault } from "effect-resilience/testing"
import { inspect } from "node:util"
import { anthropic, ask, groq, keys, openai, scenario } from "../support/chain.js"
import { virtually } from "../support/time.js"

const sent = (provider, request = { prompt: "Hi" }) =>
  Effect.map(scenario([provider], [], Llm.generateText(request)), ({ requests }) => requests[0])

const withEnv = (env) => Effect.withConfigProvider(ConfigProvider.fromMap(new Map(Object.entries(env))))

const startUp = (provider, options = {}) =>
  Effect.map(
    Effect.flip(Effect.sandbox(scenario([provider], [], ask, options))),
    (cause) => String(Cause.squash(cause))
  )

describe("requests", () => {
  const picture = Message.image({ bytes: new Uint8Array([1, 2, 3]), mediaType: "image/png" })
  const rich = {
    system: "Be brief",
    messages: [Message.user("Look", picture, Message.image("https://example.com/a.png")), {
      role: "assistant",
      content: "A cat"
    }],
    prompt: "Sure?",
    maxTokens: 50,
    temperature: 0,
    topP: 0.9,
    topK: 5,
    stop: ["END"],
    seed: 7
  }

  it.effect(
    "hold no sampling option that was not set",
    virtually(function*() {
      expect((yield* sent(groq())).body).toEqual({ model: "llama", messages: [{ role: "user", content: "Hi" }] })
      expect((yield* sent(anthropic())).body).toEqual({
        model: "claude",
        max_tokens: 8192,
        messages: [{ role: "user", content: "Hi" }]
      })
    })
  )

  it.effect(
    "in the Chat Completions dialect",
    virtually(function*() {
      expect((yield* sent(openai({ body: { user: "u1", seed: 1 } }), rich)).body).toEqual({
        model: "gpt",
        user: "u1",
        max_completion_tokens: 50,
        temperature: 0,
        top_p: 0.9,
        stop: ["END"],
        seed: 7,
        messages: [
          { role: "system", content: "Be brief" },
          {
            role: "user",
            content: [
              { type: "text", text: "Look" },
              { type: "image_url", image_url: { url: "data:image/png;base64,AQID" } },
              { type: "image_url", image_url: { url: "https://example.com/a.png" } }
            ]
          },
          { role: "assistant", content: "A cat" },
          { role: "user", content: "Sure?" }
        ]
      })
    })
  )

  it.effect(
    "in the Messages dialect",
    virtually(function*() {
      const { body, headers } = yield* sent(anthropic(), rich)
      expect(headers).toMatchObject({
        "anthropic-version": "2023-06-01",
        "x-api-key": keys.anthropic,
        "content-type": "application/json"
      })
      expect(body).toEqual({
        model: "claude",
        system: "Be brief",
        max_tokens: 50,
        temperature: 0,
        top_p: 0.9,
        top_k: 5,
        stop_sequences: ["END"],
        messages: [
          {
            role: "user",
            content: [
              { type: "text", text: "Look" },
              { type: "image", source: { type: "base64", media_type: "image/png", data: "AQID" } },
              { type: "image", source: { type: "url", url: "https://example.com/a.png" } }
            ]
          },
          { role: "assistant", content: "A cat" },
          { role: "user", content: "Sure?" }
        ]
      })
    })
  )

  it.effect(
    "in Anthropic's newer version carry a bearer token and no sampling",
    virtually(function*() {
      const { body, headers } = yield* sent(anthropic({ version: "2026-10-21" }), rich)
      expect(headers).toMatchObject({ "anthropic-version": "2026-10-21", authorization: `Bearer ${keys.anthropic}` })
      expect(Object.keys({ ...headers, ...body }).filter((key) => /api-key|temperature|^top_/.test(key))).toEqual([])
    })
  )

  it.effect(
    "reach Azure and keyless servers",
    virtually(function*() {
      const azure = yield* sent(
        openai({ baseUrl: "https://x.openai.azure.com/openai/deployments/d/?api-version=1", keyHeader: "api-key" })
      )
      expect(azure.url).toBe("https://x.openai.azure.com/openai/deployments/d/chat/completions?api-version=1")
      expect([azure.headers["api-key"], azure.headers.authorization]).toEqual([keys.openai, undefined])
      const local = yield* sent(OpenAi.layer({ model: "m", baseUrl: "http://localhost:11434/v1", maxTokens: 9 }))
      expect([local.headers.authorization, local.body.max_tokens]).toEqual([undefined, 9])
    })
  )

  it.effect(
    "that no provider could take fail before any is asked",
    virtually(function*() {
      for (const [request, words] of [
        [{}, "prompt or messages"],
        [{ prompt: " " }, "not blank"],
        [{ prompt: "a", temperature: NaN }, "temperature"],
        [{ messages: [{ role: "robot" }] }, "messages[0]"]
      ]) {
        const { error, requests } = yield* scenario([groq()], [], Llm.generateText(request))
        expect([error.reason, requests]).toEqual(["InvalidRequest", []])
        expect(error.message).toContain(words)
      }
    })
  )
})

describe("settings", () => {
  it.effect(
    "a pasted key and a base URL with a trailing slash work",
    virtually(function*() {
      const request = yield* sent(Groq.layerConfig()).pipe(
        withEnv({ GROQ_API_KEY: " abc123\r\n", GROQ_MODEL: "m", GROQ_BASE_URL: "http://proxy.test/groq//" })
      )
      expect([request.url, request.headers.authorization]).toEqual([
        "http://proxy.test/groq/openai/v1/chat/completions",
        "Bearer abc123"
      ])
      expect((yield* sent(anthropic({ apiKey: Redacted.make("k\n") }))).headers["x-api-key"]).toBe("k")
    })
  )

  it.effect(
    "a missing or bad variable fails at start-up by its name",
    virtually(function*() {
      const layer = Anthropic.layerConfig({ model: "m" })
      expect(yield* startUp(layer).pipe(withEnv({}))).toContain("ANTHROPIC_API_KEY")
      expect(yield* startUp(layer).pipe(withEnv({ ANTHROPIC_API_KEY: " " }))).toContain("ANTHROPIC_API_KEY")
      expect(yield* startUp(layer).pipe(withEnv({ ANTHROPIC_API_KEY: "secret\nhalf" }))).toMatch(
        /^(?!.*secret).*ANTHROPIC_API_KEY/
      )
      expect(yield* startUp(OpenAi.layerConfig({ model: "m", prefix: "ROUTER" })).pipe(withEnv({}))).toContain(
        "ROUTER_API_KEY"
      )
      for (const [name, value] of [
        ["IDLE_TIMEOUT", "soon"],
        ["IDLE_TIMEOUT", "-5"],
        ["IDLE_TIMEOUT", "0"],
        ["BASE_URL", "example.com"]
      ]) {
        expect(yield* startUp(layer).pipe(withEnv({ ANTHROPIC_API_KEY: "k", [`ANTHROPIC_${name}`]: value }))).toContain(
          `ANTHROPIC_${name}`
        )
      }
    })
  )

  for (const value of ["90", "90s", "90 seconds", "1.5m", "90000ms"]) {
    it.effect(
      `a timeout of "${value}" is read, and its message names the variable`,
      virtually(function*() {
        const { error, took } = yield* scenario([Anthropic.layerConfig({ model: "m" })], [Fault.silence], ask, {
          retry: false
        }).pipe(
          withEnv({ ANTHROPIC_API_KEY: "k", ANTHROPIC_FIRST_BYTE_TIMEOUT: value })
        )
        expect(took).toBe(90_000)
        expect(error.message).toMatch(/90 s.*ANTHROPIC_FIRST_BYTE_TIMEOUT/)
      })
    )
  }

  it.effect(
    "layer reads no environment",
    virtually(function*() {
      expect((yield* sent(anthropic()).pipe(withEnv({ ANTHROPIC_BASE_URL: "http://elsewhere.test" }))).host).toBe(
        "api.anthropic.com"
      )
    })
  )

  it.effect(
    "a bad option fails when the chain is built",
    virtually(function*() {
      expect(yield* startUp(groq(), { retry: { maxAttempts: 0 } })).toContain(
        "retry.maxAttempts must be an integer of at least 1"
      )
      expect(yield* startUp(groq(), { fallbackOn: ["Oops"] })).toContain("fallbackOn")
      expect(yield* startUp(groq({ baseURL: "x" }))).toContain("no option \"baseURL\"")
      expect(yield* startUp(groq({ baseUrl: "https://me:hunter2@x.test" }))).toMatch(/^(?!.*hunter2).*user or password/)
      expect(yield* startUp(OpenAi.layer({ model: "m" }))).toContain("apiKey")
      expect(yield* startUp(Layer.succeed(Provider.Provider, { name: "mine", model: "m" }))).toContain("Provider.layer")
    })
  )
})

describe("secrets", () => {
  const prompt = "The merger with Initech closes on the ninth of May"
  const echo = (request) =>
    Fault.status(500, {
      body: {
        error: {
          message: `Bad ${Object.values(request.headers)} for ${request.url} and ${request.body.messages[0].content}`
        }
      }
    })

  it.effect(
    "no key or prompt shows anywhere, even when the server echoes them",
    virtually(function*() {
      const seen = []
      const base = yield* Effect.tracerWith(Effect.succeed)
      const tracer = Tracer.make({ ...base, span: (...args) => (seen.push(base.span(...args)), seen.at(-1)) })
      const providers = [
        anthropic({ headers: { "x-extra": Redacted.make("canary-extra-0a1b2c") } }),
        openai({ keyHeader: "ocp", baseUrl: "https://x.test/v1?key=canary-query-99" })
      ]
      const { error, events } = yield* scenario(providers, echo, Llm.generateText({ prompt })).pipe(
        Effect.tap(({ error }) => Effect.logError(error)),
        Effect.withTracer(tracer),
        Effect.provide(Logger.replace(Logger.defaultLogger, Logger.map(Logger.jsonLogger, (line) => seen.push(line)))),
        Logger.withMinimumLogLevel(LogLevel.All)
      )
      const all = [
        error.message,
        error.stack,
        JSON.stringify([error, events]),
        inspect([
          error,
          events,
          seen.map((item) => item.attributes ? [item.attributes, item.events, item.status] : item)
        ], { depth: 12, maxStringLength: null })
      ].join()
      expect(seen.length).toBeGreaterThan(10)
      expect(all).toContain("<redacted>")
      expect(all).not.toMatch(/canary|Initech/)
    })
  )

  it.effect(
    "a prompt shows if the user opts in",
    virtually(function*() {
      const { error } = yield* scenario([groq()], echo, Llm.generateText({ prompt }), { exposeContent: true })
      expect(error.message).toContain("Initech")
      expect(error.message).not.toContain("canary")
    })
  )

  it.effect("an injected fetch carries every attempt with its own options, and follows no redirect", () =>
    Effect.gen(function*() {
      const calls = []
      const fetch = async (_, init) => {
        calls.push([init.redirect, init.cache, init.headers["x-mine"]])
        throw new TypeError("fetch failed", { cause: Object.assign(new Error("refused"), { code: "ECONNREFUSED" }) })
      }
      const client = FetchHttpClient.layer.pipe(
        Layer.provide([
          Layer.succeed(FetchHttpClient.Fetch, fetch),
          Layer.succeed(FetchHttpClient.RequestInit, { cache: "no-store", headers: { "x-mine": "1" } })
        ])
      )
      const error = yield* Effect.flip(ask).pipe(
        Effect.provide(Layer.provide(Llm.fallback([groq()], { retry: { maxAttempts: 2, baseDelay: 0 } }), client))
      )
      expect(error).toMatchObject({ reason: "Network", code: "ECONNREFUSED" })
      expect(calls).toEqual([["manual", "no-store", "1"], ["manual", "no-store", "1"]])
    }))
})

describe("limits", () => {
  it.effect(
    "a body past its limit fails once, by name",
    virtually(function*() {
      const { error, requests } = yield* scenario([groq({ maxBodyBytes: 1000 })], [Fault.reply("x".repeat(2000))])
      expect([error._tag, requests.length]).toEqual(["Permanent", 1])
      expect(error.message).toContain("maxBodyBytes")
    })
  )

  it.effect(
    "a huge error is judged by its status, and hostile nesting is named",
    virtually(function*() {
      const huge = yield* scenario([groq()], [Fault.status(503, { body: "x".repeat(5e6) })], ask, { retry: false })
      expect([huge.error.reason, huge.error.message.length < 1000]).toEqual(["Overloaded", true])
      const nested = yield* scenario([groq()], [Fault.status(200, { body: "[".repeat(1e6) })], ask, { retry: false })
      expect(nested.error.message).toContain("nested more than 128")
    })
  )
})
