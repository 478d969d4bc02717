/** OpenAI's Chat Completions API, or a server that speaks it: Azure, Gemini, OpenRouter, Ollama, vLLM, llama.cpp. */
import type { HttpClient } from "@effect/platform/HttpClient"
import type { ConfigError } from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as ApiKey from "./ApiKey.js"
import { openai } from "./dialects/openai.js"
import { Provider } from "./Provider.js"
import { credentialOf } from "./providers/apiKey.js"
import type { Backend } from "./providers/backend.js"
import { type FromConfig, readConfig } from "./providers/config.js"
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
}

const systemOf = ({ hostname }: URL): string =>
  /\.azure\.(?:com|us|cn)$/.test(hostname)
    ? "azure.ai.openai"
    : hostname === "generativelanguage.googleapis.com"
    ? "gcp.gemini"
    : "openai"

const dialect = (url: URL) =>
  openai({
    // OpenAI's reasoning models reject the old name, and some other servers ignore the new one.
    limitField: /(?:^|\.)api\.openai\.com$/.test(url.hostname) || systemOf(url) === "azure.ai.openai"
      ? "max_completion_tokens"
      : "max_tokens",
    unsigned: systemOf(url) === "gcp.gemini"
      ? { google: { thought_signature: "skip_thought_signature_validator" } }
      : undefined
  })

const make = ({ apiKey, keyHeader, ...options }: Options, variable?: Backend["variable"]) => {
  const isKeyless = apiKey === undefined && options.baseUrl !== undefined
  return makeEndpoint(
    {
      name: "openai",
      baseUrl: "https://api.openai.com/v1",
      path: "/chat/completions",
      credential: isKeyless ? { _tag: "Fixed", key: undefined } : credentialOf(apiKey!),
      keyHeaders: (key) => keyHeader === undefined ? { authorization: `Bearer ${key}` } : { [keyHeader]: key },
      dialect,
      system: systemOf
    },
    options,
    variable
  )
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
