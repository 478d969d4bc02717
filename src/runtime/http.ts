/** The parts of Effect's HTTP client that each major shapes differently. */
import type { ResponseError } from "@effect/platform/HttpClientError"
import type * as HttpClientRequest from "@effect/platform/HttpClientRequest"
import * as HttpClientResponse from "@effect/platform/HttpClientResponse"
import * as HttpIncomingMessage from "@effect/platform/HttpIncomingMessage"
import * as Inspectable from "effect/Inspectable"

/** What a response's `json` yields. */
export type Json = unknown

/** The members of an `HttpClientResponse` that have nothing to do with its head or body. */
export abstract class BaseResponse extends Inspectable.Class {
  readonly [HttpClientResponse.TypeId]: HttpClientResponse.TypeId = HttpClientResponse.TypeId
  readonly [HttpIncomingMessage.TypeId]: HttpIncomingMessage.TypeId = HttpIncomingMessage.TypeId
  abstract readonly request: HttpClientRequest.HttpClientRequest
}

export const isEmptyBody = (error: ResponseError): boolean => error.reason === "EmptyBody"

/** The names and values of a request's `urlParams`. */
export const paramsOf = (
  params: HttpClientRequest.HttpClientRequest["urlParams"] | undefined
): ReadonlyArray<readonly [name: string, value: string]> => params ?? []
