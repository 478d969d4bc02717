/** The program that wrote `fixtures/release-0.2`. Its names and shapes must stay as they are. */
import { Effect, Layer, Schema } from "effect"
import { Agent, DeadLetters, Llm, Run, Spend } from "effect-resilience"
import { Fault, ScriptedClient } from "effect-resilience/testing"
import { Invoice, paying } from "../agent/support.js"
import { openai } from "../support/chain.js"
import { failure } from "../support/time.js"

export const allowance = Spend.allowance({ tenant: "acme", tokens: 100_000, per: "month" })

const usage = { inputTokens: 100, outputTokens: 10 }

export const LlmLive = Layer.provide(
  Llm.fallback([openai()]),
  ScriptedClient.layer((request) => Fault.reply(paying(2, usage)(request)))
)

/** Work that succeeds is noted in `done`. Work that is named in `failing` fails for that reason. */
export const program = (done, failing = {}) => {
  const work = (name) =>
    Effect.suspend(() =>
      name in failing ? Effect.fail(failure(failing[name])) : Effect.succeed((done.push(name), name))
    )
  const step = (name, options) => Run.step(name, Schema.String, work(name), options)
  const define = (name, body) => Run.define({ name, input: Schema.String }, body)
  const pay = {
    parameters: Invoice,
    needsApproval: ({ invoice }) => invoice === 1,
    execute: ({ invoice }) => work(`pay ${invoice}`)
  }
  return {
    index: define("index", (text) => Effect.as(step("index"), text.length)),
    notice: define("notice", () => step("mail", { repeatable: false })),
    order: define("order", () =>
      Effect.all([
        Effect.orElse(step("card"), () => step("invoice")),
        Run.waitFor("address", Schema.String),
        Run.waitFor("packed", Schema.Boolean),
        step("ship")
      ])),
    trial: define("trial", () => Effect.all([step("welcome"), Run.sleep("a week", "7 days"), step("remind")])),
    trip: define("trip", () => Effect.all([step("hotel", { undo: () => work("cancel hotel") }), step("flight")])),
    support: define(
      "support",
      (prompt) => Effect.map(allowance(Agent.run({ prompt, tools: { pay } })), ({ text }) => text)
    ),
    webhook: DeadLetters.handler("webhook", Schema.String, (payload) => work(`post ${payload}`))
  }
}
