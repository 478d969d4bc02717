/** Writes Anthropic's Messages. */
import * as Predicate from "effect/Predicate"
import { at, list } from "../../util/read.js"
import { messages as reader } from "../../wire/messages.js"
import { amount } from "../../wire/reply.js"
import type { Correction } from "../corrections/correction.js"
import type * as Message from "../Message.js"
import type { Request, ToolChoice } from "../providers/request.js"
import { cacheMark, type Dialect, type Encoding, type Json, stopsFor } from "./dialect.js"
import { dataOf, readsTypes, type UserPart } from "./files.js"
import { type AssistantPart, partsOf } from "./history.js"
import { forAnthropic } from "./schemas.js"

/** The API requires a limit. A budget for thinking comes on top of this one. */
const defaultMaxTokens = 8192

const leastBudget = 1024

const sourceOf = (url: string): Json => {
  const data = dataOf(url)
  return data === undefined ? { type: "url", url } : { type: "base64", media_type: data.mediaType, data: data.base64 }
}

const encodePart = (part: UserPart | AssistantPart): ReadonlyArray<Json> => {
  switch (part._tag) {
    case "Text":
      return [{ type: "text", text: part.text }]
    case "Image":
      return [{ type: "image", source: sourceOf(part.url) }]
    case "File":
      return [{ type: "document", source: sourceOf(part.url), title: part.name }]
    case "Reasoning":
      return Predicate.isRecord(part.signed) ? [part.signed] : []
    case "ToolCall":
      return [{
        type: "tool_use",
        id: part.id,
        name: part.name,
        input: Predicate.isRecord(part.input) ? part.input : {}
      }]
  }
}

const blocksOf = (message: Message.Message): ReadonlyArray<Json> =>
  message.role === "tool"
    ? [{ type: "tool_result", tool_use_id: message.id, content: message.content, is_error: message.isError }]
    : typeof message.content === "string"
    ? [{ type: "text", text: message.content }]
    : message.content.flatMap(encodePart)

const isPlainText = (block: Json | undefined): boolean => block?.type === "text" && block.cache_control === undefined

const maxMarks = 4

/** The cache mark for each place that gets one. */
type Marks = Partial<Record<"lastTurn" | "system" | "lastTool" | "lastDocument", Json>>

/** The marks in the user's own fields count toward the limit, and no mark may outlive one that comes before it. */
const marksFor = (request: Request, hasSystem: boolean, { body, changes }: Encoding): Marks => {
  const wanted = cacheMark(request)
  if (wanted === undefined) return {}
  const given = [...list(body.tools), ...list(body.system), body].flatMap((block) => at(block, "cache_control") ?? [])
  const isLong = (mark: unknown): boolean => at(mark, "ttl") === "1h"
  const staysLong = given.every(isLong) && (isLong(wanted) || isLong(body.cache_control))
  if (isLong(wanted) && !staysLong) changes.push("cache.retention was lowered to that of the marks in body")
  const mark = { type: "ephemeral", ...staysLong && { ttl: "1h" } }
  // A last document is marked too, so that other questions about it find it in the cache.
  const places = [
    ...body.cache_control ? [] : ["lastTurn"],
    ...hasSystem ? ["system"] : given.length === 0 ? ["lastTool"] : [],
    "lastDocument"
  ]
  return Object.fromEntries(places.slice(0, Math.max(0, maxMarks - given.length)).map((place) => [place, mark]))
}

/** The results of one turn's tool calls must share the next turn. */
const encodeTurns = (messages: ReadonlyArray<Message.Message>, marks: Marks): ReadonlyArray<Json> => {
  const turns: Array<{ role: string; content: Array<Json> }> = []
  for (const message of messages) {
    if (message.role === "system") continue
    const role = message.role === "assistant" ? "assistant" : "user"
    if (turns.at(-1)?.role !== role) turns.push({ role, content: [] })
    turns.at(-1)!.content.push(...blocksOf(message))
  }
  const blocks = turns.flatMap(({ content }) => content)
  const last = blocks.at(-1)
  const lastDocument = marks.lastDocument && blocks.findLast(({ type }) => type === "document")
  return turns.map(({ content, role }) => {
    const sent = content.map((block): Json => {
      // The model goes on from an assistant's last turn, which may not end in white space.
      const trimmed = block === last && role === "assistant" && block.type === "text"
        ? { ...block, text: String(block.text).trimEnd() }
        : block
      const mark = block === last ? marks.lastTurn : block === lastDocument ? marks.lastDocument : undefined
      return mark === undefined ? trimmed : { ...trimmed, cache_control: mark }
    })
    return { role, content: sent.length === 1 && isPlainText(sent[0]) ? sent[0]!.text : sent }
  })
}

