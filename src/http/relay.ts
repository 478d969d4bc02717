/** Sends a caller's own request through the retry loop, and hands back a response. */
import type * as HttpClient from "@effect/platform/HttpClient"
import * as HttpClientRequest from "@effect/platform/HttpClientRequest"
import type * as HttpClientResponse from "@effect/platform/HttpClientResponse"
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as FiberId from "effect/FiberId"
import * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import * as Classify from "../failure/Classify.js"
import { describe } from "../failure/describe.js"
import type { Failure } from "../failure/Failure.js"
import type { Dependency } from "../policy/build.js"
import type { AttemptContext } from "../policy/engine/AttemptContext.js"
import { giveUp, summarize } from "../policy/engine/ending.js"
import { callTarget } from "../policy/engine/protect.js"
import { Pipe } from "../runtime/Pipe.js"
import { type Exchange, exchange, maxErrorBytes, readBody, readError, tooLarge } from "./exchange.js"
import { concat, type Head, headOf, PulledResponse } from "./response.js"
import { disarm, secretsOf } from "./secrets.js"

type Response = HttpClientResponse.HttpClientResponse

/** Follows a streamed body without changing it. */
export interface Watcher {
  /** Whether the stream's last event has passed. */
  readonly done: boolean
  /** Whether these bytes held content, or the failure that they held. */
  push(bytes: Uint8Array): boolean | Failure
  /** What is wrong with the body ending here. */
  end(): Failure | undefined
}

export interface Settings {
  readonly guards: Dependency
  readonly repeatable: (failure?: Failure) => boolean
  readonly maxBodyBytes: number
  readonly rules: Classify.Options["rules"]
  readonly expect: Classify.Options["expect"]
  /** Whether to hand a body over as it comes, and not once it is whole. */
  readonly streams: (response: Response) => boolean
  /** With a watcher, a stream is held back until its first content, so that a fault before then can be retried. */
  readonly watch?: ((response: Response, options: Classify.Options) => Watcher | undefined) | undefined
}

export interface Relayed {
  readonly response: PulledResponse
  /** What is wrong with the response, if retries ran out. */
  readonly failure?: Failure
}

/** Error pages go back to the caller, so more of them is kept than is judged. */
const maxErrorPageBytes = 1024 * 1024

/** A stream that is dropped unread would hold its socket and its place in the bulkhead. */
const dropped = new FinalizationRegistry<Fiber.RuntimeFiber<unknown, unknown>>((fiber) =>
  fiber.unsafeInterruptAsFork(FiberId.none)
)

const closed = (provider: string): Failure =>
  describe(
    {
      reason: "InvalidRequest",
      detail: "The response was closed by an earlier reader",
      advice: "Read a streamed body once."
    },
    { provider }
  )

/** Passes a stream's bytes on, from its first content. */
const forward = (
  sent: Exchange,
  attempt: AttemptContext,
  { limit, options, watcher }: { limit: number; options: Classify.Options; watcher: Watcher | undefined },
  start: Effect.Effect<unknown>,
  body: Pipe<Uint8Array, Failure>
): Effect.Effect<void, Failure> =>
  Effect.gen(function*() {
    const held: Array<Uint8Array> = []
    let size = 0
    const open = (): Effect.Effect<unknown> => {
      if (!attempt.commit({ delivered: true })) return Effect.interrupt
      return Effect.zipRight(start, body.write(held.splice(0)))
    }
    if (watcher === undefined) yield* open()
    for (let bytes = yield* sent.pull; bytes !== undefined; bytes = yield* sent.pull) {
      const verdict = watcher?.push(bytes) ?? true
      if (typeof verdict !== "boolean") return yield* verdict
      if (verdict) attempt.pauseTimeouts()
      if (attempt.delivered) yield* body.write([bytes])
      else {
        held.push(bytes)
        if ((size += bytes.length) > limit) return yield* tooLarge(options, sent.response.status, limit)
        if (verdict) yield* open()
      }
      if (watcher?.done) break
      attempt.expect(attempt.delivered ? "idle" : "body")
      if (verdict) attempt.expectContent()
    }
    const failure = watcher?.end()
    if (failure !== undefined) return yield* failure
    attempt.pauseTimeouts()
    if (!attempt.delivered) yield* open()
  })

