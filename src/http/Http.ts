/**
 * The same protection for any `HttpClient`: classification, retries, phase timeouts and the other guards, kept apart
 * for each origin.
 *
 * @since 0.1.0
 */
import * as HttpClient from "@effect/platform/HttpClient"
import { type HttpClientError, RequestError } from "@effect/platform/HttpClientError"
import type * as HttpClientRequest from "@effect/platform/HttpClientRequest"
import type * as HttpClientResponse from "@effect/platform/HttpClientResponse"
import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import * as Layer from "effect/Layer"
import * as Predicate from "effect/Predicate"
import type * as Classify from "../failure/Classify.js"
import type { Failure } from "../failure/Failure.js"
import { guardOptions } from "../policy/options.js"
import type * as Policy from "../policy/Policy.js"
import * as check from "../util/check.js"
import { isBounded, isSeries } from "./contentType.js"
import { defaultMaxBodyBytes } from "./exchange.js"
import * as Idempotence from "./idempotence.js"
import { byOrigin } from "./origins.js"
import { byKey } from "./partition.js"
import { relayOver } from "./relay/client.js"
import type { Delivery } from "./relay/Reception.js"
import { redactRequest } from "./secrets.js"

/**
 * A policy's guards, and what is particular to HTTP.
 *
 * @since 0.1.0
 * @category models
 */
export interface Options extends Policy.Guarding {
  /** The dependency, as messages and events name it. Default: the request's host. */
  readonly name?: string | undefined
  /** Your own rules for classifying responses. */
  readonly rules?: ReadonlyArray<Classify.Rule> | undefined
  /** Whether a request is safe to send twice. Default: `isIdempotent`. */
  readonly idempotent?: ((request: HttpClientRequest.HttpClientRequest) => boolean) | undefined
  /**
   * Whether to hand a body over as it comes. Any other is read whole first, so that a cut in it can be retried.
   * Default: events and lines of JSON, and other text or bytes of no stated length that do not end at once.
   */
  readonly stream?: ((response: HttpClientResponse.HttpClientResponse) => boolean) | undefined
  /**
   * The longest body that is read whole, or kept of a streamed upload. Default: 32 MiB, and a longer one flows on. If
   * you set it, a longer response fails, and only events, lines of JSON and what `stream` chooses flow.
   */
  readonly maxBodyBytes?: number | undefined
}

/**
 * Whether a request has an idempotent method or an idempotency key.
 *
 * @since 0.1.0
 * @category predicates
 */
export const isIdempotent: (request: HttpClientRequest.HttpClientRequest) => boolean = Idempotence.isIdempotent

const flowing: Delivery = { _tag: "Flowing", waitsForEnd: false, isTimed: true }

const deliveryOf = (response: HttpClientResponse.HttpClientResponse, { maxBodyBytes, stream }: Options): Delivery => {
  if (response.status < 300 && (stream ?? isSeries)(response)) return flowing
  if (maxBodyBytes !== undefined) return { _tag: "Whole", maxBytes: maxBodyBytes, ifLonger: "Fail" }
  if (response.status < 300 && Number(response.headers["content-length"]) > defaultMaxBodyBytes) return flowing
  return response.status < 300 && stream === undefined && !isBounded(response)
    ? { _tag: "Flowing", waitsForEnd: true, isTimed: true }
    : { _tag: "Whole", maxBytes: defaultMaxBodyBytes, ifLonger: "Flow" }
}

/** The two halves that `HttpClient.makeWith` makes every client from. */
interface Stages {
  readonly preprocess: HttpClient.HttpClient.Preprocess<HttpClientError, never>
  readonly postprocess: HttpClient.HttpClient.Postprocess<HttpClientError, never>
}

/** A raw stream is spent by the first attempt. */
const isSpent = ({ body }: HttpClientRequest.HttpClientRequest): boolean =>
  body._tag === "Raw" && Predicate.hasProperty(body.body, Symbol.asyncIterator)

/**
 * Guards a client. A request that is not idempotent is retried only if it provably never left. When retries run out
 * the last response is returned as it is; with no response, the error's `cause` is the `Failure`.
 *
 * @since 0.1.0
 * @category combinators
 */
export const protect: {
  (options?: Options): (self: HttpClient.HttpClient) => Effect.Effect<HttpClient.HttpClient>
  (self: HttpClient.HttpClient, options?: Options): Effect.Effect<HttpClient.HttpClient>
} = dual(
  (args) => Predicate.hasProperty(args[0], HttpClient.TypeId),
  (self: HttpClient.HttpClient, options: Options = {}) =>
    Effect.gen(function*() {
      check.known("Http", options, ["name", "rules", "idempotent", "stream", "maxBodyBytes", ...guardOptions])
      const { idempotent = isIdempotent, maxBodyBytes = defaultMaxBodyBytes, rules, stream: _, ...policy } = options
      check.integer("maxBodyBytes", maxBodyBytes)
      const dependencyAt = yield* byOrigin(policy)
      const delivery = (response: HttpClientResponse.HttpClientResponse) => deliveryOf(response, options)
      // The client's own preprocessing, such as a base URL, runs once and first.
      const { postprocess, preprocess } = self as unknown as Stages
      const inner = HttpClient.withScope(HttpClient.makeWith(postprocess, Effect.succeed))
      const execute = (request: HttpClientRequest.HttpClientRequest) => {
        const repeatable = (failure?: Failure): boolean =>
          !isSpent(request) && (idempotent(request) || failure?.phase === "connect")
        return dependencyAt(URL.canParse(request.url) ? new URL(request.url) : { host: "", origin: "" }).pipe(
          Effect.flatMap((dependency) =>
            relayOver(inner, request, { dependency, partitionOf: byKey, repeatable, maxBodyBytes, rules, delivery })
          ),
          Effect.mapError((cause) =>
            new RequestError({
              request: redactRequest(request),
              reason: "Transport",
              cause,
              description: cause.message
            })
          )
        )
      }
      return HttpClient.makeWith(Effect.flatMap(execute), preprocess)
    })
)

/**
 * Replaces the `HttpClient` that it is given with a guarded one.
 *
 * @since 0.1.0
 * @category layers
 */
export const layer = (options?: Options): Layer.Layer<HttpClient.HttpClient, never, HttpClient.HttpClient> =>
  Layer.effect(HttpClient.HttpClient, Effect.flatMap(HttpClient.HttpClient, protect(options)))
