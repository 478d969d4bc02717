/** What the caller gets when a call has no response of the server's to give. */
import * as Duration from "effect/Duration"
import { type Failure, isFailure, type Reason } from "../../failure/Failure.js"
import { at } from "../../util/read.js"

const statuses: Partial<Record<Reason, number>> = {
  RateLimited: 429,
  QuotaExhausted: 429,
  Shed: 429,
  Overloaded: 503,
  ServerError: 500,
  BadGateway: 502,
  Auth: 401,
  Forbidden: 403,
  ModelNotFound: 404,
  RequestTooLarge: 413,
  InvalidRequest: 400,
  ContextOverflow: 400
}

/** Without a body of the server's, it has one in the shape that the OpenAI, Anthropic and AI SDKs all read. */
const errorResponse = (status: number, failure: Failure, last?: LastError): Response => {
  const { message, requestId, retryAfter } = failure
  const code = last?.code ?? failure.code ?? failure.reason
  const millis = retryAfter && Math.ceil(Duration.toMillis(retryAfter))
  const headers = {
    "x-should-retry": "false",
    ...millis && { "retry-after": String(Math.ceil(millis / 1000)), "retry-after-ms": String(millis) },
    ...requestId && /^[\x20-\x7e]+$/.test(requestId) && { "x-request-id": requestId, "request-id": requestId }
  }
  const init = { status: Math.min(status, 599), headers }
  return last?.body !== undefined
    ? new Response(last.body, init)
    : Response.json({ type: "error", error: { type: code, code, message } }, init)
}

/** An error that came in a 200, under the status that it should have had. An SDK would take the 200 for a reply. */
export const withProperStatus = (failure: Failure): Response | undefined => {
  const status = statuses[failure.reason]
  return status === undefined ? undefined : errorResponse(status, failure)
}

/** What a server last said was wrong with it. */
export interface LastError extends Pick<Failure, "status" | "code" | "reason"> {
  /** The error itself, where only the same request can be refused for it. */
  readonly body?: Blob | undefined
}

/** The longest error that is kept. */
const maxKeptBytes = 4096

export const keepBody = (body: Uint8Array, type: string | undefined): Blob | undefined =>
  body.length <= maxKeptBytes ? new Blob([new Uint8Array(body)], { type: type ?? "" }) : undefined

/**
 * A guard's refusal, as the response that the server would have sent. Undefined where the server's last word was no
 * response either.
 */
export const refusalResponse = (refusal: Failure, last: LastError | undefined): Response | undefined => {
  const cause = refusal.reason === "Shed" ? refusal : last ?? refusal
  const status = cause.status !== undefined && cause.status >= 400 ? cause.status : statuses[cause.reason]
  return status === undefined ? undefined : errorResponse(status, refusal, cause)
}

/**
 * What `fetch` would throw, given what it last did throw. Callers tell a network error by its message, so that stays,
 * and the Failure is its cause. An error that is not the network's, such as a bad argument, is passed on as it is.
 */
export const toError = (failure: unknown, thrown: unknown): unknown => {
  if (!isFailure(failure)) return failure
  if (thrown !== undefined && failure._tag === "Permanent" && failure.code === undefined) return thrown
  const isOurs = at(thrown, "name") !== "TypeError" || (failure.reason === "Timeout" && failure.code === undefined)
  return new TypeError(isOurs ? failure.message : String(at(thrown, "message")), { cause: failure })
}
