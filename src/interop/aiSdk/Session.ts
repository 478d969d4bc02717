/** The HTTP side of one attempt on an AI SDK model: its `fetch` runs on our client, under the attempt's timeouts. */
import * as HttpBody from "@effect/platform/HttpBody"
import type * as HttpClient from "@effect/platform/HttpClient"
import * as HttpClientRequest from "@effect/platform/HttpClientRequest"
import type { HttpMethod } from "@effect/platform/HttpMethod"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Queue from "effect/Queue"
import * as Classify from "../../failure/Classify.js"
import type { Failure } from "../../failure/Failure.js"
import { streamFailure, tooLarge } from "../../failure/reply.js"
import { requestIdOf } from "../../failure/verdict.js"
import { readBody } from "../../http/exchange.js"
import { lineTo } from "../../http/line.js"
import { pump, type Step } from "../../http/pump.js"
import { secretsOf } from "../../http/secrets.js"
import { type Incoming, rejectStatus } from "../../llm/providers/connection.js"
import type { AttemptContext } from "../../policy/engine/AttemptContext.js"
import { StreamReader } from "../../wire/StreamReader.js"
import { outsideFiber } from "./bridge.js"

interface Fetched {
  readonly url: URL
  readonly request: HttpClientRequest.HttpClientRequest
  readonly body: Uint8Array | undefined
  readonly respond: (response: Response) => void
  readonly reject: (error: unknown) => void
}

export interface SessionOptions {
  readonly attempt: AttemptContext
  readonly client: HttpClient.HttpClient
  readonly classifying: Classify.Options
  readonly maxBodyBytes: number
}

/** A model passes its call's abort signal on to `fetch`, and so one `fetch` can serve every attempt. */
const sessions = new WeakMap<AbortSignal, Session>()

/** The `fetch` that models are given. A request of no attempt, such as one for a token, goes to the global one. */
export const routedFetch: typeof fetch = async (input, init) => {
  const session = init?.signal ? sessions.get(init.signal) : undefined
  if (session === undefined) return fetch(input, init)
  const given = new Request(input, { ...init, signal: null })
  const body = given.body === null ? undefined : new Uint8Array(await given.arrayBuffer())
  const request = HttpClientRequest.make(given.method as HttpMethod)(given.url, {
    headers: Object.fromEntries(given.headers),
    body: body && HttpBody.uint8Array(body, given.headers.get("content-type") ?? undefined)
  } as HttpClientRequest.Options.NoUrl)
  return new Promise((respond, reject) => session.add({ url: new URL(given.url), request, body, respond, reject }))
}

export class Session {
  /** What went wrong on the wire. It outranks whatever the model makes of that. */
  failure: Failure | undefined
  requestId: string | undefined
  /** Whether the pump runs the timeouts. It does for as long as a streamed body flows. */
  isStreaming = false
  /** The classifier's options, with the secrets of the requests so far. */
  classifying: Classify.Options
  private readonly fetched = Effect.runSync(Queue.unbounded<Fetched>())
  private readonly options: SessionOptions

  constructor(options: SessionOptions, signal: AbortSignal) {
    this.options = options
    this.classifying = options.classifying
    sessions.set(signal, this)
  }

  add(fetched: Fetched): void {
    Effect.runSync(Queue.offer(this.fetched, fetched))
  }

  /** Serves the model's requests, and never ends. */
  get serve(): Effect.Effect<never> {
    return Effect.forever(Effect.flatMap(Queue.take(this.fetched), (fetched) => this.send(fetched)))
  }

  private send(fetched: Fetched): Effect.Effect<void> {
    const { attempt, classifying, client, maxBodyBytes } = this.options
    const secrets = [...this.classifying.secrets ?? [], ...secretsOf(fetched.request)]
    const options = this.classifying = { ...classifying, secrets, request: fetched.body }
    let close: (() => void) | undefined
    this.failure = undefined
    return lineTo(fetched.url, client)(fetched.request, attempt, options, (sent) => {
      const incoming = { sent, attempt, options, maxBodyBytes }
      const { headers, status } = sent.response
      this.requestId = requestIdOf(headers)
      if (status >= 300) return rejectStatus(incoming)
      const respond = (body: BodyInit): void => outsideFiber(() => fetched.respond(new Response(body, { headers })))
      return /event-?stream|ndjson/i.test(headers["content-type"] ?? "")
        ? this.stream(incoming, respond, (end) => close = end)
        : this.whole(incoming, respond)
    }).pipe(
      Effect.onExit((exit) =>
        Effect.sync(() => {
          this.isStreaming = false
          if (exit._tag === "Failure") this.failure = Option.getOrUndefined(Cause.failureOption(exit.cause))
          // A body ends cleanly even after a fault, so that the text before the fault still comes out of the model.
          if (close !== undefined) outsideFiber(close)
          else if (exit._tag === "Failure") outsideFiber(() => fetched.reject(new Error("The request failed")))
        })
      ),
      Effect.ignore
    )
  }

  private whole({ attempt, maxBodyBytes, options, sent }: Incoming, respond: (body: BodyInit) => void) {
    return Effect.flatMap(readBody(sent, attempt, maxBodyBytes), ({ bytes, whole }): Effect.Effect<void, Failure> => {
      const { headers, status } = sent.response
      if (!whole) return Effect.fail(tooLarge(options, status, maxBodyBytes))
      const failure = Option.getOrUndefined(Classify.response({ status, headers, body: bytes }, options))
      // The chain judges a sample, and its finish reason, for itself.
      const isSamples = failure?._tag === "Stochastic" || failure?.reason === "ContentPolicy"
      if (failure !== undefined && !isSamples) return Effect.fail(failure)
      attempt.expect("idle")
      return Effect.sync(() => respond(bytes as Uint8Array<ArrayBuffer>))
    })
  }

  private stream(
    { attempt, maxBodyBytes, options, sent }: Incoming,
    respond: (body: BodyInit) => void,
    onOpen: (close: () => void) => void
  ): Effect.Effect<void, Failure> {
    // Bedrock's frames are binary, so only its model can tell their content or their end.
    const isBinary = /amazon/.test(sent.response.headers["content-type"] ?? "")
    const reader = isBinary ? undefined : new StreamReader({ limit: maxBodyBytes })
    let controller: ReadableStreamDefaultController<Uint8Array> | undefined
    let onDemand: (() => void) | undefined
    let isCancelled = false
    outsideFiber(() =>
      respond(
        new ReadableStream<Uint8Array>({
          start: (own) => void (controller = own),
          pull: () => onDemand?.(),
          cancel: () => void (isCancelled = true)
        })
      )
    )
    onOpen(() => isCancelled || controller?.close())
    const write = (bytes: Uint8Array): Effect.Effect<void> =>
      Effect.async((resume) =>
        outsideFiber(() => {
          if (isCancelled) return resume(Effect.void)
          onDemand = () => (onDemand = undefined, resume(Effect.void))
          controller!.enqueue(bytes)
          if (controller!.desiredSize! > 0) onDemand?.()
        })
      )
    this.isStreaming = true
    return pump(sent, attempt, (bytes): Step => {
      if (bytes === undefined) reader?.end()
      else reader?.push(bytes)
      const fault = reader?.fault
      return {
        content: reader === undefined || reader.take() !== undefined,
        deliver: bytes && fault?._tag !== "TooLarge" ? write(bytes) : undefined,
        next: fault !== undefined ? streamFailure(fault, sent.response, options) : reader?.done ? "Done" : "More"
      }
    })
  }
}
