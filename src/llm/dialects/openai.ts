/** Writes Chat Completions: OpenAI, Groq and every compatible server. */
import * as Predicate from "effect/Predicate"
import { at, list } from "../../util/read.js"
import { chat } from "../../wire/chat.js"
import { type Correction, has } from "../corrections/correction.js"
import type * as Message from "../Message.js"
import type { Request } from "../providers/request.js"
import {
  cacheMark,
  type Dialect,
  type Encoding,
  type Json,
  openAiCache,
  resultText,
  stopsFor,
  toJsonText
} from "./dialect.js"
import { dataOf, nameOf, type UserPart } from "./files.js"
import type { AssistantPart } from "./history.js"
import { forOpenAi } from "./schemas.js"

export interface Flavour {
  readonly limitField: "max_tokens" | "max_completion_tokens"
  /** What the server is known to need. */
  readonly needs?: ReadonlyArray<Correction> | undefined
  /** Whether it takes no files, and no fields for its cache. */
  readonly isPlain?: boolean | undefined
}

const audioFormats: Readonly<Record<string, string>> = { "audio/wav": "wav", "audio/mpeg": "mp3", "audio/mp3": "mp3" }

const encodePart = (part: UserPart): Json => {
  if (part._tag === "Text") return { type: "text", text: part.text }
  if (part._tag === "Image") return { type: "image_url", image_url: { url: part.url } }
  const format = audioFormats[part.mediaType]
  return format === undefined
    ? { type: "file", file: { filename: nameOf(part), file_data: part.url } }
    : { type: "input_audio", input_audio: { data: dataOf(part.url)?.base64, format } }
}

/** Gemini takes this in place of the signature on a call that another model made. */
const placeholder = { google: { thought_signature: "skip_thought_signature_validator" } }

const encodeAssistant = (parts: ReadonlyArray<AssistantPart>, { corrections }: Encoding): Json => {
  const text = parts.map((part) => part._tag === "Text" ? part.text : "").join("")
  const thoughts = parts.filter((part) => part._tag === "Reasoning")
  const calls = parts.filter((part) => part._tag === "ToolCall")
  // Reasoning goes back in the fields that it came in.
  const { content: chunks, ...reasoning }: Json = Object.assign(
    {},
    ...thoughts.map(({ signed }) => signed).filter(Predicate.isRecord)
  )
  const content = chunks === undefined ? text : [...list(chunks), ...text === "" ? [] : [{ type: "text", text }]]
  if (calls.length === 0) return { role: "assistant", content, ...reasoning }
  const isSigned = calls.some(({ signed }) => signed !== undefined) || "reasoning_details" in reasoning
  const omitsSignatures = corrections.some((some) => some._tag === "OmitField" && some.field === "extra_content")
  const unsigned = has(corrections, "SignCalls") && !isSigned ? placeholder : undefined
  return {
    role: "assistant",
    content: content || null,
    ...has(corrections, "ReasoningOnCalls") && { reasoning_content: thoughts.map(({ text }) => text).join("") },
    ...reasoning,
    tool_calls: calls.map(({ id, input, name, signed }) => ({
      id,
      type: "function",
      function: { name, arguments: toJsonText(input ?? {}) },
      extra_content: omitsSignatures ? undefined : signed ?? unsigned
    }))
  }
}

const encodeMessage = (message: Message.Message, encoding: Encoding): Json => {
  if (message.role === "tool") return { role: "tool", tool_call_id: message.id, content: resultText(message) }
  const { content, role } = message
  if (typeof content === "string") return { role, content }
  if (role === "assistant") return encodeAssistant(content, encoding)
  const written = content.flatMap((part) => part._tag === "Text" ? [part.text] : [])
  return { role, content: written.length === content.length ? written.join("\n\n") : content.map(encodePart) }
}

/** Gateways pass Claude's marks on. They go on the system prompt and on the last turn. */
const withMarks = (messages: ReadonlyArray<Json>, mark: Json): ReadonlyArray<Json> =>
  messages.map((message, index) => {
    const { content, role } = message
    if (!content || (index < messages.length - 1 && (role !== "system" || index > 0))) return message
    const parts = Array.isArray(content) ? content : [{ type: "text", text: content }]
    return { ...message, content: [...parts.slice(0, -1), { ...parts.at(-1), cache_control: mark }] }
  })

const otherName = { max_tokens: "max_completion_tokens", max_completion_tokens: "max_tokens" } as const

export const openai = ({ isPlain, limitField, needs = [] }: Flavour): Dialect => {
  const limitFor = (corrections: ReadonlyArray<Correction>): string =>
    has(corrections, "OtherLimitName") ? otherName[limitField] : limitField
  const encode = (request: Request, encoding: Encoding): Json => {
    const { corrections, streaming, target: { model } } = encoding
    const { schema, toolChoice, tools } = request
    const messages = request.messages.map((message) => encodeMessage(message, encoding))
    const mark = /claude/i.test(model) ? cacheMark(request) : undefined
    return {
      model,
      messages: mark === undefined ? messages : withMarks(messages, mark),
      [limitFor(corrections)]: request.maxTokens,
      temperature: request.temperature,
      top_p: request.topP,
      stop: stopsFor(request, 4),
      seed: request.seed,
      ...tools.length > 0 && {
        tools: tools.map((tool) => ({ type: "function", function: tool })),
        tool_choice: typeof toolChoice === "object" ? { type: "function", function: toolChoice } : toolChoice
      },
      response_format: schema && { type: "json_schema", json_schema: { name: "response", ...forOpenAi(schema) } },
      ...mark === undefined && !isPlain && openAiCache(request),
      ...streaming && { stream: true, stream_options: { include_usage: true } }
    }
  }
  return {
    encode,
    reader: chat,
    fields: (corrections) => ({
      maxTokens: limitFor(corrections),
      temperature: "temperature",
      topP: "top_p",
      topK: "top_k",
      seed: "seed",
      stop: "stop"
    }),
    reads: ({ mediaType, url }) =>
      !isPlain && dataOf(url) !== undefined &&
      (mediaType === "application/pdf" || at(audioFormats, mediaType) !== undefined),
    // A gateway shows which vendor is behind it only in the model's name.
    foresee: (_, { target: { model } }) => /gemini/i.test(model) ? [...needs, { _tag: "SignCalls" }] : needs
  }
}