const encodeChoice = (choice: ToolChoice): Json =>
  typeof choice === "object" ? { type: "tool", name: choice.name } : { type: choice === "required" ? "any" : choice }

const hasThinking = (message: Message.Message): boolean =>
  partsOf(message).some(({ _tag, signed }) => _tag === "Reasoning" && /thinking/.test(String(at(signed, "type"))))

/** Manual thinking refuses to go on with a tool loop that began without it, or that another model took over. */
const entersMidLoop = (messages: ReadonlyArray<Message.Message>): boolean => {
  const end = messages.findLastIndex(({ role }) => role === "assistant")
  if (messages[end + 1]?.role !== "tool") return false
  const start = messages.findLastIndex(({ role }, index) =>
    index < end && role === "user" && messages[index - 1]?.role !== "tool"
  )
  const loop = messages.slice(start + 1, end + 1).filter(({ role }) => role === "assistant")
  const last = loop.at(-1)!
  return !hasThinking(loop[0]!) || (!hasThinking(last) && partsOf(last).some(({ origin }) => origin === undefined))
}

const foresee = (request: Request, { body }: Encoding): ReadonlyArray<Correction> => {
  const { messages, toolChoice } = request
  const mode = at(body.thinking, "type") ?? "disabled"
  const hasNoRoom = (request.maxTokens ?? Infinity) <= leastBudget
  const cap: Correction = { _tag: "Cap", setting: "temperature", most: 1 }
  if (mode === "disabled") return [cap]
  if (mode === "enabled" && (hasNoRoom || entersMidLoop(messages))) return [cap, { _tag: "NoThinking" }]
  const forcesTool = toolChoice === "required" || typeof toolChoice === "object"
  return [
    ...(request.temperature ?? body.temperature) === 1 ? [] : [{ _tag: "Omit", setting: "temperature" } as const],
    ...Number(request.topP ?? body.top_p) >= 0.95 ? [] : [{ _tag: "Omit", setting: "topP" } as const],
    { _tag: "Omit", setting: "topK" },
    ...forcesTool && mode === "enabled" ? [{ _tag: "ToolChoiceInWords" } as const] : []
  ]
}

/** The budget for thinking must be less than the output limit. */
const fitBudget = (payload: Json, changes: Array<string>): Json => {
  const [budget, limit] = [amount(at(payload.thinking, "budget_tokens")), Number(payload.max_tokens)]
  if (budget < limit) return payload
  const lowered = Math.max(leastBudget, Math.floor(limit / 2))
  changes.push(`the thinking budget was lowered from ${budget} to ${lowered}`)
  return { ...payload, thinking: { ...payload.thinking as Json, budget_tokens: lowered } }
}

const fields = {
  maxTokens: "max_tokens",
  temperature: "temperature",
  topP: "top_p",
  topK: "top_k",
  stop: "stop_sequences"
}

/** `sampling` is whether the API version takes sampling parameters. */
export const anthropic = ({ sampling }: { readonly sampling: boolean }): Dialect => ({
  encode: (request, encoding) => {
    const { body, streaming, target: { model } } = encoding
    const { messages, schema, toolChoice, tools } = request
    const system = messages.flatMap((message) => message.role === "system" ? [message.content] : []).join("\n\n")
    const marks = marksFor(request, system !== "", encoding)
    const budget = amount(at(body.thinking, "budget_tokens"))
    return {
      model,
      max_tokens: request.maxTokens ?? defaultMaxTokens + (budget < defaultMaxTokens ? 0 : budget),
      system: marks.system ? [{ type: "text", text: system, cache_control: marks.system }] : system || undefined,
      messages: encodeTurns(messages, marks),
      ...sampling && { temperature: request.temperature, top_p: request.topP, top_k: request.topK },
      stop_sequences: stopsFor({ ...request, stop: request.stop?.filter((stop) => stop.trim() !== "") }, Infinity),
      ...tools.length > 0 && {
        tools: tools.map(({ description, name, parameters }, index) => ({
          name,
          description,
          input_schema: parameters,
          cache_control: index === tools.length - 1 ? marks.lastTool : undefined
        })),
        tool_choice: toolChoice && encodeChoice(toolChoice)
      },
      output_config: schema && { format: { type: "json_schema", schema: forAnthropic(schema) } },
      ...streaming && { stream: true }
    }
  },
  reader,
  fields: () => fields,
  reads: readsTypes(["application/pdf"]),
  enforces: (schema) => forAnthropic(schema) !== undefined,
  foresee,
  finish: fitBudget
})
