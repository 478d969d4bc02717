/**
 * The guards as a standard `fetch`, for the vendors' SDKs, the AI SDK and any other code. It takes no Effect to use.
 * With a healthy server, the caller and the server see what they would see with plain `fetch`.
 *
 * @since 0.1.0
 */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Logger from "effect/Logger"
import * as LogLevel from "effect/LogLevel"
import { isFailure } from "../failure/Failure.js"
import { defaultMaxBodyBytes } from "../http/exchange.js"
import { byOrigin } from "../http/origins.js"
import { partitioner } from "../http/partition.js"
import { relay } from "../http/relay/relay.js"
import { toPhases } from "../policy/engine/timeouts.js"
import * as Events from "../policy/Events.js"
import { guardOptions } from "../policy/options.js"
import { starter } from "../runtime/fiber.js"
import * as check from "../util/check.js"
import { FetchCall, type Shared } from "./fetch/FetchCall.js"
import type { Attempt, Options } from "./fetch/options.js"
import { type Fork, untilHandedOver } from "./fetch/promise.js"
import { afterRedirects, isRedirect, redirected } from "./fetch/redirect.js"
import { httpUrlOf, type Input, type Outgoing, toOutgoing } from "./fetch/request.js"
import { identify } from "./fetch/response.js"

export type { Attempt, Options }

/** The handler is not awaited, so one that hangs holds no call. What it throws or rejects with is logged. */
const handlerFor = (onEvent: NonNullable<Options["onEvent"]>): Events.Handler => (event) =>
  Effect.sync(() => {
    new Promise((resolve) => resolve(onEvent(event))).catch((error) =>
      Effect.runFork(Effect.logError("onEvent failed", Cause.die(error)))
    )
  })

/** Runs every call with only errors logged, and with the user's handler. */
const makeFork = ({ onEvent }: Options): Effect.Effect<Fork> => {
  const quiet = starter.pipe(Logger.withMinimumLogLevel(LogLevel.Error))
  return onEvent ? Events.subscribe(quiet, handlerFor(onEvent)) : quiet
}

const makeFetch = Effect.fnUntraced(function*(options: Options) {
  check.known("createFetch", options, [
    "fetch",
    "onEvent",
    "idempotent",
    "headers",
    "rules",
    "maxBodyBytes",
    ...guardOptions
  ])
  const { fetch: send, headers, idempotent, maxBodyBytes = defaultMaxBodyBytes, onEvent, rules: _, ...policy } = options
  for (const [name, value] of Object.entries({ fetch: send, headers, idempotent, onEvent })) {
    check.optionalFunction(name, value)
  }
  const dependencyAt = yield* byOrigin(policy, { kind: "Provider" })
  const fork = yield* makeFork(options)
  const { attempt, content, idle } = toPhases(policy.timeout)
  const shared: Shared = {
    options,
    maxBodyBytes: check.integer("maxBodyBytes", maxBodyBytes),
    limitsEveryBody: [attempt, content, idle, policy.deadline, policy.bulkhead].some(Boolean),
    mark: Symbol(),
    innerFetch: () => globalThis.fetch === guarded ? replaced : globalThis.fetch,
    partitionOf: partitioner(policy),
    lastErrors: new WeakMap(),
    habits: new WeakMap()
  }

  const hop = async (request: Outgoing): Promise<Response> => {
    const { signal, url } = request
    signal?.throwIfAborted()
    let call: FetchCall | undefined
    const run = (handOver: (response: Response) => void) =>
      Effect.flatMap(
        dependencyAt(url),
        (dependency) => relay(call = new FetchCall(request, dependency, shared), handOver)
      )
    try {
      return await untilHandedOver(fork, run, signal)
    } catch (error) {
      if (call === undefined || signal?.aborted || !isFailure(error)) throw error
      return call.recover(error)
    }
  }

  // As the global fetch, this one gets its own attempts back, and passes them to the one that it replaced.
  const replaced: typeof fetch = globalThis.fetch

  const guarded = async (input: Input, init?: RequestInit): Promise<Response> => {
    if (init && shared.mark in init) return replaced(input, init)
    const url = httpUrlOf(input)
    if (url === undefined) return (send ?? fetch)(input, { ...init, [shared.mark]: true })
    const first = await toOutgoing(url, input, init ?? {}, maxBodyBytes)
    try {
      for (let request = first, hops = 0;; hops++) {
        const response = await hop(request)
        if (!isRedirect(request, response)) return hops === 0 ? response : identify(response, afterRedirects(request))
        response.body?.cancel().catch(() => {})
        request = redirected(request, response, hops)
      }
    } catch (error) {
      first.upload?.cancel(error)
      throw error
    }
  }
  return guarded
})

/**
 * Makes a `fetch` that classifies, retries, times out and breaks the circuit. When retries run out it gives the last
 * response, so that the SDK raises its own error; with none, it rejects with a TypeError whose `cause` is the Failure.
 * Throws a RangeError for a bad option.
 *
 * @example
 * new OpenAI({ fetch: createFetch(), maxRetries: 0 })
 *
 * @since 0.1.0
 * @category constructors
 */
export const createFetch = (
  options: Options = {}
): (input: string | URL | Request, init?: RequestInit) => Promise<Response> =>
  Exit.getOrElse(Effect.runSyncExit(makeFetch(options)), (cause) => {
    throw Cause.squash(cause)
  })
