/** What the toolkit's own transports have beyond an `HttpClient`. */
import * as HttpClient from "@effect/platform/HttpClient"
import { type HttpClientError, RequestError } from "@effect/platform/HttpClientError"
import type * as HttpClientRequest from "@effect/platform/HttpClientRequest"
import * as Effect from "effect/Effect"
import type { Progress } from "../policy/engine/frame.js"
import { fiberLocal, readLocal } from "../runtime/fiberLocal.js"
import { currentRedirectCheck } from "./redirects.js"
import type { PulledResponse } from "./response.js"
import { redactRequest } from "./secrets.js"

/** The attempt in progress. A transport that can tell connecting from waiting reports both to it. */
export const currentProgress = fiberLocal<Progress | undefined>("currentProgress", undefined)

/** Set under a simulation, which must never reach a real server. A transport calls it and opens no socket. */
export const currentSandbox = fiberLocal<((problem: string) => void) | undefined>("currentSandbox", undefined)

export const sandboxed = (transport: string): string =>
  `${transport} opens no socket in a simulation. Provide it at the program's edge, outside the scenario, so that ` +
  "the simulation can supply its own HttpClient."

export interface Caller {
  readonly progress: Progress | undefined
  /** Takes what to do when the caller is done with the request, which may be at any point of it. */
  onLeave(leave: () => void): void
}

/** Sends one request. It follows no redirect and makes no span. */
export type Send = (
  request: HttpClientRequest.HttpClientRequest,
  url: URL,
  caller: Caller
) => Effect.Effect<PulledResponse, HttpClientError>

const SendId = Symbol("effect-resilience/Send")

export const makeTransport = (send: Send): HttpClient.HttpClient => {
  const client = HttpClient.make((request, url, signal, fiber) => {
    const sent = send(request, url, {
      progress: readLocal(fiber, currentProgress),
      onLeave: (leave) => signal.addEventListener("abort", leave, { once: true })
    })
    const checkRedirect = readLocal(fiber, currentRedirectCheck)
    return checkRedirect === undefined ? sent : Effect.tap(sent, (response) => {
      const cause = checkRedirect(url.href, response)
      return cause === undefined ? Effect.void : Effect.zipRight(
        response.close,
        Effect.fail(new RequestError({ request: redactRequest(request), reason: "Transport", cause }))
      )
    })
  })
  return Object.defineProperty(client, SendId, { value: send })
}

/** Undefined for any other client, and for one of ours that was wrapped, since wrapping makes a new one. */
export const senderOf = (client: HttpClient.HttpClient): Send | undefined =>
  Object.hasOwn(client, SendId) ? Reflect.get(client, SendId) : undefined
