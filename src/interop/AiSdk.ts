/**
 * The AI SDK's models as providers of a chain.
 *
 * @since 0.2.0
 */
import type { HttpClient } from "@effect/platform/HttpClient"
import * as Layer from "effect/Layer"
import { Provider } from "../llm/providers/service.js"
import { makeProvider, type Options } from "./aiSdk/provider.js"

export type { Model } from "./aiSdk/callModel.js"
export type { Options } from "./aiSdk/provider.js"

/**
 * Any AI SDK model as a provider. Its requests go through the chain's HttpClient, so they get the same timeouts,
 * classification and checks for cut streams as the built-in providers, and the same scripted faults.
 *
 * @example
 * AiSdk.provider({ name: "gemini", model: (fetch) => createGoogleGenerativeAI({ apiKey, fetch })("gemini-3-pro") })
 *
 * @since 0.2.0
 * @category layers
 */
export const provider = (options: Options): Layer.Layer<Provider, never, HttpClient> =>
  Layer.effect(Provider, makeProvider(options))
