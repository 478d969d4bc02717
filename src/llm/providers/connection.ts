/** One URL of a vendor, with its key and headers. Chat models and embedding models send through it alike. */
import * as Headers from "@effect/platform/Headers"
import * as HttpBody from "@effect/platform/HttpBody"
import type * as HttpClient from "@effect/platform/HttpClient"
import * as HttpClientRequest from "@effect/platform/HttpClientRequest"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Redacted from "effect/Redacted"
import * as Classify from "../../failure/Classify.js"
import { describe } from "../../failure/describe.js"
import type { Failure } from "../../failure/Failure.js"
import { defaultMaxBodyBytes, type Exchange, maxErrorBytes, readError } from "../../http/exchange.js"
import { lineTo } from "../../http/line.js"
import { secretsOf } from "../../http/secrets.js"
import type { AttemptContext } from "../../policy/engine/AttemptContext.js"
import * as check from "../../util/check.js"
import { toJsonText } from "../dialects/dialect.js"
import { type Credential, headerValue } from "./apiKey.js"
import type { Dispatch, Overrides } from "./backend.js"

/** Where a vendor is reached, and how it takes its key. */
export interface Address {
  readonly name: string
  readonly baseUrl: string
  readonly path: string
  readonly headers?: Readonly<Record<string, string>> | undefined
  readonly credential: Credential
  readonly keyHeaders: (key: string) => Readonly<Record<string, string>>
}

export interface ConnectionOptions {
  readonly baseUrl: string | undefined
  readonly headers: Readonly<Record<string, string | Redacted.Redacted>> | undefined
  readonly maxBodyBytes: number | undefined
  readonly rules: Classify.Options["rules"]
}

/** A response with a good status, whose body has not been read. */
export interface Incoming {
  readonly sent: Exchange
  readonly attempt: AttemptContext
  readonly options: Classify.Options
  readonly maxBodyBytes: number
}

export interface Connection {
  readonly url: URL
  readonly post: <A>(
    json: unknown,
    dispatch: Dispatch,
    read: (incoming: Incoming) => Effect.Effect<A, Failure>
  ) => Effect.Effect<A, Failure>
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

/** Fails with the classifier's verdict on a body that holds no reply. */
export const rejectBody = ({ options, sent: { response } }: Incoming, body: unknown): Effect.Effect<never, Failure> =>
  Effect.flatMap(Clock.currentTimeMillis, (now): Effect.Effect<never, Failure> => {
    const { headers, status } = response
    const detail = "The body is not a reply in this provider's dialect"
    return Option.getOrElse(
      Classify.response({ status, headers, body }, { ...options, now }),
      () => describe({ reason: "BadGateway", status, detail }, options)
    )
  })

/** Reads an error, and fails with it. */
export const rejectStatus = (incoming: Incoming): Effect.Effect<never, Failure> => {
  const { attempt, sent } = incoming
  if (sent.response.status >= 400) attempt.expectErrorBody()
  return Effect.flatMap(
    readError(sent, attempt, maxErrorBytes),
    ({ bytes }) => rejectBody(incoming, bytes.subarray(0, maxErrorBytes))
  )
}

export const connect = (
  address: Address,
  { baseUrl, headers = {}, maxBodyBytes = defaultMaxBodyBytes, rules }: ConnectionOptions,
  transport: HttpClient.HttpClient
): Connection => {
  check.integer("maxBodyBytes", maxBodyBytes)
  const url = urlOf("baseUrl", baseUrl ?? address.baseUrl, address.path)
  const own = Object.entries(headers).map(([name, value]) => [name, headerValue(`The header ${name}`, value)] as const)
  const fixedKey = address.credential._tag === "Fixed" ? address.credential.key : undefined
  const templateFor = (key: string | undefined, extra?: Overrides["headers"]): HttpClientRequest.HttpClientRequest =>
    HttpClientRequest.post(url.href, {
      headers: [address.headers, key === undefined ? undefined : address.keyHeaders(key), own, extra]
        .map((some) => Headers.fromInput(some)).reduce((all, some) => Headers.merge(all, some))
    })
  const usual = templateFor(fixedKey)
  const ownSecrets = [
    fixedKey ?? "",
    ...secretsOf(usual),
    ...Object.values(headers).flatMap((value) => typeof value === "string" ? [] : [Redacted.value(value)])
  ]
  const line = lineTo(url, transport)
  return {
    url,
    post: (json, { attempt, key, name: provider, overrides, secrets: more }, read) => {
      const template = key === undefined && overrides.headers === undefined
        ? usual
        : templateFor(key ?? fixedKey, overrides.headers)
      const secrets = more.length === 0 ? ownSecrets : [...ownSecrets, ...more]
      const options = { provider, rules, secrets, request: json }
      const request = HttpClientRequest.setBody(template, HttpBody.text(toJsonText(json), "application/json"))
      return line(request, attempt, options, (sent) => {
        const incoming = { sent, attempt, options, maxBodyBytes }
        return sent.response.status >= 300 ? rejectStatus(incoming) : read(incoming)
      })
    }
  }
}
