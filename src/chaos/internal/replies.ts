/** Good replies in each provider's shape, whole or as events. */
import { at, list } from "../../util/read.js"
import type { Api } from "../request.js"
import type { Vendor } from "./signatures.js"

export interface Content {
  readonly model: string
  /** Whose kind of Chat Completions to write. */
  readonly vendor: Vendor
  /** Goes with the reasoning. */
  readonly signature: string
  readonly text: string
  readonly reasoning: string
  readonly calls: ReadonlyArray<{ readonly id: string; readonly name: string; readonly input: string }>
  readonly stop: "stop" | "length" | "refusal"
  /** Counts the cached ones too. */
  readonly inputTokens: number
  readonly cachedInputTokens: number
  readonly cacheWriteTokens: number
  /** The output counts them too. */
  readonly reasoningTokens: number
  /** Undefined to count the reply's words. */
  readonly outputTokens: number | undefined
}

export interface Event {
  readonly name?: string
  readonly data: unknown
}

/** A word stands in for a token. */
const words = (text: string): Array<string> => text.match(/\s*\S+\s*|\s+/g) ?? []

const halves = (text: string): Array<string> => [text.slice(0, text.length >> 1), text.slice(text.length >> 1)]

const outputTokens = ({ calls, outputTokens, reasoning, text }: Content): number =>
  outputTokens ?? words(text).length + words(reasoning).length + calls.length

const parsed = (input: string): unknown => {
  try {
    return JSON.parse(input)
  } catch {
    return input
  }
}

const named = (data: { readonly type: string } & Record<string, unknown>): Event => ({ name: data.type, data })

const message = (content: Content) => {
  const { calls, inputTokens, model, reasoning, stop, text } = content
  return {
    id: "msg_scripted",
    type: "message",
    role: "assistant",
    model,
    content: [
      ...reasoning ? [{ type: "thinking", thinking: reasoning, signature: content.signature }] : [],
      ...text ? [{ type: "text", text }] : [],
      ...calls.map(({ id, input, name }) => ({ type: "tool_use", id, name, input: parsed(input) }))
    ],
    stop_reason: stop === "length"
      ? "max_tokens"
      : stop === "refusal"
      ? stop
      : calls.length > 0
      ? "tool_use"
      : "end_turn",
    stop_sequence: null,
    usage: {
      input_tokens: inputTokens - content.cachedInputTokens - content.cacheWriteTokens,
      output_tokens: outputTokens(content),
      ...content.reasoningTokens > 0 && { output_tokens_details: { thinking_tokens: content.reasoningTokens } },
      cache_creation_input_tokens: content.cacheWriteTokens || null,
      cache_read_input_tokens: content.cachedInputTokens || null
    }
  }
}

const messageEvents = (content: Content): Array<Event> => {
  const { calls, reasoning, text } = content
  const whole = message(content)
  const blocks: Array<[start: object, deltas: Array<object>]> = calls.map(({ id, input, name }) => [
    { type: "tool_use", id, name, input: {} },
    halves(input).map((partial_json) => ({ type: "input_json_delta", partial_json }))
  ])
  if (text) blocks.unshift([{ type: "text", text: "" }, words(text).map((text) => ({ type: "text_delta", text }))])
  if (reasoning) {
    blocks.unshift([{ type: "thinking", thinking: "", signature: "" }, [
      ...words(reasoning).map((thinking) => ({ type: "thinking_delta", thinking })),
      { type: "signature_delta", signature: content.signature }
    ]])
  }
  return [
    {
      type: "message_start",
      message: { ...whole, content: [], stop_reason: null, usage: { ...whole.usage, output_tokens: 0 } }
    },
    ...blocks.flatMap(([content_block, deltas], index) => [
      { type: "content_block_start", index, content_block },
      ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
      { type: "content_block_stop", index }
    ]),
    {
      type: "message_delta",
      delta: { stop_reason: whole.stop_reason, stop_sequence: null },
      usage: { output_tokens: whole.usage.output_tokens }
    },
    { type: "message_stop" }
  ].map(named)
}

const finishReason = ({ calls, stop }: Content): string =>
  stop === "length" ? stop : calls.length > 0 ? "tool_calls" : "stop"

const cacheDetails = ({ cachedInputTokens, cacheWriteTokens }: Content) => ({
  cached_tokens: cachedInputTokens,
  cache_write_tokens: cacheWriteTokens
})

