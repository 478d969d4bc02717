/** What the types of agents infer. `npm run check` compiles this file, and nothing runs it. */
import type { Stream } from "effect"
import { Context, Effect, Schema } from "effect"
import { Agent, type Failure, Llm, Spend, type Store } from "effect-resilience"
import { z } from "zod"

type Same<A, B> = (<X>() => X extends A ? 1 : 2) extends (<X>() => X extends B ? 1 : 2) ? true : false

/** Compiles only if the value's type is exactly this one. `any` is not. */
declare const exactly: <Wanted>() => <A>(
  value: A,
  ...mismatch: Same<A, Wanted> extends true ? [] : [wanted: Wanted, found: A]
) => void

type Errors = Failure.Failure | Agent.AgentError
type Running<R = never, A = string> = Effect.Effect<Agent.Result<A>, Errors, Llm.Llm | R>

interface Db {
  readonly _tag: "Db"
}
interface Ui {
  readonly _tag: "Ui"
}
const db: Effect.Effect<number, never, Db> = Effect.map(Context.GenericTag<Db>("Db"), () => 1)
const ui: Effect.Effect<boolean, never, Ui> = Effect.map(Context.GenericTag<Ui>("Ui"), () => true)

declare const flag: boolean
const prompt = "Pay"
const parameters = Schema.Struct({ usd: Schema.Number })
type Payment = typeof parameters.Type
const pay = Agent.tool({ parameters, execute: ({ usd }) => Effect.as(db, usd) })

// The services are those of the tools, the check and the approver.
const plain = Agent.run({ prompt })
exactly<Running>()(plain)
const inline = Agent.run({
  prompt,
  tools: {
    a: { parameters, execute: ({ usd }) => Effect.as(db, usd.toFixed()) },
    b: {
      parameters: z.object({ s: z.string() }),
      needsApproval: ({ s }) => s.length > 1,
      execute: ({ s }) => Effect.as(ui, s.length)
    },
    c: { parameters, execute: () => Effect.fail("no") }
  }
})
exactly<Running<Db | Ui>>()(inline)
const mixed = Agent.run({
  prompt,
  tools: { pay, b: { parameters, execute: ({ usd }) => Effect.succeed(usd.toFixed()) } }
})
exactly<Running<Db>>()(mixed)
const judged = Agent.run({ prompt, schema: parameters, check: ({ usd }) => Effect.as(db, usd > 0), approve: () => ui })
exactly<Running<Db | Ui, Payment>>()(judged)
const listed = Agent.run({ prompt, tools: {} as Record<string, Agent.Tool<typeof parameters, Db>> })
exactly<Running<Db>>()(listed)
declare const needing: <R>() => Schema.Schema<Payment, Payment, R>
const decoding = Agent.run({
  prompt,
  schema: needing<Ui>(),
  tools: { a: { parameters: needing<Db>(), execute: () => Effect.void } }
})
exactly<Running<Db | Ui, Payment>>()(decoding)

// Nothing is inferred from the place where an agent is used.
const together = Effect.all([Agent.run({ prompt }), Agent.run({ prompt, tools: { pay } })])
exactly<Effect.Effect<[Agent.Result, Agent.Result], Errors, Llm.Llm | Db>>()(together)
const limited = Spend.limit(Agent.run({ prompt }), { usd: 1 })
exactly<Running>()(limited)
const allowed = Agent.run({ prompt }).pipe(
  Spend.limit({ usd: 1 }),
  Spend.allowance({ tenant: "a", per: "day", usd: 1 })
)
exactly<Running<Store.Store>>()(allowed)
const nested = Agent.run({
  prompt,
  tools: {
    a: { parameters, execute: ({ usd }) => Agent.run({ prompt: usd.toFixed(), tools: { pay } }) },
    b: { parameters, execute: () => Agent.run({ prompt }) }
  }
})
exactly<Running<Db>>()(nested)
const asking = Agent.run({
  prompt,
  tools: {
    a: { parameters, execute: ({ usd }) => Llm.generateText({ prompt: usd.toFixed() }) },
    b: { parameters, execute: () => Llm.generateObject({ prompt, schema: parameters }) }
  }
})
exactly<Running>()(asking)
const made = Agent.run({ prompt, tools: { a: Agent.tool({ parameters, execute: ({ usd }) => Effect.succeed(usd) }) } })
exactly<Running>()(made)
const streamed = Agent.stream({ prompt, schema: parameters, tools: { pay } }).pipe(Spend.limit({ usd: 1 }))
exactly<Stream.Stream<Agent.Part<Payment>, Errors, Llm.Llm | Db>>()(streamed)

// Options may be chosen at run time.
const spread = Agent.run({
  prompt,
  tools: { ...flag ? { pay } : {}, other: Agent.tool({ parameters, execute: () => Effect.void }) }
})
exactly<Running<Db>>()(spread)
const either = Agent.run({ prompt, tools: flag ? { pay } : {} })
exactly<Running<Db>>()(either)
const none = Agent.run({ prompt, tools: flag ? { pay } : undefined })
exactly<Running<Db>>()(none)
const one = Agent.run({ prompt, tools: { pay: flag ? pay : undefined } })
exactly<Running<Db>>()(one)
const shared = Agent.run({ ...{ prompt } as Agent.Options, tools: { pay } })
exactly<Running<Db>>()(shared)
const perhaps = Agent.run({ prompt, schema: flag ? parameters : undefined })
exactly<Running<never, Payment | string>>()(perhaps)

// @ts-expect-error The option is misspelt.
Agent.run({ prompt, maxStep: 3 })
// @ts-expect-error The tool's option is misspelt.
Agent.run({ prompt, tools: { a: { parameters, needApproval: true, execute: ({ usd }) => Effect.succeed(usd) } } })
// @ts-expect-error The input has no such field.
Agent.run({ prompt, tools: { a: { parameters, execute: ({ eur }) => Effect.succeed(eur) } } })
// @ts-expect-error A promise is no Effect.
Agent.run({ prompt, tools: { a: { parameters, execute: async () => 1 } } })
