/** Groq's API. */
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
 * `baseUrl` defaults to `https://api.groq.com`.
 *
 * @since 0.1.0
 * @category options
 */
export interface Options extends EndpointOptions {
  readonly apiKey: ApiKey.Source
}

const make = ({ apiKey, ...options }: Options, variable?: Backend["variable"]) =>
  makeEndpoint(
    {
      name: "groq",
      baseUrl: "https://api.groq.com",
      path: "/openai/v1/chat/completions",
      credential: credentialOf(apiKey),
      keyHeaders: (key) => ({ authorization: `Bearer ${key}` }),
      dialect: () => openai({ limitField: "max_completion_tokens", isPlain: true })
    },
    options,
    variable
  )

/**
 * A provider from options alone. It reads no environment.
 *
 * @since 0.1.0
 * @category layers
 */
export const layer = (options: Options): Layer.Layer<Provider, never, HttpClient> =>
  Layer.effect(Provider, Effect.suspend(() => make(options)))

/**
 * Reads `GROQ_API_KEY`, `GROQ_MODEL`, `GROQ_BASE_URL` and the timeouts, such as `GROQ_FIRST_BYTE_TIMEOUT`.
 *
 * @since 0.1.0
 * @category layers
 */
export const layerConfig = (options: FromConfig<Options> = {}): Layer.Layer<Provider, ConfigError, HttpClient> =>
  Layer.effect(Provider, Effect.flatMap(readConfig<Options>("GROQ", options), (read) => make(...read)))
