/**
 * A refund agent under a spend limit. A large refund waits for a person with nothing running, and the first provider
 * runs out of credit meanwhile. Another one finishes the conversation.
 */
import { Console, Context, Effect, Layer, Option, Redacted, Schema } from "effect"
import { Agent, Anthropic, Groq, Llm, Run, Spend, Store } from "effect-resilience"
import { Fault, ScriptedClient } from "effect-resilience/testing"
import assert from "node:assert"

class Payments extends Context.Tag("Payments")<Payments, {
  readonly refund: (order: number, usd: number, idempotencyKey: string) => Effect.Effect<void>
}>() {}

const support = Run.define({ name: "support", input: Schema.String }, (prompt) =>
  Agent.run({
    system: "You handle refunds. Look an order up before you refund it.",
    prompt,
    maxTokens: 1000,
    tools: {
      order: {
        description: "Looks up an order",
        parameters: Schema.Struct({ order: Schema.Int }),
        timeout: "5 seconds",
        execute: ({ order }) => Effect.succeed({ order, item: "espresso machine", usd: 480 })
      },
      refund: {
        description: "Refunds an order",
        parameters: Schema.Struct({ order: Schema.Int, usd: Schema.Positive }),
        needsApproval: ({ usd }) => usd > 100,
        execute: ({ order, usd }, { idempotencyKey }) =>
          Effect.flatMap(Payments, (payments) => payments.refund(order, usd, idempotencyKey))
      }
    },
    schema: Schema.Struct({ refunded: Schema.Boolean, reply: Schema.String })
  }).pipe(Spend.limit({ tokens: 20_000 })))

const ticket = "Order 17 arrived broken."
const refunds: Array<number> = []

const program = Effect.gen(function*() {
  // The run stops at the refund. The process could end here, for days.
  assert(Option.isNone(yield* support.start("ticket-17", ticket)))
  assert.equal(refunds.length, 0)

  const { waiting = [] } = yield* Effect.flatten(Run.get("ticket-17"))
  for (const { details, name, runId } of waiting) {
    yield* Console.log(`Approving "${name}": ${JSON.stringify(details)}`)
    yield* Run.signal(runId, name, true)
  }

  const { cost, provider, steps, value } = yield* support.execute("ticket-17", ticket)
  yield* Console.log(`${provider}, after ${steps} turns and $${cost?.toFixed(4)}: ${value.reply}`)
  assert.deepEqual([provider, value.refunded, refunds], ["groq", true, [480]])
})

const calling = (name: string, input: object) =>
  Fault.reply({ toolCalls: [{ name, input }], usage: { inputTokens: 900, outputTokens: 60 } })

const apiKey = Redacted.make("not-a-key")
const LlmTest = Llm.fallback([
  Anthropic.layer({ model: "claude-sonnet-4-5", apiKey }),
  Groq.layer({ model: "openai/gpt-oss-120b", apiKey })
], { correct: Llm.fitContext }).pipe(
  Layer.provide(ScriptedClient.layer({
    anthropic: [
      calling("order", { order: 17 }),
      calling("refund", { order: 17, usd: 480 }),
      Fault.error("QuotaExhausted")
    ],
    groq: [calling("final_answer", { refunded: true, reply: "We have refunded $480. Sorry about the machine." })]
  }))
)

const PaymentsTest = Layer.succeed(Payments, { refund: (_, usd) => Effect.sync(() => void refunds.push(usd)) })

await Effect.runPromise(Effect.provide(program, Layer.mergeAll(LlmTest, PaymentsTest, Store.layerMemory)))
