/** Reads Anthropic's Messages. */
import * as Either from "effect/Either"
import { at, isObject, list, text } from "../util/read.js"
import { TextBuffer } from "../util/TextBuffer.js"
import type { Delta, Held } from "./Held.js"
import { parseBounded } from "./json.js"
import {
  amount,
  type Collector,
  type Dialect,
  type Json,
  type Part,
  type Reply,
  string,
  type Tokens,
  tokens
} from "./reply.js"

const countNames = [
  "input_tokens",
  "output_tokens",
  "cache_read_input_tokens",
  "cache_creation_input_tokens",
  "output_tokens_details"
]

/** `input_tokens` leaves out what was read from the cache and what was written to it. */
const usageOf = (usage: unknown): Tokens | undefined => {
  const cacheRead = amount(at(usage, "cache_read_input_tokens"))
  const cacheWrite = amount(at(usage, "cache_creation_input_tokens"))
  return tokens({
    input: amount(at(usage, "input_tokens")) + cacheRead + cacheWrite,
    output: amount(at(usage, "output_tokens")),
    cacheRead,
    cacheWrite,
    reasoning: amount(at(usage, "output_tokens_details", "thinking_tokens"))
  })
}

const partOf = (block: Json): Part => {
  switch (block.type ?? "text") {
    case "text":
      return { _tag: "Text", text: string(block.text) }
    case "thinking":
    case "redacted_thinking":
      return { _tag: "Reasoning", text: string(block.thinking), signed: block }
    case "tool_use":
      return { _tag: "ToolCall", id: string(block.id), name: string(block.name), input: block.input }
    default: {
      // The input of a tool that the vendor runs is streamed as text, and goes back as JSON.
      const input = typeof block.input === "string"
        ? Either.getOrElse(parseBounded(block.input), () => ({}))
        : undefined
      return { _tag: "Other", signed: input === undefined ? block : { ...block, input } }
    }
  }
}

/** Each kind of delta: its own field, the block's field that it adds to, and what the reader sees it as. */
const deltaKinds = new Map<unknown, readonly [from: string, to: string, shown?: Delta["_tag"]]>([
  ["text_delta", ["text", "text", "Text"]],
  ["thinking_delta", ["thinking", "thinking", "Reasoning"]],
  ["signature_delta", ["signature", "signature"]],
  ["input_json_delta", ["partial_json", "input"]],
  ["compaction_delta", ["content", "content"]]
])

interface OpenBlock {
  readonly start: Json
  readonly fields: Map<string, TextBuffer>
}

class EventCollector implements Collector {
  usage: Tokens | undefined
  private model: string | undefined
  private id: string | undefined
  private readonly counts: Record<string, unknown> = {}
  private readonly blocks: Array<OpenBlock> = []
  private readonly byIndex = new Map<unknown, OpenBlock>()
  private readonly held: Held

  constructor(held: Held) {
    this.held = held
  }

  push(event: Json, deltas: Array<Delta>): void {
    const index = amount(event.index)
    switch (event.type) {
      case "message_start":
        this.model = text(at(event.message, "model"))
        this.id = text(at(event.message, "id"))
        return this.count(at(event.message, "usage"))
      case "content_block_start": {
        const start = event.content_block
        if (!isObject(start)) return
        this.open(index, start)
        return this.append(index, { ...start, type: `${string(start.type)}_delta` }, deltas)
      }
      case "content_block_delta":
        return this.append(index, event.delta, deltas)
      case "message_delta":
        return this.count(event.usage)
    }
  }

  reply(stop: string | undefined): Reply {
    const parts = this.blocks.map(({ fields, start }) =>
      partOf({ ...start, ...Object.fromEntries(Array.from(fields, ([name, value]) => [name, value.toString()])) })
    )
    return { parts, stop, usage: this.usage, model: this.model, id: this.id }
  }

  private open(index: number, start: Json): OpenBlock {
    const block = this.held.open({ start: this.held.keep(start), fields: new Map() })
    this.blocks.push(block)
    this.byIndex.set(index, block)
    return block
  }

  /** Counts are cumulative, and a later event may leave one null or zero. */
  private count(usage: unknown): void {
    for (const name of countNames) this.counts[name] = at(usage, name) || this.counts[name]
    this.usage = usageOf(this.counts)
  }

  private append(index: number, delta: unknown, deltas: Array<Delta>): void {
    const [from, to, shown] = deltaKinds.get(at(delta, "type")) ?? []
    const piece = from === undefined ? "" : string(at(delta, from))
    if (to === undefined || piece === "") return
    const { fields } = this.byIndex.get(index) ?? this.open(index, { type: to === "input" ? "tool_use" : to })
    if (!fields.has(to)) fields.set(to, this.held.open(new TextBuffer()))
    const buffer = fields.get(to)!
    if (shown !== undefined) this.held.show(shown, buffer, piece, deltas)
    else if (to === "signature") this.held.copy(buffer, piece)
    else this.held.append(buffer, piece)
  }
}

export const messages: Dialect = {
  read: (json) => {
    if (!Array.isArray(json.content) && json.type !== "message" && !("stop_reason" in json)) return undefined
    // The older Text Completions, and Llama on Bedrock, have a string where the blocks would be.
    const plain = text(json.content ?? json.completion ?? json.generation)
    return {
      parts: plain === undefined ? list(json.content).filter(isObject).map(partOf) : [{ _tag: "Text", text: plain }],
      stop: text(json.stop_reason),
      usage: usageOf(json.usage),
      model: text(json.model),
      id: text(json.id)
    }
  },
  progress: (event) => {
    switch (event.type) {
      case "message_start":
      case "content_block_stop":
        return { content: false }
      case "content_block_start":
        return { content: Boolean(at(event.content_block, "text") || at(event.content_block, "thinking")) }
      case "content_block_delta":
        return { content: isObject(event.delta) && !Object.values(event.delta).includes("") }
      case "message_delta":
        return { content: false, stop: text(at(event.delta, "stop_reason")) }
      case "message_stop":
        return { content: false, last: true }
      default:
        return undefined
    }
  },
  collect: (held) => new EventCollector(held)
}
