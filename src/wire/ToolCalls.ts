/**
 * Assembles the tool calls of a Chat Completions stream. Servers disagree on how pieces are labelled: some give every
 * call one index or one id, some give every piece a new one, and some repeat the name, the arguments so far or the
 * whole call. The arguments settle it: a call goes on until its JSON closes.
 */
import * as Either from "effect/Either"
import { at, isObject, text } from "../util/read.js"
import { TextBuffer } from "../util/TextBuffer.js"
import type { Held } from "./Held.js"
import { parseBounded } from "./json.js"
import { type Json, type Part, string } from "./reply.js"

/** JSON text that arrives in pieces. */
class Arguments {
  private readonly joined = new TextBuffer()
  private first = ""
  /** The last piece, if it is whole by itself and starts as the first did. It may repeat all the pieces before it. */
  private restated: string | undefined
  private depth = 0
  private quoted = false
  private escaped = false

  get state(): "Empty" | "Open" | "Closed" {
    return this.first === "" ? "Empty" : this.depth === 0 || this.restated !== undefined ? "Closed" : "Open"
  }

  push(piece: string, held: Held): void {
    held.append(this.joined, piece)
    if (piece.trim() === "") return
    const restates = this.first !== "" && piece.startsWith(this.first) && piece.trimEnd().endsWith("}")
    this.restated = restates && Either.isRight(parseBounded(piece)) ? piece : undefined
    this.first ||= piece
    for (const char of piece) {
      if (this.escaped) this.escaped = false
      else if (char === "\"") this.quoted = !this.quoted
      else if (this.quoted) this.escaped = char === "\\"
      else if (char === "{" || char === "[") this.depth++
      else if (char === "}" || char === "]") this.depth--
    }
  }

  /** Whether all that has come is the `{}` that some servers send ahead of the real arguments. */
  get isPlaceholder(): boolean {
    return this.first === "{}" && this.joined.length === 2
  }

  toString(): string {
    const joined = this.joined.toString()
    return this.restated !== undefined && Either.isLeft(parseBounded(joined)) ? this.restated : joined
  }
}

interface Piece {
  readonly index: unknown
  readonly id: string | undefined
  readonly name: string | undefined
  readonly input: string
}

interface Call {
  readonly index: unknown
  id: string | undefined
  name: string | undefined
  input: Arguments
  signed?: unknown
}

const differ = (a: string | undefined, b: string | undefined): boolean => a !== undefined && b !== undefined && a !== b

const opensObject = ({ input }: Piece): boolean => input.trimStart().startsWith("{")

/** Whether a piece whose labels lead to `call` begins another call all the same. */
const beginsAnother = (call: Call, piece: Piece): boolean => {
  const { state } = call.input
  const newId = differ(call.id, piece.id)
  const newIndex = call.index !== piece.index
  if (differ(call.name, piece.name)) return state === "Closed" || newId || newIndex
  if (state === "Open") return false
  if (piece.input.trim() === "") return piece.name !== undefined && (newId || (newIndex && state === "Closed"))
  if (state === "Empty" || !opensObject(piece)) return false
  if (piece.name === undefined) return newIndex && !call.input.isPlaceholder
  return !call.input.isPlaceholder || newId || newIndex || piece.id === undefined
}

/** Whether a piece with an index and an id that are both new continues the last call. */
const continues = (call: Call, piece: Piece): boolean =>
  piece.input !== "" && (piece.name === undefined
    ? call.input.state !== "Closed" || piece.input.trim() === ""
    : piece.name === call.name && call.input.state === "Open" && !opensObject(piece))

export class ToolCalls {
  private readonly calls: Array<Call> = []
  private readonly byIndex = new Map<unknown, Call>()
  private readonly byId = new Map<unknown, Call>()
  private readonly held: Held

  constructor(held: Held) {
    this.held = held
  }

  push(json: Json): void {
    const input = at(json.function, "arguments")
    const piece: Piece = {
      index: typeof json.index === "number" ? json.index : undefined,
      id: text(json.id),
      name: text(at(json.function, "name")),
      input: isObject(input) ? JSON.stringify(input) : string(input)
    }
    const call = this.callOf(piece)
    if (!this.byIndex.has(piece.index)) this.held.keep(piece.index)
    this.byIndex.set(piece.index, call)
    if (call.id === undefined && piece.id !== undefined) call.id = this.held.keep(piece.id)
    if (call.id !== undefined) this.byId.set(call.id, call)
    if (piece.name !== undefined && piece.name !== call.name) {
      // A name may come in pieces too, but only ahead of the arguments.
      if (call.name === undefined || piece.name.startsWith(call.name)) call.name = this.held.keep(piece.name)
      else if (call.input.state === "Empty") call.name += this.held.keep(piece.name)
    }
    const signed = signatureOf(json)
    if (signed !== undefined) call.signed = this.held.keep(signed)
    if (call.input.isPlaceholder && opensObject(piece)) call.input = new Arguments()
    call.input.push(piece.input, this.held)
  }

  parts(): Array<Part> {
    const seen = new Set<string>()
    return this.calls.flatMap(({ id = "", index, input: pieces, name = "", signed }, position): Array<Part> => {
      const input = pieces.toString()
      const before = this.calls[position - 1]
      // A last piece with a new id and no arguments looked like the start of another call.
      const isTail = pieces.state === "Empty" && before?.name === name && before.index === index &&
        before.input.state === "Closed" && !before.input.isPlaceholder
      const key = JSON.stringify([id || index, name, input])
      if (isTail || seen.has(key) || (name === "" && pieces.state === "Empty")) return []
      seen.add(key)
      return [{ _tag: "ToolCall", id, name, input, signed }]
    })
  }

  private callOf(piece: Piece): Call {
    const [indexed, named, last] = [this.byIndex.get(piece.index), this.byId.get(piece.id), this.calls.at(-1)]
    const known = indexed !== undefined && indexed.id === piece.id ? indexed : named ?? indexed
    if (known !== undefined && !beginsAnother(known, piece)) return known
    if (known === undefined && last !== undefined && continues(last, piece)) return last
    const name = piece.name === undefined ? known?.name : undefined
    const call: Call = this.held.open({ index: piece.index, id: undefined, name, input: new Arguments() })
    this.calls.push(call)
    return call
  }
}

/** Gemini signs a call in `extra_content`. */
export const signatureOf = (call: unknown): unknown => at(call, "extra_content") ?? undefined
