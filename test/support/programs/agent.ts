/** The processes of the agent's tests: `<store> <job> <log> [the fact to die at]`. Each line of the log is one fact. */
import { PgClient } from "@effect/sql-pg"
import { Effect, Layer, Logger, LogLevel, Redacted, Schema } from "effect"
import { Agent, DeadLetters, Llm, Run, Spend } from "effect-resilience"
import { FileStore } from "effect-resilience/node"
import { PostgresStore } from "effect-resilience/postgres"
import { RedisStore } from "effect-resilience/redis"
import { Fault, ScriptedClient } from "effect-resilience/testing"
import { appendFileSync } from "node:fs"
import { Invoice, paying, turnsIn } from "../../agent/support.js"
import { openai } from "../chain.js"

const [store, job, log, fatal] = process.argv.slice(2)

const note = (fact, detail = "") => {
  appendFileSync(log, `${fact} ${detail}\n`)
  if (fact === fatal) process.kill(process.pid, "SIGKILL")
}

const payer = (needsApproval) =>
  Run.define({ name: "pay", input: Schema.Void }, () => {
    const execute = ({ invoice }, { idempotencyKey }) => Effect.sync(() => note(`call ${invoice}`, idempotencyKey))
    const agent = Agent.run({
      prompt: "Pay",
      maxTokens: 10,
      tools: { pay: { parameters: Invoice, needsApproval, execute } }
    })
    return Spend.limit(Effect.zip(agent, Spend.remaining), { tokens: 100_000 }).pipe(
      Effect.map(([{ steps, text }, { tokens }]) =>
        console.log(JSON.stringify({ steps, text, spent: 100_000 - tokens }))
      )
    )
  })

const careful = payer(({ invoice }) => invoice === 3 || invoice === 4)

const ask = Spend.allowance(Llm.generateText({ prompt: "word ".repeat(800), maxTokens: 10 }), {
  tenant: "acme",
  tokens: 10_500,
  per: "1000 weeks"
})

/** Says that it is ready, and begins with the others, at the test's SIGUSR2. */
const together = Effect.async((resume) => {
  const alive = setInterval(() => {}, 1000)
  process.once("SIGUSR2", () => (clearInterval(alive), resume(Effect.void)))
  console.log("ready")
})

const jobs = {
  pay: payer(false).execute("r"),
  start: careful.start("r"),
  work: Layer.launch(DeadLetters.layerWorker([careful], { pollEvery: 100 })),
  ask,
  crowd: Effect.zipRight(
    together,
    Effect.forEach(Array(25).keys(), () => Effect.catchAll(ask, ({ code }) => Effect.sync(() => note(code))), {
      concurrency: 25
    })
  )
}

const model = (request) => {
  note(`turn ${turnsIn(request)}`)
  const usage = { inputTokens: 1000, outputTokens: 10 }
  return request.body.tools
    ? Fault.reply(paying(15, usage)(request))
    : Fault.delay(50, Fault.reply({ text: "Yes.", usage }))
}

const url = Redacted.make(store)
const StoreLive = store.startsWith("postgres:")
  ? Layer.provide(PostgresStore.layer(), PgClient.layer({ url }))
  : store.startsWith("redis:")
  ? RedisStore.layer({ url })
  : FileStore.layer(store)

await Effect.runPromise(jobs[job].pipe(
  Effect.provide(Layer.merge(StoreLive, Layer.provide(Llm.fallback([openai()]), ScriptedClient.layer(model)))),
  Logger.withMinimumLogLevel(LogLevel.Error)
))
