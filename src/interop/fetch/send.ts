/** One attempt through `fetch`. */
import * as Effect from "effect/Effect"
import * as Classify from "../../failure/Classify.js"
import { describe } from "../../failure/describe.js"
import type { Failure } from "../../failure/Failure.js"
import { answered, type Connection } from "../../http/exchange.js"
import type { Head, Pull } from "../../http/response.js"
import type { AttemptContext } from "../../policy/engine/AttemptContext.js"
import type { Progress } from "../../policy/engine/frame.js"

/** A response of `fetch`. */
export interface Answer extends Head {
  readonly web: Response
  /** Ends the request. */
  readonly abort: AbortController
}

interface Dispatcher {
  dispatch(options: object, handler: Record<string, unknown>): boolean
}

const globalDispatcher = Symbol.for("undici.globalDispatcher.1")

/**
 * Node's fetch has 300 s limits of its own, and does not say when it has connected. This passes the request to the
 * dispatcher that it would have used, with both put right. Other runtimes ignore the option.
 */
export const dispatcherFor = (own: unknown, attempt: Progress, limits: object): Dispatcher | undefined => {
  const inner = (own ?? Reflect.get(globalThis, globalDispatcher)) as Dispatcher | undefined
  // The socket must not hold on to the attempt, or a response that is dropped would never be collected.
  let progress: Progress | undefined = attempt
  attempt.onEnd(() => progress = undefined)
  return inner && {
    isMockActive: Reflect.get(inner, "isMockActive"),
    dispatch: (options, handler) => {
      const hook = "onRequestStart" in handler ? "onRequestStart" : "onConnect"
      const connected = handler[hook] as (...args: Array<unknown>) => unknown
      handler[hook] = function(this: unknown, ...args: Array<unknown>) {
        progress?.expect("firstByte")
        return connected.apply(this, args)
      }
      progress?.expect("connect")
      return inner.dispatch({ ...options, ...limits }, handler)
    }
  } as Dispatcher
}

export interface Sending {
  /** Calls `fetch` with this signal. */
  readonly start: (signal: AbortSignal) => Promise<Response>
  readonly options: Classify.Options
  readonly checksIntegrity: boolean
  /** Hears what `fetch` or a body threw, which a Failure does not keep. */
  readonly onThrown: (error: unknown) => void
}

/** A failed check of `integrity` looks like a network error, but for having no code. */
const classify = (error: unknown, { checksIntegrity, options }: Sending): Failure => {
  const failure = Classify.error(error, options)
  return checksIntegrity && failure.reason === "Network" && failure.code === undefined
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
  const response = { status: web.status, headers: headers as Head["headers"], web, abort }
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
