/** Starts the console on a store of its own, with live work of every kind: `npm run console [-- PORT]`. */
import { FileSystem } from "@effect/platform"
import { NodeContext, NodeRuntime } from "@effect/platform-node"
import { Console, Effect, Layer, Logger, LogLevel, Random, Schedule, Schema } from "effect"
import { Agent, DeadLetters, ErrorBudget, Failure, Fleet, Llm, Operations, Policy, Run } from "effect-resilience"
import { FileStore } from "effect-resilience/node"
import { ScriptedProvider } from "effect-resilience/testing"
import { serve } from "../src/console/server.js"
import { buildPage } from "./console-page.js"

const work = (millis: number) => Effect.flatMap(Random.nextRange(0.6, 1.4), (spread) => Effect.sleep(millis * spread))
const step = (name: string, millis: number) =>
  Run.step(name, Schema.String, Effect.as(work(millis), "ok"), { undo: () => work(200) })
const refusal = (
  reason: Failure.Failure["reason"],
  provider: string,
  message: string
): Effect.Effect<never, Failure.Failure> => Effect.fail(Failure.make(reason, { provider, message }))

const Order = Schema.Struct({ customer: Schema.String, cents: Schema.Number })

const charged = new Set<string>()

/** One order in 25 times out while it is charged, so nobody knows whether it was. */
const checkout = Run.define({ name: "checkout", input: Order }, ({ cents }) =>
  Effect.all([
    step("reserve stock", 400),
    Effect.all([step("check fraud", 900), step("quote shipping", 600)], { concurrency: 2 }),
    Run.step(
      "charge card",
      Schema.Struct({ charge: Schema.String }),
      ({ idempotencyKey }) =>
        Effect.zipRight(
          work(700),
          cents % 25 === 0 && !charged.has(idempotencyKey) && charged.add(idempotencyKey)
            ? refusal("Timeout", "payments", "The payments API gave no answer in 10 s.")
            : Effect.succeed({ charge: `ch_${idempotencyKey.slice(0, 10)}` })
        ),
      { repeatable: false }
    ),
    step("send receipt", 300)
  ]))

const refund = Run.define({ name: "refund", input: Order }, (order) =>
  Effect.gen(function*() {
    yield* step("look up order", 300)
    const details = { ...order, reason: "It arrived damaged." }
    const isApproved = yield* Run.waitFor("approve refund", Schema.Boolean, { timeout: "3 days", details })
    yield* step(isApproved ? "pay refund" : "tell customer", 500)
  }))

const support = Run.define({ name: "support agent", input: Schema.String }, (prompt) =>
  Agent.run({
    prompt,
    tools: { credit: { parameters: Order, needsApproval: true, execute: () => Effect.as(work(400), "Credited.") } }
  }))

/** A model that asks for one credit, and then answers. */
const model = ScriptedProvider.layer([], {
  reply: ({ body }) =>
    JSON.stringify(body).includes("tool_call_id")
      ? { text: "I have looked into it." }
      : { toolCalls: [{ name: "credit", input: { customer: "Barbara", cents: 25_000 } }] }
})

const nightlyExport = Run.define(
  { name: "nightly export", input: Schema.String, stuckAfter: "5 seconds" },
  () => Effect.all([step("snapshot tables", 800), Run.step("upload to warehouse", Schema.Void, Effect.never)])
)

const reminder = Run.define(
  { name: "trial reminder", input: Schema.String },
  () => Effect.all([step("send welcome", 200), Run.sleep("wait a week", "7 days"), step("send reminder", 200)])
)

const notify = Run.define(
  { name: "notify", input: Schema.String },
  (user) => Run.step(`notify ${user}`, Schema.Void, refusal("Auth", "mail", "The mail API refused the key (401)."))
)

/** No worker is given this task. */
const reindex = Run.define({ name: "reindex", input: Schema.String }, () => step("rebuild index", 1000))

const overloaded = refusal("Overloaded", "partner", "The partner's API is overloaded (503).")
const webhook = DeadLetters.handler("webhook", Schema.Unknown, () => overloaded)

const calls = Effect.gen(function*() {
  const budgets = yield* ErrorBudget.ErrorBudget
  for (const [dependency, oneIn] of [["anthropic", 900], ["openai", 130], ["payments", 60]] as const) {
    for (let call = 1; call <= 1800; call++) {
      yield* budgets.record(dependency, call % oneIn === 0 ? "Failure" : "Success")
    }
  }
  yield* budgets.flush
  const groq = yield* Policy.make({ name: "groq", hold: { quota: "45 minutes" } })
  yield* Effect.ignore(Policy.protect(refusal("QuotaExhausted", "groq", "The daily quota is used up."), groq))
})

const customers = ["Ada", "Grace", "Edsger", "Barbara", "Alan", "Frances", "Donald"]

const traffic = Effect.gen(function*() {
  yield* nightlyExport.submit("export-tonight", "orders")
  yield* support.submit("ticket-88", "My order never came.")
  for (const [index, customer] of customers.entries()) {
    yield* notify.submit(`notify-${index + 1}`, customer)
    if (index < 2) yield* refund.submit(`refund-${index + 301}`, { customer, cents: 4900 + 8000 * index })
    if (index < 3) yield* reminder.submit(`trial-${customer.toLowerCase()}`, customer)
    if (index < 3) yield* reindex.submit(`reindex-shard-${index}`, `shard ${index}`)
    if (index < 2) {
      yield* DeadLetters.send({ task: "webhook", payload: { customer }, error: yield* Effect.flip(overloaded) })
    }
  }
  yield* (yield* Operations.Operations).perform({ _tag: "CancelRuns", ids: ["reindex-shard-0"] }, { by: "demo" })
  let order = 1000
  const submit = Effect.suspend(() =>
    checkout.submit(`order-${order}`, { customer: customers[order % customers.length]!, cents: 1500 + order++ })
  )
  yield* Effect.replicateEffect(submit, 20)
  yield* Effect.repeat(submit, Schedule.spaced("2 seconds"))
})

const objectives = { anthropic: { target: 0.99 }, openai: { target: 0.99 }, payments: { target: 0.999 } }

const demo = Effect.gen(function*() {
  buildPage()
  const store = yield* (yield* FileSystem.FileSystem).makeTempDirectoryScoped({ prefix: "console-demo-" })
  const services = Layer.mergeAll(
    Operations.layer,
    Fleet.layer(),
    ErrorBudget.layer({ objectives }),
    DeadLetters.layerWorker([checkout, refund, support, nightlyExport, reminder, notify, webhook], {
      sweepEvery: "10 seconds",
      pollEvery: "1 second",
      maxDeliveries: 50
    }).pipe(Layer.provide(Llm.fallback([model])))
  )
  yield* Effect.gen(function*() {
    const url = yield* serve({
      store: "a demo",
      operator: "demo",
      readOnly: false,
      port: Number(process.argv[2] ?? 4020)
    })
    yield* Console.log(
      `The console is at ${url}\nThe commands work on the same store: npm run cli -- status --store ${store}`
    )
    yield* Effect.zipRight(calls, traffic)
  }).pipe(Effect.provide(Layer.provideMerge(services, FileStore.layer(store))))
})

NodeRuntime.runMain(
  demo.pipe(Effect.scoped, Effect.provide(NodeContext.layer), Logger.withMinimumLogLevel(LogLevel.Error))
)
