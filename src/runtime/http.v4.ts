/** The parts of Effect's HTTP client that each major shapes differently. */
import * as Effect from "effect/Effect"
import { HttpClientError, TransportError } from "effect/http/HttpClientError"
import type * as HttpClientRequest from "effect/http/HttpClientRequest"
import * as HttpClientResponse from "effect/http/HttpClientResponse"
import * as HttpIncomingMessage from "effect/http/HttpIncomingMessage"
import * as Inspectable from "effect/Inspectable"
import { type Pipeable, pipeArguments } from "effect/Pipeable"
import * as Redacted from "effect/Redacted"
import type * as Schema from "effect/Schema"

/** What a response's `json` yields. */
export type Json = Schema.Json

/** The members of an `HttpClientResponse` that have nothing to do with its head or body. */
export abstract class BaseResponse extends Inspectable.Class {
  readonly [HttpClientResponse.TypeId]: typeof HttpClientResponse.TypeId = HttpClientResponse.TypeId
  readonly [HttpIncomingMessage.TypeId]: typeof HttpIncomingMessage.TypeId = HttpIncomingMessage.TypeId
  abstract readonly request: HttpClientRequest.HttpClientRequest

  readonly pipe: Pipeable["pipe"] = function(this: unknown): any {
    return pipeArguments(this, arguments)
  }

  get url(): string {
    return this.request.url
  }

  get upgrade(): Effect.Effect<never, HttpClientError> {
    const description = "This transport cannot upgrade a connection"
    return Effect.fail(new HttpClientError({ reason: new TransportError({ request: this.request, description }) }))
  }
}

export const isEmptyBody = (error: HttpClientError): boolean => error.reason._tag === "EmptyBodyError"

/** The names and values of a request's `urlParams`. */
export const paramsOf = (
  params: HttpClientRequest.HttpClientRequest["urlParams"] | undefined
): ReadonlyArray<readonly [name: string, value: string]> =>
  Array.from(params ?? [], ([name, value]) => [name, typeof value === "string" ? value : Redacted.value(value)])
