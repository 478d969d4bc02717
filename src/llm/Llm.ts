/**
 * A chain of providers behind one service. A call goes to the first, is retried or repaired there while that is worth
 * it, and then moves to the next.
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import type { Attempt, Failure, Usage } from "../failure/Failure.js"
import { explain as explainLegs } from "../policy/explain.js"
import type { FallbackOn } from "../policy/Fallback.js"
import { asPolicy } from "../policy/handles.js"
import type * as Policy from "../policy/Policy.js"
import { call } from "./chain/call.js"
import { type Input, makeJob } from "./chain/job.js"
import { type Chain, guardsOf, makeChain, routeOf } from "./chain/members.js"
import { stream } from "./chain/stream.js"
import type { Message } from "./Message.js"
import type { AnySchema, TypeOf } from "./output/shape.js"
import type { FinishReason, JsonSchema, Provider, Request, Sampling, ToolChoice } from "./Provider.js"

export type { AnySchema, TypeOf }

/**
 * Each provider gets its own copy of these guards, and may override them. By default a chain has a 30 minute deadline,
 * and each provider has retries, phase timeouts, a breaker and a retry budget.
 */
export interface Options extends Policy.Guarding {
  readonly fallbackOn?: FallbackOn | undefined
  /** Changes a request that failed for good, say by trimming its context. Each provider tries one correction. */
  readonly correct?: ((failure: Failure, request: Request) => Effect.Effect<Option.Option<Request>>) | undefined
  /** Lets errors and telemetry quote prompts and the model's output. Default: false. */
  readonly exposeContent?: boolean | undefined
}

/** What to ask. `prompt` is the user's last turn, after any `messages`. */
export interface Prompt extends Sampling {
  readonly system?: string | undefined
  readonly messages?: ReadonlyArray<Message> | undefined
  readonly prompt?: string | undefined
}

/** A tool that the model may ask for. Running it is up to you. */
export interface Tool {
  readonly description?: string | undefined
  readonly parameters: AnySchema
  /** Describes the parameters, for a schema that cannot describe itself. */
  readonly jsonSchema?: JsonSchema | undefined
}

/** Tools by name. */
export type Tools = Readonly<Record<string, Tool>>

/** A call of one of the tools, with arguments that its schema has decoded. */
export type ToolCall<T extends Tools> = {
  [Name in keyof T & string]: {
    readonly id: string
    readonly name: Name
    readonly input: TypeOf<T[Name]["parameters"]>
  }
}[keyof T & string]

/** Rejects an answer by failing or by yielding `false`. The model is told the error's text, so say what to fix. */
export type Check<A, R> = (answer: A) => Effect.Effect<unknown, unknown, R>

/** A request for text or tool calls. */
export interface TextRequest<T extends Tools = {}, R = never> extends Prompt {
  readonly tools?: T | undefined
  readonly toolChoice?: ToolChoice | undefined
  readonly check?: Check<string, R> | undefined
}

/** A request for a value. */
export interface ObjectRequest<S extends AnySchema, R = never> extends Prompt {
  readonly schema: S
  /** Describes the value, for a schema that cannot describe itself. */
  readonly jsonSchema?: JsonSchema | undefined
  readonly check?: Check<TypeOf<S>, R> | undefined
}

/** How a stream behaves. */
export interface StreamOptions {
  /** Tries again even after content was delivered, and sends `Restart` first. Default: false. */
  readonly restart?: boolean | undefined
  /** Delivers the model's reasoning too, which then counts as content. Default: false. */
  readonly reasoning?: boolean | undefined
}

/** An answer, and what it took to get. */
export interface Result {
  readonly text: string
  readonly finishReason: FinishReason
  /** The turn to add to `messages` to go on, with this provider or any other. */
  readonly message: Message
  readonly provider: string
  readonly model: string
  readonly requestId: string | undefined
  /** Added up over every attempt. */
  readonly usage: Usage
  readonly attempts: ReadonlyArray<Attempt>
  /** Whether it came from any but the first provider. */
  readonly degraded: boolean
  /** Whether it answers a request that was repaired or corrected. */
  readonly repaired: boolean
}

/** The result of a request for text. */
export interface TextResult<T extends Tools = {}> extends Result {
  readonly toolCalls: ReadonlyArray<ToolCall<T>>
}

/** The result of a request for a value. */
export interface ObjectResult<A> extends Result {
  readonly value: A
}

