/** Makes a conversation acceptable to the provider that gets it next. */
import type { Message } from "../Message.js"

/** Nine letters and digits suit every provider, Mistral included. */
const portableId = (number: number): string => `c${number.toString(36).padStart(8, "0")}`

/**
 * Drops what another endpoint signed, and renames foreign and repeated tool-call ids by their position, so that the
 * names stay the same as a conversation grows. A result keeps to the latest call with its id.
 */
export const adapt = (messages: ReadonlyArray<Message>, origin: string): ReadonlyArray<Message> => {
  const names = new Map<string, string>()
  const taken = new Set<string>()
  const rename = (id: string, own: boolean): string => {
    let name = own && id !== "" ? id : portableId(taken.size)
    for (let number = taken.size; taken.has(name); number++) name = portableId(number)
    taken.add(name)
    names.set(id, name)
    return name
  }
  return messages.map((message): Message => {
    if (message.role === "tool") return { ...message, id: names.get(message.id) ?? message.id }
    if (message.role !== "assistant" || typeof message.content === "string") return message
    const content = message.content.filter((part) => part._tag !== "Reasoning" || part.origin === origin).map((part) =>
      part._tag !== "ToolCall"
        ? part
        : {
          ...part,
          id: rename(part.id, part.origin === origin),
          signed: part.origin === origin ? part.signed : undefined
        }
    )
    return { role: "assistant", content }
  })
}
