/** A model's reply in no vendor's dialect, and what a dialect must provide to read one. */
import { TextBuffer } from "../util/TextBuffer.js"
import type { Delta, Held } from "./Held.js"

export type Json = Readonly<Record<string, unknown>>

/** Tokens billed. Input includes cache reads and writes, and output includes reasoning. */
export interface Tokens {
  readonly inputTokens: number
  readonly outputTokens: number
  readonly totalTokens: number
  readonly cachedInputTokens: number
  readonly reasoningTokens: number
  readonly cacheWriteTokens?: number | undefined
}

/** `signed` is what the vendor needs to see again when the part goes back to it. */
export type Part =
  | { readonly _tag: "Text"; readonly text: string; readonly signed?: unknown }
  | { readonly _tag: "Reasoning"; readonly text: string; readonly signed?: unknown }
  /** An `input` that is a string is JSON text that nothing has parsed yet. */
  | {
    readonly _tag: "ToolCall"
    readonly id: string
    readonly name: string
    readonly input: unknown
    readonly signed?: unknown
  }
  /** Output of any other kind, such as audio or the work of a tool that the vendor ran. */
  | { readonly _tag: "Other"; readonly signed?: unknown }

export interface Reply {
  readonly parts: ReadonlyArray<Part>
  /** The vendor's own word for why the model stopped. */
  readonly stop: string | undefined
  readonly usage: Tokens | undefined
  readonly model: string | undefined
  /** The vendor's id for the reply. */
  readonly id?: string | undefined
}

/** What one event says about the progress of its stream. */
export interface Progress {
  /** False for a preamble or a keep-alive. */
  readonly content: boolean
  readonly stop?: string | undefined
  /** Whether the dialect allows no event after this one. */
  readonly last?: boolean | undefined
}

/** Assembles the events of one stream into a reply. */
export interface Collector {
  /** Adds to `deltas` whatever the event holds for a reader. */
  push(event: Json, deltas: Array<Delta>): void
  readonly usage: Tokens | undefined
  reply(stop: string | undefined): Reply
}

/** The one reader of a vendor's format. */
export interface Dialect {
  /** Reads a whole reply. Undefined for JSON of another shape. */
  read(json: Json): Reply | undefined
  /** Undefined for an event of another dialect. */
  progress(event: Json): Progress | undefined
  collect(held: Held): Collector
}

export const amount = (value: unknown): number => typeof value === "number" && value > 0 && value < Infinity ? value : 0

export const string = (value: unknown): string => typeof value === "string" ? value : ""

/** Undefined when nothing was counted, since servers that do not count send zeros. */
export const tokens = (
  counts: { input: number; output: number; cacheRead?: number; cacheWrite?: number; reasoning?: number }
): Tokens | undefined =>
  counts.input + counts.output === 0 ? undefined : {
    inputTokens: counts.input,
    outputTokens: counts.output,
    totalTokens: counts.input + counts.output,
    cachedInputTokens: counts.cacheRead ?? 0,
    reasoningTokens: counts.reasoning ?? 0,
    ...counts.cacheWrite ? { cacheWriteTokens: counts.cacheWrite } : {}
  }

/** A dialect whose every event has the shape of a whole reply, and holds the next piece of it. */
export const chunked = (read: Dialect["read"]): Dialect => ({
  read,
  progress: (event) => {
    const reply = read(event)
    return reply && { content: reply.parts.some((part) => !("text" in part) || part.text !== ""), stop: reply.stop }
  },
  collect: (held) => {
    const buffers = { Reasoning: new TextBuffer(), Text: new TextBuffer() }
    const others: Array<Part> = []
    let latest: Reply | undefined
    return {
      get usage() {
        return latest?.usage
      },
      push: (event, deltas) => {
        latest = read(event) ?? latest
        for (const part of latest?.parts ?? []) {
          if ("text" in part) held.show(part._tag, buffers[part._tag], part.text, deltas)
          else others.push(held.keep(part))
        }
      },
      reply: (stop) => ({
        parts: [...(["Reasoning", "Text"] as const).map((_tag) => ({ _tag, text: String(buffers[_tag]) })), ...others],
        stop,
        usage: latest?.usage,
        model: latest?.model
      })
    }
  }
})
