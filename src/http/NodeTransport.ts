/**
 * An `HttpClient` for Node that tells connecting from waiting, so that each gets its own limit and message. It reuses
 * connections, honours `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`, follows no redirect and has no hidden timeout.
 */
import type * as HttpBody from "@effect/platform/HttpBody"
import * as HttpClient from "@effect/platform/HttpClient"
import { RequestError } from "@effect/platform/HttpClientError"
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import { Readable } from "node:stream"
import { type Dispatcher, EnvHttpProxyAgent } from "undici"
import { Receiver } from "./internal/Receiver.js"
import { PulledResponse } from "./response.js"
import { disarm } from "./secrets.js"
import { currentSandbox, makeTransport, sandboxed, type Send } from "./transport.js"

/** undici's limit on connecting belongs to its agent. It is set just past ours, and closes an abandoned handshake. */
const makeAgent = (connectMillis: number): Dispatcher => {
  const timeout = connectMillis < 2 ** 30 ? connectMillis + 500 : 0
  return new EnvHttpProxyAgent({ connect: { timeout }, proxyTls: { timeout }, headersTimeout: 0, bodyTimeout: 0 })
}

interface Payload {
  readonly body: NonNullable<Dispatcher.DispatchOptions["body"]> | null
  readonly headers?: Record<string, string>
}

const payloadOf = (body: HttpBody.HttpBody): Effect.Effect<Payload> => {
  switch (body._tag) {
    case "Empty":
      return Effect.succeed({ body: null })
    case "Raw":
    case "Uint8Array":
      return Effect.succeed({ body: body.body as Uint8Array })
    case "Stream":
      return Effect.map(Stream.toAsyncIterableEffect(body.stream), (pieces) => ({ body: Readable.from(pieces) }))
    case "FormData": {
      const encoded = new Response(body.formData)
      return Effect.succeed({ body: Readable.from(encoded.body ?? []), headers: Object.fromEntries(encoded.headers) })
    }
  }
}

const make = Effect.gen(function*() {
  const agents = new Map<number, Dispatcher>()
  yield* Effect.addFinalizer(() =>
    Effect.forEach(agents.values(), (agent) => Effect.promise(() => agent.destroy()), { discard: true })
  )
  const agentFor = (connectMillis: number): Dispatcher =>
    agents.get(connectMillis) ?? agents.set(connectMillis, makeAgent(connectMillis)).get(connectMillis)!

  const send: Send = (request, url, { onLeave, progress }) => {
    const shown = disarm(request)
    const dispatch = ({ body, headers }: Payload) =>
      Effect.async<PulledResponse, RequestError>((resume) => {
        const fail = (cause: unknown): void =>
          resume(Effect.fail(new RequestError({ request: shown, reason: "Transport", cause })))
        const receiver: Receiver = new Receiver({
          connected: () => progress?.expect("firstByte"),
          answered: (head) =>
            resume(Effect.succeed(new PulledResponse(shown, head, { pull: receiver.pull, close: Effect.sync(abort) }))),
          failed: fail
        })
        const abort = (): void => receiver.abort()
        onLeave(abort)
        progress?.expect("connect")
        try {
          agentFor(progress?.connectMillis ?? 10_000).dispatch({
            origin: url.origin,
            path: url.pathname + url.search,
            method: request.method,
            headers: { ...request.headers, ...headers },
            body
          }, receiver)
        } catch (error) {
          fail(error)
        }
        return Effect.sync(abort)
      })
    return Effect.flatMap(FiberRef.get(currentSandbox), (sandbox) => {
      if (sandbox === undefined) return Effect.flatMap(payloadOf(request.body), dispatch)
      const problem = sandboxed("NodeTransport")
      sandbox(problem)
      return Effect.dieMessage(problem)
    })
  }
  return makeTransport(send)
})

/** Provide it at the program's edge, so that tests and simulations can bring their own client. */
export const layer: Layer.Layer<HttpClient.HttpClient> = Layer.scoped(HttpClient.HttpClient, make)
