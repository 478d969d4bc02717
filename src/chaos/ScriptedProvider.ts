/** A provider that plays a script, to swap in for a real one. It needs no key and no `HttpClient`. */
import * as HttpClient from "@effect/platform/HttpClient"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as OpenAi from "../llm/OpenAi.js"
import type { Provider } from "../llm/Provider.js"
import type * as Policy from "../policy/Policy.js"
import * as ScriptedClient from "./ScriptedClient.js"

/**
 * Its guards override the chain's, like any provider's.
 *
 * @since 0.1.0
 * @category options
 */
export interface Options extends ScriptedClient.Options, Policy.Guarding {
  /** Default: `scripted`. */
  readonly name?: string | undefined
}

/**
 * A provider and what it has been sent, in the Chat Completions dialect.
 *
 * @since 0.1.0
 * @category models
 */
export interface ScriptedProvider {
  readonly layer: Layer.Layer<Provider>
  readonly requests: Effect.Effect<ReadonlyArray<ScriptedClient.Recorded>>
}

/**
 * Makes a provider whose requests can be read back.
 *
 * @since 0.1.0
 * @category constructors
 */
export const make = (
  script: ScriptedClient.Script,
  { name = "scripted", reply, strict, ...guarding }: Options = {}
): Effect.Effect<ScriptedProvider> =>
  Effect.map(ScriptedClient.make(script, { reply, strict }), ({ client, requests }) => ({
    layer: OpenAi.layer({ name, model: name, baseUrl: "http://scripted.invalid/v1", ...guarding }).pipe(
      Layer.provide(Layer.succeed(HttpClient.HttpClient, client))
    ),
    requests
  }))

/**
 * A provider to put in a chain.
 *
 * @since 0.1.0
 * @category layers
 */
export const layer = (script: ScriptedClient.Script, options?: Options): Layer.Layer<Provider> =>
  Layer.unwrapEffect(Effect.map(make(script, options), (provider) => provider.layer))
