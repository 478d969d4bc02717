/** A line to one URL for requests that carry a key. It makes no span, follows no redirect and leaves no socket open. */
import * as HttpClient from "@effect/platform/HttpClient"
import type * as HttpClientRequest from "@effect/platform/HttpClientRequest"
import * as Effect from "effect/Effect"
import * as Classify from "../failure/Classify.js"
import type { Failure } from "../failure/Failure.js"
import type { Progress } from "../policy/engine/frame.js"
import { answered, type Exchange, exchange } from "./exchange.js"
import { refuseRedirects } from "./redirects.js"
import { type Send, senderOf } from "./transport.js"

export type Line = <A>(
  request: HttpClientRequest.HttpClientRequest,
  progress: Progress,
  options: Classify.Options,
  read: (sent: Exchange) => Effect.Effect<A, Failure>
) => Effect.Effect<A, Failure>

/** The client's own span would show the URL and the headers. */
const through = (client: HttpClient.HttpClient): Line => {
  const discreet = HttpClient.withScope(HttpClient.withTracerDisabledWhen(client, () => true))
  return (request, progress, options, read) =>
    Effect.scoped(Effect.flatMap(refuseRedirects(exchange(discreet, request, progress, options), options), read))
}

/** Our own transports need none of that wrapping, which is costly. */
const direct = (send: Send, url: URL): Line => (request, progress, options, read) => {
  progress.expect("firstByte")
  return Effect.matchEffect(send(request, url, { progress, onLeave: (leave) => progress.onEnd(leave) }), {
    onFailure: (error) => Effect.fail(Classify.error(error, options)),
    onSuccess: (response) => read(answered(response, response.pull, progress, options))
  })
}

export const lineTo = (url: URL, client: HttpClient.HttpClient): Line => {
  const send = senderOf(client)
  return send === undefined ? through(client) : direct(send, url)
}
