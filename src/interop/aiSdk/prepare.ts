/** Makes corrections to a call of an AI SDK model. */
import type { LanguageModelV3CallOptions as CallOptions, LanguageModelV3Prompt as Prompt } from "@ai-sdk/provider"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import { correctFields, type Correction, has, type Prepared } from "../../llm/corrections/correction.js"
import { asksInWords } from "../../llm/corrections/Corrector.js"
import { instruction } from "../../llm/output/jsonSchema.js"
import { demandTool } from "../../llm/providers/payload.js"
import type { JsonSchema } from "../../llm/providers/request.js"
import { at } from "../../util/read.js"

const fields = {
  maxTokens: "maxOutputTokens",
  temperature: "temperature",
  topP: "topP",
  topK: "topK",
  seed: "seed",
  stop: "stopSequences"
}

const withInstruction = ([first, ...rest]: Prompt, words: string): Prompt =>
  first?.role === "system"
    ? [{ ...first, content: `${first.content}\n\n${words}` }, ...rest]
    : [{ role: "system", content: words }, ...first === undefined ? [] : [first], ...rest]

type AssistantPart = Extract<Prompt[number], { role: "assistant" }>["content"][number]

const mapParts = (prompt: Prompt, change: (part: AssistantPart) => AssistantPart | []): Prompt =>
  prompt.flatMap((message): Prompt => {
    if (message.role !== "assistant") return [message]
    const content = message.content.flatMap(change)
    return content.length === 0 ? [] : [{ ...message, content }]
  })

const signed = (part: AssistantPart): AssistantPart => {
  const isUnsigned = part.type === "tool-call" &&
    !JSON.stringify(part.providerOptions ?? {}).includes("thoughtSignature")
  const placeholder = { thoughtSignature: "skip_thought_signature_validator" }
  return isUnsigned
    ? { ...part, providerOptions: { ...part.providerOptions, google: placeholder, vertex: placeholder } }
    : part
}

export const schemaOf = ({ responseFormat }: CallOptions): JsonSchema | undefined =>
  at(responseFormat, "schema") as JsonSchema | undefined

export const prepareCall = (asked: CallOptions, corrections: ReadonlyArray<Correction>): Prepared<CallOptions> => {
  const changes: Array<string> = []
  const payload = { ...correctFields(asked, fields, corrections, changes) } as CallOptions
  const [schema, { providerOptions, toolChoice }] = [schemaOf(asked), asked]
  if (has(corrections, "NoPastReasoning")) {
    payload.prompt = mapParts(
      payload.prompt,
      ({ providerOptions: _, ...part }) => part.type === "reasoning" ? [] : part
    )
  }
  if (has(corrections, "SignCalls")) payload.prompt = mapParts(payload.prompt, signed)
  const { prompt: unworded } = payload
  if (schema !== undefined && asksInWords(corrections, schema)) {
    payload.prompt = withInstruction(payload.prompt, instruction(schema))
    delete payload.responseFormat
    changes.push("the schema was asked for in words")
  }
  if (has(corrections, "ToolChoiceInWords") && (toolChoice?.type === "required" || toolChoice?.type === "tool")) {
    payload.prompt = withInstruction(
      payload.prompt,
      demandTool(toolChoice.type === "tool" ? toolChoice.toolName : undefined)
    )
    payload.toolChoice = { type: "auto" }
    changes.push("toolChoice was asked for in words")
  }
  const thinks = Object.values(providerOptions ?? {}).some((own) =>
    Object.keys(own).some((key) => /^(?:thinking|reasoning)/.test(key))
  )
  if (has(corrections, "NoThinking") && thinks) {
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
  return { payload, changes, maxTokens, isReworded: payload.prompt !== unworded, thinks }
}
