/** The Chat Completions dialect: OpenAI, Groq and every compatible server. */
import { at } from "../../util/read.js"
import { chat } from "../../wire/chat.js"
import type { Message } from "../Message.js"
import type { Dialect, Json } from "./dialect.js"
import { adapt } from "./history.js"
import { forOpenAi } from "./schemas.js"

export interface Flavour {
  readonly limitField: "max_tokens" | "max_completion_tokens"
  /** What stands in for the signature on a tool call that another provider made. */
  readonly unsigned?: Json | undefined
}

const encodeMessage = (message: Message, { unsigned }: Flavour): Json => {
  if (message.role === "tool") {
    return {
      role: "tool",
      tool_call_id: message.id,
      content: message.isError ? `Error: ${message.content}` : message.content
    }
  }
  const { content, role } = message
  if (typeof content === "string") return { role, content }
  const parts: ReadonlyArray<(typeof content)[number]> = content
  const written = parts.flatMap((part) => part._tag === "Text" ? [part.text] : [])
  if (role === "user") {
    return written.length === parts.length ? { role, content: written.join("\n\n") } : {
      role,
      content: parts.map((part) =>
        part._tag === "Image"
          ? { type: "image_url", image_url: { url: part.url } }
          : { type: "text", text: at(part, "text") }
      )
    }
  }
  const calls = parts.filter((part) => part._tag === "ToolCall").map(({ id, input, name, signed }) => ({
    id,
    type: "function",
    function: { name, arguments: JSON.stringify(input) },
    extra_content: signed ?? unsigned
  }))
  return calls.length === 0
    ? { role, content: written.join("") }
    : { role, content: written.join("") || null, tool_calls: calls }
}

export const openai = (flavour: Flavour): Dialect => ({
  encode: (request, { model, origin }, streaming) => {
    const { schema, toolChoice, tools } = request
    return {
      model,
      messages: adapt(request.messages, origin).map((message) => encodeMessage(message, flavour)),
      [flavour.limitField]: request.maxTokens,
      temperature: request.temperature,
      top_p: request.topP,
      stop: request.stop,
      seed: request.seed,
      ...tools.length > 0 && {
        tools: tools.map((tool) => ({ type: "function", function: tool })),
        tool_choice: typeof toolChoice === "object" ? { type: "function", function: toolChoice } : toolChoice
      },
      response_format: schema &&
        { type: "json_schema", json_schema: { name: "response", ...forOpenAi(schema) } },
      ...streaming && { stream: true, stream_options: { include_usage: true } }
    }
  },
  reader: chat,
  schemaField: "response_format",
  optional: {
    max_tokens: "max_completion_tokens",
    max_completion_tokens: "max_tokens",
    temperature: null,
    top_p: null,
    stop: null,
    seed: null,
    stream_options: null,
    reasoning_effort: null,
    presence_penalty: null,
    frequency_penalty: null
  }
})
