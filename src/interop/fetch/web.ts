/** Between fetch's requests and responses and Effect's. */
import * as HttpClient from "@effect/platform/HttpClient"
import { RequestError } from "@effect/platform/HttpClientError"
import * as HttpClientResponse from "@effect/platform/HttpClientResponse"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Classify from "../../failure/Classify.js"
import type { Failure, Reason } from "../../failure/Failure.js"
import type { PulledResponse } from "../../http/response.js"
import { currentProgress } from "../../http/transport.js"
import type { Progress } from "../../policy/engine/frame.js"

interface Dispatcher {
  dispatch(options: object, handler: Record<string, unknown>): boolean
}

/**
 * Node's fetch has 300 s limits of its own, and does not say when it has connected. This passes the request to the
 * dispatcher that it would have used, with both put right. Other runtimes ignore the option.
 */
const dispatcherFor = (own: unknown, progress: Progress | undefined): Dispatcher | undefined => {
  const inner = (own ?? Reflect.get(globalThis, Symbol.for("undici.globalDispatcher.1"))) as Dispatcher | undefined
  return inner && Object.assign(Object.create(null), {
    isMockActive: Reflect.get(inner, "isMockActive"),
    dispatch: (options: object, handler: Record<string, unknown>) => {
      const hook = "onRequestStart" in handler ? "onRequestStart" : "onConnect"
      const connected = handler[hook] as (...args: Array<unknown>) => unknown
      handler[hook] = function(this: unknown, ...args: Array<unknown>) {
        progress?.expect("firstByte")
        return connected.apply(this, args)
      }
      progress?.expect("connect")
      return inner.dispatch({ ...options, headersTimeout: 0, bodyTimeout: 0 }, handler)
    }
  })
}

/** A client that sends one request, as often as it is asked to. */
export const clientFor = (send: typeof fetch | undefined, url: string, init: RequestInit): HttpClient.HttpClient =>
  HttpClient.make((request, _, signal, fiber) =>
    Effect.tryPromise({
      try: async () => {
        const own: unknown = Reflect.get(init, "dispatcher")
        const dispatcher = send === undefined ? dispatcherFor(own, fiber.getFiberRef(currentProgress)) : undefined
        const response = await (send ?? fetch)(url, {
          ...init,
          signal,
          redirect: "manual",
          ...dispatcher && { dispatcher }
        })
        return HttpClientResponse.fromWeb(request, response)
      },
      catch: (cause) => new RequestError({ request, reason: "Transport", cause })
    })
  )

/** Runs an effect as fetch would: an abort rejects with its reason, and a failure with a TypeError. */
export const promised = async <A>(effect: Effect.Effect<A, unknown>, signal: AbortSignal | undefined): Promise<A> => {
  signal?.throwIfAborted()
  const exit = await Effect.runPromiseExit(effect, signal && { signal })
  if (Exit.isSuccess(exit)) return exit.value
  signal?.throwIfAborted()
  if (Cause.isDie(exit.cause)) throw Cause.squash(exit.cause)
  const failure = Classify.error(Cause.squash(exit.cause))
  throw new TypeError(failure.message, { cause: failure })
}

const bodyOf = (response: PulledResponse, signal: AbortSignal | undefined): ReadableStream<Uint8Array> => {
  let abort: () => void
  const release = (): void => signal?.removeEventListener("abort", abort)
  return new ReadableStream(
    {
      start: (controller) => {
        abort = () => {
          controller.error(signal?.reason)
          Effect.runFork(response.close)
        }
        if (signal?.aborted) abort()
        else signal?.addEventListener("abort", abort, { once: true })
      },
      pull: async (controller) => {
        const bytes = await promised(response.pull, undefined).catch((error) => (release(), Promise.reject(error)))
        if (bytes !== undefined) return controller.enqueue(bytes)
        release()
        controller.close()
      },
      cancel: () => (release(), Effect.runPromise(response.close))
    },
    { highWaterMark: 0 }
  )
}

export const toWeb = (response: PulledResponse, url: string, signal: AbortSignal | undefined): Response => {
  const { setCookie = [], status } = response
  const headers = new Headers(Object.entries(response.headers).filter(([name]) => name !== "set-cookie"))
  // The body is decoded by now.
  if (headers.has("content-encoding")) {
    for (const name of ["content-encoding", "content-length"]) {
      headers.delete(name)
    }
  }
  for (const cookie of setCookie) headers.append("set-cookie", cookie)
  // The vendors' SDKs obey this, so their own retries do not multiply ours.
  if (status >= 400) headers.set("x-should-retry", "false")
  const body = [204, 205, 304].includes(status)
    ? null
    : response.whole as Uint8Array<ArrayBuffer> | undefined ?? bodyOf(response, signal)
  // The constructor takes no URL, and no status above 599, which some servers send.
  return Object.defineProperties(new Response(body, { status: Math.min(status, 599), headers }), {
    url: { value: url },
    status: { value: status }
  })
}

const statuses: Partial<Record<Reason, number>> = {
  RateLimited: 429,
  QuotaExhausted: 429,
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

/** An error that came in a 200, under the status that it should have had. An SDK would take the 200 for a reply. */
export const asError = ({ code, message, reason, requestId, status }: Failure): Response | undefined => {
  const proper = status !== undefined && status < 300 ? statuses[reason] : undefined
  if (proper === undefined) return undefined
  const headers = {
    "x-should-retry": "false",
    ...requestId && /^[\x20-\x7e]+$/.test(requestId) && { "x-request-id": requestId, "request-id": requestId }
  }
  return Response.json(
    { type: "error", error: { type: code ?? reason, code: code ?? reason, message } },
    { status: proper, headers }
  )
}
