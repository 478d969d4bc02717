/** Relays a request over an `HttpClient`. */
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
import { partitionOf } from "../partition.js"
import { headOf, PulledResponse } from "../response.js"
import { fieldsOf, redactRequest, secretsIn } from "../secrets.js"
import { type Call, dropped, relay } from "./relay.js"

type Request = HttpClientRequest.HttpClientRequest
type Response = HttpClientResponse.HttpClientResponse

export interface Settings {
  readonly dependency: Dependency
  readonly repeatable: (failure?: Failure) => boolean
  readonly maxBodyBytes: number
  readonly rules: Classify.Options["rules"]
  /** Whether to hand a body over as it comes, and not once it is whole. */
  readonly streams: (response: Response) => boolean
}

/** How long to wait for an error's body, which may say that the status is not the whole story. */
const errorMillis = 5000

const textOf = ({ body }: Request): string | undefined =>
  body._tag === "Uint8Array"
    ? new TextDecoder().decode(body.body)
    : body._tag === "Raw" && typeof body.body === "string"
    ? body.body
    : undefined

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

/** Takes a client that `HttpClient.withScope` has wrapped. It fails only when there is no response to give. */
export const relayOver = <E>(
  client: HttpClient.HttpClient.With<E, Scope.Scope>,
  request: Request,
  { dependency, maxBodyBytes, repeatable, rules, streams }: Settings
): Effect.Effect<Response, Failure> => {
  const fields = fieldsOf(request)
  const modelCall = modelCallOf(request.method, request.url.replace(/[?#].*/s, ""), () => textOf(request))
  const classifying: Classify.Options = {
    provider: dependency.name,
    rules,
    secrets: secretsIn(fields),
    expect: "any",
    api: modelCall ? "model" : "other",
    request: modelCall?.body ?? (request.body._tag === "Uint8Array" ? request.body.body : undefined)
  }
  const call: Call<Response, Response> = {
    target: {
      settings: dependency,
      partition: partitionOf(dependency, fields, modelCall?.model),
      tokens: modelCall && (() => estimateTokens(modelCall)),
      repeatable
    },
    deadlineMillis: dependency.deadlineMillis,
    classifying,
    errorMillis,
    takesEarlier: false,
    send: (attempt) => connect(client, request, attempt, classifying),
    delivery: (response) =>
      response.status < 300 && streams(response)
        ? { _tag: "Flowing", waitsForEnd: false, isTimed: true }
        : { _tag: "Whole", maxBytes: maxBodyBytes },
    present: ({ body, response }) =>
      closedWhenDropped(new PulledResponse(redactRequest(request), headOf(response), body))
  }
  // The call goes on in the background for as long as it follows a stream.
  return Effect.uninterruptibleMask((restore) => {
    const answer = new Pipe<Response, Failure>(1)
    const running = Effect.interruptible(relay(call, (response) => answer.write([response])))
    return Effect.flatMap(Effect.forkDaemon(running), (fiber) => {
      fiber.addObserver((exit) => answer.end(exit))
      return Effect.onInterrupt(Effect.map(restore(answer.take), (taken) => taken![0]!), () => Fiber.interrupt(fiber))
    })
  })
}
