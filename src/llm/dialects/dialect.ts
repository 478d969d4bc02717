/** What the two wire dialects share. A dialect is pure: it turns requests into JSON, and JSON into samples. */
import * as Either from "effect/Either"
import type { Usage } from "../../failure/Failure.js"
import { parseJson } from "../../util/json.js"
import type * as Message from "../Message.js"
import type { BrokenCall, Delta, SamplePart } from "../providers/backend.js"
import type { FinishReason, Request } from "../providers/request.js"

export type Json = Readonly<Record<string, unknown>>

/** Who a request is for. */
export interface Target {
  readonly model: string
  /** What signed parts are matched against. */
  readonly origin: string
}

/** A reply as its dialect read it. */
export interface Reading {
  readonly parts: ReadonlyArray<SamplePart>
  /** The provider's own word for why it stopped. */
  readonly stop: string | undefined
  readonly usage: Usage | undefined
  readonly model: string | undefined
}

/** Gathers one stream's events. */
export interface Collector {
  /** Takes one event's data. Returns what it adds for the reader, or undefined if it held no content. */
  push(event: unknown): ReadonlyArray<Delta> | undefined
  /** Whether the terminal event has come. */
  readonly done: boolean
  readonly usage: Usage | undefined
  /** Characters held. */
  readonly size: number
  reading(): Reading
}

export interface Dialect {
  encode(request: Request, target: Target, streaming: boolean): Json
  /** Undefined for JSON that is no reply in this dialect. */
  decode(json: unknown, target: Target): Reading | undefined
  collect(target: Target): Collector
  /** The field that asks for structured output. */
  readonly schemaField: string
  /** Fields that a request can do without, each with the one that replaces it, if any. */
  readonly optional: Readonly<Record<string, string | null>>
}

export const amount = (value: unknown): number => typeof value === "number" && value > 0 ? value : 0

export const string = (value: unknown): string => typeof value === "string" ? value : ""

/** A tool with no parameters may be called with no arguments at all. */
export const toolCall = (
  call: Omit<Message.ToolCall, "_tag" | "input">,
  input: unknown
): Message.ToolCall | BrokenCall => {
  const parsed = typeof input !== "string"
    ? Either.right(input ?? {})
    : input.trim() === ""
    ? Either.right({})
    : parseJson(input)
  return Either.isRight(parsed)
    ? { _tag: "ToolCall", ...call, input: parsed.right }
    : { _tag: "BrokenCall", name: call.name }
}

const finishes: Readonly<Record<string, FinishReason>> = {
  stop: "stop",
  end_turn: "stop",
  stop_sequence: "stop",
  eos: "stop",
  length: "length",
  max_tokens: "length",
  model_length: "length",
  tool_calls: "toolCalls",
  tool_use: "toolCalls",
  function_call: "toolCalls"
}

export const finishReasonOf = (stop: string | undefined): FinishReason =>
  stop === undefined ? "stop" : Object.hasOwn(finishes, stop.toLowerCase()) ? finishes[stop.toLowerCase()]! : "other"
