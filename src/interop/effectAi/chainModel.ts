/** A chain behind the interface of a `LanguageModel`. */
import * as AiError from "@effect/ai/AiError"
import * as LanguageModel from "@effect/ai/LanguageModel"
import type * as Response from "@effect/ai/Response"
import * as Tool from "@effect/ai/Tool"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import type { Failure } from "../../failure/Failure.js"
import type * as Llm from "../../llm/Llm.js"
import { shapeOf } from "../../llm/output/shape.js"
import { fromPrompt } from "./prompt.js"

const module = "Llm"

const toAiError = (method: string) => (cause: Failure): AiError.AiError =>
  new (cause._tag === "Stochastic" ? AiError.MalformedOutput : AiError.UnknownError)({
    module,
    method,
    description: cause.message,
    cause
  })

/** Checks a value as the schema does and leaves it encoded, since `LanguageModel` decodes it itself. */
const checking = (schema: Schema.Schema.Any) => {
  const decode = Schema.standardSchemaV1(schema as Schema.Schema<unknown>)["~standard"].validate
  const validate = (value: unknown) => {
    const result = decode(value)
    const verdict = (done: Awaited<typeof result>) => done.issues ? done : { value }
    return Predicate.isPromiseLike(result) ? result.then(verdict) : verdict(result)
  }
  return {
    schema: { "~standard": { version: 1, vendor: "effect", validate } } as Llm.AnySchema,
    jsonSchema: shapeOf(schema).json
  }
}

const requestOf = (method: string, { prompt, toolChoice, tools }: LanguageModel.ProviderOptions) =>
  Effect.try({
    try: (): Llm.TextRequest<Llm.Tools> => {
      const builtIn = tools.find(Tool.isProviderDefined)
      if (builtIn !== undefined) {
        throw new RangeError(`${builtIn.name} is one provider's own tool, so a chain cannot offer it`)
      }
      const offered = tools.map((tool) => {
        const { jsonSchema, schema } = checking(tool.parametersSchema)
        return [tool.name, { description: Tool.getDescription(tool as never), parameters: schema, jsonSchema }]
      })
      const choice = typeof toolChoice !== "object"
        ? toolChoice
        : "tool" in toolChoice
        ? { name: toolChoice.tool }
        : toolChoice.mode
      return {
        messages: fromPrompt(prompt),
        tools: Object.fromEntries(offered),
        toolChoice: tools.length > 0 ? choice : undefined
      }
    },
    catch: (cause) => new AiError.MalformedInput({ module, method, description: (cause as Error).message })
  })

/** Everything but the text, which a stream has sent already. */
const closingParts = ({ degraded, finishReason, message, model, provider, repaired, usage }: Llm.Result) => [
  ...typeof message.content === "string" ?
    [] :
    message.content.flatMap((part) =>
      part._tag === "ToolCall"
        ? [
          {
            type: "tool-call",
            id: part.id,
            name: part.name,
            params: part.input
          } as const
        ]
        : []
    ),
  { type: "response-metadata", modelId: model } as const,
  {
    type: "finish",
    reason: finishReason === "toolCalls" ? "tool-calls" : finishReason,
    usage,
    metadata: { resilience: { provider, degraded, repaired } }
  } as const
]

const wholeParts = (result: Llm.Result, text: string): Array<Response.PartEncoded> => [
  ...typeof result.message.content === "string" ?
    [] :
    result.message.content.flatMap((part) =>
      part._tag === "Reasoning" && part.text !== ""
        ? [{ type: "reasoning", text: part.text } as const]
        : []
    ),
  ...text === "" ? [] : [{ type: "text", text } as const],
  ...closingParts(result)
]

export const modelOf = (llm: Llm.Service): Effect.Effect<LanguageModel.Service> =>
  LanguageModel.make({
    generateText: (options) =>
      Effect.flatMap(requestOf("generateText", options), (request) => {
        const { responseFormat } = options
        const parts = responseFormat.type === "text"
          ? Effect.map(llm.generateText(request), (result) => wholeParts(result, result.text))
          : Effect.map(
            llm.generateObject({ messages: request.messages, ...checking(responseFormat.schema) }),
            (result) => wholeParts(result, JSON.stringify(result.value))
          )
        return Effect.mapError(parts, toAiError("generateText"))
      }),
    streamText: (options) =>
      Stream.flatMap(requestOf("streamText", options), (request) => {
        const id = "0"
        let open = false
        return llm.streamText(request).pipe(
          Stream.mapConcat((part): Array<Response.StreamPartEncoded> => {
            if (part._tag === "Finish") {
              return [...open ? [{ type: "text-end", id } as const] : [], ...closingParts(part)]
            }
            if (part._tag !== "Text") return []
            const start = open ? [] : [{ type: "text-start", id } as const]
            open = true
            return [...start, { type: "text-delta", id, delta: part.text }]
          }),
          Stream.mapError(toAiError("streamText"))
        )
      })
  })
