/** Follows redirects as `fetch` does, but takes no credential to another origin. `fetch` would take `x-api-key`. */
import { isCredential } from "../../http/secrets.js"
import { at } from "../../util/read.js"
import type { Outgoing } from "./request.js"
import type { Identity } from "./send.js"

const maxRedirects = 20

const bodyHeaders = ["content-encoding", "content-language", "content-length", "content-location", "content-type"]

const refusal = (why: string): TypeError => new TypeError("fetch failed", { cause: new Error(why) })

/**
 * Whether a request's redirects are left to `fetch`. A browser hides where one leads, and `integrity` would be checked
 * against the redirect's own body. A request with a credential never is.
 */
export const isLeftToFetch = ({ headers, init }: Outgoing): boolean =>
  (Boolean(init.integrity) || typeof at(globalThis, "origin") === "string") &&
  Array.from(headers.keys()).every((name) => name === "authorization" || !isCredential(name))

/** A header's bytes reach us as Latin-1, and servers write UTF-8. */
const decode = (location: string): string =>
  new TextDecoder().decode(Uint8Array.from(location, (char) => char.charCodeAt(0)))

export const isRedirect = ({ init }: Outgoing, { headers, status }: Response): boolean =>
  [301, 302, 303, 307, 308].includes(status) && (init.redirect ?? "follow") === "follow" && headers.has("location")

/** The request that a redirect asks for. It throws as `fetch` does where there can be none. */
export const redirected = (request: Outgoing, { headers: stated, status }: Response, count: number): Outgoing => {
  const location = decode(stated.get("location")!)
  const url = URL.canParse(location, request.url) ? new URL(location, request.url) : undefined
  if (url === undefined) throw refusal("Invalid URL")
  if (url.protocol !== "http:" && url.protocol !== "https:") throw refusal("URL scheme must be a HTTP(S) scheme")
  if (count === maxRedirects) throw refusal("redirect count exceeded")
  if (request.upload !== undefined && status !== 303) throw refusal("a streamed body cannot follow a redirect")
  const { method } = request
  const becomesGet = status === 303 ? method !== "GET" && method !== "HEAD" : status < 303 && method === "POST"
  const isForeign = url.origin !== request.url.origin
  if (isForeign && request.init.mode === "same-origin") throw refusal("request mode cannot be \"same-origin\"")
  const headers = new Headers(request.headers)
  for (const name of request.headers.keys()) {
    if ((becomesGet && bodyHeaders.includes(name)) || (isForeign && (name === "host" || isCredential(name)))) {
      headers.delete(name)
    }
  }
  return {
    ...request,
    url,
    headers,
    source: undefined,
    isForeign: request.isForeign || isForeign,
    ...becomesGet && { method: "GET", body: undefined, upload: undefined }
  }
}

/** How `fetch` marks the response at the end of a redirect. */
export const afterRedirects = ({ isForeign }: Outgoing): Identity => ({
  redirected: true,
  ...isForeign && { type: "cors" }
})
