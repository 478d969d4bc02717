/** The Messages dialect. */
import type { Usage } from "../../failure/Failure.js"
import { at, isObject, list, text } from "../../util/read.js"
import { TextBuffer } from "../../util/TextBuffer.js"
import type * as Message from "../Message.js"
import type { Delta, SamplePart } from "../providers/backend.js"
import type { ToolChoice } from "../providers/request.js"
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
import { forAnthropic, instruction } from "./jsonSchema.js"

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

const usageOf = (usage: unknown): Usage | undefined => {
  if (!isObject(usage)) return undefined
  const cachedInputTokens = amount(usage.cache_read_input_tokens)
  const inputTokens = amount(usage.input_tokens) + amount(usage.cache_creation_input_tokens) + cachedInputTokens
  const outputTokens = amount(usage.output_tokens)
  const reasoningTokens = amount(at(usage, "output_tokens_details", "thinking_tokens"))
  return { inputTokens, outputTokens, totalTokens: inputTokens + outputTokens, cachedInputTokens, reasoningTokens }
}

const partsOf = (block: unknown, { origin }: Target): ReadonlyArray<SamplePart> => {
  switch (at(block, "type")) {
    case "text":
      return [{ _tag: "Text", text: string(at(block, "text")) }]
    case "thinking":
    case "redacted_thinking":
      return [{ _tag: "Reasoning", text: string(at(block, "thinking")), origin, signed: block }]
    case "tool_use":
      return [toolCall({ id: string(at(block, "id")), name: string(at(block, "name")), origin }, at(block, "input"))]
    default:
      return []
  }
}

const decode = (json: unknown, target: Target): Reading | undefined =>
  isObject(json) && (Array.isArray(json.content) || json.type === "message")
    ? {
      parts: list(json.content).flatMap((block) => partsOf(block, target)),
      stop: text(json.stop_reason),
      usage: usageOf(json.usage),
      model: text(json.model)
    }
    : undefined

/** Each kind of delta: its own field, the block's field that it adds to, and what the reader sees it as. */
const deltas = new Map<unknown, readonly [from: string, to: string, shown?: Delta["_tag"]]>([
  ["text_delta", ["text", "text", "Text"]],
  ["thinking_delta", ["thinking", "thinking", "Reasoning"]],
  ["signature_delta", ["signature", "signature"]],
  ["input_json_delta", ["partial_json", "input"]]
])

interface OpenBlock {
  readonly start: Json
  readonly fields: Map<string, TextBuffer>
}

class EventCollector implements Collector {
  done = false
  size = 0
  private counts: Json | undefined
  private stop: string | undefined
  private model: string | undefined
  private readonly blocks = new Map<unknown, OpenBlock>()
  private readonly target: Target

  constructor(target: Target) {
    this.target = target
  }

  get usage(): Usage | undefined {
    return usageOf(this.counts)
  }

  push(event: unknown): ReadonlyArray<Delta> | undefined {
    switch (at(event, "type")) {
      case "message_start":
        this.model = text(at(event, "message", "model"))
        this.count(at(event, "message", "usage"))
        return undefined
      case "content_block_start": {
        const start = at(event, "content_block")
        if (!isObject(start)) return undefined
        this.blocks.set(at(event, "index"), { start, fields: new Map() })
        this.size += JSON.stringify(start).length
        return this.append(at(event, "index"), {
          type: `${string(start.type)}_delta`,
          text: start.text,
          thinking: start.thinking
        })
      }
      case "content_block_delta":
        return this.append(at(event, "index"), at(event, "delta"))
      case "message_delta":
        this.stop = text(at(event, "delta", "stop_reason")) ?? this.stop
        this.count(at(event, "usage"))
        return undefined
      case "message_stop":
        this.done = true
        return undefined
      default:
        return undefined
    }
  }

  reading(): Reading {
    const parts = [...this.blocks.values()].flatMap(({ fields, start }) =>
      partsOf(
        { ...start, ...Object.fromEntries(Array.from(fields, ([name, value]) => [name, value.toString()])) },
        this.target
      )
    )
    return { parts, stop: this.stop, usage: this.usage, model: this.model }
  }

  /** Counts are cumulative, and a later event may leave one null. */
  private count(usage: unknown): void {
    if (isObject(usage)) {
      this.counts = {
        ...this.counts,
        ...Object.fromEntries(Object.entries(usage).filter(([, value]) => value !== null))
      }
    }
  }

  private append(index: unknown, delta: unknown): ReadonlyArray<Delta> | undefined {
    const [from, to, shown] = deltas.get(at(delta, "type")) ?? []
    const piece = from === undefined ? "" : string(at(delta, from))
    if (to === undefined || piece === "") return undefined
    if (!this.blocks.has(index)) this.blocks.set(index, { start: { type: to }, fields: new Map() })
    const { fields } = this.blocks.get(index)!
    if (!fields.has(to)) fields.set(to, new TextBuffer())
    const source = fields.get(to)!
    source.push(piece)
    this.size += piece.length
    return shown === undefined ? [] : [{ _tag: shown, text: piece, source }]
  }
}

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
  decode,
  collect: (target) => new EventCollector(target),
  schemaField: "output_config",
  optional: { temperature: null, top_p: null, top_k: null, stop_sequences: null }
})
