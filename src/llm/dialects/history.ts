/** Makes a conversation acceptable to the provider that gets it next. */
import type * as Message from "../Message.js"
import { inlineText } from "./files.js"

type Messages = ReadonlyArray<Message.Message>
export type AssistantPart = Message.Text | Message.Reasoning | Message.ToolCall

/** Nine letters and digits suit every provider, Mistral included. */
const portableId = (number: number): string => `c${number.toString(36).padStart(8, "0")}`

/** Several vendors refuse a turn with no text. */
export const nothing = "(empty)"

export const isBlank = (text: string): boolean => text.trim() === ""

const hasSubstance = (part: { readonly _tag: string; readonly text?: string }): boolean =>
  part._tag !== "Text" || !isBlank(part.text!)

/** Names foreign and repeated tool calls by their position, so that the names stay the same as a conversation grows. */
export class CallNames {
  private readonly names = new Map<string, string>()
  private readonly taken = new Set<string>()

  give(id: string, mayKeep: boolean): string {
    const { taken } = this
    let name = mayKeep && id !== "" ? id : portableId(taken.size)
    for (let number = taken.size; taken.has(name); number++) name = portableId(number)
    taken.add(name)
    this.names.set(id, name)
    return name
  }

  /** A result keeps to the latest call with its id. */
  of(id: string): string {
    return this.names.get(id) ?? id
  }
}

/** Drops what another endpoint signed and what is blank, and gives tool calls ids that the provider takes. */
export const adapt = (messages: Messages, origin: string): Messages => {
  const names = new CallNames()
  const adaptPart = (part: AssistantPart): AssistantPart | [] => {
    const own = part.origin === origin
    if (part._tag === "Reasoning") return own ? part : []
    const signature = own ? {} : { origin: undefined, signed: undefined }
    if (part._tag === "ToolCall") return { ...part, ...signature, id: names.give(part.id, own) }
    return isBlank(part.text) ? [] : { ...part, ...signature }
  }
  return messages.flatMap((message): Message.Message | [] => {
    const { content, role } = message
    if (role === "tool") {
      return { ...message, id: names.of(message.id), content: isBlank(content) ? nothing : content }
    }
    if (typeof content === "string") {
      return !isBlank(content) ? message : role === "user" ? { role, content: nothing } : []
    }
    if (message.role === "user") {
      const parts = (message.content as Exclude<typeof message.content, string>).map(inlineText).filter(hasSubstance)
      return { role: "user", content: parts.length === 0 ? nothing : parts }
    }
    const parts = (content as ReadonlyArray<AssistantPart>).flatMap(adaptPart)
    // Reasoning that led to nothing is refused too.
    return parts.every(({ _tag }) => _tag === "Reasoning") ? [] : { role: "assistant", content: parts }
  })
}

export const partsOf = ({ content, role }: Message.Message): ReadonlyArray<AssistantPart> =>
  role === "assistant" && typeof content !== "string" ? content : []

const mapParts = (messages: Messages, change: (part: AssistantPart) => AssistantPart): Messages =>
  messages.map((message) =>
    partsOf(message).length === 0 ? message : { role: "assistant", content: partsOf(message).map(change) }
  )

/** Makes every part foreign, so that nothing signed is sent. */
export const withoutSignatures = (messages: Messages): Messages =>
  mapParts(messages, ({ origin: _, signed: __, ...part }) => part)

/**
 * Claude signs its thinking over everything that came before it, so thinking is void once that is edited. This holds
 * behind gateways too. Other vendors' reasoning stays good, and some demand it back.
 */
export const withoutBoundThinking = (part: AssistantPart): AssistantPart =>
  part._tag === "Reasoning" && /"signature":"[^"]|redacted|anthropic-claude/.test(JSON.stringify(part.signed) ?? "")
    ? { _tag: "Reasoning", text: part.text }
    : part

/** Adds to the system prompt. Some servers take only one, and only at the start. */
export const withInstruction = (messages: Messages, instruction: string): Messages => {
  const [first, ...rest] = mapParts(messages, withoutBoundThinking)
  return first?.role === "system"
    ? [{ role: "system", content: `${first.content}\n\n${instruction}` }, ...rest]
    : [{ role: "system", content: instruction }, ...first === undefined ? [] : [first], ...rest]
}

/** Adds words to the last turn. Some servers insist that turns alternate, and refuse a user's turn after a tool's. */
export const withNote = (messages: Messages, note: string): Messages => {
  const last = messages.at(-1)
  if (last?.role !== "user" && last?.role !== "tool") return [...messages, { role: "user", content: note }]
  const noted: Message.Message = typeof last.content === "string"
    ? { ...last, content: `${last.content}\n\n${note}` }
    : { role: "user", content: [...last.content, { _tag: "Text", text: note }] }
  return [...messages.slice(0, -1), noted]
}

/** Puts an assistant's turn between a tool's result and a user's turn. */
export const withoutUserAfterTool = (messages: Messages): Messages =>
  messages.flatMap((message, index) =>
    message.role === "user" && messages[index - 1]?.role === "tool"
      ? [{ role: "assistant", content: "Done." } as const, message]
      : message
  )

/** Gives the system's words to the user, and joins the user's turns that then follow one another. */
export const withoutSystemRole = (messages: Messages): Messages => {
  const asParts = (content: Extract<Message.Message, { role: "user" }>["content"]) =>
    typeof content === "string" ? [{ _tag: "Text", text: content } as const] : content
  const turns: Array<Message.Message> = []
  for (const message of messages) {
    const last = turns.at(-1)
    if (message.role !== "system" && message.role !== "user") turns.push(message)
    else if (last?.role !== "user") turns.push({ role: "user", content: message.content })
    else turns[turns.length - 1] = { role: "user", content: [...asParts(last.content), ...asParts(message.content)] }
  }
  return turns
}
