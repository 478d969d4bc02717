/** What servers of Chat Completions refuse. */
import { at, list } from "../../../util/read.js"
import type { Request } from "../../request.js"
import { geminiAccepts, type Vendor, vendorOf } from "../signatures.js"
import { isBlank, openAiSampling, openAiSchema, type Rules } from "./rule.js"

/** The fields for reasoning that each vendor takes on an assistant's message. Others' are ignored by some. */
const reasoningFields: Partial<Record<Vendor, ReadonlyArray<string>>> = { groq: ["reasoning"], mistral: [] }

function* forCalls(message: unknown, vendor: Vendor, model: string, isCurrentTurn: boolean): Rules {
  const calls = list(at(message, "tool_calls"))
  for (const call of calls) {
    const id = String(at(call, "id") ?? "")
    if (id === "" || id.length > 40) yield { message: "Invalid tool call id: expected 1 to 40 characters." }
    if (vendor === "mistral" && !/^[a-z\d]{9}$/i.test(id)) {
      yield { message: `Tool call id was ${id} but must be a-z, A-Z, 0-9, with a length of 9.` }
    }
    if (typeof at(call, "function", "arguments") !== "string") yield { message: "A call's arguments must be a string." }
    if (vendor in reasoningFields && at(call, "extra_content") !== undefined) {
      yield { message: "property 'extra_content' is unsupported" }
    }
  }
  if (calls.length === 0 || !isCurrentTurn) return
  if (vendor === "gemini") yield* geminiAccepts(model, at(calls[0], "extra_content", "google", "thought_signature"))
  if (vendor === "deepseek" && /reasoner/.test(model) && at(message, "reasoning_content") === undefined) {
    yield { message: "Missing `reasoning_content` field in the assistant message." }
  }
}

function* forMessages(messages: ReadonlyArray<unknown>, vendor: Vendor, model: string): Rules {
  const lastUser = messages.findLastIndex((message) => at(message, "role") === "user")
  let open: Array<unknown> = []
  const unanswered = {
    message: "An assistant message with 'tool_calls' must be followed by tool messages responding to each of them."
  }
  for (const [index, message] of messages.entries()) {
    const [role, content] = [at(message, "role"), at(message, "content")]
    const types = list(content).map((part) => at(part, "type"))
    if (role === "tool") {
      if (!open.includes(at(message, "tool_call_id"))) {
        yield { message: "Messages with role 'tool' must be a response to a preceding message with 'tool_calls'." }
      }
      open = open.filter((id) => id !== at(message, "tool_call_id"))
      continue
    }
    if (open.length > 0) yield unanswered
    open = list(at(message, "tool_calls")).map((call) => at(call, "id"))
    if (vendor === "mistral" && role === "user" && at(messages[index - 1], "role") === "tool") {
      yield { message: "Unexpected role 'user' after role 'tool'" }
    }
    if (Array.isArray(content) && content.length === 0) yield { message: "Invalid content: empty array." }
    if (vendor === "gemini" && isBlank(content) && open.length === 0) {
      yield { message: "Unable to submit request because it must have a text parameter." }
    }
    if (vendor === "groq" && (types.includes("file") || types.includes("input_audio"))) {
      yield { message: `messages[${index}].content[0].type must be one of: text, image_url, document` }
    }
    if (role !== "assistant") continue
    if (
      open.length === 0 &&
      (vendor === "mistral" ? !content : (content ?? at(message, "function_call") ?? null) === null)
    ) {
      yield { message: "Assistant message must have either content or tool_calls, but not none." }
    }
    for (const field of ["reasoning", "reasoning_content", "reasoning_details"]) {
      if (at(message, field) !== undefined && reasoningFields[vendor]?.includes(field) === false) {
        yield { message: `'messages.${index}' : property '${field}' is unsupported` }
      }
    }
    yield* forCalls(message, vendor, model, index > lastUser)
  }
  if (open.length > 0) yield unanswered
}

export function* chatRules(request: Request): Rules {
  const { body } = request
  const [vendor, model] = [vendorOf(request), String(body.model)]
  yield* openAiSampling(body)
  if (vendor === "mistral" && body.temperature > 1.5) {
    yield { message: "temperature: Input should be less than or equal to 1.5" }
  }
  const param = "max_tokens" in body ? "max_tokens" : "max_completion_tokens"
  const most = model.startsWith("gpt-4o") ? 16_384 : vendor === "deepseek" && /chat/.test(model) ? 8192 : 131_072
  if (body[param] > most) {
    yield { message: `${param} is too large: ${body[param]}. This model supports at most ${most} tokens.`, param }
  }
  if (list(body.stop).length > 4) {
    yield { message: "Invalid 'stop': array too long. Expected an array with maximum length 4.", param: "stop" }
  }
  if (list(body.stop).includes("")) yield { message: "Invalid 'stop': empty string.", param: "stop" }
  if (body.stream_options && body.stream !== true) {
    yield { message: "'stream_options' is only allowed when 'stream' is enabled.", param: "stream_options" }
  }
  if (body.tool_choice !== undefined && list(body.tools).length === 0) {
    yield { message: "'tool_choice' is only allowed when 'tools' are specified.", param: "tool_choice" }
  }
  for (const [index, tool] of list(body.tools).entries()) {
    const { name, parameters, strict } = Object(at(tool, "function"))
    yield* openAiSchema(parameters, strict, `tools[${index}].function.parameters`, `function '${name}'`)
  }
  const { schema, strict } = Object(at(body.response_format, "json_schema"))
  yield* openAiSchema(schema, strict, "response_format", "response_format")
  yield* forMessages(list(body.messages), vendor, model)
}
