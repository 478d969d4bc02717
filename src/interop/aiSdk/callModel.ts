/** One request to an AI SDK model, under an attempt's timeouts, with a check that its stream was not cut. */
import type {
  LanguageModelV2,
  LanguageModelV3,
  LanguageModelV3CallOptions as CallOptions,
  LanguageModelV3GenerateResult as Result,
  LanguageModelV3StreamPart as StreamPart
} from "@ai-sdk/provider"
import * as Effect from "effect/Effect"
import * as Classify from "../../failure/Classify.js"
import { describe } from "../../failure/describe.js"
import type { Failure } from "../../failure/Failure.js"
import { cutStream, streamFailure } from "../../failure/reply.js"
import { defaultMaxBodyBytes } from "../../http/exchange.js"
import type { Changed } from "../../llm/providers/backend.js"
import { estimateUsage } from "../../llm/providers/sample.js"
import type { AttemptContext } from "../../policy/engine/AttemptContext.js"
import * as check from "../../util/check.js"
import { at, isObject } from "../../util/read.js"
import { readReply } from "../../wire/dialects.js"
import { Held } from "../../wire/Held.js"
import { StreamReader } from "../../wire/StreamReader.js"
import { awaiting, outsideFiber } from "./bridge.js"
import { changedIn, commentaryFilter, type Finish, finishWith, stopOf, upgraded, withoutCommentary } from "./reading.js"
import { Session, type SessionOptions } from "./Session.js"

/**
 * A language model of AI SDK 5 or 6.
 *
 * @since 0.2.0
 * @category models
 */
export type Model = LanguageModelV3 | LanguageModelV2

export const checkModel = (option: string, model: Model): Model =>
  ["v2", "v3"].includes(at(model, "specificationVersion") as string) && typeof model.doGenerate === "function"
    ? model
    : check.reject(
      option,
      "a language model of AI SDK 5 or 6, such as openai(\"gpt-5\")",
      at(model, "specificationVersion") ?? typeof model
    )

export const isContent = (part: StreamPart): boolean =>
  "delta" in part
    ? part.delta !== ""
    : ["tool-call", "tool-result", "tool-approval-request", "file", "source"].includes(part.type)

export interface Calling {
  readonly model: Model
  readonly options: CallOptions
  readonly attempt: AttemptContext
  readonly classifying: Classify.Options
  /** An estimate, for a stream that ends before its counts come. */
  readonly inputTokens: () => number
  /** Set for a model that was given our `fetch`. */
  readonly http?: Pick<SessionOptions, "client" | "maxBodyBytes"> | undefined
}

/** Runs `use` with a signal that aborts when the attempt ends, beside the session that serves the model's requests. */
const within = <A>(
  { attempt, classifying, http, model, options }: Calling,
  use: (model: LanguageModelV3, options: CallOptions, session: Session | undefined) => Effect.Effect<A, unknown>
): Effect.Effect<A, Failure> =>
  Effect.suspend(() => {
    const aborter = new AbortController()
    const session = http && new Session({ ...http, attempt, classifying }, aborter.signal)
    attempt.onEnd(() => outsideFiber(() => aborter.abort()))
    attempt.expect("firstByte")
    const called = Effect.mapError(
      use(model as LanguageModelV3, { ...options, abortSignal: aborter.signal }, session),
      (error) => session?.failure ?? Classify.error(error, session?.classifying ?? classifying)
    )
    return session === undefined ? called : Effect.raceFirst(called, Effect.interruptible(session.serve))
  })

/** How a request ended. */
export interface Ended<A> {
  /** A whole result, or a stream's finish part. */
  readonly result: A
  /** The vendor's word for why the model stopped, or else the SDK's. */
  readonly stop: string | undefined
  readonly changed: Changed | undefined
  readonly requestId: string | undefined
  /** With the secrets that the request carried, where those are known. */
  readonly classifying: Classify.Options
}

export const generate = (calling: Calling): Effect.Effect<Ended<Result>, Failure> =>
  within(calling, (model, options, session) =>
    Effect.map(awaiting(() => model.doGenerate(options)), (given) => {
      calling.attempt.pauseTimeouts()
      const result = { ...upgraded(given), content: given.content.map(withoutCommentary) }
      const body = result.response?.body
      return {
        result,
        stop: stopOf(result.finishReason, isObject(body) ? readReply(body)?.stop : undefined),
        changed: changedIn(result.warnings),
        requestId: session?.requestId,
        classifying: session?.classifying ?? calling.classifying
      }
    }))

/** The model or its reader may keep any part. A piece's metadata only replaces that of the piece before it. */
const hold = (held: Held, part: StreamPart): void => {
  if (!("delta" in part)) return part.type === "raw" ? undefined : void held.open(held.keep(part))
  held.count(part.delta)
  if (part.delta === "") held.keep(part.providerMetadata)
}

/** Hands `onPart` every part but errors and the finish. `onOpen` gets what the model says of its response. */
export const stream = (
  calling: Calling,
  onPart: (part: StreamPart) => Effect.Effect<unknown, Failure>,
  onOpen?: (result: Omit<Awaited<ReturnType<LanguageModelV3["doStream"]>>, "stream">) => void
): Effect.Effect<Ended<Finish>, Failure> =>
  within(calling, (model, options, session) =>
    Effect.gen(function*() {
      const { attempt, classifying, http, inputTokens } = calling
      const { stream: parts, ...rest } = yield* awaiting(() => model.doStream({ ...options, includeRawChunks: true }))
      const reader = yield* awaiting(async () => parts.getReader())
      attempt.onEnd(() => outsideFiber(() => void reader.cancel().catch(() => {})))
      onOpen?.(rest)
      if (!session?.isStreaming) attempt.expectContent()
      const limit = http?.maxBodyBytes ?? defaultMaxBodyBytes
      const [events, held, retyped] = [new StreamReader({ limit }), new Held(), commentaryFilter()]
      let finish: Finish | undefined
      let changed: Changed | undefined
      while (true) {
        const { done, value } = yield* awaiting(() => reader.read())
        if (done) break
        const part = retyped(value)
        if (part.type === "error") return yield* Effect.fail(part.error)
        if (part.type === "finish") {
          finish = upgraded(part)
          break
        }
        if (part.type === "stream-start") changed = changedIn(part.warnings)
        if (part.type === "raw") {
          events.pushEvent(part.rawValue)
          if (!options.includeRawChunks) continue
        }
        hold(held, part)
        const fault = held.faultPast(limit)
        if (fault !== undefined) return yield* Effect.fail(streamFailure(fault, { status: 200 }, classifying))
        if (held.written > 0) attempt.usage = estimateUsage(undefined, inputTokens, held.written)
        if (session?.isStreaming || !isContent(part)) yield* onPart(part)
        else {
          attempt.pauseTimeouts()
          yield* onPart(part)
          attempt.expect("idle")
        }
      }
      attempt.pauseTimeouts()
      events.end()
      // A model makes up a finish part for a stream that just stopped, or sends none unless the closing event comes.
      if (finish?.finishReason.unified === "other" && !finish.finishReason.raw) finish = undefined
      if (events.done && events.stop !== undefined) finish ??= finishWith(events.stop)
      if (finish === undefined || session?.failure !== undefined) {
        return yield* Effect.fail(describe(cutStream, classifying))
      }
      return {
        result: finish,
        stop: stopOf(finish.finishReason, events.stop),
        changed,
        requestId: session?.requestId,
        classifying: session?.classifying ?? classifying
      }
    }))
