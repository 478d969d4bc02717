/** Relays a request over an `HttpClient`. */
import * as HttpBody from "@effect/platform/HttpBody"
import type * as HttpClient from "@effect/platform/HttpClient"
import * as HttpClientRequest from "@effect/platform/HttpClientRequest"
import type * as HttpClientResponse from "@effect/platform/HttpClientResponse"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Scope from "effect/Scope"
import type * as Classify from "../../failure/Classify.js"
import type { Failure } from "../../failure/Failure.js"
import type { Dependency } from "../../policy/build.js"
import type { AttemptContext } from "../../policy/engine/AttemptContext.js"
import { startNow, withFiber } from "../../runtime/fiber.js"
import { Pipe } from "../../runtime/Pipe.js"
import { estimateTokens, modelCallOf } from "../../wire/modelCall.js"
import { type Connection, exchange } from "../exchange.js"
import type { PartitionOf } from "../partition.js"
import { headOf, isPulled, PulledResponse } from "../response.js"
import { fieldsOf, redactRequest, secretsIn } from "../secrets.js"
import type { Delivery } from "./Reception.js"
import { type Call, dropped, relay } from "./relay.js"
import { makeReplay, type Replay } from "./Replay.js"

type Request = HttpClientRequest.HttpClientRequest
type Response = HttpClientResponse.HttpClientResponse

export interface Settings {
  readonly dependency: Dependency
  readonly partitionOf: PartitionOf
  readonly repeatable: (failure?: Failure) => boolean
  /** The most of a streamed upload to keep for a retry. */
  readonly maxBodyBytes: number
  readonly rules: Classify.Options["rules"]
  readonly delivery: (response: Response) => Delivery
}

/** How long to wait for an error's body, which may say that the status is not the whole story. */
const errorMillis = 5000

/** Null for a body that is not in memory. */
const contentOf = ({ body }: Request): string | Uint8Array | null | undefined =>
  body._tag === "Empty"
    ? undefined
    : body._tag === "Uint8Array"
    ? body.body
    : body._tag === "Raw" && typeof body.body === "string"
    ? body.body
    : null

const textOf = (content: ReturnType<typeof contentOf>): string | undefined =>
  typeof content === "string" ? content : content ? new TextDecoder().decode(content) : undefined

/** The request gets a scope of its own, since its response may outlive the attempt. */
const connect = <E>(
  client: HttpClient.HttpClient.With<E, Scope.Scope>,
  request: Request,
  attempt: AttemptContext,
  options: Classify.Options
): Effect.Effect<Connection<Response>, Failure> =>
  withFiber((fiber) =>
    Effect.flatMap(Scope.make(), (scope) => {
      const close = (): void => void startNow(fiber, Scope.close(scope, Exit.void))
      let isWaiting = true
      attempt.onEnd(() => isWaiting && close())
      // A copy, because a client keeps one abort signal for each request object.
      const sent = exchange(client, HttpClientRequest.setHeaders(request, {}), attempt, options)
      return Effect.map(Scope.extend(sent, scope), (exchanged) => (isWaiting = false, { ...exchanged, close }))
    })
  )

const closer = (close: Effect.Effect<void>) => (): void => void Effect.runFork(close)

const closedWhenDropped = (response: PulledResponse): PulledResponse => {
  if (response.source !== undefined) dropped.register(response, closer(response.close))
  return response
}

const callOf = <E>(
  client: HttpClient.HttpClient.With<E, Scope.Scope>,
  request: Request,
  { delivery, dependency, partitionOf, repeatable, rules }: Settings
): Call<Response, Response> => {
  const { method, url } = request
  const [fields, body] = [fieldsOf(request), contentOf(request)]
  const modelCall = modelCallOf(method, url.replace(/[?#].*/s, ""), () => textOf(body))
  const classifying: Classify.Options = {
    provider: dependency.name,
    rules,
    secrets: secretsIn(fields),
    expect: "any",
    api: modelCall ? "model" : "other",
    request: modelCall?.body ?? body ?? undefined
  }
  return {
    target: {
      settings: dependency,
      partition: partitionOf(dependency, { method, url, fields, body, modelCall }),
      tokens: modelCall && (() => estimateTokens(modelCall)),
      repeatable
    },
    deadlineMillis: dependency.deadlineMillis,
    classifying,
    errorMillis,
    takesEarlier: false,
    send: (attempt) => connect(client, request, attempt, classifying),
    delivery,
    present: ({ body, response }) => {
      // A body that the transport decodes keeps its limit, since a few bytes can expand without end.
      const maxBytes = isPulled(response) ? response.source?.maxBytes : undefined
      const source = "pull" in body ? { ...body, maxBytes } : body
      return closedWhenDropped(new PulledResponse(redactRequest(request), headOf(response), source))
    }
  }
}

/** The call goes on in the background for as long as it follows a stream. */
const run = (call: Call<Response, Response>, replay?: Replay): Effect.Effect<Response, Failure> =>
  Effect.uninterruptibleMask((restore) => {
    const answer = new Pipe<Response, Failure>(1)
    const running = Effect.interruptible(relay(call, (response) => answer.write([response])))
    return Effect.flatMap(Effect.forkDaemon(replay ? Effect.ensuring(running, replay.close) : running), (fiber) => {
      fiber.addObserver((exit) => answer.end(exit))
      return Effect.onInterrupt(Effect.map(restore(answer.take), (taken) => taken![0]!), () => Fiber.interrupt(fiber))
    })
  })

/** Takes a client that `HttpClient.withScope` has wrapped. It fails only when there is no response to give. */
export const relayOver = <E>(
  client: HttpClient.HttpClient.With<E, Scope.Scope>,
  request: Request,
  settings: Settings
): Effect.Effect<Response, Failure> => {
  const { body } = request
  if (body._tag !== "Stream") return run(callOf(client, request, settings))
  return Effect.flatMap(makeReplay(body.stream, settings.maxBodyBytes), (replay) => {
    const replayed = HttpClientRequest.setHeaders(
      HttpClientRequest.setBody(request, HttpBody.stream(replay.stream, body.contentType, body.contentLength)),
      request.headers
    )
    // Two runs cannot go side by side, so it is never hedged.
    const repeatable = (failure?: Failure): boolean =>
      failure !== undefined && replay.isRepeatable() && settings.repeatable(failure)
    return run(callOf(client, replayed, { ...settings, repeatable }), replay)
  })
}
