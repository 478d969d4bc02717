/**
 * A chain of providers behind one service. A call goes to the first, is retried or repaired there while that is worth
 * it, and then moves to the next.
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import type { NoInfer } from "effect/Types"
import type { Failure } from "../failure/Failure.js"
import { explain as explainChain } from "../policy/explain.js"
import { asPolicy } from "../policy/handle.js"
import type * as Policy from "../policy/Policy.js"
import { inSpan } from "../runtime/observability.js"
import { call } from "./chain/call.js"
import { beginOptions, type CallOptions } from "./chain/callOptions.js"
import { type Health, health as healthOf } from "./chain/health.js"
import { type Input, makeJob } from "./chain/job.js"
import { type Chain, makeChain, routeOf, settingsOf } from "./chain/members.js"
import type { Options } from "./chain/options.js"
import type { ObjectRequest, StreamOptions, TextRequest, Tools } from "./chain/requests.js"
import type { ObjectResult, Part, TextResult } from "./chain/results.js"
import { stream } from "./chain/stream.js"
import type { AnySchema, ServicesOf, TypeOf } from "./output/shape.js"
import type { Provider } from "./providers/service.js"

export type { CallOptions, ProviderOptions } from "./chain/callOptions.js"
export { fitContext } from "./chain/fitContext.js"
export type { Health } from "./chain/health.js"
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
export type { AnySchema, ServicesOf, TypeOf } from "./output/shape.js"

/**
 * The services of a request's `check` and of its schemas. A request with no `check` says nothing of `R`, which would
 * then be inferred from where the call stands: as `any`, in `Effect.all`.
 */
type Needs<R, S> = NoInfer<R> | ServicesOf<S>

type SchemasOf<T extends Tools> = T[keyof T]["parameters"]

/**
 * A chain. It keeps nothing of any one call, so share it freely.
 *
 * @since 0.1.0
 * @category models
 */
export interface Service {
  readonly generateText: <T extends Tools = {}, R = never>(
    request: TextRequest<T, R>
  ) => Effect.Effect<TextResult<T>, Failure, Needs<R, SchemasOf<T>>>
  readonly generateObject: <S extends AnySchema, R = never>(
    request: ObjectRequest<S, R>
  ) => Effect.Effect<ObjectResult<TypeOf<S>>, Failure, Needs<R, S>>
  readonly streamText: <T extends Tools = {}, R = never>(
    request: TextRequest<T, R> & StreamOptions
  ) => Stream.Stream<Part<T>, Failure, Needs<R, SchemasOf<T>>>
  /** Each provider's policy, in order. Its breaker can be read, watched, tripped and reset. */
  readonly policies: ReadonlyArray<Policy.Policy>
  /** See `Llm.health`. A service of your own may leave it out. */
  readonly health?: Effect.Effect<Array<Health>> | undefined
}

/**
 * The chain as a service.
 *
 * @since 0.1.0
 * @category services
 */
export class Llm extends Context.Tag("effect-resilience/Llm")<Llm, Service>() {}

const generate = <R>(chain: Chain, span: string, input: Input<R>) =>
  inSpan(span, Effect.suspend(() => Effect.flatMap(makeJob(input), (job) => call(chain, job))))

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
    policies: chain.tiers.flat().map(({ settings }) => asPolicy(settings)),
    health: healthOf(chain.tiers.flat())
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
): Effect.Effect<TextResult<T>, Failure, Llm | Needs<R, SchemasOf<T>>> =>
  Effect.flatMap(Llm, (llm) => llm.generateText(request))

/**
 * Asks for a value that fits a schema.
 *
 * @since 0.1.0
 * @category calls
 */
export const generateObject = <S extends AnySchema, R = never>(
  request: ObjectRequest<S, R>
): Effect.Effect<ObjectResult<TypeOf<S>>, Failure, Llm | Needs<R, S>> =>
  Effect.flatMap(Llm, (llm) => llm.generateObject(request))

/**
 * Streams an answer. A fault before the first content is retried unseen. One after it fails the stream with the
 * `partial` text, unless `restart` is set.
 *
 * @since 0.1.0
 * @category calls
 */
export const streamText = <T extends Tools = {}, R = never>(
  request: TextRequest<T, R> & StreamOptions
): Stream.Stream<Part<T>, Failure, Llm | Needs<R, SchemasOf<T>>> =>
  Stream.unwrap(Effect.map(Llm, (llm) => llm.streamText(request)))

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
    Effect.forEach(providers, ({ name, ...own }) => settingsOf(name, options, own)),
    (targets) => explainChain(targets, routeOf(options).deadlineMillis, "Http")
  )

type WithOptions<Self> = [Self] extends [Effect.Effect<infer A, infer E, infer R>] ? Effect.Effect<A, E, R>
  : [Self] extends [Stream.Stream<infer A, infer E, infer R>] ? Stream.Stream<A, E, R>
  : never

/**
 * Makes choices for the calls inside one effect or stream, on a chain that others share. Options that are nested add
 * up, and the inner ones win.
 *
 * @example
 * Llm.withOptions(Llm.generateText({ prompt }), { tenant: "acme", providers: { openai: { model: "gpt-5-mini" } } })
 *
 * @since 0.2.0
 * @category combinators
 */
export const withOptions: {
  (
    options: CallOptions
  ): <Self extends Effect.Effect<any, any, any> | Stream.Stream<any, any, any>>(self: Self) => WithOptions<Self>
  <A, E, R>(self: Effect.Effect<A, E, R>, options: CallOptions): Effect.Effect<A, E, R>
  <A, E, R>(self: Stream.Stream<A, E, R>, options: CallOptions): Stream.Stream<A, E, R>
} = dual(2, <A, E, R>(self: Stream.Stream<A, E, R>, options: CallOptions) =>
  Effect.isEffect(self)
    ? Effect.flatMap(beginOptions(options), (apply) => apply(self))
    // Each pull has the options, and the stream's reader does not.
    : Stream.fromPull(Effect.flatMap(beginOptions(options), (apply) => Effect.map(Stream.toPull(self), apply))))

/**
 * How each provider and each member of a pool stands, in order. It reads memory and sends nothing. Under `withOptions`
 * it tells of that tenant's key.
 *
 * @since 0.2.0
 * @category getters
 */
export const health: Effect.Effect<Array<Health>, never, Llm> = Effect.flatMap(
  Llm,
  (llm) => llm.health ?? Effect.succeed([])
)
