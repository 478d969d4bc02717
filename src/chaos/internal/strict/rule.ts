/** What the vendors' rules for requests are made of. */
import { at, isObject, list } from "../../../util/read.js"

/** A 400, in the vendor's own words. */
export interface Refusal {
  readonly message: string
  readonly param?: string | undefined
  readonly code?: string | undefined
}

/** Yields each thing that is wrong with a body. Only the first is used. */
export type Rules = Generator<Refusal, void>

export const isBlank = (value: unknown): boolean => typeof value === "string" && value.trim() === ""

/** Every schema in a JSON Schema. The toolkit has its own walk, which these rules are there to check. */
export function* schemasIn(schema: unknown): Generator<Readonly<Record<string, unknown>>> {
  if (Array.isArray(schema)) { for (const member of schema) yield* schemasIn(member) }
  else if (isObject(schema)) {
    yield schema
    for (const key of ["properties", "$defs", "definitions"]) yield* schemasIn(Object.values(schema[key] ?? {}))
    for (const key of ["items", "prefixItems", "anyOf", "oneOf", "allOf"]) yield* schemasIn(schema[key])
  }
}

/** Half of a surrogate pair makes the body invalid JSON for every vendor's parser. */
export const hasHalfCharacter = (value: unknown): boolean =>
  typeof value === "string" ? /\p{Cs}/u.test(value) : isObject(value) && Object.values(value).some(hasHalfCharacter)

/** What OpenAI refuses of a schema, in both of its APIs. */
export function* openAiSchema(schema: unknown, strict: unknown, param: string, subject: string): Rules {
  const invalid = (why: string): Refusal => ({ message: `Invalid schema for ${subject}: ${why}`, param })
  if (schema !== undefined && at(schema, "type") !== "object") yield invalid("schema must be of 'type: \"object\"'.")
  for (const node of schemasIn(schema)) {
    if (Array.isArray(node.items)) yield invalid("items is not of type 'object', 'boolean'.")
    if (node.type === "array" && node.items === undefined) yield invalid("array schema missing items.")
    if (strict !== true) continue
    if ("$ref" in node && Object.keys(node).length > 1) yield invalid("$ref cannot have keywords.")
    for (const key of ["oneOf", "allOf", "not", "uniqueItems", "patternProperties", "propertyNames"]) {
      if (key in node) yield invalid(`'${key}' is not permitted.`)
    }
    if (![node.type].flat().includes("object")) continue
    if (node.additionalProperties !== false) yield invalid("'additionalProperties' is required to be false.")
    const missing = Object.keys(node.properties ?? {}).find((key) => !list(node.required).includes(key))
    if (missing !== undefined) yield invalid(`'required' must include every key in properties. Missing '${missing}'.`)
  }
}

/** What OpenAI's reasoning models refuse, in both of its APIs. */
export function* openAiSampling(body: unknown): Rules {
  const [model, temperature] = [String(at(body, "model")), at(body, "temperature")]
  if (Number(temperature) > 2) yield { message: "Invalid 'temperature': above maximum value 2.", param: "temperature" }
  if (!/^(?:o\d|gpt-5(?:-mini|-nano)?$)/.test(model)) return
  if (temperature !== undefined && temperature !== 1) {
    yield {
      message:
        "Unsupported value: 'temperature' does not support that value with this model. Only the default is supported.",
      param: "temperature",
      code: "unsupported_value"
    }
  }
  for (const param of ["max_tokens", "top_p", "stop"]) {
    if (at(body, param) === undefined) continue
    const message = `Unsupported parameter: '${param}' is not supported with this model.`
    yield { message, param, code: "unsupported_parameter" }
  }
}
