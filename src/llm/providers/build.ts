import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import * as check from "../../util/check.js"
import { Provider, type Service } from "./service.js"

/** Builds the providers' Layers. Each gives a tier: one provider, or the members of a pool. */
export const buildProviders = Effect.fnUntraced(function*<E, R>(
  option: string,
  layers: ReadonlyArray<Layer.Layer<Provider, E, R>>
): Effect.fn.Return<Array<ReadonlyArray<Service>>, E, R | Scope.Scope> {
  if (!Array.isArray(layers as unknown) || !layers.every(Layer.isLayer)) {
    throw new TypeError(`${option} must be an array of Layers, such as [Groq.layerConfig({ model })]`)
  }
  if (layers.length === 0) check.reject(option, "at least one", [])
  // One at a time, since Layers that are merged would keep only one Provider.
  const providers = yield* Effect.forEach(layers, (layer) => Effect.map(Layer.build(layer), Context.get(Provider)))
  if (providers.some(({ backend }) => backend === undefined)) {
    throw new TypeError("A provider of your own must be made with Provider.layer({ name, generate })")
  }
  return providers.map((provider) => provider.members ?? [provider])
})