/**
 * Yields the first good response, or else the last one. It fails only when there is no response to give. The attempt
 * of a streamed response goes on in the background until its body ends or its reader leaves.
 */
export const relay = <E, R>(
  client: HttpClient.HttpClient.With<E, R>,
  request: HttpClientRequest.HttpClientRequest,
  settings: Settings
): Effect.Effect<Relayed, Failure, Exclude<R, Scope.Scope>> =>
  Effect.gen(function*() {
    const { expect, guards, maxBodyBytes: limit, repeatable, rules } = settings
    const secrets = secretsOf(request)
    const shown = disarm(request)
    const answer = yield* Deferred.make<Head | Relayed, Failure>()
    const body = new Pipe<Uint8Array, Failure>(1)
    const refusals = new WeakMap<Failure, PulledResponse>()

    const run = (attempt: AttemptContext): Effect.Effect<PulledResponse | void, Failure, R | Scope.Scope> =>
      Effect.gen(function*() {
        const options: Classify.Options = { provider: guards.name, rules, secrets, expect }
        // A copy, because a client keeps one abort signal for each request object.
        const sent = yield* exchange(client, HttpClientRequest.setHeaders(request, {}), attempt, options)
        const head = headOf(sent.response)
        if (head.status < 300 && settings.streams(sent.response)) {
          const watcher = settings.watch?.(sent.response, options)
          return yield* forward(sent, attempt, { limit, options, watcher }, Deferred.succeed(answer, head), body)
        }
        const failed = head.status >= 400
        const { bytes, whole } = yield* failed
          ? readError(sent, attempt, maxErrorPageBytes)
          : readBody(sent, attempt, limit)
        if (!whole && !failed) return yield* tooLarge(options, head.status, limit)
        const response = new PulledResponse(shown, head, bytes)
        const judged = failed ? bytes.subarray(0, maxErrorBytes) : expect === "any" ? undefined : bytes
        const now = yield* Clock.currentTimeMillis
        const failure = Option.getOrUndefined(Classify.response({ ...head, body: judged }, { ...options, now }))
        if (failure === undefined) return response
        if (whole) refusals.set(failure, response)
        return yield* failure
      })

    const target = {
      settings: guards,
      repeatable,
      phased: true,
      run: (attempt: AttemptContext) => Effect.scoped(run(attempt))
    }
    const call = callTarget(target).pipe(
      Effect.flatMap((result): Effect.Effect<Relayed | undefined, Failure> => {
        if (result._tag === "Succeeded") return Effect.succeed(result.value ? { response: result.value } : undefined)
        const { failure } = result.chosen
        const response = refusals.get(failure)
        return response === undefined
          ? giveUp(result, Cause.fail(summarize(result)))
          : Effect.orElseSucceed(giveUp(result, Cause.fail(response)), () => ({ response, failure }))
      }),
      Effect.flatMap((relayed) => relayed ? Effect.asVoid(Deferred.succeed(answer, relayed)) : Effect.void),
      Effect.tapErrorCause((cause) => Deferred.failCause(answer, cause)),
      Effect.exit
    )

    return yield* Effect.uninterruptibleMask((restore) =>
      Effect.flatMap(Effect.forkDaemon(Effect.interruptible(call)), (fiber) =>
        restore(Deferred.await(answer)).pipe(
          Effect.onInterrupt(() => Fiber.interrupt(fiber)),
          Effect.map((head) => {
            if ("response" in head) return head
            const pull = Effect.map(body.take, (pieces) => pieces && concat(pieces))
            const response = new PulledResponse(shown, head, { pull, close: Effect.asVoid(Fiber.interrupt(fiber)) })
            dropped.register(response, fiber)
            // The body ends as the call does, unless a reader interrupts it first.
            fiber.addObserver((exit) => body.end(Exit.getOrElse(exit, () => Exit.fail(closed(guards.name)))))
            return { response }
          })
        ))
    )
  })
