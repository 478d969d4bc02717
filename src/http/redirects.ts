/** Keeps a request that carries a key from following a redirect to another origin. */
import * as FetchHttpClient from "@effect/platform/FetchHttpClient"
import type * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Classify from "../failure/Classify.js"
import type { Failure } from "../failure/Failure.js"
import { fiberLocal, withLocal } from "../runtime/fiberLocal.js"
import { interceptService } from "../runtime/intercept.js"
import { header, type HeadersInput } from "../util/read.js"

interface Head {
  readonly status: number
  readonly headers: HeadersInput
}

/** The failure that a transport reports in place of a response, if the response redirects to another origin. */
export type RedirectCheck = (url: string, response: Head) => Failure | undefined

/** Set while a request that carries a key is sent. The toolkit's own transports apply it. */
export const currentRedirectCheck = fiberLocal<RedirectCheck | undefined>("currentRedirectCheck", undefined)

const checkRedirect = (options: Classify.Options): RedirectCheck => (url, { headers, status }) => {
  const location = status >= 300 && status < 400 ? header(headers, "location") : undefined
  return location !== undefined && URL.canParse(location, url) && new URL(location, url).origin !== new URL(url).origin
    ? Option.getOrUndefined(Classify.response({ status, headers }, options))
    : undefined
}

const manual =
  (check: RedirectCheck) => (send: typeof fetch = globalThis.fetch): typeof fetch => async (input, init) => {
    const response = await send(input, { ...init, redirect: "manual" })
    const failure = check(typeof input === "object" && "url" in input ? input.url : String(input), response)
    if (failure === undefined) return response
    response.body?.cancel().catch(() => {})
    throw failure
  }

/**
 * Runs a request so that no redirect takes it to another origin. `fetch` would drop `authorization` there, but send
 * `x-api-key`. The redirect fails at the transport, so middleware that follows redirects never sees it. Whatever
 * `Fetch` and `RequestInit` the client or its middleware have stay in force, but for `redirect`.
 */
export const refuseRedirects = <A, E, R>(
  send: Effect.Effect<A, E, R>,
  options: Classify.Options
): Effect.Effect<A, E, R> => {
  const check = checkRedirect(options)
  return withLocal(interceptService(send, FetchHttpClient.Fetch, manual(check)), currentRedirectCheck, check)
}
