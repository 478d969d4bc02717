/** Counts the memory that one streamed reply holds, so that no stream can exhaust the heap. */
import { isObject } from "../util/read.js"
import type { TextBuffer } from "../util/TextBuffer.js"

/** A piece of text that a stream's reader can be shown. */
export interface Delta {
  readonly _tag: "Text" | "Reasoning"
  readonly text: string
  /** The text so far that this piece continues, the piece included. */
  readonly source: TextBuffer | string
}

/** About what the bookkeeping for one block, item or tool call costs. */
const entryBytes = 512

/** About how many bytes parsed JSON takes. An empty object takes far more than its two characters. */
const weigh = (value: unknown): number => {
  if (!isObject(value)) return typeof value === "string" ? value.length + 16 : 16
  let bytes = 64
  if (Array.isArray(value)) { for (const item of value) bytes += weigh(item) }
  else for (const key in value) bytes += key.length + 16 + weigh(value[key])
  return bytes
}

const maxBlankRun = 100_000

export type Overflow =
  | { readonly _tag: "TooLarge"; readonly limit: number }
  /** The model writes white space without end. */
  | { readonly _tag: "Runaway" }

export class Held {
  private bytes = 0
  /** The characters that the model has written. */
  written = 0
  /** How many of the last characters are blank. A model that is stuck writes nothing else. */
  private blankRun = 0

  faultPast(limit: number): Overflow | undefined {
    return this.bytes > limit
      ? { _tag: "TooLarge", limit }
      : this.blankRun > maxBlankRun
      ? { _tag: "Runaway" }
      : undefined
  }

  /** Adds a piece that is no new output: a signature, or words that the server sends in two forms. */
  copy(buffer: TextBuffer, piece: string): void {
    if (piece !== "") buffer.push(piece)
    this.bytes += piece.length
  }

  /** Adds a piece of the model's output. */
  append(buffer: TextBuffer, piece: string): void {
    if (piece !== "") buffer.push(piece)
    this.count(piece)
  }

  /** Counts a piece of the model's output that is held elsewhere. */
  count(piece: string): void {
    this.bytes += piece.length
    this.written += piece.length
    this.blankRun = piece.trim() === "" ? this.blankRun + piece.length : 0
  }

  /** Appends a piece that the stream's reader may see. */
  show(_tag: Delta["_tag"], source: TextBuffer, text: string, deltas: Array<Delta>): void {
    this.append(source, text)
    if (text !== "") deltas.push({ _tag, text, source })
  }

  /** Counts a value that is kept as it came. `counted` is how much of it was appended before. */
  keep<A>(value: A, counted: number = 0): A {
    this.bytes += Math.max(0, weigh(value) - counted)
    return value
  }

  /** Counts a new block, item or tool call. */
  open<A>(entry: A): A {
    this.bytes += entryBytes
    return entry
  }
}
