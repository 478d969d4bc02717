/**
 * Turns texts into vectors, through a chain of hosts that serve one model. It has the guards of `Llm.fallback`.
 *
 * @since 0.2.0
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import type { Failure } from "../failure/Failure.js"
import { asPolicy } from "../policy/handle.js"
import type * as Policy from "../policy/Policy.js"
import * as check from "../util/check.js"
import { type Health, health } from "./chain/health.js"
import { makeChain } from "./chain/members.js"
import type * as Chain from "./chain/options.js"
import { embedderOf, type Result } from "./embeddings/embed.js"
import type { Provider } from "./providers/service.js"

export type { Result } from "./embeddings/embed.js"

/**
 * The options of a chain. The deadline covers all the batches of one call.
 *
 * @since 0.2.0
 * @category options
 */
export interface Options extends Omit<Chain.Options, "correct"> {
  /** How many batches of one call are in flight at once. Default: 4. */
  readonly concurrency?: number | undefined
}

/**
 * A chain of embedding models. Share it freely.
 *
 * @since 0.2.0
 * @category models
 */
export interface Service {
  readonly embed: (texts: ReadonlyArray<string>) => Effect.Effect<Result, Failure>
  /** Each provider's policy, in order. */
  readonly policies: ReadonlyArray<Policy.Policy>
  /** As `Llm.health`. */
  readonly health: Effect.Effect<Array<Health>>
}

/**
 * The chain as a service.
 *
 * @since 0.2.0
 * @category services
 */
export class Embedder extends Context.Tag("effect-resilience/Embedder")<Embedder, Service>() {}

type AnyProvider = Layer.Layer<Provider, any, any>

/**
 * Builds a chain as a value, so that several can coexist. It dies if the providers' models or dimensions differ.
 *
 * @since 0.2.0
 * @category constructors
 */
export const make = <P extends AnyProvider>(
  providers: ReadonlyArray<P>,
  { concurrency = 4, ...options }: Options = {}
): Effect.Effect<Service, Layer.Layer.Error<P>, Layer.Layer.Context<P> | Scope.Scope> =>
  Effect.map(makeChain(providers, options, "Embeddings"), (chain): Service => {
    const embed = embedderOf(chain, check.integer("concurrency", concurrency))
    return {
      embed: (texts) => Effect.withSpan(embed(texts), "Embedder.embed", { captureStackTrace: false }),
      policies: chain.tiers.flat().map(({ settings }) => asPolicy(settings)),
      health: health(chain.tiers.flat())
    }
  })

/**
 * Builds a chain as a Layer.
 *
 * @example
 * Embedder.fallback([OpenAi.embedder({ model, apiKey }), OpenAi.embedder({ model, apiKey: azureKey, baseUrl: azure })])
 *
 * @since 0.2.0
 * @category layers
 */
export const fallback = <P extends AnyProvider>(
  providers: ReadonlyArray<P>,
  options?: Options
): Layer.Layer<Embedder, Layer.Layer.Error<P>, Exclude<Layer.Layer.Context<P>, Scope.Scope>> =>
  Layer.scoped(Embedder, make(providers, options))

/**
 * Embeds any number of texts, in as many requests as the providers' limits call for.
 *
 * @since 0.2.0
 * @category calls
 */
export const embed = (texts: ReadonlyArray<string>): Effect.Effect<Result, Failure, Embedder> =>
  Effect.flatMap(Embedder, (embedder) => embedder.embed(texts))
