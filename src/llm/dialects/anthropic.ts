/** The Messages dialect. */
import { at } from "../../util/read.js"
import { messages as reader } from "../../wire/messages.js"
import type * as Message from "../Message.js"
import { instruction } from "../output/jsonSchema.js"
import type { ToolChoice } from "../providers/request.js"
import type { Dialect, Json } from "./dialect.js"
import { adapt } from "./history.js"
import { forAnthropic } from "./schemas.js"

/** The API requires a limit. */
const defaultMaxTokens = 8192

const encodePart = (
  part: Message.Text | Message.Image | Message.Reasoning | Message.ToolCall
): ReadonlyArray<unknown> => {
  switch (part._tag) {
    case "Text":
      return part.text.trim() === "" ? [] : [{ type: "text", text: part.text }]
    case "Image": {
      const [head, mediaType] = /^data:([^;,]+)[^,]*;base64,/.exec(part.url) ?? []
      const source = head
        ? { type: "base64", media_type: mediaType, data: part.url.slice(head.length) }
        : { type: "url", url: part.url }
      return [{ type: "image", source }]
    }
    case "Reasoning":
      return part.signed === undefined ? [] : [part.signed]
    case "ToolCall":
      return [{ type: "tool_use", id: part.id, name: part.name, input: part.input }]
  }
}

const blocksOf = (message: Message.Message): ReadonlyArray<unknown> =>
  message.role === "tool"
    ? [{ type: "tool_result", tool_use_id: message.id, content: message.content, is_error: message.isError }]
    : typeof message.content === "string"
    ? encodePart({ _tag: "Text", text: message.content })
    : message.content.flatMap(encodePart)

/** The results of one turn's tool calls must share the next turn. */
const encodeTurns = (messages: ReadonlyArray<Message.Message>): ReadonlyArray<Json> => {
  const turns: Array<{ role: string; content: Array<unknown> }> = []
  for (const message of messages) {
    const blocks = message.role === "system" ? [] : blocksOf(message)
    const role = message.role === "assistant" ? "assistant" : "user"
    if (blocks.length === 0) continue
    if (turns.at(-1)?.role !== role) turns.push({ role, content: [] })
    turns.at(-1)!.content.push(...blocks)
  }
  return turns.map(({ content, role }) => ({
    role,
    content: content.length === 1 ? at(content[0], "text") ?? content : content
  }))
}

const encodeChoice = (choice: ToolChoice): Json =>
  typeof choice === "object" ? { type: "tool", name: choice.name } : { type: choice === "required" ? "any" : choice }

/** `sampling` is whether the API version takes sampling parameters. */
export const anthropic = ({ sampling }: { readonly sampling: boolean }): Dialect => ({
  encode: (request, { model, origin }, streaming) => {
    const { messages, schema, toolChoice, tools } = request
    const enforced = schema && forAnthropic(schema)
    const system = messages.flatMap((message) => message.role === "system" ? [message.content] : [])
    return {
      model,
      max_tokens: request.maxTokens ?? defaultMaxTokens,
      system: [...system, ...schema && !enforced ? [instruction(schema)] : []].join("\n\n") || undefined,
      messages: encodeTurns(adapt(messages, origin)),
      ...sampling && { temperature: request.temperature, top_p: request.topP, top_k: request.topK },
      stop_sequences: request.stop,
      ...tools.length > 0 && {
        tools: tools.map(({ description, name, parameters }) => ({ name, description, input_schema: parameters })),
        tool_choice: toolChoice && encodeChoice(toolChoice)
      },
      output_config: enforced && { format: { type: "json_schema", schema: enforced } },
      ...streaming && { stream: true }
    }
  },
  reader,
  schemaField: "output_config",
  optional: { temperature: null, top_p: null, top_k: null, stop_sequences: null }
})
