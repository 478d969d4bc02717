/** One HTTP request under an attempt's phase limits. Every error leaves as a Failure, which holds no key. */
import type * as HttpClient from "@effect/platform/HttpClient"
import type * as HttpClientRequest from "@effect/platform/HttpClientRequest"
import type * as HttpClientResponse from "@effect/platform/HttpClientResponse"
import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import * as Classify from "../failure/Classify.js"
import { describe } from "../failure/describe.js"
import type { Failure } from "../failure/Failure.js"
import { judge } from "../failure/verdict.js"
import type { Progress } from "../policy/engine/frame.js"
import { withLocal } from "../runtime/fiberLocal.js"
import { isEmptyBody } from "../runtime/http.js"
import { at } from "../util/read.js"
import { concat, type Head, isPulled, type Pull, type Source } from "./response.js"
import { currentProgress } from "./transport.js"

export const defaultMaxBodyBytes = 32 * 1024 * 1024

/** An error is judged by its start. */
export const maxErrorBytes = 64 * 1024

type Response = HttpClientResponse.HttpClientResponse

/** A response whose body has not been read. */
export interface Exchange<R extends Head = Head> extends Pick<Source, "finish"> {
  readonly response: R
  readonly pull: Pull<Failure>
}

/** An exchange that its holder must close. `peek` replaces `pull` and `close`. */
export interface Connection<R extends Head> extends Exchange<R> {
  pull: Pull<Failure>
  close: () => void
}

const cutShort = (options: Classify.Options, status: number): Failure =>
  describe({ reason: "Network", status, detail: "The body ended before its stated length" }, options)

/** Whatever breaks a body that had begun is the connection's fault, even with no code that we know. */
const brokeOff = (error: unknown, options: Classify.Options): Failure => {
  // Effect's error for a cut body has the reason `Decode`, as for bad JSON, so only its cause tells what happened.
  const failure = Classify.error(at(error, "cause") ?? error, options)
  return failure.reason === "Unknown"
    ? describe({ reason: "Network", code: failure.code, detail: "The body broke off" }, options)
    : failure
}

export const pullOf = (response: Response): Effect.Effect<Pull<unknown>, never, Scope.Scope> =>
  isPulled(response)
    ? Effect.succeed(response.pull)
    : Effect.map(
      Stream.toPull(response.stream),
      Effect.matchEffect({
        onSuccess: (pieces) => Effect.succeed(concat(Chunk.toReadonlyArray(pieces))),
        onFailure: (error) =>
          Option.isNone(error) || isEmptyBody(error.value)
            ? Effect.succeed(undefined)
            : Effect.fail(error.value)
      })
    )

/** Node's own clients show a body that was cut before its first read as a clean end. `fetch` checks for itself. */
const statedLength = ({ headers, request, status }: Head & Partial<Pick<Response, "request">>): number =>
  request === undefined || request.method === "HEAD" || status === 304 || "content-encoding" in headers
    ? 0
    : Number(headers["content-length"] ?? 0)

/** Starts the wait for the body of a response that has just come. */
export const answered = <R extends Head>(
  response: R,
  pull: Pull<unknown>,
  progress: Progress,
  options: Classify.Options
): Exchange<R> => {
  const { status } = response
  progress.expect(status < 300 ? "body" : "idle")
  progress.expectContent()
  progress.onHeaders(response, status < 400 ? undefined : (now) => judge(undefined, response, { ...options, now }))
  let missing = statedLength(response)
  return {
    response,
    finish: isPulled(response) ? response.source?.finish : undefined,
    pull: Effect.matchEffect(pull, {
      onFailure: (error) => Effect.fail(brokeOff(error, options)),
      onSuccess: (bytes) => {
        missing -= bytes?.length ?? 0
        return bytes === undefined && missing > 0
          ? Effect.fail(cutShort(options, status))
          : Effect.succeed(bytes)
      }
    })
  }
}

/** Sends a request through a client that `HttpClient.withScope` has wrapped, so closing the scope closes its socket. */
export const exchange = <E, R>(
  client: HttpClient.HttpClient.With<E, R>,
  request: HttpClientRequest.HttpClientRequest,
  progress: Progress,
  options: Classify.Options
): Effect.Effect<Exchange<Response>, Failure, R | Scope.Scope> =>
  Effect.suspend(() => {
    progress.expect("firstByte")
    return withLocal(client.execute(request), currentProgress, progress)
  }).pipe(
    // A client that filters statuses still has the response.
    Effect.catchAll((error) =>
      at(error, "reason") === "StatusCode"
        ? Effect.succeed(at(error, "response") as Response)
        : Effect.fail(Classify.error(error, options))
    ),
    Effect.flatMap((response) => Effect.map(pullOf(response), (pull) => answered(response, pull, progress, options)))
  )

/** Servers pad a slow reply with blank lines to keep its connection open. */
export const isBlank = (bytes: Uint8Array): boolean => bytes.every((byte) => byte <= 0x20)

export interface Body {
  readonly bytes: Uint8Array
  /** False when reading stopped at the limit. */
  readonly whole: boolean
}

/** Reads to the end, or just past `limit` bytes. `start` is what has been pulled already. */
export const readBody = (
  { pull }: Exchange,
  progress: Progress,
  limit: number,
  start: ReadonlyArray<Uint8Array> = []
): Effect.Effect<Body, Failure> =>
  Effect.suspend(() => {
    const pieces = [...start]
    let size = start.reduce((sum, piece) => sum + piece.length, 0)
    const rest: Effect.Effect<Body, Failure> = Effect.flatMap(pull, (bytes) => {
      if (bytes !== undefined) pieces.push(bytes)
      if (bytes === undefined || (size += bytes.length) > limit) {
        progress.pauseTimeouts()
        return Effect.succeed({ bytes: concat(pieces), whole: size <= limit })
      }
      progress.expect("idle")
      if (!isBlank(bytes)) progress.expectContent()
      return rest
    })
    return rest
  })

/** The status says enough when the body of an error breaks off. */
export const readError = (sent: Exchange, progress: Progress, limit: number): Effect.Effect<Body> =>
  Effect.orElseSucceed(readBody(sent, progress, limit), () => ({ bytes: new Uint8Array(), whole: false }))
