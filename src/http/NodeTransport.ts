/**
 * An `HttpClient` for Node that tells connecting from waiting, so that each gets its own limit and message. It reuses
 * connections, honours `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`, follows no redirect and has no hidden timeout.
 *
 * @since 0.1.0
 */
import * as HttpClient from "@effect/platform/HttpClient"
import { RequestError } from "@effect/platform/HttpClientError"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { getLocal } from "../runtime/fiberLocal.js"
import { once } from "../runtime/once.js"
import { Connections } from "./node/Connections.js"
import { decoded } from "./node/decode.js"
import { type Payload, payloadOf } from "./node/payload.js"
import { Receiver } from "./node/Receiver.js"
import { PulledResponse } from "./response.js"
import { redactRequest } from "./secrets.js"
import { currentSandbox, makeTransport, sandboxed, type Send } from "./transport.js"

const userAgent = "effect-resilience"

const make = Effect.gen(function*() {
  const connections = yield* Effect.acquireRelease(
    Effect.sync(() => new Connections()),
    (connections) => Effect.promise(() => connections.destroy())
  )

  const send: Send = (request, url, { onLeave, progress }) => {
    const shown = redactRequest(request)
    const failure = (cause: unknown) => new RequestError({ request: shown, reason: "Transport", cause })
    const dispatch = ({ body, headers }: Payload) =>
      Effect.async<PulledResponse, RequestError>(once((resume) => {
        const finish = (): void => receiver.ended ? undefined : connections.drain(url, receiver)
        const receiver: Receiver = new Receiver({
          connected: () => progress?.expect("firstByte"),
          answered: (head) => {
            const source = { pull: receiver.pull, close: receiver.leave, finish }
            resume(Effect.succeed(new PulledResponse(shown, ...decoded(request, head, source))))
          },
          failed: (cause) => resume(Effect.fail(failure(cause)))
        })
        onLeave(() => receiver.abort())
        progress?.expect("connect")
        connections.dispatch({
          url,
          method: request.method,
          headers: { "user-agent": userAgent, ...headers },
          body,
          connectMillis: progress?.connectMillis ?? 10_000
        }, receiver)
        return receiver.leave
      }))
    return Effect.flatMap(getLocal(currentSandbox), (sandbox) => {
      if (sandbox === undefined) return Effect.flatMap(payloadOf(request, failure), dispatch)
      const problem = sandboxed("NodeTransport")
      sandbox(problem)
      return Effect.dieMessage(problem)
    })
  }
  return makeTransport(send)
})

/**
 * Provide it at the program's edge, so that tests and simulations can bring their own client. It reads the proxy
 * variables when it is built.
 *
 * @since 0.1.0
 * @category layers
 */
export const layer: Layer.Layer<HttpClient.HttpClient> = Layer.scoped(HttpClient.HttpClient, make)
