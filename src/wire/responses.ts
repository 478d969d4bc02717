/** Reads OpenAI's Responses. */
import { at, isObject, list, text } from "../util/read.js"
import { TextBuffer } from "../util/TextBuffer.js"
import type { Delta, Held } from "./Held.js"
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

const usageOf = (response: unknown): Tokens | undefined => {
  const usage = at(response, "usage")
  return tokens({
    input: amount(at(usage, "input_tokens")),
    output: amount(at(usage, "output_tokens")),
    cacheRead: amount(at(usage, "input_tokens_details", "cached_tokens")),
    cacheWrite: amount(at(usage, "input_tokens_details", "cache_write_tokens")),
    reasoning: amount(at(usage, "output_tokens_details", "reasoning_tokens"))
  })
}

const joined = (parts: unknown, separator: string): string =>
  list(parts).map((part) => string(at(part, "text"))).join(separator)

const isRefusal = (item: unknown): boolean => list(at(item, "content")).some((part) => at(part, "type") === "refusal")

const partOf = (item: Json): Part => {
  switch (item.type) {
    case "message":
      // Commentary is what a model says on its way to the answer.
      return item.phase === "commentary"
        ? { _tag: "Reasoning", text: joined(item.content, ""), signed: item }
        : {
          _tag: "Text",
          text: joined(item.content, ""),
          signed: text(item.id) && { id: item.id, ...typeof item.phase === "string" && { phase: item.phase } }
        }
    case "reasoning":
      return { _tag: "Reasoning", text: joined(item.summary, "\n\n") || joined(item.content, "\n\n"), signed: item }
    case "function_call":
      return {
        _tag: "ToolCall",
        id: string(item.call_id),
        name: string(item.name),
        input: item.arguments,
        signed: text(item.id) && { id: item.id }
      }
    default:
      return { _tag: "Other", signed: item }
  }
}

/** A response can be `completed` around a message that is not, or around a request that waits for approval. */
const stopOf = (response: unknown, status: string): string => {
  const items = list(at(response, "output"))
  const isCut = status === "incomplete" || (status === "completed" && at(items.at(-1), "status") === "incomplete")
  if (isCut) return text(at(response, "incomplete_details", "reason")) ?? "incomplete"
  return items.some((item) => at(item, "type") === "mcp_approval_request") ? "mcp_approval_request" : status
}

const toReply = (items: ReadonlyArray<Json>, stop: string | undefined, response: unknown): Reply => ({
  parts: items.map(partOf),
  stop: items.some(isRefusal) ? "refusal" : stop,
  usage: usageOf(response),
  model: text(at(response, "model")),
  id: text(at(response, "id"))
})

/** The events that add text, each with the kind of item that it belongs to. */
const deltaKinds = new Map<unknown, string>([
  ["response.output_text.delta", "message"],
  ["response.reasoning_summary_text.delta", "reasoning"],
  ["response.reasoning_text.delta", "reasoning"],
  ["response.function_call_arguments.delta", "function_call"]
])

interface OpenItem {
  item: Json
  done: boolean
  readonly text: TextBuffer
}

/** An item whose closing event never came is what its deltas say. */
const closed = ({ done, item, text }: OpenItem): Json =>
  done
    ? item
    : item.type === "function_call"
    ? { ...item, arguments: text.toString() || item.arguments }
    : item.type === "message"
    ? { ...item, content: [{ type: "output_text", text: text.toString(), annotations: [] }] }
    // The encrypted content of an item that was only added may be partial.
    : { ...item, encrypted_content: undefined, summary: [{ type: "summary_text", text: text.toString() }] }

class EventCollector implements Collector {
  usage: Tokens | undefined
  private response: unknown
  private refused = false
  private readonly items = new Map<number, OpenItem>()
  private readonly held: Held

  constructor(held: Held) {
    this.held = held
  }

  push(event: Json, deltas: Array<Delta>): void {
    const kind = deltaKinds.get(event.type)
    if (kind !== undefined) {
      const { item, text } = this.itemAt(event, kind)
      if (kind === "function_call") return this.held.append(text, string(event.delta))
      const shown = kind === "message" && item.phase !== "commentary" ? "Text" : "Reasoning"
      return this.held.show(shown, text, string(event.delta), deltas)
    }
    if (isObject(event.response)) {
      this.response = event.response
      this.usage = usageOf(event.response) ?? this.usage
    }
    this.refused ||= event.type === "response.refusal.delta"
    if (!isObject(event.item)) return
    const open = this.itemAt(event, string(event.item.type))
    open.item = this.held.keep(event.item, open.text.length)
    open.done = event.type === "response.output_item.done"
  }

  reply(stop: string | undefined): Reply {
    const [streamed, final] = [[...this.items.values()], list(at(this.response, "output")).filter(isObject)]
    // Some servers leave the last event's output empty, and others send nothing but that event.
    const isWhole = streamed.length >= final.length && streamed.every(({ done }) => done)
    const items = isWhole || final.length === 0 ? streamed.map(closed) : final
    return toReply(items, this.refused ? "refusal" : stop, this.response)
  }

  private itemAt(event: Json, type: string): OpenItem {
    const index = amount(event.output_index)
    const open = this.items.get(index) ?? this.held.open({ item: { type }, done: false, text: new TextBuffer() })
    this.items.set(index, open)
    return open
  }
}

const preamble = new Set(
  ["created", "queued", "in_progress", "output_item.added", "content_part.added", "reasoning_summary_part.added"]
    .map((name) => `response.${name}`)
)

export const responses: Dialect = {
  read: (json) => {
    if (json.object !== "response" && !(Array.isArray(json.output) && typeof json.status === "string")) return undefined
    const status = text(json.status) ?? "completed"
    const items = list(json.output).filter(isObject)
    // Background work has no output yet, and its caller asks again by the id.
    const isPending = status !== "completed" && status !== "incomplete"
    const reply = toReply(items, stopOf(json, status), json)
    return isPending ? { ...reply, parts: [...reply.parts, { _tag: "Other" }] } : reply
  },
  progress: (event) => {
    const type = string(event.type)
    if (!type.startsWith("response.")) return undefined
    if (type === "response.completed" || type === "response.incomplete") {
      const stated = text(at(event.response, "status"))
      const status = stated === "incomplete" || stated === "cancelled" ? stated : type.slice("response.".length)
      return { content: false, stop: stopOf(event.response, status), last: true }
    }
    // A model may go on thinking in silence after a reasoning item.
    return { content: !preamble.has(type) && event.delta !== "" && at(event.item, "type") !== "reasoning" }
  },
  collect: (held) => new EventCollector(held)
}
