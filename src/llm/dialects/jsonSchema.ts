/** Fits a JSON Schema to what providers enforce. */
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import type { JsonSchema } from "../providers/request.js"

const childrenOf = (schema: JsonSchema): ReadonlyArray<JsonSchema> =>
  [
    ...["properties", "$defs", "definitions"].flatMap((key) =>
      Predicate.isRecord(schema[key]) ? Object.values(schema[key]) : []
    ),
    ...["items", "anyOf"].flatMap((key) => schema[key])
  ].filter(Predicate.isRecord)

const notStrict = [
  "oneOf",
  "allOf",
  "not",
  "if",
  "patternProperties",
  "propertyNames",
  "prefixItems",
  "additionalItems",
  "uniqueItems",
  "contains",
  "default"
]

/** Whether OpenAI's strict mode takes it: every object closed and every property required. */
export const isStrict = (schema: JsonSchema): boolean => {
  const { additionalProperties, properties, required, type } = schema
  const closed = additionalProperties === false && Predicate.isRecord(properties) &&
    Object.keys(properties).every((key) => Array.isArray(required) && required.includes(key))
  return (type !== "object" || closed) && ["type", "anyOf", "$ref"].some((key) => key in schema) &&
    !notStrict.some((key) => key in schema) && childrenOf(schema).every(isStrict)
}

const enforced = ["type", "enum", "const", "required", "title", "$ref"]
const formats = ["date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid"]

/**
 * The part of a schema that Anthropic enforces. It rejects other constraints, so they go into the description, and the
 * caller's decoder still enforces them. Undefined when the schema has an open record or a value of any type.
 */
export const forAnthropic = (schema: JsonSchema): JsonSchema | undefined => {
  let possible = true
  const visit = (node: unknown): JsonSchema => {
    const { $defs, additionalProperties, anyOf, description, items, oneOf, properties, ...rest } = node as JsonSchema
    const variants = anyOf ?? oneOf
    const isKept = (value: unknown, key: string): boolean =>
      enforced.includes(key) || (key === "format" && formats.includes(value as string))
    const hints = Record.filter(rest, (value, key) => !isKept(value, key))
    if (Predicate.isRecord(additionalProperties) || Array.isArray(items) || "prefixItems" in rest) possible = false
    if (variants === undefined && !["type", "enum", "const", "$ref"].some((key) => key in rest)) possible = false
    return {
      ...Record.filter(rest, isKept),
      description: [description, Record.isEmptyRecord(hints) ? "" : JSON.stringify(hints)].filter(Boolean).join(" ") ||
        undefined,
      $defs: Predicate.isRecord($defs) ? Record.map($defs, visit) : undefined,
      anyOf: Array.isArray(variants) ? variants.map(visit) : undefined,
      items: Predicate.isRecord(items) ? visit(items) : undefined,
      ...rest.type === "object" &&
        { properties: Record.map(Predicate.isRecord(properties) ? properties : {}, visit), additionalProperties: false }
    }
  }
  const fitted = visit(schema)
  return possible ? fitted : undefined
}

/** Asks for JSON in words, where a provider cannot be asked in a field. */
export const instruction = (schema: JsonSchema): string =>
  `Reply with only a JSON value that fits this JSON Schema: ${JSON.stringify(schema)}`
