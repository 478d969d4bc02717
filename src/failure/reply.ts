/** Decides whether a 2xx body that carries no error holds an answer. */
import * as Either from "effect/Either"
import { parseJson } from "../util/json.js"
import { at, isObject, list, text } from "../util/read.js"
import type { Finding } from "./describe.js"
import type { Reason } from "./Failure.js"

/** What a reply, or one event of a streamed reply, amounts to in any dialect. */
interface Sample {
  /** Whether it has text, a tool call or other output. Thinking is not output. */
  readonly output: boolean
  readonly stop: string | undefined
  readonly brokenCall?: boolean
}

const stops: ReadonlyArray<readonly [Reason, ReadonlyArray<string>]> = [
  ["ContentPolicy", [
    "content_filter",
    "refusal",
    "safety",
    "prohibited_content",
    "blocklist",
    "spii",
    "guardrail_intervened",
    "sensitive",
    "model_armor",
    "blocked"
  ]],
  ["MalformedOutput", ["schema_enforcement_failed", "malformed_model_output", "malformed_response"]],
  ["ContentPolicy", ["recitation"]],
  ["BadToolCall", ["malformed_function_call", "malformed_tool_use", "unexpected_tool_call", "too_many_tool_calls"]],
  ["ContextOverflow", ["model_context_window_exceeded"]],
  ["Overloaded", ["insufficient_system_resource"]],
  ["ServerError", ["error", "abort"]],
  ["Truncated", ["length", "max_tokens", "max_output_tokens"]]
]

const isOutput = (part: unknown): boolean => {
  if (!isObject(part)) return text(part) !== undefined
  if (part.thought === true || part.reasoningContent !== undefined) return false
  if (/thinking|reasoning|signature|refusal/.test(text(part.type) ?? "")) return false
  if (part.type === "message") return list(part.content).some((inner) => text(at(inner, "text")) !== undefined)
  return "text" in part ? text(part.text) !== undefined : Object.keys(part).length > 0
}

const hasOutput = (content: unknown): boolean => Array.isArray(content) ? content.some(isOutput) : isOutput(content)

const isBroken = (call: unknown): boolean => {
  const input = text(at(call, "function", "arguments") ?? at(call, "arguments"))
  return input !== undefined && Either.isLeft(parseJson(input))
}

const fromMessage = (message: unknown, stop: unknown): Sample => ({
  output: ["content", "tool_calls", "function_call", "audio", "images"].some((key) => hasOutput(at(message, key))),
  stop: text(at(message, "refusal")) === undefined ? text(stop) : "refusal",
  brokenCall: list(at(message, "tool_calls")).some(isBroken)
})

const best = (samples: ReadonlyArray<Sample>): Sample =>
  samples.find((sample) => verdict(sample) === undefined) ?? samples[0] ?? { output: false, stop: undefined }

const fromChoice = (choice: unknown): Sample =>
  fromMessage(
    at(choice, "message") ?? at(choice, "delta") ?? { content: at(choice, "text") },
    at(choice, "finish_reason")
  )

const fromCandidate = (candidate: unknown): Sample => ({
  output: hasOutput(at(candidate, "content", "parts")),
  stop: text(at(candidate, "finishReason"))
})

/** `undefined` for a shape that is no known dialect's, such as embeddings. */
const sampleOf = (json: unknown): Sample | undefined => {
  if (!isObject(json)) return undefined
  const block = text(at(json.promptFeedback, "blockReason"))
  if (block !== undefined) return { output: false, stop: `blocked: ${block}` }
  if ("choices" in json) return best(list(json.choices).map(fromChoice))
  if ("candidates" in json || "usageMetadata" in json) return best(list(json.candidates).map(fromCandidate))
  if (json.type === "message" || "stop_reason" in json) {
    return json.stop_reason === "pause_turn"
      ? undefined
      : { output: hasOutput(json.content ?? json.completion ?? json.generation), stop: text(json.stop_reason) }
  }
  if ("stopReason" in json) return fromMessage(at(json.output, "message"), json.stopReason)
  if (json.object === "response" && (json.status === "completed" || json.status === "incomplete")) {
    const output = list(json.output)
    const refused = output.some((item) => at(item, "content", 0, "type") === "refusal")
    const stop = refused ? "refusal" : text(at(json.incomplete_details, "reason")) ?? json.status
    return { output: hasOutput(output), stop, brokenCall: output.some(isBroken) }
  }
  if (isObject(json.message) && ("done" in json || "finish_reason" in json)) {
    return fromMessage(
      json.message,
      json.finish_reason ?? json.done_reason ?? (json.done === true ? "stop" : undefined)
    )
  }
  return undefined
}

/** What a model's reason for stopping says is wrong, if anything. */
export const faultInStop = (stop: string | undefined): Finding | undefined => {
  const word = stop?.toLowerCase() ?? ""
  const reason = stops.find(([, names]) => names.some((name) => word.includes(name)))?.[0]
  return reason && { reason, code: stop, detail: "The model stopped without a usable answer" }
}

const verdict = ({ brokenCall, output, stop }: Sample): Finding | undefined => {
  const fault = faultInStop(stop)
  const reason = fault?.reason
  // An answer that ran into a limit is still an answer, unless the limit fell inside a tool call.
  const limited = reason === "Truncated" || reason === "ContextOverflow"
  if (limited && output && !brokenCall) return undefined
  if (fault !== undefined) return fault
  if (brokenCall) return { reason: "BadToolCall", code: stop, detail: "The arguments are not valid JSON" }
  return output ? undefined : { reason: "EmptyOutput", code: stop, detail: "The reply has no text and no tool call" }
}

/** What is wrong with a whole reply, if anything. */
export const faultInReply = (json: unknown): Finding | undefined => {
  if (!isObject(json) || Object.keys(json).length === 0) {
    return { reason: "BadGateway", detail: "The body is JSON, but not a model's reply" }
  }
  const sample = sampleOf(json)
  return sample && verdict(sample)
}

const sampleOfEvent = (json: unknown): Sample | undefined => {
  switch (at(json, "type")) {
    case "content_block_start":
      return { output: isOutput(at(json, "content_block")), stop: undefined }
    case "content_block_delta":
      return { output: isOutput(at(json, "delta")), stop: undefined }
    case "message_delta":
      return { output: false, stop: text(at(json, "delta", "stop_reason")) }
    case "message_start":
    case "ping":
    case "response.created":
    case "response.in_progress":
      return { output: false, stop: undefined }
    case "response.output_text.delta":
      return { output: isOutput(at(json, "delta")), stop: undefined }
    default:
      return sampleOf(at(json, "response") ?? json)
  }
}

/** What is wrong with a whole stream, if anything. An event that is not JSON is given as its text. */
export const faultInStream = (events: ReadonlyArray<unknown>): Finding | undefined => {
  const samples = events.flatMap((event) => sampleOfEvent(event) ?? [])
  const closed = events.some((event) => event === "[DONE]" || at(event, "type") === "message_stop")
  if (samples.length === 0 && events.some(isObject) && !closed) return undefined
  const stop = samples.findLast((sample) => sample.stop !== undefined)?.stop
  if (stop !== undefined || closed) return verdict({ output: samples.some((sample) => sample.output), stop })
  return { reason: events.length === 0 ? "BadGateway" : "Network", detail: "The stream ended before its final event" }
}
