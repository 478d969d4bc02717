/** Shortens a conversation that a model has found too long. */
import * as Effect from "effect/Effect"
import { globalValue } from "effect/GlobalValue"
import * as Option from "effect/Option"
import type { Failure } from "../../failure/Failure.js"
import { withoutBoundThinking } from "../dialects/history.js"
import type { Message } from "../Message.js"
import type { Request } from "../providers/request.js"
import { estimateInput } from "./estimate.js"

/** Tokens are only estimated here, so the aim is below the share that the provider's figures give. */
const margin = 0.8

/** A tool's result is never cut shorter than this. */
const leastResultChars = 200

/** The share of a request to keep: a half, or less if the error's own counts of tokens call for it. */
const shareToKeep = ({ message }: Failure): number => {
  const counts = Array.from(
    message.matchAll(/(\d[\d,]{2,})\)? ?(?:tokens|maximum)/g),
    ([, digits]) => Number(digits!.replaceAll(",", ""))
  )
  const [used, allowed] = [...new Set(counts)].sort((a, b) => b - a)
  return used === undefined || allowed === undefined ? 0.5 : Math.min(0.5, margin * allowed / used)
}

const tokensOf = (messages: ReadonlyArray<Message>): number => estimateInput({ messages, tools: [] })

/** Splits a conversation where it can be cut: a turn that calls tools stays with all that follows up to its last result. */
const blocksOf = (messages: ReadonlyArray<Message>): Array<Array<Message>> => {
  const blocks: Array<Array<Message>> = []
  const unanswered = new Set<string>()
  for (const message of messages) {
    const joins = message.role === "tool" || (unanswered.size > 0 && message.role !== "assistant")
    if (joins && blocks.length > 0) blocks.at(-1)!.push(message)
    else blocks.push([message])
    if (message.role === "tool") unanswered.delete(message.id)
    if (message.role !== "assistant") continue
    unanswered.clear()
    for (const part of typeof message.content === "string" ? [] : message.content) {
      if (part._tag === "ToolCall") unanswered.add(part.id)
    }
  }
  return blocks
}

/** Drops the oldest turns. The system prompts, the user's last turn and the latest exchange stay. */
const dropOldest = (messages: ReadonlyArray<Message>, aim: number): Array<Message> => {
  const blocks = blocksOf(messages)
  const question = blocks.findLastIndex(([first]) => first!.role === "user")
  let left = tokensOf(messages)
  let isDropping = true
  return blocks.flatMap((block, index) => {
    const { role } = block[0]!
    if (role === "system") return block
    // What remains must begin with a turn of the user's.
    isDropping &&= left > aim || (index < question && role !== "user")
    if (!isDropping || index === question || index === blocks.length - 1) return block
    left -= tokensOf(block)
    return block.filter((message) => message.role === "system")
  })
}

/** Cuts the ends off the tools' results, when there is no turn left to drop. */
const clipResults = (messages: ReadonlyArray<Message>, aim: number): ReadonlyArray<Message> => {
  const excess = tokensOf(messages) - aim
  if (excess <= 0) return messages
  const share = 1 - excess / Math.max(1, tokensOf(messages.filter(({ role }) => role === "tool")))
  return messages.map((message) => {
    if (message.role !== "tool") return message
    const kept = message.content.slice(0, Math.max(leastResultChars, Math.floor(message.content.length * share)))
    const content = `${kept}\n[The rest of this result was cut to fit the context.]`
    return content.length < message.content.length ? { ...message, content } : message
  })
}

const fitted = globalValue("effect-resilience/fittedHistories", () => new WeakSet<object>())

/** Whether `fitContext` made this request. If that overflows too, it can be shortened further. */
export const isFitted = ({ messages }: Request): boolean => fitted.has(messages)

/**
 * A `correct` for a chain, which shortens the history after a `ContextOverflow`. It drops the oldest turns, keeps the
 * system prompt and the user's last turn, and never parts a tool call from its result. The result has `trimmed: true`.
 *
 * @example
 * Llm.fallback(providers, { correct: Llm.fitContext })
 *
 * @since 0.2.0
 * @category corrections
 */
export const fitContext = (failure: Failure, request: Request): Effect.Effect<Option.Option<Request>> =>
  Effect.sync(() => {
    if (failure.reason !== "ContextOverflow") return Option.none()
    const before = request.messages
    const aim = tokensOf(before) * shareToKeep(failure)
    const fewer = dropOldest(before, aim)
    // Dropping turns may be enough, so a result is cut only once that has been tried.
    const messages = fewer.length < before.length && tokensOf(fewer) < margin * tokensOf(before)
      ? fewer
      : clipResults(fewer, aim)
    if (tokensOf(messages) >= tokensOf(before)) return Option.none()
    // Thinking is signed over the turns before it, and is refused once they have changed.
    const unbound = messages.map((message): Message =>
      message.role === "assistant" && typeof message.content !== "string"
        ? { ...message, content: message.content.map(withoutBoundThinking) }
        : message
    )
    fitted.add(unbound)
    return Option.some({ ...request, messages: unbound })
  })
