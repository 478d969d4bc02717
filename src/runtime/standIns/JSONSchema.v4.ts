import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"

type Node = Record<string, unknown>

const isNonFinite = (node: unknown): boolean =>
  Predicate.isObject(node) && Array.isArray(node.enum) &&
  node.enum.every((value) => /^(?:NaN|-?Infinity)$/.test(value))

/** Effect 4 lets a number be the string "NaN", and a struct with no fields be anything but null. A model needs neither. */
const tighten = (_key: string, node: unknown): unknown => {
  if (!Predicate.isObject(node)) return node
  const { anyOf, not, ...rest } = node as Node
  if (JSON.stringify(not) === `{"type":"null"}` && anyOf === undefined) {
    return { ...rest, type: "object", properties: {}, additionalProperties: false }
  }
  if (!Array.isArray(anyOf) || !anyOf.some((member) => member?.type === "number")) return node
  const kept = anyOf.filter((member) => !isNonFinite(member))
  return kept.length === 1 && not === undefined ? { ...kept[0], ...rest } : { ...node, anyOf: kept }
}

/** Objects are closed, as providers' strict modes require. */
export const make = (schema: Schema.Top): object => {
  const document = Schema.toJsonSchemaDocument(schema, { onExcessProperty: "error", generateDescriptions: true })
  return JSON.parse(JSON.stringify({ ...document.schema, $defs: document.definitions }), tighten)
}
