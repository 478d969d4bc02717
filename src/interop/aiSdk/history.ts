/**
 * The rules of `dialects/history.ts` for a conversation in the AI SDK's own form. The SDK hands a part's metadata back
 * with the next call, so that is where its origin is noted.
 */
import type {
  LanguageModelV3Content as Content,
  LanguageModelV3Message as SdkMessage,
  LanguageModelV3Prompt as Prompt,
  LanguageModelV3StreamPart as StreamPart
} from "@ai-sdk/provider"
import { CallNames, isBlank, nothing } from "../../llm/dialects/history.js"
import { at } from "../../util/read.js"
import { type Vendor, vendorIn } from "./vendor.js"

type PartOf<Role> = Extract<SdkMessage, { role: Role }>["content"][number]
export type AssistantPart = PartOf<"assistant">

/** A later part of a block replaces the block's metadata, so each that has some is marked. */
export const withOrigin = <Part extends Content | StreamPart>(part: Part, origin: string): Part => {
  const metadata = at(part, "providerMetadata") as object | undefined
  const isMarked = metadata === undefined
    ? ["reasoning", "reasoning-start", "tool-call"].includes(part.type)
    : /^(?:text|reasoning|tool-call)/.test(part.type)
  return isMarked ? { ...part, providerMetadata: { ...metadata, resilience: { origin } } } : part
}

/** A part with no mark came from outside the chain. It is foreign only if another vendor has signed it. */
const sourceOf = (
  { providerOptions = {} }: AssistantPart,
  origin: string,
  vendor: Vendor | undefined
): "Own" | "Foreign" | "Unknown" => {
  const marked = providerOptions.resilience?.origin
  if (marked !== undefined) return marked === origin ? "Own" : "Foreign"
  const signers = Object.keys(providerOptions).flatMap((key) => vendorIn(key) ?? [])
  return vendor !== undefined && signers.length > 0 && !signers.includes(vendor) ? "Foreign" : "Unknown"
}

const isSaid = (part: { readonly type: string; readonly text?: string }): boolean =>
  part.type !== "text" || !isBlank(part.text!)

export const adaptPrompt = (prompt: Prompt, origin: string, vendor: Vendor | undefined): Prompt => {
  const names = new CallNames()
  /** The calls of another vendor's own tools, which no one else knows. */
  const dropped = new Set<string>()

  const adaptResult = (part: Extract<PartOf<"tool">, { type: "tool-result" }>): typeof part | [] => {
    if (dropped.has(part.toolCallId)) return []
    const { output } = part
    const isEmpty = (output.type === "text" || output.type === "error-text") && isBlank(output.value)
    return { ...part, toolCallId: names.of(part.toolCallId), output: isEmpty ? { ...output, value: nothing } : output }
  }

  const adaptPart = (part: AssistantPart): AssistantPart | [] => {
    if (part.type === "tool-result") return adaptResult(part)
    const source = sourceOf(part, origin, vendor)
    const { providerOptions: _, ...unsigned } = part
    const kept = source === "Foreign" ? unsigned as AssistantPart : part
    if (kept.type === "reasoning") return source === "Foreign" ? [] : kept
    if (kept.type !== "tool-call") return isSaid(kept) ? kept : []
    if (kept.providerExecuted && source === "Foreign") return (dropped.add(kept.toolCallId), [])
    const keepsId = source === "Own" || (source === "Unknown" && /^[\w-]{1,40}$/.test(kept.toolCallId))
    return { ...kept, toolCallId: names.give(kept.toolCallId, keepsId) }
  }

  return prompt.flatMap((message): SdkMessage | [] => {
    switch (message.role) {
      case "system":
        return isBlank(message.content) ? [] : message
      case "user": {
        const content = message.content.filter(isSaid)
        return { ...message, content: content.length === 0 ? [{ type: "text", text: nothing }] : content }
      }
      case "tool": {
        const content = message.content.flatMap((part): PartOf<"tool"> | [] =>
          part.type === "tool-result" ? adaptResult(part) : part
        )
        return content.length === 0 ? [] : { ...message, content }
      }
      case "assistant": {
        const content = message.content.flatMap(adaptPart)
        return content.every(({ type }) => type === "reasoning") ? [] : { ...message, content }
      }
    }
  })
}

export const mapParts = (prompt: Prompt, change: (part: AssistantPart) => AssistantPart | []): Prompt =>
  prompt.flatMap((message): Prompt => {
    if (message.role !== "assistant") return [message]
    const content = message.content.flatMap(change)
    return content.length === 0 ? [] : [{ ...message, content }]
  })

export const withInstruction = ([first, ...rest]: Prompt, words: string): Prompt =>
  first?.role === "system"
    ? [{ ...first, content: `${first.content}\n\n${words}` }, ...rest]
    : [{ role: "system", content: words }, ...first === undefined ? [] : [first], ...rest]

export const withoutUserAfterTool = (prompt: Prompt): Prompt =>
  prompt.flatMap((message, index): Prompt =>
    message.role === "user" && prompt[index - 1]?.role === "tool"
      ? [{ role: "assistant", content: [{ type: "text", text: "Done." }] }, message]
      : [message]
  )

export const withoutSystemRole = (prompt: Prompt): Prompt => {
  const turns: Prompt = []
  for (const given of prompt) {
    const last = turns.at(-1)
    const message: SdkMessage = given.role === "system"
      ? { role: "user", content: [{ type: "text", text: given.content }] }
      : given
    if (message.role !== "user" || last?.role !== "user") turns.push(message)
    else turns[turns.length - 1] = { ...message, content: [...last.content, ...message.content] }
  }
  return turns
}

/** Whether a tool loop is under way that began with no reasoning. Claude's manual thinking refuses to go on with it. */
export const entersMidLoop = (prompt: Prompt): boolean => {
  const end = prompt.findLastIndex(({ role }) => role === "assistant")
  if (prompt[end + 1]?.role !== "tool") return false
  const start = prompt.findLastIndex(({ role }, index) =>
    index < end && role === "user" && prompt[index - 1]?.role !== "tool"
  )
  const first = prompt.find(({ role }, index) => index > start && role === "assistant")
  return !(first!.content as ReadonlyArray<AssistantPart>).some(({ type }) => type === "reasoning")
}
