/** Between our conversations and those of `@effect/ai`. */
import * as Prompt from "@effect/ai/Prompt"
import * as Either from "effect/Either"
import * as Message from "../../llm/Message.js"
import { parseJson } from "../../util/json.js"

const toImage = ({ data, mediaType }: Prompt.FilePart): Message.Image => {
  if (!mediaType.startsWith("image/")) throw new RangeError(`A chain takes images and no other files, got ${mediaType}`)
  if (data instanceof Uint8Array) return Message.image({ bytes: data, mediaType })
  return Message.image(
    data instanceof URL || /^(?:https?|data):/.test(data) ? data : `data:${mediaType};base64,${data}`
  )
}

/** Throws a RangeError for a part that no provider of a chain can be sent. */
export const fromPrompt = (prompt: Prompt.Prompt): Array<Message.Message> =>
  prompt.content.flatMap((message): Message.Message | Array<Message.Message> => {
    switch (message.role) {
      case "system":
        return { role: "system", content: message.content }
      case "user":
        return Message.user(...message.content.map((part) => part.type === "text" ? part.text : toImage(part)))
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

const toFile = ({ url }: Message.Image): Prompt.FilePartEncoded => {
  const [head, mediaType] = /^data:([^;,]+)[^,]*;base64,/.exec(url) ?? []
  return head === undefined
    ? { type: "file", mediaType: "image/*", data: new URL(url) }
    : {
      type: "file",
      mediaType: mediaType!,
      data: Uint8Array.from(atob(url.slice(head.length)), (char) => char.charCodeAt(0))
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
