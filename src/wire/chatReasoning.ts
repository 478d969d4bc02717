/**
 * Reasoning in Chat Completions. The format has no place for it, so each server invented one, and wants its own form
 * back. A part's `signed` holds those fields of the assistant's message as they came.
 */
import { at, isObject, list } from "../util/read.js"
import { TextBuffer } from "../util/TextBuffer.js"
import type { Delta, Held } from "./Held.js"
import { type Json, type Part, string } from "./reply.js"

/** DeepSeek and llama.cpp; Groq, vLLM and OpenRouter; Copilot; Ollama. */
const textFields = ["reasoning_content", "reasoning", "reasoning_text", "thinking"]
/** OpenRouter; LiteLLM. Mistral's chunks in `content` are a third such list. */
const listFields = ["reasoning_details", "thinking_blocks"]
/** Signatures, which come whole: Gemini; Copilot; Volcengine. */
const opaqueFields = ["extra_content", "reasoning_opaque", "encrypted_content"]

const known = new Set([...textFields, ...listFields, ...opaqueFields])

export const isThought = (chunk: unknown): boolean => /thinking|reasoning/.test(string(at(chunk, "type")))

/** The field in which an entry of a list has its words. */
const wordsField = (entry: unknown): string | undefined =>
  ["text", "summary", "thinking"].find((field) => (at(entry, field) ?? undefined) !== undefined)

/** Mistral nests its words in a further list. */
const wordsOf = (entry: unknown): string => {
  const words = at(entry, wordsField(entry) ?? "text")
  return Array.isArray(words) ? words.map((chunk) => string(at(chunk, "text"))).join("") : string(words)
}

/** The fields of a message or a delta that hold reasoning, if it has any. */
const fieldsOf = (message: unknown): Json | undefined => {
  if (!isObject(message)) return undefined
  let fields: Record<string, unknown> | undefined
  for (const key in message) {
    const value = key === "content" ? list(message[key]).filter(isThought) : known.has(key) ? message[key] : undefined
    const isAbsent = value === undefined || value === null || (Array.isArray(value) && value.length === 0)
    if (!isAbsent) (fields ??= {})[key] = value
  }
  return fields
}

/** A server may send the same words in two forms, so only the first form counts. */
const readable = (fields: Json): string =>
  textFields.map((field) => string(fields[field])).find(Boolean) ??
    [...listFields, "content"].map((field) => list(fields[field]).map(wordsOf).join("")).find(Boolean) ?? ""

const toParts = (text: string, signed: Json | undefined): Array<Part> =>
  signed === undefined || Object.values(signed).every((value) => value === "")
    ? []
    : [{ _tag: "Reasoning", text, signed }]

export const reasoningOf = (message: unknown): Array<Part> => {
  const fields = fieldsOf(message)
  return toParts(fields === undefined ? "" : readable(fields), fields)
}

interface Entry {
  rest: Json
  readonly words: TextBuffer
}

/** Whether a streamed piece belongs to the entry before it. A signature ends an entry. */
const belongsTo = ({ rest }: Entry, piece: Json): boolean =>
  rest.type === piece.type && rest.index === piece.index && (!rest.id || !piece.id || rest.id === piece.id) &&
  wordsField(rest) !== undefined && !rest.signature && piece.data === undefined

const toEntry = ({ rest, words }: Entry): Json => {
  const [field, text] = [wordsField(rest), words.toString()]
  return field === undefined ? rest : { ...rest, [field]: Array.isArray(rest[field]) ? [{ type: "text", text }] : text }
}

/** Puts streamed reasoning back into the form that a whole reply would have had. */
export class ChatReasoning {
  private readonly shown = new TextBuffer()
  private readonly texts = new Map<string, TextBuffer>()
  private readonly lists = new Map<string, Array<Entry>>()
  private readonly opaque: Record<string, unknown> = {}
  private readonly held: Held

  constructor(held: Held) {
    this.held = held
  }

  push(delta: Json, deltas: Array<Delta>): void {
    const fields = fieldsOf(delta)
    if (fields === undefined) return
    this.held.show("Reasoning", this.shown, readable(fields), deltas)
    for (const [field, value] of Object.entries(fields)) {
      if (Array.isArray(value)) { for (const piece of value.filter(isObject)) this.pushEntry(field, piece) }
      else if (typeof value === "string" && textFields.includes(field)) {
        if (!this.texts.has(field)) this.texts.set(field, new TextBuffer())
        this.held.copy(this.texts.get(field)!, value)
      } else if (value !== "") this.opaque[field] = this.held.keep(value)
    }
  }

  parts(): Array<Part> {
    return toParts(this.shown.toString(), {
      ...Object.fromEntries(Array.from(this.texts, ([field, text]) => [field, text.toString()])),
      ...Object.fromEntries(Array.from(this.lists, ([field, entries]) => [field, entries.map(toEntry)])),
      ...this.opaque
    })
  }

  private pushEntry(field: string, piece: Json): void {
    if (!this.lists.has(field)) this.lists.set(field, [])
    const entries = this.lists.get(field)!
    let entry = entries.at(-1)
    if (entry === undefined || !belongsTo(entry, piece)) {
      entries.push(entry = this.held.open({ rest: this.held.keep(piece), words: new TextBuffer() }))
    } else {
      const { rest } = entry
      const added = Object.entries(piece).filter(([key, value]) => value && !rest[key] && key !== wordsField(piece))
      if (added.length > 0) entry.rest = { ...rest, ...this.held.keep(Object.fromEntries(added)) }
    }
    this.held.copy(entry.words, wordsOf(piece))
  }
}
