/** One model's part in one call of `createModel`: its requests, the checks of their replies, and its corrections. */
import type {
  LanguageModelV3CallOptions as CallOptions,
  LanguageModelV3GenerateResult as Result,
  LanguageModelV3StreamPart as StreamPart,
  LanguageModelV3StreamResult as StreamResult
} from "@ai-sdk/provider"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type * as Classify from "../../failure/Classify.js"
import { describe, type Finding } from "../../failure/describe.js"
import type { Failure } from "../../failure/Failure.js"
import { faultInStop, streamFailure } from "../../failure/reply.js"
import { defaultMaxBodyBytes } from "../../http/exchange.js"
import { withoutPrompt } from "../../llm/chain/privacy.js"
import { Corrector, digestOf, type Lessons } from "../../llm/corrections/Corrector.js"
import { reportChanges } from "../../llm/corrections/report.js"
import type { Message } from "../../llm/Message.js"
import { extract } from "../../llm/output/extract.js"
import { estimateUsage, tokensIn } from "../../llm/providers/sample.js"
import type { Dependency } from "../../policy/build.js"
import type { Target } from "../../policy/engine/target.js"
import { monotonicNow } from "../../runtime/Timers.js"
import { at } from "../../util/read.js"
import { TextBuffer } from "../../util/TextBuffer.js"
import { Held } from "../../wire/Held.js"
import { parseBounded } from "../../wire/json.js"
import { type Calling, type Finish, generate, isContent, type Model, stopOf, stream, usageOf } from "./callModel.js"
import { prepareCall, schemaOf } from "./prepare.js"

export interface Member {
  readonly model: Model
  readonly settings: Dependency
  readonly lessons: Lessons
}

export interface Answer<A> {
  readonly result: A
  readonly model: string
  readonly changes: ReadonlyArray<string>
}

/** Gets one answer. `asked` is the call before any correction. */
export type Take<A> = (calling: Calling, asked: CallOptions) => Effect.Effect<A, Failure>

const textsOf = ({ prompt }: CallOptions): Array<string> =>
  prompt.flatMap(({ content }) =>
    typeof content === "string"
      ? content
      : content.map((part) =>
        "text" in part ? part.text : JSON.stringify(at(part, "output") ?? at(part, "input")) ?? ""
      )
  )

const inputTokensOf = (asked: CallOptions): number =>
  tokensIn(textsOf(asked).reduce((sum, { length }) => sum + length, 0))

/** The caller reads the finish reason for itself, so only a reply that is of no use to it fails. */
const faultIn = (
  ending: Pick<Result, "finishReason">,
  types: ReadonlySet<string>,
  asked: CallOptions
): Finding | undefined => {
  const stop = stopOf(ending)
  const fault = faultInStop(stop)
  if (fault !== undefined) {
    return ["ContentPolicy", "Truncated", "ContextOverflow"].includes(fault.reason) ? undefined : fault
  }
  if ((asked.toolChoice?.type === "required" || asked.toolChoice?.type === "tool") && !types.has("tool-call")) {
    return { reason: "BadToolCall", detail: "The reply should call a tool and does not" }
  }
  const isEmpty = [...types].every((type) => type.startsWith("reasoning"))
  return isEmpty && asked.prompt.at(-1)?.role !== "tool" && stop !== "pause_turn"
    ? { reason: "EmptyOutput", code: stop, detail: "The reply has no text and no tool call" }
    : undefined
}

export const sampleOf: Take<Result> = (calling, asked) =>
  Effect.flatMap(generate(calling), (result) => {
    const { content, finishReason } = result
    calling.attempt.usage = usageOf(result)
    const types = new Set(
      content.filter((part) => part.type !== "text" || part.text.trim() !== "").map(({ type }) => type)
    )
    const fault = faultIn(result, types, asked)
    if (fault !== undefined) return Effect.fail(describe(fault, calling.classifying))
    if (asked.responseFormat?.type !== "json" || finishReason.unified !== "stop" || types.has("tool-call")) {
      return Effect.succeed(result)
    }
    // The SDK parses the text as it is, so it gets the one JSON value without fences or prose.
    const written = content.map((part) => part.type === "text" ? part.text : "").join("")
    const { broken, values } = extract(written)
    if (values.length !== 1 || broken.length > 0) {
      const detail = "The reply is not one JSON value"
      return Effect.fail(describe({ reason: "MalformedOutput", detail }, calling.classifying))
    }
    if (Either.isRight(parseBounded(written))) return Effect.succeed(result)
    const text = { type: "text", text: JSON.stringify(values[0]) } as const
    return Effect.succeed({ ...result, content: [...content.filter(({ type }) => type !== "text"), text] })
  })

