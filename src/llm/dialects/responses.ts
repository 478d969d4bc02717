/** Writes OpenAI's Responses. It is stateless: nothing is stored, and each request holds the whole conversation. */
import { at } from "../../util/read.js"
import { responses as reader } from "../../wire/responses.js"
import type * as Message from "../Message.js"
import { type Dialect, type Json, openAiCache, resultText, toJsonText } from "./dialect.js"
import { dataOf, nameOf, readsTypes, type UserPart } from "./files.js"
import type { AssistantPart } from "./history.js"
import { forOpenAi } from "./schemas.js"

const encodePart = (part: UserPart): Json =>
  part._tag === "Text"
    ? { type: "input_text", text: part.text }
    : part._tag === "Image"
    ? { type: "input_image", image_url: part.url, detail: "auto" }
    : dataOf(part.url) === undefined
    ? { type: "input_file", file_url: part.url }
    : { type: "input_file", filename: nameOf(part), file_data: part.url }

/** With nothing stored, the server cannot find a reasoning item by its id alone. */
const isLost = ({ _tag, signed }: AssistantPart): boolean =>
  _tag === "Reasoning" &&
  (signed === undefined ||
    (at(signed, "type") === "reasoning" && !at(signed, "encrypted_content") && !at(signed, "content", 0)))

const encodeAssistant = (parts: ReadonlyArray<AssistantPart>): Array<unknown> => {
  // An item's id ties it to the reasoning before it, so the ids go only with all of that.
  const isWhole = !parts.some(isLost)
  const lastOutput = parts.findLastIndex(({ _tag }) => _tag !== "Reasoning")
  return parts.slice(0, lastOutput + 1).flatMap((part) => {
    if (part._tag === "Reasoning") return isWhole ? [part.signed] : []
    const id = isWhole ? at(part.signed, "id") : undefined
    if (part._tag === "ToolCall") {
      return [{ type: "function_call", id, call_id: part.id, name: part.name, arguments: toJsonText(part.input ?? {}) }]
    }
    const message = { role: "assistant", phase: at(part.signed, "phase") }
    const content = [{ type: "output_text", text: part.text, annotations: [] }]
    return [
      id === undefined
        ? { ...message, content: part.text }
        : { type: "message", id, ...message, status: "completed", content }
    ]
  })
}

const encodeMessage = (message: Message.Message): ReadonlyArray<unknown> => {
  if (message.role === "tool") {
    return [{ type: "function_call_output", call_id: message.id, output: resultText(message) }]
  }
  const { content, role } = message
  return typeof content === "string"
    ? [{ role, content }]
    : role === "assistant"
    ? encodeAssistant(content)
    : [{ role, content: content.map(encodePart) }]
}

const fields = { maxTokens: "max_output_tokens", temperature: "temperature", topP: "top_p" }

/** The API refuses a lower limit. */
const leastMaxTokens = 16

export const responses: Dialect = {
  encode: (request, { streaming, target: { model } }) => {
    const { messages, schema, toolChoice, tools } = request
    const start = Math.max(0, messages.findIndex(({ role }) => role !== "system"))
    return {
      model,
      instructions: messages.slice(0, start).map(({ content }) => content).join("\n\n") || undefined,
      input: messages.slice(start).flatMap(encodeMessage),
      store: false,
      include: ["reasoning.encrypted_content"],
      max_output_tokens: request.maxTokens,
      temperature: request.temperature,
      top_p: request.topP,
      ...tools.length > 0 && {
        tools: tools.map(({ description, name, parameters }) => {
          const { schema, strict } = forOpenAi(parameters)
          return { type: "function", name, description, parameters: schema, strict }
        }),
        tool_choice: typeof toolChoice === "object" ? { type: "function", name: toolChoice.name } : toolChoice
      },
      text: schema && { format: { type: "json_schema", name: "response", ...forOpenAi(schema) } },
      ...openAiCache(request),
      ...streaming && { stream: true }
    }
  },
  reader,
  suffix: " responses",
  fields: () => fields,
  reads: (file) =>
    readsTypes(["application/pdf", "text/*", "application/msword", "application/rtf"])(file) ||
    file.mediaType.startsWith("application/vnd.openxmlformats-officedocument."),
  finish: (payload, changes) => {
    if (!(Number(payload.max_output_tokens) < leastMaxTokens)) return payload
    changes.push(`maxTokens was raised from ${String(payload.max_output_tokens)} to ${leastMaxTokens}`)
    return { ...payload, max_output_tokens: leastMaxTokens }
  }
}
