/**
 * Refuses the requests that the real vendor refuses. Only what a body holds is judged: a field that is left out is
 * never missed, so that a test can send no more than it needs.
 */
import { at, isObject, list } from "../../../util/read.js"
import { apiOf, type Request } from "../../request.js"
import { encryptedBy, geminiAccepts, modelOf } from "../signatures.js"
import { chatRules } from "./chat.js"
import { messagesRules } from "./messages.js"
import { hasHalfCharacter, openAiSampling, openAiSchema, type Refusal, type Rules } from "./rule.js"

function* forItems(body: any): Rules {
  const items: ReadonlyArray<any> = list(body.input).map(Object)
  const callIds = (type: string) => items.filter((item) => item.type === type).map((item) => item.call_id)
  for (const [index, item] of items.entries()) {
    const next = items[index + 1]
    if (item.type === "function_call" && !callIds("function_call_output").includes(item.call_id)) {
      yield { message: `No tool output found for function call ${item.call_id}.`, param: "input" }
    }
    const isOrphan = !callIds("function_call").includes(item.call_id) && !body.previous_response_id &&
      !items.some(({ type }) => type === "item_reference")
    if (item.type === "function_call_output" && isOrphan) {
      yield { message: `No tool call found for function call output with call_id ${item.call_id}.`, param: "input" }
    }
    if (item.role === "assistant" && list(item.content).some((part) => at(part, "type") === "input_text")) {
      yield { message: "Invalid value: 'input_text'. Supported values are: 'output_text' and 'refusal'." }
    }
    if (item.type !== "reasoning") continue
    if (!Array.isArray(item.summary)) yield { message: `Missing required parameter: 'input[${index}].summary'.` }
    if (!item.encrypted_content && body.store === false) {
      yield { message: `Item with id '${item.id}' not found. Items are not persisted when \`store\` is set to false.` }
    }
    if (item.encrypted_content && item.encrypted_content !== encryptedBy(body.model)) {
      yield { message: "The encrypted content could not be verified.", code: "invalid_encrypted_content" }
    }
    if (next === undefined || next.role === "user" || next.type === "function_call_output") {
      yield { message: `Item '${item.id}' of type 'reasoning' was provided without its required following item.` }
    }
  }
}

function* responsesRules({ body }: Request): Rules {
  for (const param of ["messages", "stop", "seed", "max_tokens", "max_completion_tokens", "response_format"]) {
    if (param in body) yield { message: `Unknown parameter: '${param}'.`, param, code: "unknown_parameter" }
  }
  if (body.max_output_tokens < 16) {
    yield { message: "Invalid 'max_output_tokens': below minimum value 16.", param: "max_output_tokens" }
  }
  yield* openAiSampling(body)
  for (const [index, tool] of list(body.tools).entries()) {
    const { name, parameters, strict, type } = Object(tool)
    if (type === "function" && name === undefined) {
      yield { message: `Missing required parameter: 'tools[${index}].name'.` }
    }
    yield* openAiSchema(parameters, strict, `tools[${index}].parameters`, `function '${name}'`)
  }
  const { schema, strict } = Object(at(body.text, "format"))
  yield* openAiSchema(schema, strict, "text.format.schema", "response_format")
  yield* forItems(body)
}

function* geminiRules(request: Request): Rules {
  const turns = list(request.body.contents).map((turn) => list(at(turn, "parts")))
  const count = (parts: ReadonlyArray<unknown> = [], key: string): number =>
    parts.filter((part) => at(part, key)).length
  const lastUser = list(request.body.contents).findLastIndex((turn, index) =>
    at(turn, "role") === "user" && count(turns[index], "functionResponse") === 0
  )
  if (list(at(request.body.generationConfig, "stopSequences")).length > 5) {
    yield { message: "* GenerateContentRequest.generation_config.stop_sequences: must not exceed 5." }
  }
  for (const [index, parts] of turns.entries()) {
    if (parts.length === 0) yield { message: `* GenerateContentRequest.contents[${index}].parts must not be empty.` }
    const call = parts.find((part) => at(part, "functionCall"))
    if (call === undefined) continue
    if (count(parts, "functionCall") !== count(turns[index + 1], "functionResponse")) {
      yield { message: "The number of function response parts must equal the number of function call parts." }
    }
    if (index > lastUser) yield* geminiAccepts(modelOf(request), at(call, "thoughtSignature"))
  }
}

function* embeddingsRules({ body }: Request): Rules {
  const inputs: ReadonlyArray<unknown> = [body.input ?? []].flat()
  if (inputs.length > 2048) yield { message: "Invalid 'input': array length must be 2048 or less.", param: "input" }
  if (inputs.includes("")) yield { message: "Invalid 'input': input cannot be an empty string.", param: "input" }
  const tokens = inputs.map((input) => Math.ceil(String(input).length / 4))
  if (tokens.some((count) => count > 8192)) {
    yield { message: "This model's maximum context length is 8192 tokens. Please reduce your prompt." }
  }
  const total = tokens.reduce((sum, count) => sum + count, 0)
  if (total > 300_000) {
    yield { message: `Requested ${total} tokens, max 300000 tokens per request`, code: "max_tokens_per_request" }
  }
}

const rules = {
  anthropic: messagesRules,
  openai: chatRules,
  groq: chatRules,
  responses: responsesRules,
  gemini: geminiRules,
  embeddings: embeddingsRules
}

export const refusalOf = (request: Request): Refusal | undefined => {
  const api = apiOf(request)
  if (api === "other" || !isObject(request.body)) return undefined
  if (hasHalfCharacter(request.body)) {
    return { message: "The request body is not valid JSON: no low surrogate in string" }
  }
  return rules[api](request).next().value ?? undefined
}
