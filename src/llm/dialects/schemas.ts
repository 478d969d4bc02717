/** Fits a JSON Schema to what each vendor enforces. The caller's own schema still checks the whole of it. */
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import { definitionOf, definitionsOf, hasType, mapSchemas, schemasIn } from "../output/jsonSchema.js"
import type { JsonSchema } from "../providers/request.js"

const has = (schema: JsonSchema, keywords: ReadonlyArray<string>): boolean => keywords.some((key) => key in schema)

/** Whether closing every object would forbid a value that the schema is there to allow. */
export const cannotClose = (schema: JsonSchema): boolean => {
  const { additionalProperties, properties } = schema
  const isRecord = additionalProperties === undefined
    ? !Predicate.isRecord(properties) || Record.isEmptyRecord(properties)
    : additionalProperties !== false
  return (hasType(schema, "object") && isRecord) ||
    has(schema, ["patternProperties", "propertyNames", "prefixItems", "allOf", "if"]) ||
    !has(schema, ["type", "enum", "const", "$ref", "anyOf", "oneOf"])
}

/** Closes every object, and moves the keywords that `keeps` refuses into the description. */
const closed = (schema: JsonSchema, keeps: (keyword: string, value: unknown) => boolean): JsonSchema =>
  mapSchemas(schema, ({ description, oneOf, ...node }) => {
    const isKept = (value: unknown, key: string): boolean => structure.includes(key) || keeps(key, value)
    const hints = Record.filter(node, (value, key) => value !== undefined && !isKept(value, key))
    const words = [description, Record.isEmptyRecord(hints) ? "" : JSON.stringify(hints)].filter(Boolean).join(" ")
    return {
      ...Record.filter(node, isKept),
      ...oneOf !== undefined && { anyOf: oneOf },
      ...words !== "" && { description: words },
      ...hasType(node, "object") && { properties: node.properties ?? {}, additionalProperties: false }
    }
  })

const structure = "type enum const title $ref $defs anyOf properties required additionalProperties items".split(" ")
const formats = ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"]
const bounds = /^(?:(?:min|max)(?:imum|Items|Length)|exclusiveM(?:in|ax)imum|multipleOf|pattern)$/

const hasOptional = ({ properties, required }: JsonSchema): boolean =>
  Predicate.isRecord(properties) &&
  Object.keys(properties).some((key) => !Array.isArray(required) || !required.includes(key))

/** A schema is used for many calls, and the fitting walks all of it. */
const cached = <A>(fit: (schema: JsonSchema) => A): (schema: JsonSchema) => A => {
  const results = new WeakMap<JsonSchema, A>()
  return (schema) => results.has(schema) ? results.get(schema)! : results.set(schema, fit(schema)).get(schema)!
}

/** OpenAI's strict mode takes a schema whose every object is closed and every property required. */
export const forOpenAi = cached((schema): { readonly schema: JsonSchema; readonly strict: boolean } =>
  schemasIn(schema).some((node) => cannotClose(node) || hasOptional(node))
    ? { schema, strict: false }
    : {
      schema: closed(schema, (key, value) => bounds.test(key) || (key === "format" && formats.includes(String(value)))),
      strict: true
    }
)

const isRecursive = (schema: JsonSchema): boolean => {
  const definitions = definitionsOf(schema)
  const finite = new Set<string>()
  const loops = (node: JsonSchema, path: ReadonlyArray<string>): boolean =>
    schemasIn({ ...node, $defs: undefined }).some((inner) => {
      if (inner.$ref === undefined) return false
      const name = definitionOf(inner)
      if (name === undefined || path.includes(name)) return true
      if (!finite.has(name) && loops(definitions[name] ?? {}, [...path, name])) return true
      finite.add(name)
      return false
    })
  return loops(schema, [])
}

/** Undefined for what Anthropic cannot enforce: a record, a tuple, a value of any type, or recursion. */
export const forAnthropic = cached((schema): JsonSchema | undefined =>
  schemasIn(schema).some(cannotClose) || isRecursive(schema)
    ? undefined
    : closed(schema, (key, value) => key === "format" && [...formats, "uri"].includes(String(value)))
)
