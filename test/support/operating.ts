/** Work for an operator to look at, for the tests of the commands and of the console. */
import { Effect, Schema } from "effect"
import { Agent, DeadLetters, Fleet, Llm, Policy, Run } from "effect-resilience"
import { ScriptedProvider } from "effect-resilience/testing"
import { Invoice, paying, resultsIn } from "../agent/support.js"
import { failure } from "./time.js"

export const define = (name, body, options) => Run.define({ name, input: Schema.Unknown, ...options }, body)

export const step = (name, work, options) => Run.step(name, Schema.Void, work, options)

/** Its one step returns a struct, and times out with its outcome unknown. */
export const charge = define(
  "charge",
  () => Run.step("pay", Schema.Struct({ id: Schema.String }), failure("Timeout"), { repeatable: false })
)

/** An agent whose one call needs an approval. It answers with what it was told of that call. */
export const support = (paid) => {
  const pay = {
    parameters: Invoice,
    needsApproval: true,
    execute: ({ invoice }) => Effect.sync(() => (paid.push(invoice), "Paid."))
  }
  const reply = (request) => resultsIn(request).length > 0 ? { text: resultsIn(request)[0] } : paying(1)(request)
  return define("support", () =>
    Effect.map(Agent.run({ prompt: "Pay", tools: { pay } }), ({ text }) => text).pipe(
      Effect.provide(Llm.fallback([ScriptedProvider.layer([], { reply })]))
    ))
}

export const park = (task, payload, message = "The key was refused.") =>
  DeadLetters.send({ task, payload, error: failure("Auth", { message }) })

/** Has a process meet an exhausted quota, and tell the others. */
export const hold = (name) =>
  Effect.flatMap(
    Policy.make({ name, hold: { quota: "1 hour" } }),
    (policy) => Effect.ignore(Policy.protect(failure("QuotaExhausted"), policy))
  ).pipe(Effect.provide(Fleet.layer()))
