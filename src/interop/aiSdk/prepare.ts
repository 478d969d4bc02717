/** Fits a call to an AI SDK model, with every correction made. Both `AiSdk.provider` and `createModel` send this way. */
import type {
  LanguageModelV3CallOptions as CallOptions,
  LanguageModelV3FunctionTool as FunctionTool
} from "@ai-sdk/provider"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import { correctFields, type Correction, has, type Prepared } from "../../llm/corrections/correction.js"
import { asksInWords } from "../../llm/corrections/Corrector.js"
import { stopsFor, wellFormed } from "../../llm/dialects/dialect.js"
import { cannotClose, forAnthropic } from "../../llm/dialects/schemas.js"
import { instruction, mapSchemas, normalize, schemasIn } from "../../llm/output/jsonSchema.js"
import { demandTool } from "../../llm/providers/payload.js"
import type { JsonSchema } from "../../llm/providers/request.js"
import { at } from "../../util/read.js"
import {
  type AssistantPart,
  entersMidLoop,
  mapParts,
  withInstruction,
  withoutSystemRole,
  withoutUserAfterTool
} from "./history.js"
import { isCommentary } from "./reading.js"
import type { Vendor } from "./vendor.js"

const fields = {
  maxTokens: "maxOutputTokens",
  temperature: "temperature",
  topP: "topP",
  topK: "topK",
  seed: "seed",
  stop: "stopSequences"
}

const signed = (part: AssistantPart): AssistantPart => {
  const isUnsigned = part.type === "tool-call" &&
    !JSON.stringify(part.providerOptions ?? {}).includes("thoughtSignature")
  const placeholder = { thoughtSignature: "skip_thought_signature_validator" }
  return isUnsigned
    ? { ...part, providerOptions: { ...part.providerOptions, google: placeholder, vertex: placeholder } }
    : part
}

const asWritten = (part: AssistantPart): AssistantPart =>
  part.type === "reasoning" && isCommentary(part.providerOptions) ? { ...part, type: "text" } : part

/** The SDK writes a tuple as draft 7 does, and vendors refuse that. */
const withModernTuples = (schema: JsonSchema): JsonSchema =>
  schemasIn(schema).some(({ items }) => Array.isArray(items)) ? normalize(schema) : schema

/** Gemini's model drops what its older form of schema cannot say, so the whole schema goes in the description too. */
const fitTool = (tool: FunctionTool, vendor: Vendor | undefined): FunctionTool => {
  const schema = withModernTuples(tool.inputSchema as JsonSchema)
  if (vendor !== "google" || !schemasIn(schema).some(cannotClose)) return { ...tool, inputSchema: schema }
  const words = `Its arguments must fit this JSON Schema: ${JSON.stringify(schema)}`
  return {
    ...tool,
    description: tool.description ? `${tool.description}\n\n${words}` : words,
    // An object with an empty list of properties can only be empty. One with no list can hold anything.
    inputSchema: mapSchemas(schema, (node) => {
      const { additionalProperties: _, properties, required: __, ...open } = node
      return cannotClose(node) && Object.keys(properties ?? {}).length === 0 ? open : node
    })
  }
}

/** Gemini's and Claude's models close every object, so that a record could only ever be empty. */
const isEnforceable = (schema: JsonSchema, vendor: Vendor | undefined): boolean =>
  (vendor !== "google" && vendor !== "anthropic") || forAnthropic(normalize(schema)) !== undefined

export const schemaOf = ({ responseFormat }: CallOptions): JsonSchema | undefined =>
  at(responseFormat, "schema") as JsonSchema | undefined

export const prepareCall = (
  asked: CallOptions,
  learned: ReadonlyArray<Correction>,
  vendor: Vendor | undefined
): Prepared<CallOptions> => {
  const changes: Array<string> = []
  const [schema, { providerOptions, stopSequences, toolChoice, tools }] = [schemaOf(asked), asked]
  const payload = { ...correctFields(asked, fields, learned, changes) } as CallOptions
  if (payload.stopSequences !== undefined) {
    payload.stopSequences = stopsFor({ stop: stopSequences!.filter((stop) => stop.trim() !== "") }, 4) as Array<string>
  }
  if (tools !== undefined) payload.tools = tools.map((tool) => tool.type === "function" ? fitTool(tool, vendor) : tool)

  let prompt = mapParts(asked.prompt, asWritten)
  if (has(learned, "NoPastReasoning")) {
    prompt = mapParts(prompt, ({ providerOptions: _, ...part }) => part.type === "reasoning" ? [] : part)
  }
  if (has(learned, "SignCalls")) prompt = mapParts(prompt, signed)
  if (has(learned, "NoUserAfterTool")) prompt = withoutUserAfterTool(prompt)
  const unworded = prompt
  if (schema !== undefined) {
    const isPossible = isEnforceable(schema, vendor)
    const wasRejected = isPossible && asksInWords(learned, schema)
    if (wasRejected) changes.push("the schema was asked for in words")
    if (isPossible && !wasRejected) {
      payload.responseFormat = { ...asked.responseFormat, type: "json", schema: withModernTuples(schema) }
    } else {
      prompt = withInstruction(prompt, instruction(schema))
      // Gemini can still be held to JSON of some kind.
      if (vendor === "google" && !wasRejected) payload.responseFormat = { type: "json" }
      else delete payload.responseFormat
    }
  }
  if (has(learned, "ToolChoiceInWords") && (toolChoice?.type === "required" || toolChoice?.type === "tool")) {
    prompt = withInstruction(prompt, demandTool(toolChoice.type === "tool" ? toolChoice.toolName : undefined))
    payload.toolChoice = { type: "auto" }
    changes.push("toolChoice was asked for in words")
  }
  const isReworded = prompt !== unworded
  if (has(learned, "NoSystemRole") && prompt.some(({ role }) => role === "system")) {
    prompt = withoutSystemRole(prompt)
    changes.push("the system prompt was sent as a user's words")
  }

  const chosen = Object.values(providerOptions ?? {})
  const thinks = chosen.some((own) => Object.keys(own).some((key) => /^(?:thinking|reasoning)/.test(key)))
  const isManual = vendor === "anthropic" &&
    chosen.some((own) => at(own.thinking ?? own.reasoningConfig, "type") === "enabled")
  if (thinks && (has(learned, "NoThinking") || (isManual && entersMidLoop(prompt)))) {
    payload.providerOptions = Record.map(
      providerOptions!,
      (own) =>
        Record.filter(
          own,
          (value, key) => Predicate.isNotUndefined(value) && key !== "thinking" && key !== "reasoningConfig"
        )
    )
    changes.push("thinking was left out")
  }
  const maxTokens = payload.maxOutputTokens === asked.maxOutputTokens ? asked.maxOutputTokens : undefined
  return { payload: wellFormed({ ...payload, prompt }), changes, maxTokens, isReworded, thinks }
}
