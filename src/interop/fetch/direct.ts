/**
 * Sends a plain model call straight to the dispatcher under Node's `fetch`, with the headers that `fetch` would add.
 * Most of a call's cost is the web streams that `fetch` makes, and we would only read them to make another.
 */
import * as Effect from "effect/Effect"
import { constVoid } from "effect/Function"
import * as Classify from "../../failure/Classify.js"
import type { Failure } from "../../failure/Failure.js"
import { codingsOf } from "../../http/codings.js"
import { answered, type Connection } from "../../http/exchange.js"
import { decode } from "../../http/node/decode.js"
import { Receiver } from "../../http/node/Receiver.js"
import type { Head } from "../../http/response.js"
import type { Progress } from "../../policy/engine/frame.js"
import { once } from "../../runtime/once.js"
import { type Dispatcher, globalDispatcher } from "./dispatcher.js"
import type { Outgoing } from "./request.js"
import { type Answer, proxyRefusal, type Sending } from "./send.js"

const builtIns = new WeakMap<typeof fetch, boolean>()

/** A `fetch` that someone has replaced, to mock or to trace it, must see every request. */
const isBuiltIn = (send: typeof fetch): boolean =>
  builtIns.get(send) ??
    builtIns.set(send, /internal\/deps\/undici|lazyUndici/.test(Function.prototype.toString.call(send))).get(send)!

/** A dispatcher that is the user's own, or that has interceptors or a spy on it, must get what `fetch` would give it. */
const isStock = (dispatcher: Dispatcher): boolean => {
  const prototype = Object.getPrototypeOf(dispatcher)
  return prototype?.constructor.name === "Agent" && !Object.hasOwn(prototype, "dispatch") &&
    dispatcher.dispatch === prototype.dispatch
}

const plainOptions = ["method", "headers", "body", "signal"]

/** `fetch` refuses these headers, or acts on them. It alone knows which of the encodings that a caller asks for it reads. */
const specialHeader = /^(?:host|connection|content-length|transfer-encoding|accept-encoding|range|if-.*|sec-.*)$/

/** With a global origin set, `fetch` sends it as the referrer. */
const globalOrigin = Symbol.for("undici.globalOrigin.1")

/** The dispatcher to use, if the request asks nothing of `fetch` but to send a string. */
export const directDispatcher = (
  send: typeof fetch,
  { body, init, url }: Outgoing,
  headers: Readonly<Record<string, string>>
): Dispatcher | undefined => {
  const isPlain = typeof body === "string" && url.href === url.origin + url.pathname + url.search &&
    Reflect.get(globalThis, globalOrigin) === undefined &&
    Object.keys(init).every((name) => plainOptions.includes(name)) &&
    !Object.keys(headers).some((name) => specialHeader.test(name))
  const dispatcher = isPlain && isBuiltIn(send) ? globalDispatcher() : undefined
  return dispatcher !== undefined && isStock(dispatcher) ? dispatcher : undefined
}

const defaults = {
  "content-type": "text/plain;charset=UTF-8",
  accept: "*/*",
  "accept-language": "*",
  "user-agent": "node"
}

type RawHeaders = ReadonlyArray<{ toString(encoding: string): string }>

const answerOf = (status: number, raw: RawHeaders, statusText: string): Answer => {
  const lines: Array<[string, string]> = []
  const headers: Record<string, string> = Object.create(null)
  for (let index = 0; index < raw.length; index += 2) {
    const [name, value] = [raw[index]!.toString("latin1").toLowerCase(), raw[index + 1]!.toString("latin1")]
    lines.push([name, value])
    headers[name] = name in headers ? `${headers[name]}, ${value}` : value
  }
  const hasBody = status !== 204 && status !== 205 && status !== 304
  return { status, headers: headers as Head["headers"], hasBody, lines, identity: { statusText, type: "basic" } }
}

/** The global dispatcher speaks the older form of undici's handler, in every version of Node. */
const handlerFor = (receiver: Receiver, onAnswer: (answer: Answer) => void) => {
  let isPaused = false
  let resume = (): void => {}
  const controller = {
    abort: constVoid as (error: Error) => void,
    pause: () => void (isPaused = true),
    resume: () => void (isPaused && (isPaused = false, resume()))
  }
  return {
    onConnect: (abort: (error: Error) => void) => receiver.onRequestStart(Object.assign(controller, { abort })),
    onHeaders: (status: number, raw: RawHeaders, onResume: () => void, statusText: string) => {
      resume = onResume
      if (status >= 200) onAnswer(answerOf(status, raw, statusText))
      return true
    },
    onData: (bytes: Uint8Array) => (receiver.onResponseData(controller, bytes), !isPaused),
    onComplete: () => receiver.onResponseEnd(),
    onError: (error: Error) => receiver.onResponseError(undefined, error)
  }
}

/** As `fetch` does, it fails on a 407. After a 421 it yields undefined, and `fetch` is to send the request again. */
export const sendDirect = (
  attempt: Progress,
  dispatcher: Dispatcher,
  { body, method, url }: Outgoing,
  { headers, onThrown, options }: Pick<Sending, "onThrown" | "options"> & { readonly headers: Record<string, string> }
): Effect.Effect<Connection<Answer> | undefined, Failure> =>
  Effect.async(once((resume) => {
    let state: "Waiting" | "Answered" | "Taken" = "Waiting"
    const close = (): void => receiver.close()
    const failed = (cause: unknown): void => {
      if (receiver.ended) return
      const error = new TypeError(state === "Waiting" ? "fetch failed" : "terminated", { cause })
      onThrown(error)
      if (state === "Waiting") resume(Effect.suspend(() => Effect.fail(Classify.error(error, options))))
    }
    // The handler reads the headers itself, so the receiver goes on reporting failures, those of the body too.
    const receiver: Receiver = new Receiver({
      connected: () => attempt.expect("firstByte"),
      answered: () => {},
      failed
    })
    const handler = handlerFor(receiver, (answer) => {
      state = "Answered"
      if (answer.status === 407) {
        onThrown(new TypeError("fetch failed", { cause: new Error("proxy authentication required") }))
        return resume(Effect.fail(proxyRefusal(options)))
      }
      resume(Effect.sync(() => {
        if (answer.status === 421) return void close()
        state = "Taken"
        const pull = decode(receiver.pull, answer.hasBody ? codingsOf(answer.headers) : [], "Lenient")
        return { ...answered(answer, pull, attempt, options), close }
      }))
    })
    attempt.onEnd(() => state === "Taken" || close())
    attempt.expect("connect")
    const encodings = url.protocol === "https:" ? "br, gzip, deflate" : "gzip, deflate"
    try {
      dispatcher.dispatch({
        origin: url.origin,
        path: url.pathname + url.search,
        method,
        headers: { ...defaults, "accept-encoding": encodings, ...headers, "sec-fetch-mode": "cors" },
        body,
        maxRedirections: 0,
        headersTimeout: 0,
        bodyTimeout: 0
      }, handler)
    } catch (error) {
      receiver.onResponseError(undefined, error)
    }
  }))
