/** A provider that is reached over HTTP. */
import * as Headers from "@effect/platform/Headers"
import * as HttpBody from "@effect/platform/HttpBody"
import * as HttpClient from "@effect/platform/HttpClient"
import * as HttpClientRequest from "@effect/platform/HttpClientRequest"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import type * as Classify from "../../failure/Classify.js"
import { defaultMaxBodyBytes } from "../../http/exchange.js"
import { lineTo } from "../../http/line.js"
import { secretsOf } from "../../http/secrets.js"
import { guardOptions } from "../../policy/options.js"
import type * as Policy from "../../policy/Policy.js"
import * as check from "../../util/check.js"
import type { Dialect } from "../dialects/dialect.js"
import { type Credential, headerValue } from "./apiKey.js"
import type { Backend, Overrides } from "./backend.js"
import { type Encoder, payloadOf, rejectedField } from "./payload.js"
import { receive } from "./receive.js"
import type { Service } from "./service.js"

/** What every HTTP provider takes. Its guards override the chain's. */
export interface EndpointOptions extends Policy.Guarding {
  readonly model: string
  /** What it means in the vendor's own SDK. */
  readonly baseUrl?: string | undefined
  /** Names the provider in results, errors and events. Default: the vendor. */
  readonly name?: string | undefined
  /** Sent with every request. A Redacted value is kept out of errors like the key. */
  readonly headers?: Readonly<Record<string, string | Redacted.Redacted>> | undefined
  /** Added to every request's JSON, for whatever has no option here. */
  readonly body?: Readonly<Record<string, unknown>> | undefined
  /** The output limit for requests that set none. */
  readonly maxTokens?: number | undefined
  /** `"prompt"` asks for JSON in words, for a model with no structured output. Default: `"native"`. */
  readonly structuredOutput?: "native" | "prompt" | undefined
  /** The longest reply. Default: 32 MiB. */
  readonly maxBodyBytes?: number | undefined
  /** Your own rules for classifying this provider's errors. */
  readonly rules?: ReadonlyArray<Classify.Rule> | undefined
}

const endpointOptions = [
  "model",
  "baseUrl",
  "name",
  "headers",
  "body",
  "maxTokens",
  "structuredOutput",
  "maxBodyBytes",
  "rules"
] as const

/** What a vendor adds to the options. */
export interface Vendor {
  readonly name: string
  readonly baseUrl: string
  readonly path: string
  readonly headers?: Readonly<Record<string, string>> | undefined
  readonly credential: Credential
  readonly keyHeaders: (key: string) => Readonly<Record<string, string>>
  readonly dialect: (url: URL) => Dialect
  readonly system?: (url: URL) => string
}

/** A query, such as Azure's `api-version`, stays at the end. */
export const urlOf = (option: string, baseUrl: string, path: string): URL => {
  const url = URL.canParse(baseUrl) ? new URL(baseUrl) : undefined
  if (url === undefined || !/^https?:$/.test(url.protocol)) {
    throw new RangeError(`${option} must be an http:// or https:// URL`)
  }
  if (url.username || url.password) {
    throw new RangeError(`${option} must hold no user or password. Send them in \`headers\``)
  }
  url.pathname = url.pathname.replace(/\/+$/, "") + path
  url.hash = ""
  return url
}

export const makeEndpoint = (
  vendor: Vendor,
  options: EndpointOptions,
  variable?: Backend["variable"]
): Effect.Effect<Service, never, HttpClient.HttpClient> =>
  Effect.map(HttpClient.HttpClient, (transport) => {
    check.known(vendor.name, options, [...endpointOptions, ...guardOptions])
    const {
      baseUrl,
      body = {},
      headers = {},
      maxBodyBytes,
      maxTokens,
      model,
      name = vendor.name,
      rules,
      structuredOutput,
      ...guarding
    } = options
    const url = urlOf("baseUrl", baseUrl ?? vendor.baseUrl, vendor.path)
    const own = Object.entries(headers).map(([header, value]) =>
      [header, headerValue(`The header ${header}`, value)] as const
    )
    const { credential } = vendor
    const fixedKey = credential._tag === "Fixed" ? credential.key : undefined
    const templateFor = (key: string | undefined, extra?: Overrides["headers"]): HttpClientRequest.HttpClientRequest =>
      HttpClientRequest.post(url.href, {
        headers: [vendor.headers, key === undefined ? undefined : vendor.keyHeaders(key), own, extra]
          .map((some) => Headers.fromInput(some)).reduce((all, some) => Headers.merge(all, some))
      })
    const usual = templateFor(fixedKey)
    const ownSecrets = [
      fixedKey ?? "",
      ...secretsOf(usual),
      ...Object.values(headers).flatMap((value) => typeof value === "string" ? [] : [Redacted.value(value)])
    ]
    const line = lineTo(url, transport)
    const dialect = vendor.dialect(url)
    const limit = check.integer("maxBodyBytes", maxBodyBytes ?? defaultMaxBodyBytes)
    const encoderOf = (chosen: string, extra: Encoder["extra"]): Encoder => ({
      dialect,
      target: { model: chosen, origin: `${name} ${url.host} ${chosen}` },
      extra,
      maxTokens:
        [maxTokens, extra.max_completion_tokens, extra.max_tokens].flatMap((value) =>
          value === undefined ? [] : [check.integer("maxTokens", value as number)]
        )[0],
      nativeSchema: check.oneOf("structuredOutput", structuredOutput ?? "native", ["native", "prompt"]) === "native"
    })
    const encoder = encoderOf(check.text("model", model), body)
    const encoderFor = (overrides: Overrides): Encoder =>
      overrides.model === undefined && overrides.body === undefined
        ? encoder
        : encoderOf(overrides.model ?? model, { ...body, ...overrides.body })

    const send: Backend["send"] = (sending) => {
      const { attempt, deliver, key, name: provider, overrides, rejected, request } = sending
      const chosen = encoderFor(overrides)
      const json = JSON.stringify(payloadOf(chosen, request, deliver !== undefined, rejected))
      const template = key === undefined && overrides.headers === undefined
        ? usual
        : templateFor(key ?? fixedKey, overrides.headers)
      const secrets = sending.secrets.length === 0 ? ownSecrets : [...ownSecrets, ...sending.secrets]
      const options = { provider, rules, secrets }
      return line(
        HttpClientRequest.setBody(template, HttpBody.text(json, "application/json")),
        attempt,
        options,
        (sent) => {
          if (sent.response.status >= 400) {
            attempt.expectErrorBody()
          }
          return receive({ sent, attempt, dialect, target: chosen.target, options, maxBodyBytes: limit }, deliver)
        }
      )
    }
    const backend: Backend = {
      system: vendor.system?.(url) ?? vendor.name,
      host: url.hostname,
      guarding,
      maxTokens: encoder.maxTokens,
      variable,
      credential,
      send,
      rejects: (failure, { overrides, request }, streaming) =>
        rejectedField(encoderFor(overrides), failure, request, streaming)
    }
    return { name: check.text("name", name), model, backend }
  })
