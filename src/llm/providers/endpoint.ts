/** A provider that is reached over HTTP. */
import * as HttpClient from "@effect/platform/HttpClient"
import * as Effect from "effect/Effect"
import type * as Redacted from "effect/Redacted"
import type * as Classify from "../../failure/Classify.js"
import { guardOptions } from "../../policy/options.js"
import type * as Policy from "../../policy/Policy.js"
import * as check from "../../util/check.js"
import type { Dialect } from "../dialects/dialect.js"
import { readsTypes } from "../dialects/files.js"
import type { Backend, Overrides } from "./backend.js"
import { type Address, connect } from "./connection.js"
import { type Encoder, prepare } from "./payload.js"
import { receive } from "./receive.js"
import { tokensIn } from "./sample.js"
import type { Service } from "./service.js"

/**
 * What every HTTP provider takes. Its guards override the chain's.
 *
 * @since 0.1.0
 * @category options
 */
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
  /** The media types of the files that it reads, such as `["application/pdf"]`. Default: all that its dialect has. */
  readonly files?: ReadonlyArray<string> | undefined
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
  "files",
  "maxBodyBytes",
  "rules"
] as const

/** What a vendor adds to the options. */
export interface Vendor extends Address {
  readonly dialect: (url: URL) => Dialect
  readonly system?: (url: URL) => string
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
      files,
      headers,
      maxBodyBytes,
      maxTokens,
      model,
      name = vendor.name,
      rules,
      structuredOutput,
      ...guarding
    } = options
    const { post, url } = connect(vendor, { baseUrl, headers, maxBodyBytes, rules }, transport)
    const dialect = vendor.dialect(url)
    if (files !== undefined && !Array.isArray(files)) check.reject("files", "an array of media types", files)
    const encoderOf = (chosen: string, fields: Encoder["body"]): Encoder => {
      const { max_completion_tokens, max_output_tokens, max_tokens, ...rest } = fields
      const limit = maxTokens ?? max_completion_tokens ?? max_output_tokens ?? max_tokens
      return {
        dialect,
        target: { model: chosen, origin: `${name} ${url.host} ${chosen}${dialect.suffix ?? ""}` },
        body: rest,
        limitField: ["max_completion_tokens", "max_tokens"].find((field) => fields[field] !== undefined),
        maxTokens: limit === undefined ? undefined : check.integer("maxTokens", limit as number),
        nativeSchema: check.oneOf("structuredOutput", structuredOutput ?? "native", ["native", "prompt"]) === "native"
      }
    }
    const encoder = encoderOf(check.text("model", model), body)
    const encoderFor = (overrides: Overrides): Encoder =>
      overrides.model === undefined && overrides.body === undefined
        ? encoder
        : encoderOf(overrides.model ?? model, { ...body, ...overrides.body })

    const backend: Backend = {
      system: vendor.system?.(url) ?? vendor.name,
      url,
      guarding,
      variable,
      credential: vendor.credential,
      reads: (file) => dialect.reads(file) && (files === undefined || readsTypes(files)(file)),
      addedTokens: (overrides) => tokensIn(JSON.stringify(encoderFor(overrides).body).length - "{}".length),
      prepare: ({ corrections, overrides, request, streaming }) =>
        prepare(encoderFor(overrides), request, corrections, streaming),
      send: (sending) =>
        post(sending.payload, sending, ({ attempt, maxBodyBytes, options, sent }) => {
          const { origin } = encoderFor(sending.overrides).target
          return receive({ attempt, maxBodyBytes, options, sent, reader: dialect.reader, origin, sending })
        })
    }
    return { name: check.text("name", name), model, backend }
  })
