/** Between our conversations and those of `@effect/ai`. */
import * as Prompt from "@effect/ai/Prompt"
import * as Either from "effect/Either"
import { isBytes } from "../../failure/bytes.js"
import { dataOf } from "../../llm/dialects/files.js"
import * as Message from "../../llm/Message.js"
import { parseJson } from "../../util/json.js"

const fromFile = ({ data, fileName: name, mediaType }: Prompt.FilePart): Message.Image | Message.File => {
  if (isBytes(data)) return Message.file({ bytes: data, mediaType, name })
  const isUrl = typeof data !== "string" || /^(?:https?|data):/.test(data)
  return Message.file({ url: isUrl ? data : `data:${mediaType};base64,${data}`, mediaType, name })
}

/** Throws a RangeError for a part that no provider of a chain can be sent. */
export const fromPrompt = (prompt: Prompt.Prompt): Array<Message.Message> =>
  prompt.content.flatMap((message): Message.Message | Array<Message.Message> => {
    switch (message.role) {
      case "system":
        return { role: "system", content: message.content }
      case "user":
        return Message.user(...message.content.map((part) => part.type === "text" ? part.text : fromFile(part)))
      case "tool":
        return message.content.map((part) => Message.toolResult(part, part.result, { isError: part.isFailure }))
      case "assistant":
        return {
          role: "assistant",
          content: message.content.map((part) => {
            if (part.type === "text") return { _tag: "Text", text: part.text }
            if (part.type === "reasoning") return { _tag: "Reasoning", text: part.text }
            if (part.type === "tool-call") {
              return { _tag: "ToolCall", id: part.id, name: part.name, input: part.params }
            }
            throw new RangeError(`A chain cannot send an assistant's ${part.type} part`)
          })
        }
    }
  })

const toFile = (part: Message.Image | Message.File): Prompt.FilePartEncoded => {
  const inline = dataOf(part.url)
  return {
    type: "file",
    mediaType: part._tag === "File" ? part.mediaType : inline?.mediaType ?? "image/*",
    ...part._tag === "File" && part.name !== undefined && { fileName: part.name },
    data: inline === undefined ? new URL(part.url) : Uint8Array.from(atob(inline.base64), (char) => char.charCodeAt(0))
  }
}

export const toPrompt = (messages: ReadonlyArray<Message.Message>): Prompt.Prompt => {
  const names = new Map<string, string>()
  return Prompt.make(messages.map((message): Prompt.MessageEncoded => {
    if (message.role === "tool") {
      const { content, id, isError = false } = message
      const result = Either.getOrElse(parseJson(content), () => content)
      return {
        role: "tool",
        content: [{
          type: "tool-result",
          id,
          name: names.get(id) ?? "",
          result,
          isFailure: isError,
          providerExecuted: false
        }]
      }
    }
    if (message.role === "system" || typeof message.content === "string") return message as Prompt.MessageEncoded
    if (message.role === "user") {
      return {
        role: "user",
        content: message.content.map((part) => part._tag === "Text" ? { type: "text", text: part.text } : toFile(part))
      }
    }
    return {
      role: "assistant",
      content: message.content.flatMap((part): Array<Prompt.AssistantMessagePartEncoded> => {
        if (part._tag !== "ToolCall") return part._tag === "Text" ? [{ type: "text", text: part.text }] : []
        names.set(part.id, part.name)
        return [{ type: "tool-call", id: part.id, name: part.name, params: part.input }]
      })
    }
  }))
}
