/** Puts a JSON Schema from any source into the one form that the dialects start from: draft 2020-12, with `$defs`. */
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import type { JsonSchema } from "../providers/request.js"

const maps = ["properties", "patternProperties", "$defs", "definitions", "dependentSchemas"]
const nested =
  "items prefixItems additionalItems contains additionalProperties propertyNames anyOf oneOf allOf not if then else"
    .split(" ")

/** Rewrites every schema in a document, the innermost first. Values such as `enum` and `default` are left alone. */
export const mapSchemas = (schema: JsonSchema, rewrite: (schema: JsonSchema) => JsonSchema): JsonSchema => {
  const visit = (node: unknown): unknown =>
    Array.isArray(node) ? node.map(visit) : Predicate.isRecord(node) ? mapSchemas(node, rewrite) : node
  return rewrite(
    Record.map(
      schema,
      (value, key) =>
        maps.includes(key) && Predicate.isRecord(value)
          ? Record.map(value, visit)
          : nested.includes(key)
          ? visit(value)
          : value
    )
  )
}

/** Every schema in a document, the root included. */
export const schemasIn = (schema: JsonSchema): ReadonlyArray<JsonSchema> => {
  const found: Array<JsonSchema> = []
  mapSchemas(schema, (node) => (found.push(node), node))
  return found
}

export const hasType = ({ type }: JsonSchema, name: string): boolean => [type].flat().includes(name)

/** The name in `$defs` that a schema refers to. */
export const definitionOf = ({ $ref }: JsonSchema): string | undefined => {
  const name = typeof $ref === "string" ? /^#\/\$defs\/([^/]+)$/.exec($ref)?.[1] : undefined
  return name && decodeURIComponent(name).replaceAll("~1", "/").replaceAll("~0", "~")
}

export const definitionsOf = ({ $defs }: JsonSchema): Readonly<Record<string, JsonSchema>> =>
  Predicate.isRecord($defs) ? $defs as Record<string, JsonSchema> : {}

/** OpenAI refuses an array with no `items`, so a closed tuple names its members there too, and states its length. */
const modernArray = (schema: JsonSchema): JsonSchema => {
  const { additionalItems, items, prefixItems, ...rest } = schema
  const [members, others] = Array.isArray(items) ? [items, additionalItems] : [prefixItems, items]
  if (!Array.isArray(members)) {
    return hasType(schema, "array") && items === undefined ? { ...schema, items: {} } : schema
  }
  const isClosed = others === false || rest.maxItems === members.length
  return {
    ...rest,
    ...members.length > 0 && { prefixItems: members },
    items: Predicate.isRecord(others) ? others : isClosed && members.length > 0 ? { anyOf: members } : {},
    ...isClosed && { maxItems: members.length }
  }
}

const modern = ({ definitions, ...schema }: JsonSchema): JsonSchema =>
  modernArray({
    ...schema,
    ...typeof schema.$ref === "string" && { $ref: schema.$ref.replace(/^#\/definitions\//, "#/$defs/") },
    ...Predicate.isRecord(definitions) && { $defs: { ...definitions, ...definitionsOf(schema) } }
  })

/** The most characters that copies of one definition may add. Small ones read better in place. */
const maxCopiedChars = 2000

const referencesIn = (schema: JsonSchema): ReadonlyArray<string> =>
  schemasIn(schema).flatMap((node) => definitionOf(node) ?? [])

export const normalize = (document: object): JsonSchema => {
  const { $schema: _, ...whole } = mapSchemas(document as JsonSchema, modern)
  const { $defs: __, $id, ...root } = whole
  // This is how Effect describes a struct with no fields.
  if ($id === "/schemas/%7B%7D" || $id === "/schemas/{}") {
    return { type: "object", properties: {}, additionalProperties: false }
  }
  const definitions = definitionsOf(whole)
  const uses = referencesIn(whole)
  const inlined = new Set(
    Object.keys(definitions).filter((name) =>
      Predicate.isRecord(definitions[name]) && referencesIn(definitions[name]).length === 0 &&
      (uses.filter((used) => used === name).length - 1) * JSON.stringify(definitions[name]).length <= maxCopiedChars
    )
  )
  const expand = ({ $ref: _, ...rest }: JsonSchema, name: string): JsonSchema => ({ ...definitions[name], ...rest })
  const tidy = (schema: JsonSchema): JsonSchema =>
    mapSchemas(schema, (node) => {
      const name = definitionOf(node)
      if (name !== undefined && inlined.has(name)) return expand(node, name)
      // Providers take no keyword beside a reference.
      const { $ref, ...rest } = node
      return typeof $ref !== "string" || Record.isEmptyRecord(rest) ? node : { ...rest, anyOf: [{ $ref }] }
    })
  // Nor do they take a reference at the root.
  const top = definitionOf(root)
  const body = tidy(top !== undefined && top in definitions ? expand(root, top) : root)
  // A reference may also point into a definition, so then all are kept.
  const pointsInside = schemasIn(whole).some((node) => /^#\/\$defs\/[^/]+\//.test(String(node.$ref)))
  const needed = new Set(pointsInside ? Object.keys(definitions) : referencesIn(body))
  const kept: Record<string, JsonSchema> = {}
  for (const name of needed) {
    if (!Object.hasOwn(definitions, name)) continue
    for (const inner of referencesIn(kept[name] = tidy(definitions[name]!))) needed.add(inner)
  }
  return Record.isEmptyRecord(kept) ? body : { ...body, $defs: kept }
}

/** Asks for JSON in words, where a provider cannot be asked in a field. */
export const instruction = (schema: JsonSchema): string =>
  `Reply with only a JSON value that fits this JSON Schema: ${JSON.stringify(schema)}`
