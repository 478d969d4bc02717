/**
 * A chain of providers behind one service. A call goes to the first, is retried or repaired there while that is worth
 * it, and then moves to the next.
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import type { Failure } from "../failure/Failure.js"
import { explain as explainLegs } from "../policy/explain.js"
import { asPolicy } from "../policy/handles.js"
import type * as Policy from "../policy/Policy.js"
import { call } from "./chain/call.js"
import { type Input, makeJob } from "./chain/job.js"
import { type Chain, guardsOf, makeChain, routeOf } from "./chain/members.js"
import type { Options } from "./chain/options.js"
import type { ObjectRequest, StreamOptions, TextRequest, Tools } from "./chain/requests.js"
import type { ObjectResult, Part, TextResult } from "./chain/results.js"
import { stream } from "./chain/stream.js"
import type { AnySchema, TypeOf } from "./output/shape.js"
import type { Provider } from "./providers/service.js"

export type { Options } from "./chain/options.js"
export type {
  Check,
  ObjectRequest,
  Prompt,
  StreamOptions,
  TextRequest,
  Tool,
  ToolCall,
  Tools
} from "./chain/requests.js"
export type { ObjectResult, Part, Result, TextResult } from "./chain/results.js"
export type { AnySchema, TypeOf } from "./output/shape.js"

/**
 * A chain. It keeps nothing of any one call, so share it freely.
 *
 * @since 0.1.0
 * @category models
 */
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

/**
 * The chain as a service.
 *
 * @since 0.1.0
 * @category services
 */
export class Llm extends Context.Tag("effect-resilience/Llm")<Llm, Service>() {}

const generate = <R>(chain: Chain, span: string, input: Input<R>) =>
  Effect.suspend(() => Effect.flatMap(makeJob(input), (job) => call(chain, job))).pipe(
    Effect.withSpan(span, { captureStackTrace: false })
  )

type AnyProvider = Layer.Layer<Provider, any, any>

/**
 * Builds a chain as a value, so that several can coexist.
 *
 * @since 0.1.0
 * @category constructors
 */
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
 *
 * @since 0.1.0
 * @category layers
 */
export const fallback = <P extends AnyProvider>(
  providers: ReadonlyArray<P>,
  options?: Options
): Layer.Layer<Llm, Layer.Layer.Error<P>, Exclude<Layer.Layer.Context<P>, Scope.Scope>> =>
  Layer.scoped(Llm, make(providers, options))

/**
 * Asks for text, or for calls of the tools given.
 *
 * @since 0.1.0
 * @category calls
 */
export const generateText = <T extends Tools = {}, R = never>(
  request: TextRequest<T, R>
): Effect.Effect<TextResult<T>, Failure, Llm | R> => Effect.flatMap(Llm, (llm) => llm.generateText(request))

/**
 * Asks for a value that fits a schema.
 *
 * @since 0.1.0
 * @category calls
 */
export const generateObject = <S extends AnySchema, R = never>(
  request: ObjectRequest<S, R>
): Effect.Effect<ObjectResult<TypeOf<S>>, Failure, Llm | R> => Effect.flatMap(Llm, (llm) => llm.generateObject(request))

/**
 * Streams an answer. A fault before the first content is retried unseen. One after it fails the stream with the
 * `partial` text, unless `restart` is set.
 *
 * @since 0.1.0
 * @category calls
 */
export const streamText = <T extends Tools = {}, R = never>(
  request: TextRequest<T, R> & StreamOptions
): Stream.Stream<Part<T>, Failure, Llm | R> => Stream.flatMap(Llm, (llm) => llm.streamText(request))

/**
 * Works out a chain's worst case from options alone: each provider's name and overrides, and the chain's options.
 *
 * @since 0.1.0
 * @category inspection
 */
export const explain = (
  providers: ReadonlyArray<Policy.Guarding & { readonly name: string }>,
  options: Options = {}
): Effect.Effect<Policy.Explanation> =>
  Effect.flatMap(
    Effect.forEach(providers, ({ name, ...own }) => guardsOf(name, options, own)),
    (legs) => explainLegs(legs, routeOf(options).deadlineMillis, true)
  )
