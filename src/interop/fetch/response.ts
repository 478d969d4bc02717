/** Makes the caller's `Response`. Where it cannot be the one that `fetch` gave, it is made to look the same. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { codingsOf } from "../../http/codings.js"
import { dropped, type Relayed } from "../../http/relay/relay.js"
import type { Source } from "../../http/response.js"
import { abortable, onAbort } from "./abort.js"
import type { Answer, Identity } from "./send.js"

/** Gives a response, and every clone of it, these properties. */
export const identify = (response: Response, identity: Identity): Response => {
  const { clone } = response
  const own = { ...identity, clone: () => identify(clone.call(response), identity) }
  for (const [name, value] of Object.entries(own)) Object.defineProperty(response, name, { value, configurable: true })
  return response
}

/** A byte stream takes over the buffer of each piece, which may be shared, so it gets a copy. */
const give = (controller: ReadableByteStreamController, bytes: Uint8Array | undefined): void => {
  if (bytes !== undefined) return controller.enqueue(new Uint8Array(bytes))
  controller.close()
  controller.byobRequest?.respond(0)
}

const wholeBody = (bytes: Uint8Array, signal: AbortSignal | undefined): ReadableStream<Uint8Array> =>
  new ReadableStream({
    type: "bytes",
    pull: (controller) => {
      signal?.throwIfAborted()
      if (bytes.length > 0) give(controller, bytes)
      give(controller, undefined)
    }
  })

/** Nothing that outlives the stream may refer to it, or a body that is dropped would never be collected. */
const closer = (close: Source["close"], signal: AbortSignal | undefined) => {
  const run = (): void => void Effect.runFork(close)
  const stopListening = onAbort(signal, run)
  return () => (stopListening(), run())
}

const flowingBody = ({ close, pull }: Source, { signal, toError }: Caller): ReadableStream<Uint8Array> => {
  const end = closer(close, signal)
  const stream = new ReadableStream({
    type: "bytes",
    pull: async (controller) => {
      let exit: Exit.Exit<Uint8Array | undefined, unknown>
      do exit = await abortable(Effect.runPromiseExit(pull), signal)
      while (Exit.isSuccess(exit) && exit.value?.length === 0)
      if (Exit.isFailure(exit) || exit.value === undefined) end()
      if (Exit.isFailure(exit)) throw toError(Cause.squash(exit.cause))
      give(controller, exit.value)
    },
    cancel: end
  })
  dropped.register(stream, end)
  return stream
}

/** The response of `fetch` itself, which the caller's signal must still reach. */
const untouched = ({ abort, web }: NonNullable<Answer["original"]>, signal: AbortSignal | undefined): Response => {
  if (signal !== undefined) dropped.register(web.body ?? web, onAbort(signal, abortWith(abort, signal)))
  return web
}

const abortWith = (controller: AbortController, signal: AbortSignal) => (): void => controller.abort(signal.reason)

export interface Caller {
  readonly url: string
  readonly signal: AbortSignal | undefined
  /** Turns the failure of a body into what `fetch` would throw. */
  readonly toError: (failure: unknown) => unknown
  /** Whether to tell an SDK not to retry. */
  readonly stopsRetries: boolean
}

export const toResponse = ({ body, isEarly, isUnread, response }: Relayed<Answer>, caller: Caller): Response => {
  const { hasBody, headers, identity, lines, original, status } = response
  const { signal, stopsRetries } = caller
  const url = identity.url || caller.url
  const isDecoded = hasBody && codingsOf(headers).length > 0
  if (original !== undefined && ((isUnread && !isDecoded) || (!hasBody && !stopsRetries))) {
    return identity.url === "" ? identify(untouched(original, signal), { url }) : untouched(original, signal)
  }
  const stream = !hasBody ? null : "pull" in body ? flowingBody(body, caller) : wholeBody(body, signal)
  const made = new Response(stream, { status: Math.min(status, 599), headers: lines })
  // The body is decoded by now. A server that passes this response on must not say otherwise.
  if (isDecoded) made.headers.delete("content-encoding")
  if (isDecoded || isEarly) made.headers.delete("content-length")
  if (stopsRetries) made.headers.set("x-should-retry", "false")
  return identify(made, { ...identity, url, status })
}
