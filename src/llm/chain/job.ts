/** A caller's request, checked and made ready for any provider. */
import type * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as ParseResult from "effect/ParseResult"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import { Permanent } from "../../failure/Failure.js"
import * as check from "../../util/check.js"
import { fromEither } from "../../util/either.js"
import { at, text } from "../../util/read.js"
import { checkTextFiles } from "../dialects/files.js"
import { Message } from "../Message.js"
import { mapSchemas } from "../output/jsonSchema.js"
import { type Shape, shapeOf } from "../output/shape.js"
import type { JsonSchema, Request, ToolChoice } from "../providers/request.js"
import type { ObjectRequest, Prompt, TextRequest, Tools } from "./requests.js"

export interface Job<R> {
  readonly request: Request
  readonly tools: ReadonlyMap<string, Shape>
  readonly toolChoice: ToolChoice | undefined
  readonly output: { readonly shape: Shape; readonly wrapped: boolean } | undefined
  readonly check: ((value: unknown) => Effect.Effect<unknown, unknown, R>) | undefined
}

export type Input<R> = TextRequest<Tools, R> & Partial<Pick<ObjectRequest<any, R>, "schema" | "jsonSchema">>

const validateMessage = ParseResult.validateEither(Message)

const conversation = ({ messages = [], prompt, system }: Prompt): ReadonlyArray<Message> => {
  if (!Array.isArray(messages)) check.reject("messages", "an array", typeof messages)
  const index = messages.findIndex((message) => Either.isLeft(validateMessage(message)))
  if (index !== -1) throw new RangeError(`messages[${index}] is not a Message. Check its role and content`)
  checkTextFiles(messages)
  if (prompt !== undefined && (typeof prompt !== "string" || prompt.trim() === "")) {
    throw new RangeError("prompt must be text that is not blank")
  }
  if (prompt === undefined && messages.every(({ role }) => role === "system")) {
    throw new RangeError("Give a prompt or messages")
  }
  return [
    ...system ? [{ role: "system", content: system } as const] : [],
    ...messages,
    ...prompt === undefined ? [] : [{ role: "user", content: prompt } as const]
  ]
}

const wrappers = new WeakMap<JsonSchema, JsonSchema>()

/** Structured output must have an object at its root. */
export const wrap = (schema: JsonSchema): JsonSchema => {
  if (wrappers.has(schema)) return wrappers.get(schema)!
  const { $defs, ...value } = mapSchemas(
    schema,
    (node) =>
      typeof node.$ref === "string"
        ? { ...node, $ref: node.$ref.replace(/^#(?!\/\$defs\/)/, "#/properties/value") }
        : node
  )
  const wrapper = { type: "object", properties: { value }, required: ["value"], additionalProperties: false }
  return wrappers.set(schema, $defs === undefined ? wrapper : { ...wrapper, $defs }).get(schema)!
}

/** The options of a request that tune the model, which an agent passes on as they are. */
export const modelSettings = ["maxTokens", "temperature", "topP", "topK", "stop", "seed", "cache"] as const

const requestOptions = [
  "prompt",
  "system",
  "messages",
  ...modelSettings,
  "tools",
  "toolChoice",
  "schema",
  "jsonSchema",
  "check",
  "restart",
  "reasoning"
]

const cacheOf = ({ cache = false }: Prompt): Request["cache"] => {
  if (typeof cache === "boolean") return cache ? {} : undefined
  const { key, retention = "short" } = check.known("cache", cache, ["key", "retention"])
  check.oneOf("cache.retention", retention, ["short", "long"])
  if (key !== undefined && check.text("cache.key", key).length > 64) {
    check.reject("cache.key", "at most 64 characters", key)
  }
  return cache
}

const make = <R>(input: Input<R>): Job<R> => {
  const given: Record<string, unknown> = { ...input }
  check.known<typeof given>("A request", Record.filter(given, Predicate.isNotUndefined), requestOptions)
  const { maxTokens, seed, temperature, toolChoice, tools = {}, topK, topP } = input
  const stop = input.stop === undefined ? undefined : [input.stop].flat()
  if (stop?.some((sequence) => typeof sequence !== "string")) check.reject("stop", "an array of strings", stop)
  if (maxTokens !== undefined) check.integer("maxTokens", maxTokens)
  if (temperature !== undefined) check.between("temperature", temperature, 0, 2)
  if (topP !== undefined) check.between("topP", topP, 0, 1)
  if (topK !== undefined) check.integer("topK", topK, 0)
  const shapes = new Map(Object.entries(tools).map(([name, tool]) => [name, shapeOf(tool.parameters, tool.jsonSchema)]))
  for (const [name, { json }] of shapes) {
    if (!/^[\w-]{1,64}$/.test(name)) check.reject("A tool's name", "1 to 64 letters, digits, _ or -", name)
    if (json.type !== "object") throw new RangeError(`The parameters of the tool ${name} must be an object`)
  }
  if (typeof toolChoice === "object") check.oneOf("toolChoice.name", toolChoice.name, [...shapes.keys()])
  if (toolChoice === "required" && shapes.size === 0) {
    throw new RangeError("toolChoice is \"required\", but there are no tools")
  }
  const shape = input.schema && shapeOf(input.schema, input.jsonSchema)
  const output = shape && { shape, wrapped: shape.json.type !== "object" }
  const request: Request = {
    messages: conversation(input),
    tools: Array.from(shapes, ([name, { json }]) => ({
      name,
      description: tools[name]?.description,
      parameters: json
    })),
    toolChoice,
    schema: output && (output.wrapped ? wrap(output.shape.json) : output.shape.json),
    maxTokens,
    temperature,
    topP,
    topK,
    stop,
    seed,
    cache: cacheOf(input)
  }
  return { request, tools: shapes, toolChoice, output, check: input.check as Job<R>["check"] }
}

/** The failure of a request that no provider could take, from the error that its check threw. */
export const invalidRequest = (error: unknown): Permanent =>
  new Permanent({
    reason: "InvalidRequest",
    message: `Invalid request: ${text(at(error, "message")) ?? String(error)}`,
    attempts: []
  })

/** A request that no provider could take fails here, before any is asked. */
export const makeJob = <R>(input: Input<R>): Effect.Effect<Job<R>, Permanent> =>
  fromEither(Either.try({ try: () => make(input), catch: invalidRequest }))
