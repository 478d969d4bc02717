import * as Effect from "effect/Effect"
import * as HttpClient from "effect/http/HttpClient"
import type { HttpClientRequest } from "effect/http/HttpClientRequest"

/** Effect 4 does not export it. */
export const TypeId = "~effect/http/HttpClient"

export const withTracerDisabledWhen = <E, R>(
  self: HttpClient.HttpClient.With<E, R>,
  test: (request: HttpClientRequest) => boolean
): HttpClient.HttpClient.With<E, R> =>
  HttpClient.transformResponse(self, Effect.provideService(HttpClient.TracerDisabledWhen, test))
