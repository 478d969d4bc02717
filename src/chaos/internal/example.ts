/** Makes a value that fits a JSON Schema, so that a good reply needs no set-up. It cannot meet a `pattern`. */
import * as Predicate from "effect/Predicate"
import { at, list } from "../../util/read.js"

const maxDepth = 12

const formats: Readonly<Record<string, string>> = {
  "date-time": "2030-01-01T00:00:00Z",
  date: "2030-01-01",
  time: "00:00:00Z",
  email: "someone@example.com",
  uri: "https://example.com/",
  uuid: "00000000-0000-4000-8000-000000000000"
}

/** Effect's schemas that decode a string, such as `Schema.Date`, say what it must hold only in their description. */
const decodable: Readonly<Record<string, string>> = {
  Date: formats["date-time"]!,
  "DateTime.Utc": formats["date-time"]!,
  URL: formats.uri!,
  number: "1",
  bigint: "1",
  BigDecimal: "1"
}

/** The Messages dialect carries constraints as JSON at the end of a description. */
const hintsOf = (description: unknown): object => {
  try {
    return JSON.parse(/\{".*\}$/s.exec(String(description))?.[0] ?? "{}")
  } catch {
    return {}
  }
}

const numberFor = (schema: Record<string, any>): number => {
  const step: number = schema.multipleOf ?? 1
  const least: number = schema.minimum ?? (schema.exclusiveMinimum ?? -Infinity) + step
  const most: number = schema.maximum ?? (schema.exclusiveMaximum ?? Infinity) - step
  return least > most
    ? ((schema.minimum ?? schema.exclusiveMinimum) + (schema.maximum ?? schema.exclusiveMaximum)) / 2
    : Math.min(most, Math.max(least, step))
}

export const exampleOf = (root: unknown, node: unknown = root, depth: number = 0): unknown => {
  if (!Predicate.isRecord(node) || depth > maxDepth) return null
  const schema: Record<string, any> = { ...hintsOf(node.description), ...node }
  const inner = (child: unknown): unknown => exampleOf(root, child, depth + 1)
  if (typeof schema.$ref === "string") return inner(at(root, ...schema.$ref.split("/").slice(1)))
  if ("const" in schema) return schema.const
  if (Array.isArray(schema.enum)) return schema.enum[0]
  const variants = list(schema.anyOf ?? schema.oneOf ?? schema.allOf)
  if (variants.length > 0) {
    return inner(depth > 4 ? variants.find((variant) => at(variant, "type") === "null") ?? variants[0] : variants[0])
  }
  switch ([schema.type].flat()[0]) {
    case "object":
      return Object.fromEntries(list(schema.required).map((key) => [key, inner(at(schema.properties, String(key)))]))
    case "array": {
      const tuple = schema.prefixItems ?? schema.items
      if (Array.isArray(tuple)) return tuple.map(inner)
      return Array.from(
        { length: Math.min(100, schema.minItems ?? Math.min(depth < 3 ? 1 : 0, schema.maxItems ?? 1)) },
        () => inner(tuple)
      )
    }
    case "integer":
    case "number":
      return numberFor(schema)
    case "boolean":
      return true
    case "null":
      return null
    default:
      return formats[schema.format] ??
        decodable[/(?:decoded (?:into|as)|representing) a (?:finite )?(\S+)/.exec(schema.description)?.[1] ?? ""] ??
        "example".padEnd(Math.min(10_000, schema.minLength ?? 0), "s").slice(0, schema.maxLength)
  }
}
