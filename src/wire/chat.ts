/** Reads Chat Completions: OpenAI, Groq and every compatible server. */
import { at, isObject, list, text } from "../util/read.js"
import { TextBuffer } from "../util/TextBuffer.js"
import { ChatReasoning, isThought, reasoningOf } from "./chatReasoning.js"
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
import { signatureOf, ToolCalls } from "./ToolCalls.js"
import { firstUsable } from "./usable.js"

const usageOf = (json: Json): Tokens | undefined => {
  const usage = json.usage ?? at(json.x_groq, "usage") ?? at(json.choices, 0, "usage")
  if (!isObject(usage)) return undefined
  const { prompt_tokens_details: details } = usage
  const [input, written] = [amount(usage.prompt_tokens), amount(usage.completion_tokens)]
  // Gemini and xAI bill thinking, and count it in the total alone.
  const uncounted = input === 0 ? 0 : Math.max(0, amount(usage.total_tokens) - input - written)
  return tokens({
    input: input || Math.max(0, amount(usage.total_tokens) - written),
    output: written + uncounted,
    cacheRead: amount(at(details, "cached_tokens")) ||
      amount(usage.prompt_cache_hit_tokens ?? usage.cache_read_input_tokens ?? usage.cached_tokens),
    cacheWrite: amount(at(details, "cache_write_tokens")) ||
      amount(usage.cache_creation_input_tokens ?? at(details, "cache_creation_tokens")),
    reasoning: amount(at(usage.completion_tokens_details, "reasoning_tokens") ?? usage.reasoning_tokens) || uncounted
  })
}

/** Some servers send content as a list of chunks. */
const contentOf = (message: unknown): string => {
  const content = at(message, "content")
  return Array.isArray(content)
    ? content.map((chunk) => isThought(chunk) ? "" : string(at(chunk, "text") ?? chunk)).join("")
    : string(content)
}

const callsOf = (message: unknown): ReadonlyArray<Json> => {
  const [calls, legacy] = [list(at(message, "tool_calls")), at(message, "function_call")]
  return calls.length > 0 ? calls.filter(isObject) : isFilled(legacy) ? [{ function: legacy }] : []
}

const isFilled = (value: unknown): boolean => isObject(value) ? Object.values(value).some(Boolean) : Boolean(value)

const hasMedia = (message: unknown): boolean =>
  isFilled(at(message, "audio")) || isFilled(at(message, "images")) ||
  list(at(message, "content")).some((chunk) => isObject(chunk) && !isThought(chunk) && !("text" in chunk))

const isRefusal = (message: unknown): boolean => text(at(message, "refusal")) !== undefined

/** The parts of an assistant's message. Ollama and Cohere shape theirs the same way. */
export const partsOfMessage = (message: unknown): Array<Part> => {
  const content = contentOf(message)
  return [
    ...reasoningOf(message),
    ...content === "" ? [] : [{ _tag: "Text", text: content } as const],
    ...callsOf(message).map((call): Part => ({
      _tag: "ToolCall",
      id: string(call.id),
      name: string(at(call.function, "name")),
      input: at(call.function, "arguments"),
      signed: signatureOf(call)
    })),
    ...hasMedia(message) ? [{ _tag: "Other" } as const] : []
  ]
}

/** The older Completions API has its text on the choice itself. */
const messageOf = (choice: unknown): unknown =>
  at(choice, "delta") ?? at(choice, "message") ?? { content: at(choice, "text") }

class ChunkCollector implements Collector {
  usage: Tokens | undefined
  private model: string | undefined
  private id: string | undefined
  private refused = false
  private media = false
  private readonly content = new TextBuffer()
  private readonly reasoning: ChatReasoning
  private readonly calls: ToolCalls
  private readonly held: Held

  constructor(held: Held) {
    this.held = held
    this.reasoning = new ChatReasoning(held)
    this.calls = new ToolCalls(held)
  }

  push(event: Json, deltas: Array<Delta>): void {
    this.usage = usageOf(event) ?? this.usage
    this.model ??= text(event.model)
    this.id ??= text(event.id)
    const delta = messageOf(list(event.choices).find((choice) => !at(choice, "index")))
    if (!isObject(delta)) return
    this.refused ||= isRefusal(delta)
    this.media ||= hasMedia(delta)
    this.reasoning.push(delta, deltas)
    this.held.show("Text", this.content, contentOf(delta), deltas)
    for (const piece of callsOf(delta)) this.calls.push(piece)
  }

  reply(stop: string | undefined): Reply {
    const parts: Array<Part> = [
      ...this.reasoning.parts(),
      ...this.content.length === 0 ? [] : [{ _tag: "Text", text: this.content.toString() } as const],
      ...this.calls.parts(),
      ...this.media ? [{ _tag: "Other" } as const] : []
    ]
    return { parts, stop: this.refused ? "refusal" : stop, usage: this.usage, model: this.model, id: this.id }
  }
}

const hasContent = (choice: unknown): boolean => {
  const delta = messageOf(choice)
  if (isObject(delta)) { for (const key in delta) if (key !== "role" && isFilled(delta[key])) return true }
  return false
}

export const chat: Dialect = {
  read: (json) => {
    if (!("choices" in json)) return undefined
    const shared = { usage: usageOf(json), model: text(json.model), id: text(json.id) }
    const replies = list(json.choices).map((choice): Reply => {
      const message = at(choice, "message") ?? messageOf(choice)
      const stop = isRefusal(message) ? "refusal" : text(at(choice, "finish_reason"))
      return { parts: partsOfMessage(message), stop, ...shared }
    })
    return firstUsable(replies) ?? { parts: [], stop: undefined, ...shared }
  },
  progress: (event) => {
    if (!("choices" in event)) return undefined
    const choices = list(event.choices)
    const finished = choices.find((choice) => text(at(choice, "finish_reason")) !== undefined)
    return { content: choices.some(hasContent), stop: text(at(finished, "finish_reason")) }
  },
  collect: (held) => new ChunkCollector(held)
}
