/** Turns a reply, as `wire` read it, into a sample or a failure. */
import * as Either from "effect/Either"
import { amend } from "../../failure/amend.js"
import { describe, type Options } from "../../failure/describe.js"
import type { Failure, Usage } from "../../failure/Failure.js"
import { scrubLabel } from "../../failure/redact.js"
import { faultInStop } from "../../failure/reply.js"
import { noUsage } from "../../failure/usage.js"
import { maxParsedBytes, parseBounded, parsedBytes, repeatsKey } from "../../wire/json.js"
import type * as Wire from "../../wire/reply.js"
import { endingOf } from "../../wire/stops.js"
import type { Sample, SamplePart } from "./backend.js"

/** A tool with no parameters may be called with no arguments at all. */
const inputOf = (input: unknown): Either.Either<unknown, string> => {
  if (typeof input !== "string") return Either.right(input ?? {})
  const parsed = input.trim() === "" ? Either.right({}) : parseBounded(input)
  return Either.isRight(parsed) && repeatsKey(input, parsed.right) ? Either.left("gives a key twice") : parsed
}

const toParts = (parts: ReadonlyArray<Wire.Part>, origin: string): Array<SamplePart> => {
  let room = maxParsedBytes
  return parts.flatMap((part): Array<SamplePart> => {
    const { signed } = part
    if (part._tag === "Text" && signed === undefined) return [{ _tag: "Text", text: part.text }]
    const signature = { origin, ...signed !== undefined && { signed } }
    switch (part._tag) {
      case "Text":
        return [{ _tag: "Text", text: part.text, ...signature }]
      case "Reasoning":
        return [{ _tag: "Reasoning", text: part.text, ...signature }]
      // The work of the vendor's own tools is kept like reasoning: it goes back to its origin, and nowhere else.
      case "Other":
        return signed === undefined ? [] : [{ _tag: "Reasoning", text: "", ...signature }]
      case "ToolCall": {
        room -= typeof part.input === "string" ? parsedBytes(part.input) : 0
        const input = room < 0 ? undefined : inputOf(part.input)
        return input === undefined || Either.isLeft(input)
          ? [{ _tag: "BrokenCall", name: part.name }]
          : [{ _tag: "ToolCall", id: part.id, name: part.name, input: input.right, ...signature }]
      }
    }
  })
}

/** Four characters to a token is the usual rule of thumb. */
export const tokensIn = (chars: number): number => Math.ceil(chars / 4)

/** Completes what a provider has counted so far from the length of what it has written. */
export const estimateUsage = (counted: Usage | undefined, input: () => number, writtenChars: number): Usage => {
  const inputTokens = counted?.inputTokens || input()
  const outputTokens = Math.max(counted?.outputTokens ?? 0, tokensIn(writtenChars))
  return { ...noUsage, ...counted, inputTokens, outputTokens, totalTokens: inputTokens + outputTokens, estimated: true }
}

export const writtenIn = ({ parts }: Pick<Wire.Reply, "parts">): number =>
  parts.reduce(
    (sum, part) => sum + ("text" in part ? part.text : "input" in part ? JSON.stringify(part.input) ?? "" : "").length,
    0
  )

const finishReasons = { Stop: "stop", ToolCalls: "toolCalls", Length: "length" } as const

/** What is wrong with the way that a model stopped, for a caller who wants a whole answer. */
export const stopFailure = (
  { parts, stop }: Pick<Wire.Reply, "parts" | "stop">,
  where: { readonly status?: number | undefined; readonly requestId?: string | undefined },
  options: Options
): Failure | undefined => {
  const ending = endingOf(stop)
  if (ending in finishReasons) return undefined
  const cut = { ...where, reason: "Truncated", code: stop } as const
  const partial = parts.map((part) => part._tag === "Text" ? part.text : "").join("")
  if (ending === "Unfinished") {
    const detail = "The model stopped before it had finished"
    const failure = describe({ ...cut, detail, advice: "Sample again." }, options)
    return partial === "" ? failure : amend(failure, { partial })
  }
  if (ending !== "ContextFull" || partial.trim() === "") return describe({ ...faultInStop(stop)!, ...where }, options)
  const advice = "Shorten the prompt, or use a model with a larger window."
  // Another sample would run into the same window.
  const failure = describe(
    { ...cut, detail: "The answer filled the context window", advice, shouldRetry: false },
    options
  )
  return amend(failure, { partial })
}

/** Give it a reply in which `stopFailure` found nothing. */
export const toSample = (
  { id, model, parts, stop }: Wire.Reply,
  known: { readonly origin: string; readonly usage: Usage; readonly requestId: string | undefined },
  { secrets }: Options
): Sample => ({
  parts: toParts(parts, known.origin),
  finishReason: finishReasons[endingOf(stop) as keyof typeof finishReasons],
  usage: known.usage,
  model: scrubLabel(model, secrets),
  responseId: scrubLabel(id, secrets),
  requestId: scrubLabel(known.requestId, secrets)
})
