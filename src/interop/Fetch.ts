/** The guards as a standard `fetch`, for the OpenAI, Anthropic and Groq SDKs and the AI SDK. It takes no Effect to use. */
import * as HttpClient from "@effect/platform/HttpClient"
import * as HttpClientRequest from "@effect/platform/HttpClientRequest"
import type { HttpMethod } from "@effect/platform/HttpMethod"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Logger from "effect/Logger"
import * as LogLevel from "effect/LogLevel"
import type * as Classify from "../failure/Classify.js"
import type { Failure } from "../failure/Failure.js"
import { defaultMaxBodyBytes } from "../http/exchange.js"
import { byOrigin } from "../http/origins.js"
import { relay } from "../http/relay.js"
import * as Events from "../policy/Events.js"
import { guardOptions } from "../policy/options.js"
import type * as Policy from "../policy/Policy.js"
import * as check from "../util/check.js"
import { watch } from "./fetch/watcher.js"
import { asError, clientFor, promised, toWeb } from "./fetch/web.js"

/** The guards of `Llm.fallback`, with its defaults, kept apart for each origin. A duration may be milliseconds. */
export interface Options extends Policy.Guarding {
  /** Sends each attempt. Default: the global one. */
  readonly fetch?: typeof fetch | undefined
  readonly onEvent?: ((event: Events.Event) => void) | undefined
  /** Whether a request is safe to send twice. Default: every one is, as the SDKs themselves assume. */
  readonly idempotent?: ((request: Request) => boolean) | undefined
  /** Your own rules for classifying responses. */
  readonly rules?: ReadonlyArray<Classify.Rule> | undefined
  /** The longest JSON or text body. Streams, media and files pass through at any size. Default: 32 MiB. */
  readonly maxBodyBytes?: number | undefined
}

const asksModel = ({ method, url }: Request): boolean =>
  method === "POST" &&
  /(?:\/completions|\/v1\/messages|\/responses|:(?:stream)?generateContent)\/?$/i.test(new URL(url).pathname)

const typeOf = ({ headers }: { readonly headers: Readonly<Record<string, string>> }): string =>
  headers["content-type"] ?? ""

const makeFetch = (options: Options) =>
  Effect.gen(function*() {
    check.known("createFetch", options, ["fetch", "onEvent", "idempotent", "rules", "maxBodyBytes", ...guardOptions])
    const {
      breaker = {},
      budget = {},
      deadline = "30 minutes",
      fetch: send,
      idempotent,
      maxBodyBytes = defaultMaxBodyBytes,
      onEvent,
      rules,
      ...policy
    } = options
    check.integer("maxBodyBytes", maxBodyBytes)
    const guardsFor = yield* byOrigin({ ...policy, breaker, budget, deadline })

    // As the global fetch, this one gets its own attempts back, and passes them to the one that it replaced.
    const [replaced, own] = [globalThis.fetch, Symbol()]

    return async (input: string | URL | Request, init?: RequestInit): Promise<Response> => {
      if (init && own in init) return replaced(input, init)
      const request = new Request(input, init)
      const { method, url } = request
      const signal = init?.signal ?? (input instanceof Request ? input.signal : undefined)
      const headers = Object.fromEntries(request.headers)
      const isSafe = idempotent?.(request) ?? true
      // Read once, so that every attempt can send it.
      const body = typeof init?.body === "string"
        ? init.body
        : request.body && await promised(Effect.tryPromise(() => request.arrayBuffer()), signal)
      const attempt = { ...init, method, headers, body, [own]: true }
      const client = HttpClient.withScope(
        HttpClient.withTracerDisabledWhen(clientFor(send, url, attempt), () => true)
      )
      const call = Effect.flatMap(
        guardsFor(url),
        (guards) =>
          relay(client, HttpClientRequest.make(method as HttpMethod)(url, { headers }), {
            guards,
            rules,
            maxBodyBytes,
            expect: asksModel(request) ? "model" : "any",
            // Nothing here can shorten an answer, so one that ran into its limit would do so again.
            repeatable: (failure?: Failure) =>
              (isSafe || failure?.phase === "connect") && failure?.reason !== "Truncated",
            streams: (response) =>
              /event-stream|ndjson|jsonl|octet-stream|binary|audio|video|image/i.test(typeOf(response)),
            watch: (response, classifying) =>
              /event-stream/i.test(typeOf(response)) ? watch(response, classifying, maxBodyBytes) : undefined
          })
      ).pipe(
        Effect.map(({ failure, response }) => (failure && asError(failure)) ?? toWeb(response, url, signal)),
        Effect.catchAll((failure) => Effect.mapError(Effect.fromNullable(asError(failure)), () => failure)),
        Logger.withMinimumLogLevel(LogLevel.Error)
      )
      return promised(onEvent ? Events.subscribe(call, (event) => Effect.sync(() => onEvent(event))) : call, signal)
    }
  })

/**
 * Makes a `fetch` that classifies, retries, times out and breaks the circuit. When retries run out it gives the last
 * response, so that the SDK raises its own error; with none, it rejects with a TypeError whose `cause` is the Failure.
 * Throws a RangeError for a bad option.
 *
 * @example
 * new OpenAI({ fetch: createFetch(), maxRetries: 0 })
 */
export const createFetch = (
  options: Options = {}
): (input: string | URL | Request, init?: RequestInit) => Promise<Response> =>
  Exit.getOrElse(Effect.runSyncExit(makeFetch(options)), (cause) => {
    throw Cause.squash(cause)
  })
