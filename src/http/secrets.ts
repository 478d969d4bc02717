/** Finds the credentials in a request, so that they can be kept out of whatever is said about it. */
import * as HttpClientRequest from "@effect/platform/HttpClientRequest"
import type { HttpMethod } from "@effect/platform/HttpMethod"
import { paramsOf } from "../runtime/http.js"

/** Names that only look like a credential's. */
const harmless = /idempotency[-_]?(?:key|token)|author(?!i[sz])|keyword|(?:page|next|continuation|sync)[-_]?token/gi

/** Whether a header or a query parameter of this name is likely to hold a credential. */
export const isCredential = (name: string): boolean =>
  /auth|key|token|secret|password|cookie|signature|credential/i.test(name.replace(harmless, ""))

/** `Bearer abc` gives away `abc`. */
const bare = (value: string): string => value.replace(/^(?:Bearer|Basic|Token) +/i, "")

interface Sendable {
  readonly url: string
  readonly headers: Readonly<Record<string, string>>
  readonly urlParams?: HttpClientRequest.HttpClientRequest["urlParams"]
}

export type Field = readonly [name: string, value: string]

/** A request's headers, and the parameters of its query. */
export const fieldsOf = ({ headers, url, urlParams }: Sendable): Array<Field> => {
  const query = url.split("#")[0]?.split("?")[1]
  return [...Object.entries(headers), ...paramsOf(urlParams), ...query === undefined ? [] : new URLSearchParams(query)]
}

export const secretsIn = (fields: ReadonlyArray<Field>): Array<string> =>
  fields.filter(([name]) => isCredential(name)).map(([, value]) => bare(value))

export const secretsOf = (request: Sendable): Array<string> => secretsIn(fieldsOf(request))

/** Effect's errors print their whole request, so ours get one with only the method and the path. */
export const redactRequest = (
  { method, url }: HttpClientRequest.HttpClientRequest
): HttpClientRequest.HttpClientRequest =>
  HttpClientRequest.make(method as HttpMethod)(url.replace(/[?#].*/s, "").replace(/\/\/[^/]*@/, "//"))
