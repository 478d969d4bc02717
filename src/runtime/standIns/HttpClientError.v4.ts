/** Effect 4 has one `HttpClientError`, whose `reason` is tagged. These constructors make it from Effect 3's fields. */
import * as Errors from "effect/http/HttpClientError"
import type { HttpClientRequest } from "effect/http/HttpClientRequest"
import type { HttpClientResponse } from "effect/http/HttpClientResponse"

interface Fields {
  readonly request: HttpClientRequest
  readonly cause?: unknown
  readonly description?: string
}

const constructorOf = <Reason extends string, More>(
  reasons: Record<Reason, new(fields: Fields & More) => Errors.HttpClientErrorReason>
): new(fields: Fields & More & { readonly reason: Reason }) => Errors.HttpClientError =>
  function({ reason, ...fields }: { readonly reason: Reason }) {
    return new Errors.HttpClientError({ reason: new reasons[reason](fields as Fields & More) })
  } as never

export type RequestError = Errors.HttpClientError

export const RequestError = constructorOf<"Transport" | "Encode" | "InvalidUrl", {}>({
  Transport: Errors.TransportError,
  Encode: Errors.EncodeError,
  InvalidUrl: Errors.InvalidUrlError
})

export type ResponseError = Errors.HttpClientError

export const ResponseError = constructorOf<"StatusCode" | "Decode" | "EmptyBody", { response: HttpClientResponse }>({
  StatusCode: Errors.StatusCodeError,
  Decode: Errors.DecodeError,
  EmptyBody: Errors.EmptyBodyError
})
