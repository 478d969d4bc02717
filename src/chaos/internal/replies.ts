/** Good replies in each provider's shape, whole or as events. */
import type { Api } from "../request.js"

export interface Content {
  readonly model: string
  readonly text: string
  readonly reasoning: string
  readonly calls: ReadonlyArray<{ readonly id: string; readonly name: string; readonly input: string }>
  readonly stop: "stop" | "length" | "refusal"
  /** Counts the cached ones too. */
  readonly inputTokens: number
  readonly cachedInputTokens: number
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
      ...reasoning ? [{ type: "thinking", thinking: reasoning, signature: `signed-by-${model}` }] : [],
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
      input_tokens: inputTokens - content.cachedInputTokens,
      output_tokens: outputTokens(content),
      cache_creation_input_tokens: null,
      cache_read_input_tokens: content.cachedInputTokens || null
    }
  }
}

const messageEvents = (content: Content): Array<Event> => {
  const { calls, model, reasoning, text } = content
  const whole = message(content)
  const blocks: Array<[start: object, deltas: Array<object>]> = calls.map(({ id, input, name }) => [
    { type: "tool_use", id, name, input: {} },
    halves(input).map((partial_json) => ({ type: "input_json_delta", partial_json }))
  ])
  if (text) blocks.unshift([{ type: "text", text: "" }, words(text).map((text) => ({ type: "text_delta", text }))])
  if (reasoning) {
    blocks.unshift([{ type: "thinking", thinking: "", signature: "" }, [
      ...words(reasoning).map((thinking) => ({ type: "thinking_delta", thinking })),
      { type: "signature_delta", signature: `signed-by-${model}` }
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

const chatUsage = (content: Content) => ({
  prompt_tokens: content.inputTokens,
  completion_tokens: outputTokens(content),
  total_tokens: content.inputTokens + outputTokens(content),
  ...content.cachedInputTokens > 0 && { prompt_tokens_details: { cached_tokens: content.cachedInputTokens } }
})

const refused = "I can't help with that."

const completion = (content: Content): object => {
  const { calls, model, reasoning, stop, text } = content
  const message = {
    role: "assistant",
    content: text || (calls.length > 0 || stop === "refusal" ? null : ""),
    refusal: stop === "refusal" ? refused : null,
    ...reasoning && { reasoning },
    ...calls.length > 0 &&
      {
        tool_calls: calls.map(({ id, input, name }) => ({ id, type: "function", function: { name, arguments: input } }))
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
    ...words(reasoning).map((reasoning) => chunk({ reasoning })),
    ...words(text).map((content) => chunk({ content })),
    ...stop === "refusal" ? [chunk({ refusal: refused })] : [],
    ...calls.flatMap(({ id, input, name }, index) => [
      chunk({ tool_calls: [{ index, id, type: "function", function: { name, arguments: "" } }] }),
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
  const { calls, inputTokens, model, stop, text } = content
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
      input_tokens_details: { cached_tokens: content.cachedInputTokens },
      output_tokens: outputTokens(content),
      output_tokens_details: { reasoning_tokens: 0 },
      total_tokens: inputTokens + outputTokens(content)
    }
  }
}

const responseEvents = (content: Content): Array<Event> => {
  const whole = response(content)
  return [
    { type: "response.created", response: { ...whole, status: "in_progress", output: [], usage: undefined } },
    ...whole.output.flatMap((item, output_index) => {
      const place = { item_id: item.id, output_index, content_index: 0 }
      return [
        { type: "response.output_item.added", output_index, item: "content" in item ? { ...item, content: [] } : item },
        ..."content" in item
          ? [
            { type: "response.content_part.added", ...place, part: { ...item.content[0], text: "" } },
            ...words(content.text).map((delta) => ({
              type: "response.output_text.delta",
              ...place,
              delta,
              logprobs: []
            }))
          ]
          : [],
        { type: "response.output_item.done", output_index, item }
      ]
    }),
    { type: `response.${whole.status}`, response: whole }
  ].map((data, sequence_number) => named({ ...data, sequence_number }))
}

export const wholeReply = (api: Exclude<Api, "other">, content: Content): object =>
  api === "anthropic" ? message(content) : api === "responses" ? response(content) : completion(content)

export const streamedReply = (api: Exclude<Api, "other">, content: Content, withUsage: boolean): Array<Event> =>
  api === "anthropic"
    ? messageEvents(content)
    : api === "responses"
    ? responseEvents(content)
    : completionEvents(content, api, withUsage)

export const toSse = ({ data, name }: Event): string =>
  `${name === undefined ? "" : `event: ${name}\n`}data: ${typeof data === "string" ? data : JSON.stringify(data)}\n\n`
