/** Anthropic's Messages API, or a server that speaks it. */
import type { HttpClient } from "@effect/platform/HttpClient"
import type { ConfigError } from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as check from "../util/check.js"
import type * as ApiKey from "./ApiKey.js"
import { anthropic } from "./dialects/anthropic.js"
import { Provider } from "./Provider.js"
import { credentialOf } from "./providers/apiKey.js"
import type { Backend } from "./providers/backend.js"
import { type FromConfig, readConfig } from "./providers/config.js"
import { type EndpointOptions, makeEndpoint } from "./providers/endpoint.js"

/**
 * `baseUrl` defaults to `https://api.anthropic.com`, and `maxTokens` to 8192.
 *
 * @since 0.1.0
 * @category options
 */
export interface Options extends EndpointOptions {
  readonly apiKey: ApiKey.Source
  /** `2026-10-21` has no `temperature`, `topP` or `topK`, so they are not sent with it. Default: `2023-06-01`. */
  readonly version?: "2023-06-01" | "2026-10-21" | undefined
}

const make = ({ apiKey, version = "2023-06-01", ...options }: Options, variable?: Backend["variable"]) => {
  const first = check.oneOf("version", version, ["2023-06-01", "2026-10-21"]) === "2023-06-01"
  return makeEndpoint(
    {
      name: "anthropic",
      baseUrl: "https://api.anthropic.com",
      path: "/v1/messages",
      headers: { "anthropic-version": version },
      credential: credentialOf(apiKey),
      keyHeaders: (key) => first ? { "x-api-key": key } : { authorization: `Bearer ${key}` },
      dialect: () => anthropic({ sampling: first })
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
 * Reads `ANTHROPIC_API_KEY`, `ANTHROPIC_MODEL`, `ANTHROPIC_BASE_URL` and the timeouts, such as `ANTHROPIC_FIRST_BYTE_TIMEOUT`.
 *
 * @since 0.1.0
 * @category layers
 */
export const layerConfig = (options: FromConfig<Options> = {}): Layer.Layer<Provider, ConfigError, HttpClient> =>
  Layer.effect(Provider, Effect.flatMap(readConfig<Options>("ANTHROPIC", options), (read) => make(...read)))
