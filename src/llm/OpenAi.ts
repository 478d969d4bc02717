/** OpenAI's APIs, or a server that speaks them: Azure, Gemini, OpenRouter, Ollama, vLLM, llama.cpp. */
import type { HttpClient } from "@effect/platform/HttpClient"
import type { ConfigError } from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as check from "../util/check.js"
import type * as ApiKey from "./ApiKey.js"
import type { Switch } from "./corrections/correction.js"
import type { Dialect } from "./dialects/dialect.js"
import { openai } from "./dialects/openai.js"
import { responses } from "./dialects/responses.js"
import { type EmbeddingOptions, makeEmbedder } from "./embeddings/endpoint.js"
import { Provider } from "./Provider.js"
import { credentialOf } from "./providers/apiKey.js"
import type { Backend } from "./providers/backend.js"
import { type FromConfig, readConfig } from "./providers/config.js"
import type { Address } from "./providers/connection.js"
import { type EndpointOptions, makeEndpoint } from "./providers/endpoint.js"

/**
 * `baseUrl` defaults to `https://api.openai.com/v1`.
 *
 * @since 0.1.0
 * @category options
 */
export interface Options extends EndpointOptions {
  /** May be left out beside a `baseUrl`. */
  readonly apiKey?: ApiKey.Source | undefined
  /** Sends the key in this header and not as a bearer token. Azure's is `api-key`. */
  readonly keyHeader?: string | undefined
  /** Chat Completions, or Responses, which OpenAI's newest models need for tools. Default: `"chat"`. */
  readonly api?: "chat" | "responses" | undefined
}

const systemOf = ({ hostname }: URL): string =>
  /\.azure\.(?:com|us|cn)$/.test(hostname)
    ? "azure.ai.openai"
    : hostname === "generativelanguage.googleapis.com"
    ? "gcp.gemini"
    : "openai"

const needsByHost: Readonly<Record<string, Switch>> = {
  "generativelanguage.googleapis.com": "SignCalls",
  "api.deepseek.com": "ReasoningOnCalls",
  "api.mistral.ai": "NoUserAfterTool"
}

const chat = (url: URL): Dialect =>
  openai({
    // OpenAI's reasoning models reject the old name, and some other servers ignore the new one.
    limitField: /(?:^|\.)api\.openai\.com$/.test(url.hostname) || systemOf(url) === "azure.ai.openai"
      ? "max_completion_tokens"
      : "max_tokens",
    needs: Object.hasOwn(needsByHost, url.hostname) ? [{ _tag: needsByHost[url.hostname]! }] : []
  })

const addressOf = (
  { apiKey, baseUrl, keyHeader }: Pick<Options, "apiKey" | "baseUrl" | "keyHeader">,
  path: string
): Address => ({
  name: "openai",
  baseUrl: "https://api.openai.com/v1",
  path,
  credential: apiKey === undefined && baseUrl !== undefined ? { _tag: "Fixed", key: undefined } : credentialOf(apiKey!),
  keyHeaders: (key) => keyHeader === undefined ? { authorization: `Bearer ${key}` } : { [keyHeader]: key }
})

const make = (given: Options, variable?: Backend["variable"]) => {
  const { api = "chat", apiKey: _, keyHeader: __, ...options } = given
  const vendor = check.oneOf("api", api, ["chat", "responses"]) === "chat"
    ? { ...addressOf(given, "/chat/completions"), dialect: chat }
    : { ...addressOf(given, "/responses"), dialect: () => responses }
  return makeEndpoint({ ...vendor, system: systemOf }, options, variable)
}

/**
 * A provider from options alone. It reads no environment.
 *
 * @since 0.1.0
 * @category layers
 */
export const layer = (options: Options): Layer.Layer<Provider, never, HttpClient> =>
  Layer.effect(Provider, Effect.suspend(() => make(options)))

/**
 * Reads `OPENAI_API_KEY`, `OPENAI_MODEL`, `OPENAI_BASE_URL` and the timeouts, such as `OPENAI_FIRST_BYTE_TIMEOUT`.
 *
 * @since 0.1.0
 * @category layers
 */
export const layerConfig = (options: FromConfig<Options> = {}): Layer.Layer<Provider, ConfigError, HttpClient> =>
  Layer.effect(Provider, Effect.flatMap(readConfig<Options>("OPENAI", options), (read) => make(...read)))

/**
 * `baseUrl` defaults to `https://api.openai.com/v1`.
 *
 * @since 0.2.0
 * @category options
 */
export interface EmbedderOptions extends EmbeddingOptions, Pick<Options, "apiKey" | "keyHeader"> {}

/**
 * An embedding model, for `Embedder.fallback` or for a pool in it.
 *
 * @since 0.2.0
 * @category layers
 */
export const embedder = (
  { apiKey, keyHeader, ...options }: EmbedderOptions
): Layer.Layer<Provider, never, HttpClient> =>
  Layer.effect(
    Provider,
    Effect.suspend(() =>
      makeEmbedder(addressOf({ apiKey, keyHeader, baseUrl: options.baseUrl }, "/embeddings"), options)
    )
  )