const thought = ({ vendor }: Content, text: string): object =>
  vendor === "deepseek"
    ? { reasoning_content: text }
    : vendor === "mistral"
    ? { content: [{ type: "thinking", thinking: [{ type: "text", text }] }] }
    : { reasoning: text }

/** Gemini signs the first call of a step. */
const callSignature = ({ signature, vendor }: Content, index: number): object =>
  vendor === "gemini" && index === 0 ? { extra_content: { google: { thought_signature: signature } } } : {}

const chatUsage = (content: Content) => ({
  prompt_tokens: content.inputTokens,
  completion_tokens: outputTokens(content),
  total_tokens: content.inputTokens + outputTokens(content),
  ...content.cachedInputTokens + content.cacheWriteTokens > 0 && { prompt_tokens_details: cacheDetails(content) },
  ...content.reasoningTokens > 0 && { completion_tokens_details: { reasoning_tokens: content.reasoningTokens } }
})

const refused = "I can't help with that."

const completion = (content: Content): object => {
  const { calls, model, reasoning, stop, text } = content
  const message = {
    role: "assistant",
    content: text || (calls.length > 0 || stop === "refusal" ? null : ""),
    refusal: stop === "refusal" ? refused : null,
    ...reasoning && thought(content, reasoning),
    ...reasoning && content.vendor === "mistral" &&
      { content: [...list(at(thought(content, reasoning), "content")), { type: "text", text }] },
    ...calls.length > 0 &&
      {
        tool_calls: calls.map(({ id, input, name }, index) => ({
          id,
          type: "function",
          function: { name, arguments: input },
          ...callSignature(content, index)
        }))
      }
  }
  const choices = [{ index: 0, message, logprobs: null, finish_reason: finishReason(content) }]
  return { id: "chatcmpl-scripted", object: "chat.completion", created: 1, model, choices, usage: chatUsage(content) }
}

const completionEvents = (content: Content, api: Api, withUsage: boolean): Array<Event> => {
  const { calls, model, reasoning, stop, text } = content
  const base = { id: "chatcmpl-scripted", object: "chat.completion.chunk", created: 1, model }
  const chunk = (delta: object, finish_reason: string | null = null) => ({
    ...base,
    choices: [{ index: 0, delta, finish_reason }]
  })
  return [
    chunk({ role: "assistant", content: "" }),
    ...words(reasoning).map((reasoning) => chunk(thought(content, reasoning))),
    ...words(text).map((content) => chunk({ content })),
    ...stop === "refusal" ? [chunk({ refusal: refused })] : [],
    ...calls.flatMap(({ id, input, name }, index) => [
      chunk({
        tool_calls: [{
          index,
          id,
          type: "function",
          function: { name, arguments: "" },
          ...callSignature(content, index)
        }]
      }),
      ...halves(input).map((piece) => chunk({ tool_calls: [{ index, function: { arguments: piece } }] }))
    ]),
    {
      ...chunk({}, finishReason(content)),
      ...api === "groq" && { x_groq: { id: "req_scripted", usage: chatUsage(content) } }
    },
    ...withUsage && api !== "groq" ? [{ ...base, choices: [], usage: chatUsage(content) }] : [],
    "[DONE]"
  ].map((data) => ({ data }))
}

/** OpenAI's Responses API, which the AI SDK and `@effect/ai` call by default. */
const response = (content: Content) => {
  const { calls, inputTokens, model, reasoning, stop, text } = content
  const part = stop === "refusal"
    ? { type: "refusal", refusal: refused }
    : { type: "output_text", text, annotations: [], logprobs: [] }
  return {
    id: "resp_scripted",
    object: "response",
    created_at: 1,
    model,
    status: stop === "length" ? "incomplete" : "completed",
    error: null,
    incomplete_details: stop === "length" ? { reason: "max_output_tokens" } : null,
    instructions: null,
    metadata: {},
    parallel_tool_calls: true,
    temperature: 1,
    top_p: 1,
    tool_choice: "auto",
    tools: [],
    output: [
      ...reasoning
        ? [{
          type: "reasoning",
          id: "rs_scripted",
          summary: [{ type: "summary_text", text: reasoning }],
          encrypted_content: content.signature
        }]
        : [],
      ...calls.length === 0 || text
        ? [{ type: "message", id: "msg_scripted", role: "assistant", status: "completed", content: [part] }]
        : [],
      ...calls.map(({ id, input, name }) => ({
        type: "function_call",
        id: `fc_${id}`,
        call_id: id,
        name,
        arguments: input,
        status: "completed"
      }))
    ],
    usage: {
      input_tokens: inputTokens,
      input_tokens_details: cacheDetails(content),
      output_tokens: outputTokens(content),
      output_tokens_details: { reasoning_tokens: content.reasoningTokens },
      total_tokens: inputTokens + outputTokens(content)
    }
  }
}

