/** Builds the JSON that is sent: the dialect's, with the user's own fields, and with every correction made. */
import * as Predicate from "effect/Predicate"
import { at, list } from "../../util/read.js"
import { correctFields, type Correction, has, type Prepared } from "../corrections/correction.js"
import { asksInWords } from "../corrections/Corrector.js"
import type { Dialect, Encoding, Json, Target } from "../dialects/dialect.js"
import {
  adapt,
  withInstruction,
  withNote,
  withoutSignatures,
  withoutSystemRole,
  withoutUserAfterTool
} from "../dialects/history.js"
import { instruction } from "../output/jsonSchema.js"
import type { Request } from "./request.js"

export interface Encoder {
  readonly dialect: Dialect
  readonly target: Target
  /** The user's own fields, but for the output limit. */
  readonly body: Json
  readonly maxTokens: number | undefined
  /** The name that the user's own fields gave the output limit, if they held one. */
  readonly limitField: string | undefined
  readonly nativeSchema: boolean
}

export const demandTool = (name: string | undefined): string =>
  name === undefined ? "Answer by calling one of the tools." : `Answer by calling the tool ${name}.`

const toolName = (tool: unknown): unknown => at(tool, "function", "name") ?? at(tool, "name")

const asBlocks = (system: unknown): ReadonlyArray<unknown> =>
  typeof system === "string" ? [{ type: "text", text: system }] : list(system)

/** Tools and system prompts add up, and objects merge one level down. Otherwise the request's field wins. */
const mergeField = (field: string, given: unknown, own: unknown): unknown => {
  if (!given) return own
  if (field === "tools") {
    return [...list(given).filter((tool) => !list(own).map(toolName).includes(toolName(tool))), ...list(own)]
  }
  if (field === "include") return [...new Set([...list(given), ...list(own)])]
  if (field === "system" || field === "instructions") {
    return typeof given === "string" && typeof own === "string"
      ? `${given}\n\n${own}`
      : [...asBlocks(given), ...asBlocks(own)]
  }
  if (field === "store") return given
  const merges = field !== "tool_choice" && Predicate.isRecord(given) && Predicate.isRecord(own)
  return merges ? { ...given, ...own } : own
}

const merge = (body: Json, own: Json): Json => {
  const merged = { ...body }
  for (const field in own) if (own[field] !== undefined) merged[field] = mergeField(field, body[field], own[field])
  return merged
}

const thinks = (payload: Json): boolean =>
  [at(payload.thinking, "type"), at(payload.reasoning, "effort") ?? payload.reasoning, payload.reasoning_effort]
    .some((mode) => Boolean(mode) && mode !== "disabled" && mode !== "none")

export const prepare = (
  { body, dialect, limitField, maxTokens, nativeSchema, target }: Encoder,
  asked: Request,
  learned: ReadonlyArray<Correction>,
  streaming: boolean
): Prepared => {
  const changes: Array<string> = []
  let { cache, messages, schema, toolChoice } = asked
  const given = messages
  if (has(learned, "NoPastReasoning")) messages = withoutSignatures(messages)
  if (schema !== undefined) {
    const isPossible = nativeSchema && dialect.enforces?.(schema) !== false
    const wasRejected = isPossible && asksInWords(learned, schema)
    if (wasRejected) changes.push("the schema was asked for in words")
    if (wasRejected || !isPossible) [messages, schema] = [withInstruction(messages, instruction(schema)), undefined]
  }
  let isReworded = messages !== given
  messages = adapt(messages, target.origin)

  const limit = asked.maxTokens ?? maxTokens
  const draft: Encoding = { target, streaming, body, corrections: learned, changes }
  const corrections = [...dialect.foresee?.({ ...asked, messages, maxTokens: limit }, draft) ?? [], ...learned]
  const renamed: Correction = { _tag: "OtherLimitName" }
  if (limitField === dialect.fields([renamed]).maxTokens) corrections.push(renamed)
  if (has(corrections, "ToolChoiceInWords") && (toolChoice === "required" || typeof toolChoice === "object")) {
    messages = withNote(messages, demandTool(toolChoice === "required" ? undefined : toolChoice.name))
    ;[toolChoice, isReworded] = [undefined, true]
    changes.push("toolChoice was asked for in words")
  }
  if (has(corrections, "NoUserAfterTool")) messages = withoutUserAfterTool(messages)
  if (has(corrections, "NoSystemRole")) {
    if (messages.some(({ role }) => role === "system")) changes.push("the system prompt was sent as a user's words")
    messages = withoutSystemRole(messages)
  }
  if (has(corrections, "NoCache") && cache !== undefined) {
    cache = undefined
    changes.push("cache was left out")
  }

  const own = dialect.encode(
    { ...asked, cache, messages, schema, toolChoice, maxTokens: limit },
    { ...draft, corrections }
  )
  const fields = dialect.fields(corrections)
  // The call decides how its reply comes, whatever the user's own fields say.
  const unwanted = ["background", ...streaming ? [] : ["stream", "stream_options"]].filter((field) => body[field])
  if (has(corrections, "NoThinking")) unwanted.push("thinking")
  for (const field of unwanted) corrections.push({ _tag: "OmitField", field })
  const corrected = correctFields(merge(body, own), fields, corrections, changes)
  const payload = dialect.finish?.(corrected, changes) ?? corrected
  const isLimitKept = limit !== undefined && Number(payload[fields.maxTokens!]) >= limit
  return { payload, changes, maxTokens: isLimitKept ? limit : undefined, isReworded, thinks: thinks(payload) }
}