/** A piece of a stream. `Restart` voids every part before it. Tool calls come whole and checked, just before `Finish`. */
export type Part<T extends Tools = {}> =
  | { readonly _tag: "Text"; readonly text: string }
  | { readonly _tag: "Reasoning"; readonly text: string }
  | { readonly _tag: "Restart"; readonly provider: string }
  | ({ readonly _tag: "ToolCall" } & ToolCall<T>)
  | ({ readonly _tag: "Finish" } & TextResult<T>)

/** A chain. It keeps nothing of any one call, so share it freely. */
export interface Service {
  readonly generateText: <T extends Tools = {}, R = never>(
    request: TextRequest<T, R>
  ) => Effect.Effect<TextResult<T>, Failure, R>
  readonly generateObject: <S extends AnySchema, R = never>(
    request: ObjectRequest<S, R>
  ) => Effect.Effect<ObjectResult<TypeOf<S>>, Failure, R>
  readonly streamText: <T extends Tools = {}, R = never>(
    request: TextRequest<T, R> & StreamOptions
  ) => Stream.Stream<Part<T>, Failure, R>
  /** Each provider's policy, in order. Its breaker can be read, watched, tripped and reset. */
  readonly policies: ReadonlyArray<Policy.Policy>
}

/** The chain as a service. */
export class Llm extends Context.Tag("effect-resilience/Llm")<Llm, Service>() {}

const generate = <R>(chain: Chain, span: string, input: Input<R>) =>
  Effect.suspend(() => Effect.flatMap(makeJob(input), (job) => call(chain, job))).pipe(
    Effect.withSpan(span, { captureStackTrace: false })
  )

type AnyProvider = Layer.Layer<Provider, any, any>

/** Builds a chain as a value, so that several can coexist. */
export const make = <P extends AnyProvider>(
  providers: ReadonlyArray<P>,
  options: Options = {}
): Effect.Effect<Service, Layer.Layer.Error<P>, Layer.Layer.Context<P> | Scope.Scope> =>
  Effect.map(makeChain(providers, options), (chain): Service => ({
    generateText: (request) =>
      Effect.map(generate(chain, "Llm.generateText", request), ({ value: _, ...result }) => result as TextResult<any>),
    generateObject: <S extends AnySchema, R>(request: ObjectRequest<S, R>) =>
      Effect.map(
        generate(chain, "Llm.generateObject", { ...request, schema: request.schema ?? {} } as Input<R>),
        ({ toolCalls: _, ...result }) => result as ObjectResult<TypeOf<S>>
      ),
    streamText: (request) =>
      Stream.unwrap(
        Effect.map(Effect.suspend(() => makeJob(request)), (job) => stream(chain, job, request))
      ) as Stream.Stream<any, Failure, any>,
    policies: chain.members.map(({ guards }) => asPolicy(guards))
  }))

/**
 * Builds a chain as a Layer.
 *
 * @example
 * Llm.fallback([Anthropic.layerConfig({ model: "claude-sonnet-4-5" }), Groq.layerConfig({ model: "openai/gpt-oss-120b" })])
 */
export const fallback = <P extends AnyProvider>(
  providers: ReadonlyArray<P>,
  options?: Options
): Layer.Layer<Llm, Layer.Layer.Error<P>, Exclude<Layer.Layer.Context<P>, Scope.Scope>> =>
  Layer.scoped(Llm, make(providers, options))

/** Asks for text, or for calls of the tools given. */
export const generateText = <T extends Tools = {}, R = never>(
  request: TextRequest<T, R>
): Effect.Effect<TextResult<T>, Failure, Llm | R> => Effect.flatMap(Llm, (llm) => llm.generateText(request))

/** Asks for a value that fits a schema. */
export const generateObject = <S extends AnySchema, R = never>(
  request: ObjectRequest<S, R>
): Effect.Effect<ObjectResult<TypeOf<S>>, Failure, Llm | R> => Effect.flatMap(Llm, (llm) => llm.generateObject(request))

/**
 * Streams an answer. A fault before the first content is retried unseen. One after it fails the stream with the
 * `partial` text, unless `restart` is set.
 */
export const streamText = <T extends Tools = {}, R = never>(
  request: TextRequest<T, R> & StreamOptions
): Stream.Stream<Part<T>, Failure, Llm | R> => Stream.flatMap(Llm, (llm) => llm.streamText(request))

/** Works out a chain's worst case from options alone: each provider's name and overrides, and the chain's options. */
export const explain = (
  providers: ReadonlyArray<Policy.Guarding & { readonly name: string }>,
  options: Options = {}
): Effect.Effect<Policy.Explanation> =>
  Effect.flatMap(
    Effect.forEach(providers, ({ name, ...own }) => guardsOf(name, options, own)),
    (legs) => explainLegs(legs, routeOf(options).deadlineMillis, true)
  )
