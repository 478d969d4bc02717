/** Needs `llama-server` on the PATH, and any small GGUF model at `LLAMA_MODEL`. Its words do not matter. */
import { afterAll, beforeAll, expect, it } from "@effect/vitest"
import { Effect, Exit, Layer, Redacted, Schema, Scope, Stream } from "effect"
import { Agent, Anthropic, Llm, OpenAi, Run, Spend, Store } from "effect-resilience"
import { NodeTransport } from "effect-resilience/node"
import { read } from "../support/chain.js"
import { start } from "../support/processes.js"
import { find, needing } from "../support/servers.js"
import { eventually, freePort } from "../support/sockets.js"
import { quiet } from "../support/time.js"

const launch = (...extra) =>
  Effect.gen(function*() {
    const port = yield* freePort
    const server = yield* start(find("llama-server"), [
      "-m",
      process.env.LLAMA_MODEL,
      "--host",
      "127.0.0.1",
      "--port",
      String(port),
      "-t",
      "1",
      "--parallel",
      "1",
      "--api-key",
      "right-key",
      "--offline",
      "--chat-template",
      "chatml",
      "--seed",
      "1",
      ...extra
    ])
    const url = `http://127.0.0.1:${port}`
    yield* eventually(Effect.promise(() => fetch(`${url}/health`).then(({ ok }) => ok, () => false)))
    return { url, kill: server.kill }
  })

/** A random model calls a tool only if one character begins a call and is favoured. The server's grammar does the rest. */
const toolTemplate = `{% for tool in tools or [] %}{{ tool | tojson }}
{% endfor %}{% for message in messages %}<|im_start|>{{ message.role }}
{{ message.content or "" }}{% if message.tool_calls %}{% set call = message.tool_calls[0] %}~{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}^{% endif %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}`

const dialects = {
  openai: (url, options) => OpenAi.layer({ model: "tiny", baseUrl: `${url}/v1`, ...options }),
  anthropic: (url, options) => Anthropic.layer({ model: "tiny", baseUrl: url, ...options })
}

needing("llama-server on the PATH and LLAMA_MODEL", find("llama-server") && process.env.LLAMA_MODEL)(
  "llama.cpp",
  () => {
    const scope = Effect.runSync(Scope.make())
    let shared
    beforeAll(async () => void (shared = await Effect.runPromise(Scope.extend(launch("-c", "2048"), scope))))
    afterAll(() => Effect.runPromise(Scope.close(scope, Exit.void)))

    for (const [name, provider] of Object.entries(dialects)) {
      const on = (program, options = {}, server = shared) =>
        quiet(
          Effect.provide(
            program,
            Layer.provide(
              Llm.fallback([provider(server.url, { apiKey: Redacted.make("right-key"), ...options })], {
                correct: Llm.fitContext
              }),
              NodeTransport.layer
            )
          )
        )

      it.live(`answers text and streams in the ${name} dialect`, () =>
        Effect.gen(function*() {
          const whole = yield* on(Llm.generateText({ prompt: "Hi", maxTokens: 12 }))
          expect([whole.text.length > 0, whole.usage.inputTokens > 0, whole.usage.outputTokens > 0]).toEqual([
            true,
            true,
            true
          ])
          const { finish, text } = yield* on(read({ maxTokens: 12 }))
          expect([text.length > 0, finish.text, finish.usage.outputTokens > 0]).toEqual([true, text, true])
        }))

      it.scopedLive(`answers an object in the ${name} dialect`, () =>
        Effect.gen(function*() {
          const schema = Schema.Struct({ colour: Schema.Literal("red", "blue"), sure: Schema.Boolean })
          // Its Messages endpoint ignores a request's schema, and a random model writes JSON only when it is forced to.
          const server = name === "openai"
            ? shared
            : yield* launch(
              "-c",
              "2048",
              "--grammar",
              String.raw`root ::= "{\"colour\":\"" ("red" | "blue") "\",\"sure\":true}"`
            )
          const { value } = yield* on(Llm.generateObject({ prompt: "Pick", maxTokens: 200, schema }), {}, server)
          expect(value).toEqual({ colour: expect.stringMatching(/^(?:red|blue)$/), sure: expect.any(Boolean) })
        }))

      it.scopedLive(`serves an agent that waits for approval under a limit, and goes on in the ${name} dialect`, () =>
        Effect.gen(function*() {
          const server = yield* launch("-c", "2048", "--chat-template", toolTemplate)
          // Only Chat Completions takes a bias, so the conversation begins there.
          const eager = dialects.openai(server.url, {
            apiKey: Redacted.make("right-key"),
            body: { logit_bias: [["~", 20]] }
          })
          const painted = []
          const paint = {
            parameters: Schema.Struct({ colour: Schema.Literal("red", "blue") }),
            needsApproval: true,
            execute: ({ colour }) => Effect.sync(() => (painted.push(colour), `It is ${colour} now.`))
          }
          const agent = Agent.run({ prompt: "Paint it", tools: { paint }, toolChoice: "required", maxTokens: 300 })
          const limited = Spend.limit(Effect.zip(agent, Spend.remaining), { tokens: 50_000 })
          const task = Run.define({ name: "paint", input: Schema.Void }, () => limited)
          yield* Effect.provide(task.start("r"), Layer.provide(Llm.fallback([eager]), NodeTransport.layer))
          const { waiting } = (yield* Run.get("r")).value
          for (const wait of waiting) yield* Run.signal("r", wait.name, true)
          const [{ messages, steps, text, usage }, { tokens }] = yield* on(task.execute("r"), {}, server)
          expect([steps, text.length > 0, usage.totalTokens]).toEqual([2, true, 50_000 - tokens])
          expect(painted).toEqual(waiting.map(({ details }) => details.input.colour))
          expect(messages[2]).toMatchObject({ role: "tool", content: `It is ${painted[0]} now.` })
        }).pipe(Effect.provide(Store.layerMemory)))

      it.live(`fits a conversation to its window in the ${name} dialect`, () =>
        Effect.gen(function*() {
          const messages = Array.from({ length: 201 }, (_, n) => ({
            role: n % 2 ? "assistant" : "user",
            content: "word ".repeat(40)
          }))
          const { attempts, trimmed } = yield* on(Llm.generateText({ system: "Be brief", messages, maxTokens: 12 }))
          expect([trimmed, attempts.length]).toEqual([true, 2])
        }))

      it.live(`rejects a wrong key and an overlong prompt in the ${name} dialect`, () =>
        Effect.gen(function*() {
          expect(yield* Effect.flip(on(Llm.generateText({ prompt: "Hi" }), { apiKey: Redacted.make("wrong") })))
            .toMatchObject({ reason: "Auth", attempts: { length: 1 } })
          const prompt = "word ".repeat(5000)
          expect(yield* Effect.flip(on(Llm.generateText({ prompt })))).toMatchObject({
            reason: "ContextOverflow",
            attempts: { length: 1 }
          })
          expect((yield* on(read({ prompt }))).failure.reason).toBe("ContextOverflow")
        }))

      it.scopedLive(`killed in mid-stream is a failure in the ${name} dialect`, () =>
        Effect.gen(function*() {
          const doomed = yield* launch("-c", "2048", "--ignore-eos")
          const error = yield* Effect.flip(
            on(Stream.runForEach(Llm.streamText({ prompt: "Hi", maxTokens: 1900 }), () => doomed.kill()), {}, doomed)
          )
          expect([error._tag, error.reason, error.partial.length > 0, error.attempts.length]).toEqual([
            "Transient",
            "Network",
            true,
            1
          ])
        }))
    }
  }
)
