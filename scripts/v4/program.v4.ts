/** A user's program on Effect 4, which is compiled against the installed tarball. It waits an hour on TestClock. */
import { Effect, Fiber, Layer, Redacted, References, Schedule, Schema, Stream } from "effect"
import { Agent, Anthropic, Deadline, Groq, Llm, Policy, Run, Spend, type Store } from "effect-resilience-v4"
import { Fault, ScriptedClient } from "effect-resilience-v4/testing"
import { TestClock } from "effect/testing"

export const policy = Policy.make({ retry: { schedule: Schedule.exponential("1 second") }, timeout: { seconds: 5 } })

export const dated: Effect.Effect<Date, unknown, Store.Store> = Run.execute(
  "run",
  Run.step("step", Schema.Date, Effect.succeed(new Date()))
)

export const stars: Effect.Effect<number, unknown, Llm.Llm> = Effect.map(
  Llm.generateObject({ prompt: "Rate it", schema: Schema.Struct({ stars: Schema.Number }) }),
  ({ value }) => value.stars
)

export const agent = Agent.run({
  prompt: "Pay",
  tools: {
    pay: { parameters: Schema.Struct({ cents: Schema.Int }), execute: ({ cents }) => Effect.succeed(cents + 1) }
  }
})

export const stream: Stream.Stream<number, unknown> = Stream.make(1).pipe(
  Deadline.within("1 second"),
  Llm.withOptions({ tenant: "acme" }),
  Spend.limit({ tokens: 100 })
)

const ask = Effect.all([Llm.generateText({ prompt: "Hi", maxTokens: 100 }), Spend.remaining]).pipe(
  Deadline.within("3 hours"),
  Llm.withOptions({ tenant: "acme" }),
  Spend.limit({ usd: 1 })
)

const main = Effect.gen(function*() {
  const client = ScriptedClient.layer({ anthropic: [Fault.silence], groq: [Fault.ok] })
  const apiKey = Redacted.make("key")
  const chain = Llm.fallback(
    [Anthropic.layer({ model: "claude-sonnet-4-5", apiKey }), Groq.layer({ model: "openai/gpt-oss-120b", apiKey })],
    { timeout: "1 hour", deadline: "3 hours", patience: "2 hours", retry: false }
  )
  const fiber = yield* Effect.forkChild(Effect.provide(ask, Layer.provide(chain, client)))
  yield* TestClock.adjust("59 minutes")
  const early = fiber.pollUnsafe() === undefined ? "waiting" : "ended"
  yield* TestClock.adjust("1 minute")
  const [{ provider }, { usd }] = yield* Fiber.join(fiber)
  return { early, provider, isPriced: usd < 1 }
})

console.log(JSON.stringify(
  await main.pipe(
    Effect.provide(TestClock.layer()),
    Effect.provideService(References.MinimumLogLevel, "None"),
    Effect.runPromise
  )
))