/** An item as it is first added, and the events that fill it in. */
const fillingOf = (
  item: ReturnType<typeof response>["output"][number],
  { reasoning, text }: Content
): [object, Array<object>] => {
  if ("arguments" in item) {
    return [{ ...item, arguments: "", status: "in_progress" }, [
      ...halves(item.arguments).map((delta) => ({ type: "response.function_call_arguments.delta", delta })),
      { type: "response.function_call_arguments.done", name: item.name, arguments: item.arguments }
    ]]
  }
  if ("summary" in item) {
    const [part] = item.summary
    return [
      { ...item, summary: [], encrypted_content: null },
      [
        { type: "response.reasoning_summary_part.added", part: { ...part, text: "" } },
        ...words(reasoning).map((delta) => ({ type: "response.reasoning_summary_text.delta", delta })),
        { type: "response.reasoning_summary_part.done", part }
      ].map((event) => ({ ...event, summary_index: 0 }))
    ]
  }
  return [
    { ...item, content: [] },
    [
      { type: "response.content_part.added", part: { ...item.content[0], text: "" } },
      ...words(text).map((delta) => ({ type: "response.output_text.delta", delta, logprobs: [] }))
    ].map((event) => ({ ...event, content_index: 0 }))
  ]
}

const responseEvents = (content: Content): Array<Event> => {
  const whole = response(content)
  return [
    { type: "response.created", response: { ...whole, status: "in_progress", output: [], usage: undefined } },
    ...whole.output.flatMap((item, output_index) => {
      const [added, events] = fillingOf(item, content)
      return [
        { type: "response.output_item.added", output_index, item: added },
        ...events.map((event) => ({ ...event as { type: string }, item_id: item.id, output_index })),
        { type: "response.output_item.done", output_index, item }
      ]
    }),
    { type: `response.${whole.status}`, response: whole }
  ].map((data, sequence_number) => named({ ...data, sequence_number }))
}

const geminiParts = (
  { calls, reasoning, signature, text }: Content,
  split: (text: string) => Array<string>
): Array<object> => [
  ...split(reasoning).map((text) => ({ text, thought: true })),
  ...split(text).map((text) => ({ text })),
  ...calls.map(({ input, name }, index) => ({
    functionCall: { name, args: parsed(input) },
    ...index === 0 && { thoughtSignature: signature }
  }))
]

/** Gemini's own API. Only the last event of a stream has the finish reason. */
const candidate = (content: Content, parts: ReadonlyArray<object>, isLast: boolean): object => ({
  candidates: [{
    index: 0,
    content: { role: "model", parts },
    ...isLast && { finishReason: { stop: "STOP", length: "MAX_TOKENS", refusal: "SAFETY" }[content.stop] }
  }],
  modelVersion: content.model,
  ...isLast && {
    usageMetadata: {
      promptTokenCount: content.inputTokens,
      cachedContentTokenCount: content.cachedInputTokens,
      candidatesTokenCount: outputTokens(content) - content.reasoningTokens,
      thoughtsTokenCount: content.reasoningTokens,
      totalTokenCount: content.inputTokens + outputTokens(content)
    }
  }
})

type ModelApi = Exclude<Api, "other" | "embeddings">

export const wholeReply = (api: ModelApi, content: Content): object =>
  api === "anthropic"
    ? message(content)
    : api === "responses"
    ? response(content)
    : api === "gemini"
    ? candidate(content, geminiParts(content, (text) => text === "" ? [] : [text]), true)
    : completion(content)

export const streamedReply = (api: ModelApi, content: Content, withUsage: boolean): Array<Event> =>
  api === "anthropic"
    ? messageEvents(content)
    : api === "responses"
    ? responseEvents(content)
    : api === "gemini"
    ? [
      ...geminiParts(content, words).map((part) => candidate(content, [part], false)),
      candidate(content, [{ text: "" }], true)
    ]
      .map((data) => ({ data }))
    : completionEvents(content, api, withUsage)

export const toSse = ({ data, name }: Event): string =>
  `${name === undefined ? "" : `event: ${name}\n`}data: ${typeof data === "string" ? data : JSON.stringify(data)}\n\n`
