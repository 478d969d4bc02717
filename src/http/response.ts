/** A response whose body is pulled piece by piece. It holds no promise, so it also serves in virtual time. */
import * as Cookies from "@effect/platform/Cookies"
import type * as Headers from "@effect/platform/Headers"
import { ResponseError } from "@effect/platform/HttpClientError"
import type * as HttpClientRequest from "@effect/platform/HttpClientRequest"
import type * as HttpClientResponse from "@effect/platform/HttpClientResponse"
import * as UrlParams from "@effect/platform/UrlParams"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import { BaseResponse, type Json } from "../runtime/http.js"
import { streamFromPull } from "../runtime/pull.js"

/** The next bytes, or undefined at the end. */
export type Pull<E> = Effect.Effect<Uint8Array | undefined, E>

export const concat = (pieces: ReadonlyArray<Uint8Array>): Uint8Array => {
  if (pieces.length === 1) return pieces[0]!
  const whole = new Uint8Array(pieces.reduce((sum, piece) => sum + piece.length, 0))
  pieces.reduce((offset, piece) => (whole.set(piece, offset), offset + piece.length), 0)
  return whole
}

export interface Head {
  readonly status: number
  readonly headers: Headers.Headers
  /** Each `set-cookie` line, which a joined header cannot give back. */
  readonly setCookie?: ReadonlyArray<string> | undefined
}

/** A body that is still arriving. */
export interface Source {
  readonly pull: Pull<unknown>
  /** Gives up the rest of the body. */
  readonly close: Effect.Effect<void>
  /** Says that the stream's final event has been read, so that its connection is worth keeping. */
  readonly finish?: (() => void) | undefined
  /** The most that `text`, `json` and their like may collect. */
  readonly maxBytes?: number | undefined
}

const TypeId = Symbol("effect-resilience/PulledResponse")

export const isPulled = (response: Head): response is PulledResponse => Object.hasOwn(response, TypeId)

export class PulledResponse extends BaseResponse implements HttpClientResponse.HttpClientResponse {
  readonly [TypeId] = TypeId
  readonly remoteAddress: Option.Option<string> = Option.none()
  readonly request: HttpClientRequest.HttpClientRequest
  readonly status: number
  readonly headers: Headers.Headers
  readonly setCookie: ReadonlyArray<string> | undefined
  readonly pull: Pull<ResponseError>
  readonly close: Effect.Effect<void>
  readonly source: Source | undefined
  /** The body, once all of it is here. */
  whole: Uint8Array | undefined

  constructor(
    request: HttpClientRequest.HttpClientRequest,
    head: Head,
    body: Uint8Array | Source
  ) {
    super()
    this.request = request
    this.status = head.status
    this.headers = head.headers
    this.setCookie = head.setCookie
    if (!("pull" in body)) {
      const pieces = [this.whole = body]
      this.pull = Effect.sync(() => pieces.pop())
      this.close = Effect.void
    } else {
      this.pull = Effect.mapError(body.pull, (cause) => this.undecodable(cause))
      this.close = body.close
      this.source = body
    }
  }

  get cookies(): Cookies.Cookies {
    return Cookies.fromSetCookie(this.setCookie ?? this.headers["set-cookie"] ?? [])
  }

  get stream(): Stream.Stream<Uint8Array, ResponseError> {
    return Stream.suspend(() =>
      this.whole !== undefined
        ? Stream.succeed(this.whole)
        : Stream.ensuring(streamFromPull(Effect.map(this.pull, (bytes) => bytes && [bytes])), this.close)
    )
  }

  get arrayBuffer(): Effect.Effect<ArrayBuffer, ResponseError> {
    return Effect.map(this.bytes(), (bytes) => new Uint8Array(bytes).buffer)
  }

  get text(): Effect.Effect<string, ResponseError> {
    return Effect.map(this.bytes(), (bytes) => new TextDecoder().decode(bytes))
  }

  get json(): Effect.Effect<Json, ResponseError> {
    return Effect.tryMap(this.text, {
      try: (text): Json => text === "" ? null : JSON.parse(text),
      catch: (cause) => this.undecodable(cause)
    })
  }

  get urlParamsBody(): Effect.Effect<UrlParams.UrlParams, ResponseError> {
    return Effect.map(this.text, (text) => UrlParams.fromInput(new URLSearchParams(text)))
  }

  get formData(): Effect.Effect<FormData, ResponseError> {
    return Effect.tryMapPromise(this.arrayBuffer, {
      try: (buffer) => new Response(buffer, { headers: this.headers }).formData(),
      catch: (cause) => this.undecodable(cause)
    })
  }

  toJSON(): unknown {
    return { _id: "@effect/platform/HttpClientResponse", status: this.status }
  }

  private undecodable(cause: unknown): ResponseError {
    return new ResponseError({ request: this.request, response: this, reason: "Decode", cause })
  }

  private bytes(): Effect.Effect<Uint8Array, ResponseError> {
    const limit = this.source?.maxBytes ?? Infinity
    const rest = (pieces: Array<Uint8Array>, size: number): Effect.Effect<Uint8Array, ResponseError> =>
      Effect.flatMap(this.pull, (bytes) => {
        if (bytes === undefined) return Effect.succeed(this.whole = concat(pieces))
        pieces.push(bytes)
        return size + bytes.length <= limit ? rest(pieces, size + bytes.length) : Effect.fail(
          this.undecodable(new RangeError(`The decoded body is longer than ${limit} bytes. Read it as a stream.`))
        )
      })
    return Effect.suspend(() => this.whole ? Effect.succeed(this.whole) : Effect.onError(rest([], 0), () => this.close))
  }
}

export const headOf = (response: HttpClientResponse.HttpClientResponse): Head => ({
  status: response.status,
  headers: response.headers,
  setCookie: isPulled(response) ? response.setCookie : Cookies.toSetCookieHeaders(response.cookies)
})
