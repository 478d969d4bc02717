/** Between `HttpClient` and the sources that faults are played on. */
import type * as HttpClient from "@effect/platform/HttpClient"
import { type HttpClientError, isHttpClientError, RequestError } from "@effect/platform/HttpClientError"
import type * as HttpClientRequest from "@effect/platform/HttpClientRequest"
import type * as HttpClientResponse from "@effect/platform/HttpClientResponse"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import { pullOf } from "../../http/exchange.js"
import { headOf, PulledResponse } from "../../http/response.js"
import { redactRequest } from "../../http/secrets.js"
import { makeTransport } from "../../http/transport.js"
import type { Progress } from "../../policy/engine/frame.js"
import { type RunningFiber, wasInterrupted, withFiber } from "../../runtime/fiber.js"
import { Timers } from "../../runtime/Timers.js"
import { observe, type Request } from "../request.js"
import type { Source } from "./source.js"

/** Reads a real response as a source. */
export const fromResponse = (response: HttpClientResponse.HttpClientResponse): Effect.Effect<Source> =>
  Effect.gen(function*() {
    const scope = yield* Scope.make()
    const close = Scope.close(scope, Exit.void)
    const pull = yield* Scope.extend(pullOf(response), scope)
    return {
      head: headOf(response),
      pull: Effect.tapBoth(pull, { onFailure: () => close, onSuccess: (bytes) => bytes ? Effect.void : close }),
      close: response instanceof PulledResponse ? response.close : close
    }
  })

/** `ended` runs when the response is over, however that comes about. */
export const toResponse = (
  request: HttpClientRequest.HttpClientRequest,
  played: Effect.Effect<Source, unknown>,
  ended: () => void = () => {}
): Effect.Effect<PulledResponse, HttpClientError> => {
  const shown = redactRequest(request)
  const end = Effect.sync(ended)
  return played.pipe(
    Effect.onError(() => end),
    Effect.mapBoth({
      onFailure: (cause) =>
        isHttpClientError(cause) ? cause : new RequestError({ request: shown, reason: "Transport", cause }),
      onSuccess: ({ close, head, pull }) =>
        new PulledResponse(shown, head, {
          pull: Effect.onExit(pull, (exit) => Exit.isSuccess(exit) && exit.value !== undefined ? Effect.void : end),
          close: Effect.zipRight(close, end)
        })
    })
  )
}

/** A client with no network and no promise. */
export const makeClient = (
  handle: (
    request: Request,
    progress: Progress | undefined,
    sender: RunningFiber
  ) => readonly [played: Effect.Effect<Source, unknown>, ended: (cancelled: boolean) => void]
): HttpClient.HttpClient =>
  makeTransport((request, url, { onLeave, progress }) =>
    withFiber((sender) => {
      const [played, ended] = handle(observe(request, url, new Timers(sender).now()), progress, sender)
      const end = (): void => ended(wasInterrupted(sender))
      onLeave(end)
      return toResponse(request, played, end)
    })
  )
