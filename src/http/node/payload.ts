/** Turns a request's body into one that undici sends, with the headers that `fetch` would give it. */
import type * as HttpClientRequest from "@effect/platform/HttpClientRequest"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Stream from "effect/Stream"
import { Readable } from "node:stream"
import type { Outgoing } from "./Connections.js"

export type Payload = Pick<Outgoing, "body" | "headers">

/** `Response` encodes whatever `fetch` takes. As a blob, the result has the length that some servers insist on. */
const encode = async (value: unknown, own: Payload["headers"]): Promise<Payload> => {
  const encoded = new Response(value as BodyInit)
  const type = encoded.headers.get("content-type")
  // A blob may be a large file, so it is not copied.
  const blob = Predicate.hasProperty(value, "stream") ? value as Blob : await encoded.blob()
  // A form's type holds its boundary, so it outranks the request's own.
  const keepsOwn = type === null || ("content-type" in own && !type.startsWith("multipart/form-data"))
  return {
    headers: { ...own, ...!keepsOwn && { "content-type": type }, "content-length": String(blob.size) },
    body: Readable.from(blob.stream())
  }
}

/** `fetch` trims each value, so a key that was read from a file with its newline works. */
const trimmed = (headers: Payload["headers"]): Payload["headers"] =>
  Object.values(headers).some((value) => /^\s|\s$/.test(value)) ? Record.map(headers, (value) => value.trim()) : headers

export const payloadOf = <E>(
  request: HttpClientRequest.HttpClientRequest,
  onError: (cause: unknown) => E
): Effect.Effect<Payload, E> => {
  const { body } = request
  const headers = trimmed(request.headers)
  switch (body._tag) {
    case "Empty":
      return Effect.succeed({ headers, body: null })
    case "Uint8Array":
      return Effect.succeed({ headers, body: body.body })
    case "Stream":
      return Effect.map(Stream.toAsyncIterableEffect(body.stream), (pieces) => ({
        headers,
        body: Readable.from(pieces)
      }))
    case "FormData":
      return Effect.tryPromise({ try: () => encode(body.formData, headers), catch: onError })
    case "Raw":
      return Predicate.hasProperty(body.body, Symbol.asyncIterator)
        ? Effect.succeed({ headers, body: Readable.from(body.body as AsyncIterable<unknown>) })
        : Effect.tryPromise({ try: () => encode(body.body, headers), catch: onError })
  }
}
