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

/** The share that each try keeps. An error need not say how far over it is, and a call has few attempts. */
const shares = [1 / 2, 1 / 4, 1 / 16]

/** The share of a request that fits, by the error's own counts of tokens. */
const statedShare = ({ message }: Failure): number => {
  const counts = Array.from(
    message.matchAll(/(\d[\d,]{2,})\)? ?(?:tokens|maximum)/g),
    ([, digits]) => Number(digits!.replaceAll(",", ""))
  )
  const [used, allowed] = [...new Set(counts)].sort((a, b) => b - a)
  return used === undefined || allowed === undefined ? 1 : margin * allowed / used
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

/** By provider, the fewest tokens at which a conversation has overflowed. */
type Overflows = Map<string | undefined, number>

/** Kept under the message that then ended the conversation, so that its later turns find them, and no other does. */
const overflows = globalValue("effect-resilience/overflows", () => new WeakMap<Message, Overflows>())

interface Fitting {
  readonly tries: number
  readonly overflows: Overflows
}

const fitted = globalValue("effect-resilience/fittedHistories", () => new WeakMap<object, Fitting>())

const beginFitting = (messages: ReadonlyArray<Message>): Fitting => {
  const earlier = messages.findLast((message) => overflows.has(message))
  const known: Overflows = new Map(earlier && overflows.get(earlier))
  overflows.set(messages.at(-1)!, known)
  return { tries: 0, overflows: known }
}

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
    const size = tokensOf(before)
    const { overflows, tries } = fitted.get(before) ?? beginFitting(before)
    const tooLong = Math.min(size, overflows.get(failure.provider) ?? size)
    overflows.set(failure.provider, tooLong)
    const aim = Math.min(size * statedShare(failure), tooLong * (shares[tries] ?? shares.at(-1)!))
    const fewer = dropOldest(before, aim)
    // Dropping turns may be enough, so a result is cut only once that has been tried.
    const messages = fewer.length < before.length && tokensOf(fewer) < margin * tooLong
      ? fewer
      : clipResults(fewer, aim)
    if (tokensOf(messages) >= size) return Option.none()
    // Thinking is signed over the turns before it, and is refused once they have changed.
    const unbound = messages.map((message): Message =>
      message.role === "assistant" && typeof message.content !== "string"
        ? { ...message, content: message.content.map(withoutBoundThinking) }
        : message
    )
    fitted.set(unbound, { tries: tries + 1, overflows })
    return Option.some({ ...request, messages: unbound })
  })
