/** Reads an AI SDK model's result by our own rules, where the SDK's would let a wrong answer pass. */
import type {
  LanguageModelV3Content as Content,
  LanguageModelV3FinishReason as FinishReason,
  LanguageModelV3GenerateResult as Result,
  LanguageModelV3StreamPart as StreamPart
} from "@ai-sdk/provider"
import type { Usage } from "../../failure/Failure.js"
import { faultInStop } from "../../failure/reply.js"
import type { Changed } from "../../llm/providers/backend.js"
import { at } from "../../util/read.js"
import { amount, string, tokens } from "../../wire/reply.js"
import { type Ending, endingOf, isClean } from "../../wire/stops.js"

export type Finish = Extract<StreamPart, { type: "finish" }>

/** AI SDK 5 has a bare finish reason and flat counts. */
export const upgraded = <A extends Pick<Result, "finishReason" | "usage">>(ending: A): A => {
  const reason: unknown = ending.finishReason
  if (typeof reason !== "string") return ending
  const count = (name: string) => at(ending.usage, name) as number | undefined
  return {
    ...ending,
    finishReason: { unified: reason === "unknown" ? "other" : reason, raw: reason === "other" ? reason : undefined },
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

/**
 * Why a model stopped. `read` is what our own reader found in the vendor's JSON, if it knows the dialect. The SDK takes
 * a paused turn, or a response that was cancelled, for a clean stop.
 */
export const stopOf = ({ raw, unified }: FinishReason, read: string | undefined): string | undefined => {
  if (!isClean(read)) return read
  const saysMore = unified === "other" || raw === "pause_turn" || (unified !== "tool-calls" && faultInStop(raw))
  return saysMore ? raw : unified
}

const unifiedReasons: Partial<Record<Ending, FinishReason["unified"]>> = {
  Stop: "stop",
  ToolCalls: "tool-calls",
  Length: "length",
  ContextFull: "length",
  Filtered: "content-filter"
}

export const finishReasonOf = (stop: string | undefined): FinishReason => ({
  unified: unifiedReasons[endingOf(stop)] ?? "other",
  raw: stop
})

/** The last part of a stream whose model wrote none. Its counts are not known. */
export const finishWith = (stop: string): Finish => ({
  type: "finish",
  finishReason: finishReasonOf(stop),
  usage: {
    inputTokens: { total: undefined, noCache: undefined, cacheRead: undefined, cacheWrite: undefined },
    outputTokens: { total: undefined, text: undefined, reasoning: undefined }
  }
})

/** Commentary is what a model says on its way to the answer. It counts as reasoning, and goes back as text. */
export const isCommentary = (metadata: object | undefined): boolean =>
  metadata !== undefined && Object.values(metadata).some((own) => at(own, "phase") === "commentary")

export const withoutCommentary = (part: Content): Content =>
  part.type === "text" && isCommentary(part.providerMetadata) ? { ...part, type: "reasoning" } : part

/** Does the same for one stream, in which only the start of a block says what it is. */
export const commentaryFilter = (): (part: StreamPart) => StreamPart => {
  const ids = new Set<string>()
  return (part) => {
    if (part.type === "text-start" && isCommentary(part.providerMetadata)) ids.add(part.id)
    return ids.size > 0 && part.type.startsWith("text-") && "id" in part && ids.has(part.id!)
      ? { ...part, type: part.type.replace("text", "reasoning") } as StreamPart
      : part
  }
}

const settings = ["maxOutputTokens", "temperature", "topP", "topK", "seed", "presencePenalty", "frequencyPenalty"]

/** A model drops or lowers a setting that it cannot send, and says so only in a warning. */
export const changedIn = (warnings: Result["warnings"] = []): Changed | undefined => {
  const changes = warnings.flatMap((warning) => {
    const setting = string(at(warning, "feature") ?? at(warning, "setting"))
    if (!warning.type.startsWith("unsupported") || !settings.includes(setting)) return []
    if (setting === "maxOutputTokens") return "maxTokens was lowered"
    return `${setting} was ${/clamp/i.test(string(at(warning, "details"))) ? "lowered" : "left out"}`
  })
  return changes.length === 0 ? undefined : { changes, isLimitLowered: changes.includes("maxTokens was lowered") }
}
