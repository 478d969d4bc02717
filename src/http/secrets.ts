/** Finds the credentials in a request, so that they can be kept out of whatever is said about it. */
import * as HttpClientRequest from "@effect/platform/HttpClientRequest"

const credential = /auth|key|token|secret|password|cookie|signature|credential/i

/** `Bearer abc` gives away `abc`. */
const bare = (value: string): string => value.replace(/^(?:Bearer|Basic|Token) +/i, "")

interface Sendable {
  readonly url: string
  readonly headers: Readonly<Record<string, string>>
  readonly urlParams?: HttpClientRequest.HttpClientRequest["urlParams"]
}

export const secretsOf = ({ headers, url, urlParams = [] }: Sendable): Array<string> =>
  [...Object.entries(headers), ...urlParams, ...new URLSearchParams(url.split("#")[0]?.split("?")[1])]
    .filter(([name]) => credential.test(name) && !/idempotency/i.test(name))
    .map(([, value]) => bare(value))

/** Effect's errors print their whole request, so ours get one with only the method and the path. */
export const disarm = ({ method, url }: HttpClientRequest.HttpClientRequest): HttpClientRequest.HttpClientRequest =>
  HttpClientRequest.make(method)(url.replace(/[?#].*/s, "").replace(/\/\/[^/]*@/, "//"))
