/** Leaves unfinished work in a store, or finishes it and prints what it found: `<store> begin|finish`. */
import { Duration, Effect, Either, Layer, Logger, LogLevel, Option, Redacted, Schema } from "effect"
import { Agent, DeadLetters, ErrorBudget, Failure, Llm, OpenAi, Policy, Run, Spend } from "effect-resilience"
import { FileStore } from "effect-resilience/node"
import { Fault, ScriptedClient } from "effect-resilience/testing"
import { inspect } from "node:util"
import { savedValues } from "../savedValues.js"

const [directory, job] = process.argv.slice(2)
const ran = []
const step = (name, work = Effect.succeed(name), options = {}) =>
  Run.step(name, Schema.String, Effect.suspend(() => (ran.push(name), work)), options)

class SoldOut extends Schema.TaggedError()("SoldOut", { seats: Schema.Number }) {}

const busy = Failure.make("RateLimited", { message: "Busy", provider: "mail", retryAfter: Duration.seconds(7) })

/** Its first two steps fail, and it goes on. Its last fails in the first process, which leaves a dead letter. */
const trip = Run.define(
  { name: "trip", input: Schema.Struct({ at: Schema.Date }) },
  ({ at }) =>
    Effect.gen(function*() {
      const soldOut = yield* Effect.flip(step("book", Effect.fail(new SoldOut({ seats: 2 })), { error: SoldOut }))
      const refused = yield* Effect.flip(step("quote", Effect.fail(busy)))
      const paid = yield* step("pay", Effect.succeed("receipt"), { repeatable: false })
      yield* step("mail", job === "begin" ? Effect.fail(Failure.make("Auth", { message: "No" })) : undefined)
      return [
        at.getTime(),
        soldOut instanceof SoldOut && soldOut.seats,
        refused.reason,
        Duration.toSeconds(refused.retryAfter),
        paid
      ]
    })
)

const pay = { parameters: Schema.Struct({}), execute: () => Effect.sync(() => ran.push("tool")) }
const allowance = Spend.allowance({ tenant: "acme", tokens: 100_000, per: "month" })

const refund = Run.define({ name: "refund", input: Schema.Void }, () =>
  Effect.all([
    Effect.map(Agent.run({ prompt: "Pay", tools: { pay } }), ({ messages }) => messages.map(({ role }) => role)),
    Run.waitFor("early", Schema.Number),
    Run.waitFor("late", Schema.Boolean)
  ]).pipe(allowance))

const usage = { inputTokens: 10, outputTokens: 5 }
const replies = [Fault.reply({ toolCalls: [{ name: "pay", input: {} }], usage }), Fault.reply({ text: "Paid", usage })]

const begin = Effect.gen(function*() {
  for (const [name, [schema, value]] of Object.entries(savedValues)) {
    yield* Run.execute(name, Run.step("value", schema, Effect.succeed(value)))
  }
  yield* Effect.flip(trip.execute("trip", { at: new Date(5) }))
  yield* refund.start("refund", undefined)
  yield* Run.signal("refund", "early", 7)
  yield* Effect.flatMap(Policy.make({ name: "api" }), (policy) => Policy.protect(Effect.void, policy)).pipe(
    Effect.provide(ErrorBudget.layer({ objectives: { api: { target: 0.99 } } }))
  )
})

const print = (value) => inspect(Redacted.isRedacted(value) ? Redacted.value(value) : value, { depth: 9 })

const finish = Effect.gen(function*() {
  const values = {}
  for (const [name, [schema, value]] of Object.entries(savedValues)) {
    const saved = yield* Effect.either(Run.execute(name, Run.step("value", schema, Effect.die(`${name} ran again`))))
    values[name] = Either.match(saved, {
      onLeft: ({ reason }) => reason,
      onRight: (found) => print(found) === print(value) ? "same" : print(found)
    })
  }
  const letters = (yield* DeadLetters.list()).map(({ state, task }) => [task, state])
  yield* Run.signal("refund", "late", true)
  return {
    values,
    letters,
    trip: yield* trip.execute("trip", { at: new Date(5) }),
    refund: Option.getOrNull(yield* refund.start("refund", undefined)),
    tokensLeft: (yield* allowance(Spend.remaining)).tokens,
    calls: (yield* ErrorBudget.status).map(({ calls }) => calls),
    ran
  }
})

const main = Effect.gen(function*() {
  const client = ScriptedClient.layer(job === "begin" ? replies : [Fault.status(401)])
  const llm = Layer.provide(Llm.fallback([OpenAi.layer({ model: "m", apiKey: Redacted.make("key") })]), client)
  return yield* Effect.provide(job === "begin" ? begin : finish, Layer.merge(llm, FileStore.layer(directory)))
})

console.log(JSON.stringify(await Effect.runPromise(Logger.withMinimumLogLevel(LogLevel.None)(main))))
