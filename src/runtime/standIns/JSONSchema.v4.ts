import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { at, list, text } from "../../util/read.js"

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

/**
 * What a string must hold, such as a date or a pattern, is told only in the descriptions that Effect 4 generates. With
 * those it also moves constraints into an `allOf`, which strict modes refuse. So they are copied onto the plain schema.
 */
const describeStrings = (plain: unknown, described: unknown): void => {
  if (!Predicate.isObjectKeyword(plain)) return
  if (at(plain, "type") !== "string") {
    return Object.entries(plain).forEach(([key, child]) => describeStrings(child, at(described, key)))
  }
  const words = [described, ...list(at(described, "allOf"))].flatMap((part) => text(at(part, "description")) ?? [])
  if (words.length > 0) (plain as Node).description ??= words.join(", and ")
}

/** Objects are closed, as providers' strict modes require. */
export const make = (schema: Schema.Top): object => {
  const [plain, described] = [false, true].map((generateDescriptions) => {
    const document = Schema.toJsonSchemaDocument(schema, { onExcessProperty: "error", generateDescriptions })
    return JSON.parse(JSON.stringify({ ...document.schema, $defs: document.definitions }), tighten)
  })
  describeStrings(plain, described)
  return plain
}
