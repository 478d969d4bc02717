/** What the types of model calls infer. `npm run check` compiles this file, and nothing runs it. */
import type { HttpClient } from "@effect/platform"
import { Context, Effect, Layer, Schema, Stream } from "effect"
import { Embedder, type Failure, Llm, OpenAi, Provider } from "effect-resilience"
import { expectTypeOf } from "vitest"
import { z } from "zod"

class Users extends Context.Tag("Users")<Users, { readonly has: (id: string) => boolean }>() {}
class Rules extends Context.Tag("Rules")<Rules, { readonly allows: boolean }>() {}

declare const servicesOf: <A, E, R>(self: Stream.Stream<A, E, R>) => R
declare const inputsOf: <A, E, R>(self: Layer.Layer<A, E, R>) => R
declare const User: Schema.Schema<{ readonly id: string }, { readonly id: string }, Users>
declare const Rule: Schema.Schema<{ readonly id: string }, { readonly id: string }, Rules>
declare const llm: Llm.Service

const prompt = "Hi"
const Plain = Schema.Struct({ n: Schema.Number })
const tools = { a: { parameters: User }, b: { parameters: Rule }, c: { parameters: z.object({}) } }

// Where a call stands says nothing of what it needs.
const together = Effect.all([
  Llm.generateText({ prompt }),
  Llm.generateText({ prompt, tools: { add: { parameters: Plain } } }),
  Llm.generateObject({ prompt, schema: Plain }),
  Llm.generateObject({ prompt, schema: z.object({ n: z.number() }) }),
  Stream.runDrain(Llm.streamText({ prompt })),
  llm.generateText({ prompt }),
  llm.generateObject({ prompt, schema: Plain }),
  Stream.runDrain(llm.streamText({ prompt })),
  Embedder.embed([prompt])
])
expectTypeOf(servicesOf(together)).toEqualTypeOf<Llm.Llm | Embedder.Embedder>()

const canned = Llm.fallback([Provider.layer({ name: "canned", generate: () => Effect.succeed(prompt) })])
expectTypeOf(inputsOf(canned)).toEqualTypeOf<never>()
const layers = Layer.mergeAll(
  Llm.fallback([Provider.layer({ name: "own", generate: () => Effect.as(Users, prompt) })]),
  Embedder.fallback([OpenAi.embedder({ model: "small" })])
)
expectTypeOf(inputsOf(layers)).toEqualTypeOf<Users | HttpClient.HttpClient>()

// The services of schemas and checks are required, and can be provided.
const checked = Llm.generateObject({ prompt, schema: User, check: () => Effect.map(Rules, ({ allows }) => allows) })
expectTypeOf(servicesOf(checked)).toEqualTypeOf<Llm.Llm | Users | Rules>()
expectTypeOf(servicesOf(Effect.provideService(checked, Rules, { allows: true }))).toEqualTypeOf<Llm.Llm | Users>()
expectTypeOf(servicesOf(Llm.generateText({ prompt, tools }))).toEqualTypeOf<Llm.Llm | Users | Rules>()
expectTypeOf(servicesOf(Llm.streamText({ prompt, tools }))).toEqualTypeOf<Llm.Llm | Users | Rules>()
expectTypeOf(servicesOf(llm.generateObject({ prompt, schema: User }))).toEqualTypeOf<Users>()

// Helpers that were written against 0.1 still compile.
type Call<A, R = never> = Effect.Effect<A, Failure.Failure, Llm.Llm | R>
export const ofAny = <S extends Llm.AnySchema>(schema: S): Call<Llm.ObjectResult<Llm.TypeOf<S>>> =>
  Llm.generateObject({ prompt, schema })
export const ofEffect = <A, I>(schema: Schema.Schema<A, I>): Call<Llm.ObjectResult<A>> =>
  Llm.generateObject({ prompt, schema })
export const withTools = <T extends Llm.Tools, R>(request: Llm.TextRequest<T, R>): Call<Llm.TextResult<T>, R> =>
  Llm.generateText(request)
export const logged: Llm.Service = {
  ...llm,
  generateText: (request) => Effect.tap(llm.generateText(request), Effect.log)
}