/** Where the parts of the attempt that wins go. */
export interface Outlet {
  readonly open: (result: Omit<StreamResult, "stream">) => void
  readonly write: (parts: ReadonlyArray<StreamPart>) => Effect.Effect<void>
  /** The text that the reader holds. */
  text: TextBuffer | undefined
}

/** Holds a stream's parts back until its first content, so that a fault before then can be retried unseen. */
export const streamOf = (outlet: Outlet): Take<Finish> => (calling, asked) => {
  const { attempt, classifying } = calling
  const [held, text, types] = [new Held(), new TextBuffer(), new Set<string>()]
  const waiting: Array<StreamPart> = []
  let opened: Omit<StreamResult, "stream"> = {}
  let input: number | undefined
  const commit = (): Effect.Effect<void> => {
    if (!attempt.commit({ delivered: true })) return Effect.interrupt
    outlet.text = text
    outlet.open(opened)
    return outlet.write(waiting.splice(0))
  }
  const onPart = (part: StreamPart): Effect.Effect<void, Failure> => {
    if (part.type === "text-delta") held.append(text, part.delta)
    if (attempt.committedAt === undefined) waiting.push(held.keep(part))
    const fault = held.faultPast(defaultMaxBodyBytes)
    if (fault !== undefined) return Effect.fail(streamFailure(fault, { status: 200 }, classifying))
    const counts = isContent(part) && !("delta" in part && part.delta.trim() === "")
    if (counts) {
      types.add(part.type)
      attempt.usage = estimateUsage(undefined, () => input ??= inputTokensOf(asked), held.written)
    }
    return attempt.committedAt !== undefined ? outlet.write([part]) : counts ? commit() : Effect.void
  }
  return Effect.flatMap(stream(calling, onPart, (result) => opened = result), ({ finish }) => {
    attempt.usage = usageOf(finish) ?? attempt.usage
    const fault = faultIn(finish, types, asked)
    if (fault !== undefined) return Effect.fail(describe(fault, classifying))
    return Effect.as(attempt.committedAt === undefined ? commit() : Effect.void, finish)
  })
}

export interface CallContext<A> {
  readonly asked: CallOptions
  readonly take: Take<A>
  readonly rules: Classify.Options["rules"]
  readonly exposeContent: boolean | undefined
}

export const targetOf = <A>(
  { lessons, model, settings }: Member,
  { asked, exposeContent, rules, take }: CallContext<A>
): Target<Answer<A>, Failure, never> => {
  const corrector = new Corrector(lessons, asked.providerOptions === undefined ? "" : digestOf(asked.providerOptions))
  const hide = (failure: Failure): Failure =>
    withoutPrompt(failure, textsOf(asked).map((content): Message => ({ role: "user", content })))
  return {
    settings,
    phased: true,
    tokens: () => inputTokensOf(asked) + (asked.maxOutputTokens ?? 0),
    run: (attempt) => {
      const { changes, payload: options } = prepareCall(asked, corrector.begin(attempt.startedAt))
      const classifying = { provider: settings.name, rules, request: asked.prompt }
      return reportChanges(take({ model, options, attempt, classifying }, asked), changes, {
        settings,
        tenant: undefined,
        attempt
      }).pipe(
        Effect.mapBoth({
          onFailure: (failure) => exposeContent ? failure : hide(failure),
          onSuccess: (result) => ({ result, model: model.modelId, changes })
        })
      )
    },
    correct: (failure, { canRetry }) =>
      Effect.map(monotonicNow, (now) => {
        const prepare = (corrections: Parameters<typeof prepareCall>[1]) => prepareCall(asked, corrections)
        const outcome = corrector.correct({ failure: hide(failure), schema: schemaOf(asked), prepare, now })
        return outcome === "Corrected" && !canRetry ? "MoveOn" : outcome
      })
  }
}
