/** Takes the arguments of `fetch` apart, into a request that can be sent more than once. */
import { at } from "../../util/read.js"
import { abortable, standardSignal } from "./abort.js"
import { Upload } from "./Upload.js"

export type Input = string | URL | Request

export interface Outgoing {
  readonly url: URL
  readonly method: string
  /** Keeps the case of each name for the wire. */
  readonly headers: Headers
  readonly body: string | ArrayBuffer | Blob | FormData | undefined
  /** In place of `body`. */
  readonly upload: Upload | undefined
  /** Everything else that `fetch` was given. */
  readonly init: RequestInit
  readonly signal: AbortSignal | undefined
  /** The caller's `Request`. It may hold a dispatcher that only `fetch` can read, and its signal lives while it does. */
  readonly source: Request | undefined
  /** Set once a redirect has led to another origin. */
  readonly isForeign?: boolean | undefined
}

/** A tag names a web class in any realm. */
const tagOf = (value: unknown): unknown => (value as { [Symbol.toStringTag]?: unknown } | null)?.[Symbol.toStringTag]

const isRequest = (input: Input): input is Request => typeof at(input, "url") === "string"

/** Undefined unless the request goes over HTTP. In a browser, a URL may be relative to the page. */
export const httpUrlOf = (input: Input): URL | undefined => {
  try {
    const base = at(globalThis, "document", "baseURI") ?? at(globalThis, "location", "href")
    const url = new URL(isRequest(input) ? input.url : input, base as string | undefined)
    return url.protocol === "https:" || url.protocol === "http:" ? url : undefined
  } catch {
    return undefined
  }
}

const copyOf = (form: FormData): FormData => {
  const copy = new FormData()
  form.forEach((value, name) => copy.append(name, value))
  return copy
}

/** A `Request` does not say whether its body was given as a stream, but only such a one refuses the mode `no-cors`. */
const withKnownLength = (request: Request): Request | undefined => {
  try {
    return new Request(request, { method: "POST", mode: "no-cors", cache: "default", redirect: "follow" })
  } catch {
    return undefined
  }
}

const fromRequest = async (url: URL, input: Input, init: RequestInit, maxBytes: number): Promise<Outgoing> => {
  const request = new Request(input, init)
  const { cache, credentials, headers, integrity, keepalive, method, mode, redirect, referrer, referrerPolicy } =
    request
  const source = isRequest(input) ? input : undefined
  const signal = standardSignal(init.signal === undefined ? source?.signal : init.signal, url)
  const sized = request.body === null ? undefined : withKnownLength(request)
  return {
    url,
    method,
    headers,
    body: sized && await abortable(sized.arrayBuffer(), signal),
    upload: sized || request.body === null ? undefined : new Upload(request.body, maxBytes),
    init: { ...init, cache, credentials, integrity, keepalive, mode, redirect, referrer, referrerPolicy },
    signal,
    source
  }
}

/**
 * Copies whatever the caller could change afterwards, as `fetch` does. The usual arguments need no `Request`, which is
 * slow to make. At most `maxBytes` of a streamed body are kept for a retry.
 */
export const toOutgoing = (
  url: URL,
  input: Input,
  init: RequestInit,
  maxBytes: number
): Outgoing | Promise<Outgoing> => {
  const body = init.body ?? undefined
  const tag = tagOf(body)
  const isReusable = body === undefined || typeof body === "string" || tag === "Blob" || tag === "File" ||
    tag === "FormData"
  if (!isReusable || isRequest(input) || Object.getPrototypeOf(init) !== Object.prototype) {
    return fromRequest(url, input, init, maxBytes)
  }
  const method = String(init.method ?? "GET")
  return {
    url,
    method: /^(?:delete|get|head|options|post|put)$/i.test(method) ? method.toUpperCase() : method,
    headers: new Headers(init.headers),
    body: tag === "FormData" ? copyOf(body as FormData) : body as string | Blob | undefined,
    upload: undefined,
    init: { ...init },
    signal: standardSignal(init.signal, url),
    source: undefined
  }
}

/** The body as text, if it is in memory. */
export const textOf = ({ body }: Outgoing): string | undefined =>
  typeof body === "string"
    ? body
    : tagOf(body) === "ArrayBuffer"
    ? new TextDecoder().decode(body as ArrayBuffer)
    : undefined

/** The body, to compare with another's. Null if it is not in memory. */
export const contentOf = ({ body, upload }: Outgoing): string | Uint8Array | null | undefined =>
  tagOf(body) === "ArrayBuffer"
    ? new Uint8Array(body as ArrayBuffer)
    : typeof body === "object" || upload !== undefined
    ? null
    : body

/** The request as the caller's own options see it. A streamed body is left out, since it can be read only once. */
export const toRequest = ({ body, headers, method, url }: Outgoing): Request =>
  new Request(url, { method, headers, body: body ?? null })
