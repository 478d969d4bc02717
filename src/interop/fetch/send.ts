/** One attempt through `fetch`. */
import * as Effect from "effect/Effect"
import * as Classify from "../../failure/Classify.js"
import { describe } from "../../failure/describe.js"
import type { Failure } from "../../failure/Failure.js"
import { answered, type Connection } from "../../http/exchange.js"
import type { Head, Pull } from "../../http/response.js"
import type { AttemptContext } from "../../policy/engine/AttemptContext.js"
import type { Progress } from "../../policy/engine/frame.js"
import { at } from "../../util/read.js"

/** What the constructor of `Response` does not take. It refuses a status above 599, which some servers send. */
export type Identity = Partial<Pick<Response, "url" | "redirected" | "type" | "status" | "statusText">>

/** A server's response, with all that is needed to make the caller's. */
export interface Answer extends Head {
  readonly hasBody: boolean
  /** The headers, with each `set-cookie` apart. */
  readonly lines: HeadersInit
  readonly identity: Identity
  /** The response of `fetch`, if it made one, and the way to end its request. */
  readonly original?: { readonly web: Response; readonly abort: AbortController }
}

export interface Sending {
  /** Calls `fetch` with this signal. */
  readonly start: (signal: AbortSignal) => Promise<Response>
  readonly options: Classify.Options
  readonly checksIntegrity: boolean
  /** Hears what `fetch` or a body threw, which a Failure does not keep. */
  readonly onThrown: (error: unknown) => void
}

export const proxyRefusal = (options: Classify.Options): Failure =>
  describe({ reason: "Auth", status: 407, detail: "A proxy asks for credentials" }, options)

/** A 407 and a failed check of `integrity` look like network errors, but for having no code. */
const classify = (error: unknown, { checksIntegrity, options }: Sending): Failure => {
  const failure = Classify.error(error, options)
  if (failure.reason !== "Network" || failure.code !== undefined) return failure
  if (/^(?:proxy authentication required)?$/.test(String(at(error, "cause", "message")))) return proxyRefusal(options)
  return checksIntegrity
    ? describe({ reason: "InvalidRequest", detail: "The body does not match `integrity`" }, options)
    : failure
}

const connectionOf = (
  web: Response,
  abort: AbortController,
  attempt: Progress,
  sending: Sending
): Connection<Answer> => {
  let reader: ReadableStreamDefaultReader<Uint8Array> | undefined
  let hasEnded = web.body === null
  const pull: Pull<unknown> = Effect.async((resume) => {
    if (hasEnded) return resume(Effect.succeed(undefined))
    ;(reader ??= web.body!.getReader()).read().then(({ done, value }) => {
      hasEnded = done
      resume(Effect.succeed(value))
    }, (error) => {
      if (!abort.signal.aborted) sending.onThrown(error)
      resume(Effect.fail(error))
    })
  })
  const close = (): void => {
    if (hasEnded) return
    abort.abort()
    // A `fetch` of the user's own may ignore its signal.
    ;(reader ?? web.body)?.cancel().catch(() => {})
  }
  const headers: Record<string, string> = Object.create(null)
  web.headers.forEach((value, name) => headers[name] = value)
  const { redirected, status, statusText, type, url } = web
  const response: Answer = {
    status,
    headers: headers as Head["headers"],
    hasBody: !hasEnded,
    lines: web.headers,
    identity: { redirected, statusText, type, url },
    original: { web, abort }
  }
  return { ...answered(response, pull, attempt, sending.options), close }
}

export const send = (attempt: AttemptContext, sending: Sending): Effect.Effect<Connection<Answer>, Failure> =>
  Effect.async((resume) => {
    const abort = new AbortController()
    let isWaiting = true
    attempt.onEnd(() => isWaiting && abort.abort())
    attempt.expect("firstByte")
    sending.start(abort.signal).then((web) => {
      if (abort.signal.aborted) return void web.body?.cancel().catch(() => {})
      resume(Effect.sync(() => (isWaiting = false, connectionOf(web, abort, attempt, sending))))
    }, (error) => {
      if (abort.signal.aborted) return
      sending.onThrown(error)
      resume(Effect.suspend(() => Effect.fail(classify(error, sending))))
    })
  })
