/** What Anthropic refuses. */
import { at, list } from "../../../util/read.js"
import type { Request } from "../../request.js"
import { claudeSignature } from "../signatures.js"
import { isBlank, type Refusal, type Rules, schemasIn } from "./rule.js"

const blocksOf = (message: unknown): ReadonlyArray<any> => {
  const content = at(message, "content")
  return typeof content === "string" ? [{ type: "text", text: content }] : list(content).map(Object)
}

const idsOf = (message: unknown, type: string): Array<unknown> =>
  blocksOf(message).filter((block) => block.type === type).map((block) => block.id ?? block.tool_use_id)

const say = (message: string): Refusal => ({ message })

function* forMessage(body: any, index: number): Rules {
  const [message, path] = [body.messages[index], `messages.${index}`]
  const blocks = blocksOf(message)
  const isPrefill = index === body.messages.length - 1 && at(message, "role") === "assistant"
  if (blocks.length === 0 && !isPrefill) yield say(`${path}: all messages must have non-empty content`)
  if (isPrefill && /\s$/.test(blocks.at(-1)?.text ?? "")) {
    yield say("messages: final assistant content cannot end with trailing whitespace")
  }
  for (const [place, block] of blocks.entries()) {
    if (block.type === "text" && isBlank(block.text)) {
      yield say("messages: text content blocks must contain non-whitespace text")
    }
    if (block.type === "thinking" && block.signature !== claudeSignature(body, index)) {
      yield say(`${path}.content.${place}: Invalid \`signature\` in \`thinking\` block`)
    }
    if (block.type === "tool_use" && !/^[\w-]+$/.test(block.id)) {
      yield say(`${path}.content.${place}.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'`)
    }
    if (block.type === "tool_use" && (typeof block.input !== "object" || Array.isArray(block.input))) {
      yield say(`${path}.content.${place}.tool_use.input: Input should be a valid dictionary`)
    }
    if (block.type === "tool_result" && block.is_error && !block.content) {
      yield say(`${path}.content.${place}.tool_result: content cannot be empty if \`is_error\` is true`)
    }
    if (block.type === "document" && block.source?.type === "base64" && block.source.media_type !== "application/pdf") {
      yield say(`${path}.content.${place}.document.source.base64.media_type: Input should be 'application/pdf'`)
    }
  }
  const answered = idsOf(body.messages[index + 1], "tool_result")
  if (!isPrefill && idsOf(message, "tool_use").some((id) => !answered.includes(id))) {
    yield say(`${path}: \`tool_use\` ids were found without \`tool_result\` blocks immediately after`)
  }
  if (idsOf(message, "tool_result").some((id) => !idsOf(body.messages[index - 1], "tool_use").includes(id))) {
    yield say(`${path}: unexpected \`tool_use_id\` found in \`tool_result\` blocks`)
  }
}

function* forThinking(body: any): Rules {
  const { budget_tokens: budget, type = "disabled" } = Object(body.thinking)
  if (type === "disabled") return
  if (body.temperature !== undefined && body.temperature !== 1) {
    yield say("`temperature` may only be set to 1 when thinking is enabled.")
  }
  if (body.top_k !== undefined) yield say("`top_k` must be unset when thinking is enabled.")
  if (body.top_p < 0.95) yield say("`top_p` must be greater than or equal to 0.95 or unset when thinking is enabled.")
  if (type !== "enabled") return
  if (budget < 1024) yield say("thinking.enabled.budget_tokens: Input should be greater than or equal to 1024")
  if (budget >= body.max_tokens) yield say("`max_tokens` must be greater than `thinking.budget_tokens`.")
  if (["any", "tool"].includes(body.tool_choice?.type)) {
    yield say("Thinking may not be enabled when tool_choice forces tool use.")
  }
  // The turn in progress is everything after the last message that the user wrote.
  const messages = list(body.messages)
  const start =
    messages.findLastIndex((message) => at(message, "role") === "user" && idsOf(message, "tool_result").length === 0) +
    1
  if (start < messages.length - 1 && !/thinking/.test(blocksOf(messages[start])[0]?.type)) {
    yield say(
      `messages.${start}.content.0.type: Expected \`thinking\` or \`redacted_thinking\`. When \`thinking\` is enabled, ` +
        "a final `assistant` message must start with a thinking block"
    )
  }
}

function* forSchemas(body: any): Rules {
  const names = list(body.tools).map((tool) => at(tool, "name"))
  if (new Set(names).size < names.length) yield say("tools: Tool names must be unique.")
  for (const [index, tool] of list(body.tools).entries()) {
    if ([...schemasIn(at(tool, "input_schema"))].some(({ items }) => Array.isArray(items))) {
      yield say(`tools.${index}.custom.input_schema: JSON schema is invalid. It must match JSON Schema draft 2020-12`)
    }
  }
  for (const node of schemasIn(at(body.output_config, "format", "schema"))) {
    const keyword = ["minimum", "maximum", "maxItems", "oneOf", "prefixItems"].find((key) => key in node)
    if (keyword !== undefined) yield say(`output_config.format.schema: property '${keyword}' is not supported`)
    if ([node.type].flat().includes("object") && node.additionalProperties !== false) {
      yield say("output_config.format.schema: For 'object' type, 'additionalProperties' must be set to false")
    }
  }
}

export function* messagesRules({ body, headers }: Request): Rules {
  const model = String(body.model)
  const most = /claude-3-haiku/.test(model) ? 4096 : /claude-3-5/.test(model) ? 8192 : 128_000
  if (body.max_tokens > most) {
    yield say(`max_tokens: ${body.max_tokens} > ${most}, which is the maximum allowed number of output tokens`)
  }
  if (body.temperature > 1) yield say("temperature: range: 0..1")
  for (const field of headers["anthropic-version"] === "2026-10-21" ? ["temperature", "top_p", "top_k"] : []) {
    if (field in body) yield say(`${field}: Extra inputs are not permitted`)
  }
  if (/-4-[15-9]/.test(model) && "temperature" in body && "top_p" in body) {
    yield say("`temperature` and `top_p` cannot both be specified for this model. Please use only one.")
  }
  if (/opus-5-5|fable-5-1/.test(model) && ["any", "tool"].includes(body.tool_choice?.type)) {
    yield say("tool_choice: type \"tool\" and \"any\" are not supported for this model.")
  }
  if (list(body.stop_sequences).some(isBlank)) {
    yield say("stop_sequences: each stop sequence must contain non-whitespace")
  }
  if (list(body.system).some((block) => isBlank(at(block, "text")))) {
    yield say("system: text content blocks must contain non-whitespace text")
  }
  const blocks = [...list(body.tools), ...list(body.system), ...list(body.messages).flatMap(blocksOf)]
  const lives = [...blocks, body].flatMap((block) =>
    at(block, "cache_control") ? [at(block, "cache_control", "ttl") ?? "5m"] : []
  )
  if (lives.length > 4) yield say("A maximum of 4 blocks with cache_control may be provided.")
  if (lives.includes("5m") && lives.lastIndexOf("1h") > lives.indexOf("5m")) {
    yield say("cache_control.ttl: a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block.")
  }
  const ids = list(body.messages).flatMap((message) => idsOf(message, "tool_use"))
  if (new Set(ids).size < ids.length) yield say("messages: `tool_use` ids must be unique")
  yield* forSchemas(body)
  for (const index of list(body.messages).keys()) yield* forMessage(body, index)
  yield* forThinking(body)
}
