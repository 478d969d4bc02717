/** The Chat Completions dialect: OpenAI, Groq and every compatible server. */
import type { Usage } from "../../failure/Failure.js"
import { at, isObject, list, text } from "../../util/read.js"
import { TextBuffer } from "../../util/TextBuffer.js"
import type { Message } from "../Message.js"
import type { Delta, SamplePart } from "../providers/backend.js"
import {
  amount,
  type Collector,
  type Dialect,
  type Json,
  type Reading,
  string,
  type Target,
  toolCall
} from "./dialect.js"
import { adapt } from "./history.js"
import { isStrict } from "./jsonSchema.js"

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

const usageOf = (json: unknown): Usage | undefined => {
  const usage = at(json, "usage") ?? at(json, "x_groq", "usage")
  if (!isObject(usage)) return undefined
  const [inputTokens, outputTokens] = [amount(usage.prompt_tokens), amount(usage.completion_tokens)]
  return {
    inputTokens,
    outputTokens,
    totalTokens: Math.max(amount(usage.total_tokens), inputTokens + outputTokens),
    cachedInputTokens: amount(at(usage, "prompt_tokens_details", "cached_tokens")),
    reasoningTokens: amount(at(usage, "completion_tokens_details", "reasoning_tokens"))
  }
}

/** Some servers send content as a list of parts. */
const contentOf = (message: unknown): string => {
  const content = at(message, "content")
  return Array.isArray(content) ? content.map((part) => string(at(part, "text"))).join("") : string(content)
}

const reasoningOf = (message: unknown): string =>
  string(at(message, "reasoning_content")) || string(at(message, "reasoning"))

const partsOf = (
  reasoning: string,
  content: string,
  calls: ReadonlyArray<SamplePart>,
  { origin }: Target
): Array<SamplePart> => [
  ...reasoning === "" ? [] : [{ _tag: "Reasoning", text: reasoning, origin } as const],
  ...content === "" ? [] : [{ _tag: "Text", text: content } as const],
  ...calls
]

const callOf = (call: unknown, input: unknown, { origin }: Target): SamplePart => {
  const signed = at(call, "extra_content") ?? undefined
  return toolCall({
    id: string(at(call, "id")),
    name: string(at(call, "function", "name")),
    origin,
    ...signed !== undefined && { signed }
  }, input)
}

const decode = (json: unknown, target: Target): Reading | undefined => {
  if (!isObject(json) || !("choices" in json)) return undefined
  const choice = at(json.choices, 0)
  const message = at(choice, "message")
  const calls = list(at(message, "tool_calls")).map((call) => callOf(call, at(call, "function", "arguments"), target))
  return {
    parts: partsOf(reasoningOf(message), contentOf(message), calls, target),
    stop: text(at(message, "refusal")) === undefined ? text(at(choice, "finish_reason")) : "refusal",
    usage: usageOf(json),
    model: text(json.model)
  }
}

interface OpenCall {
  head: Json
  readonly input: TextBuffer
}

class ChunkCollector implements Collector {
  done = false
  size = 0
  usage: Usage | undefined
  private stop: string | undefined
  private refused = false
  private model: string | undefined
  private readonly content = new TextBuffer()
  private readonly reasoning = new TextBuffer()
  private readonly calls: Array<OpenCall> = []
  private readonly latest = new Map<unknown, OpenCall>()
  private readonly target: Target

  constructor(target: Target) {
    this.target = target
  }

  push(event: unknown): ReadonlyArray<Delta> | undefined {
    if (event === "[DONE]") this.done = true
    if (!isObject(event)) return undefined
    this.usage = usageOf(event) ?? this.usage
    this.model ??= text(event.model)
    const choice = list(event.choices).find((candidate) => !at(candidate, "index"))
    const delta = at(choice, "delta")
    this.stop = text(at(choice, "finish_reason")) ?? this.stop
    this.refused ||= text(at(delta, "refusal")) !== undefined
    const before = this.size
    for (const piece of list(at(delta, "tool_calls"))) this.pushCall(piece)
    const deltas: Array<Delta> = []
    this.pushText("Reasoning", this.reasoning, reasoningOf(delta), deltas)
    this.pushText("Text", this.content, contentOf(delta), deltas)
    return this.size > before ? deltas : undefined
  }

  reading(): Reading {
    const calls = this.calls.map(({ head, input }) => callOf(head, input.toString(), this.target))
    const parts = partsOf(this.reasoning.toString(), this.content.toString(), calls, this.target)
    return { parts, stop: this.refused ? "refusal" : this.stop, usage: this.usage, model: this.model }
  }

  private pushText(_tag: Delta["_tag"], buffer: TextBuffer, piece: string, deltas: Array<Delta>): void {
    if (piece === "") return
    buffer.push(piece)
    this.size += piece.length
    deltas.push({ _tag, text: piece, source: buffer })
  }

  /** Gemini gives every call the same index, so a new id or a second name starts a new call too. */
  private pushCall(piece: unknown): void {
    if (!isObject(piece)) return
    const [id, name] = [text(piece.id), text(at(piece, "function", "name"))]
    let call = this.latest.get(piece.index)
    const known = text(call?.head.id)
    const isNew = id !== undefined && known !== undefined
      ? id !== known
      : name !== undefined && Boolean(call?.input.length)
    if (call === undefined || isNew) {
      this.calls.push(call = { head: {}, input: new TextBuffer() })
      this.latest.set(piece.index, call)
      this.size += 1024
    }
    call.head = {
      id: id ?? call.head.id,
      function: { name: name ?? at(call.head, "function", "name") },
      extra_content: piece.extra_content ?? call.head.extra_content
    }
    const input = at(piece, "function", "arguments")
    const written = isObject(input) ? JSON.stringify(input) : string(input)
    call.input.push(written)
    this.size += written.length
  }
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
        { type: "json_schema", json_schema: { name: "response", schema, strict: isStrict(schema) } },
      ...streaming && { stream: true, stream_options: { include_usage: true } }
    }
  },
  decode,
  collect: (target) => new ChunkCollector(target),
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
