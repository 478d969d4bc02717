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
import type { Failure, Usage } from "../../failure/Failure.js"
import { cutStream, faultInStop } from "../../failure/reply.js"
import type { AttemptContext } from "../../policy/engine/AttemptContext.js"
import * as check from "../../util/check.js"
import { at } from "../../util/read.js"
import { amount, tokens } from "../../wire/reply.js"
import { endingOf } from "../../wire/stops.js"
import { awaiting, outsideFiber } from "./bridge.js"
import { Session, type SessionOptions } from "./Session.js"

/**
 * A language model of AI SDK 5 or 6.
 *
 * @since 0.2.0
 * @category models
 */
export type Model = LanguageModelV3 | LanguageModelV2

export type Finish = Extract<StreamPart, { type: "finish" }>

export const checkModel = (option: string, model: Model): Model =>
  ["v2", "v3"].includes(at(model, "specificationVersion") as string) && typeof model.doGenerate === "function"
    ? model
    : check.reject(
      option,
      "a language model of AI SDK 5 or 6, such as openai(\"gpt-5\")",
      at(model, "specificationVersion") ?? typeof model
    )

/** AI SDK 5 has a bare finish reason and flat counts. */
const upgraded = <A extends Pick<Result, "finishReason" | "usage">>(ending: A): A => {
  const reason: unknown = ending.finishReason
  if (typeof reason !== "string") return ending
  const count = (name: string) => at(ending.usage, name) as number | undefined
  return {
    ...ending,
    finishReason: reason === "unknown" ? { unified: "other", raw: undefined } : { unified: reason, raw: reason },
    usage: {
      inputTokens: { total: count("inputTokens"), cacheRead: count("cachedInputTokens") },
      outputTokens: { total: count("outputTokens"), reasoning: count("reasoningTokens") }
    }
  }
}

export const usageOf = ({ usage: { inputTokens, outputTokens } }: Pick<Result, "usage">): Usage | undefined =>
  tokens({
    input: amount(inputTokens.total),
    output: amount(outputTokens.total),
    cacheRead: amount(inputTokens.cacheRead),
    cacheWrite: amount(inputTokens.cacheWrite),
    reasoning: amount(outputTokens.reasoning)
  })

/** The vendor's own word says more where we know it. The SDK takes a paused turn, for one, for a clean stop. */
export const stopOf = ({ finishReason: { raw, unified } }: Pick<Result, "finishReason">): string | undefined =>
  unified === "other" || raw === "pause_turn" ||
    (unified !== "tool-calls" && endingOf(raw) !== "Stop" && faultInStop(raw))
    ? raw
    : unified

export const isContent = (part: StreamPart): boolean =>
  "delta" in part
    ? part.delta !== ""
    : ["tool-call", "tool-result", "tool-approval-request", "file", "source"].includes(part.type)

export interface Calling {
  readonly model: Model
  readonly options: CallOptions
  readonly attempt: AttemptContext
  readonly classifying: Classify.Options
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

export const generate = (
  calling: Calling
): Effect.Effect<Result & { readonly requestId?: string | undefined }, Failure> =>
  within(calling, (model, options, session) =>
    Effect.map(awaiting(() => model.doGenerate(options)), (result) => {
      calling.attempt.pauseTimeouts()
      return { ...upgraded(result), ...session && { requestId: session.requestId } }
    }))

export interface Streamed {
  readonly finish: Finish
  readonly requestId: string | undefined
}

/** Hands `onPart` every part but errors and the finish. `onOpen` gets what the model says of its response. */
export const stream = (
  calling: Calling,
  onPart: (part: StreamPart) => Effect.Effect<unknown, Failure>,
  onOpen?: (result: Omit<Awaited<ReturnType<LanguageModelV3["doStream"]>>, "stream">) => void
): Effect.Effect<Streamed, Failure> =>
  within(calling, (model, options, session) =>
    Effect.gen(function*() {
      const { attempt, classifying } = calling
      const { stream: parts, ...rest } = yield* awaiting(() => model.doStream(options))
      const reader = yield* awaiting(async () => parts.getReader())
      attempt.onEnd(() => outsideFiber(() => void reader.cancel().catch(() => {})))
      onOpen?.(rest)
      if (!session?.isStreaming) attempt.expectContent()
      let finish: Finish | undefined
      while (finish === undefined) {
        const { done, value: part } = yield* awaiting(() => reader.read())
        if (done) break
        if (part.type === "error") return yield* Effect.fail(part.error)
        if (part.type === "finish") finish = upgraded(part)
        else if (session?.isStreaming || !isContent(part)) yield* onPart(part)
        else {
          attempt.pauseTimeouts()
          yield* onPart(part)
          attempt.expect("idle")
        }
      }
      attempt.pauseTimeouts()
      // A model makes up a finish part for a stream that just stopped, with no reason of the vendor's.
      const isCut = finish === undefined || (finish.finishReason.unified === "other" && !finish.finishReason.raw)
      if (isCut || session?.failure !== undefined) return yield* Effect.fail(describe(cutStream, classifying))
      return { finish: finish!, requestId: session?.requestId }
    }))
