/** Users' values on their way into the store. JSON alters some values without a word, so those are refused. */
import * as ParseResult from "effect/ParseResult"
import * as Predicate from "effect/Predicate"
import { sha256 } from "../../store/sha256.js"
import { maxDepth } from "../../util/json.js"

export const maxLength = 8 * 1024 * 1024

/** Checked by shape, because an object from another realm has another `Object.prototype`. */
export const isPlain = (value: object): boolean => {
  const prototype = Object.getPrototypeOf(value)
  return prototype === null || Object.getPrototypeOf(prototype) === null
}

const flaw = (value: unknown, path: string, depth: number): string | undefined => {
  if (value === null || typeof value === "string" || typeof value === "boolean" || Number.isFinite(value)) return
  if (typeof value !== "object") return `${path} is ${typeof value === "number" ? value : `of type ${typeof value}`}`
  if (depth > maxDepth) return `it is circular, or nested more than ${maxDepth} deep`
  const isArray = Array.isArray(value)
  if (!isArray && !isPlain(value)) {
    return `${path} is an instance of ${value.constructor?.name || "a class"}`
  }
  for (const [key, item] of isArray ? value.entries() : Object.entries(value)) {
    const found = item === undefined && !isArray ? undefined : flaw(item, `${path}.${key}`, depth + 1)
    if (found !== undefined) return found
  }
  return undefined
}

/** Why a value would not come back from JSON as it went in, if so. `undefined` is stored by leaving it out. */
export const whyNotJson = (value: unknown): string | undefined => {
  if (value === undefined) return undefined
  const found = flaw(value, "value", 0)
  if (found !== undefined) return `${found}, which JSON cannot hold`
  const { length } = JSON.stringify(value)
  return length > maxLength ? `its JSON has ${length} characters and the limit is ${maxLength}` : undefined
}

/** A copy that shares nothing with the original. */
export const copy = (json: unknown): unknown => json === undefined ? undefined : JSON.parse(JSON.stringify(json))

const sortKeys = (_: string, value: unknown): unknown =>
  Predicate.isRecord(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => a < b ? -1 : 1)) : value

/** `sha256:…` of a JSON value, whatever the order of its keys. */
export const hash = (json: unknown): string => `sha256:${sha256(JSON.stringify(json, sortKeys) ?? "")}`

/** Why a value does not fit its schema: paths and expectations, with none of the value. */
export const explain = (issue: ParseResult.ParseIssue): string =>
  ParseResult.ArrayFormatter.formatIssueSync(issue).slice(0, 5)
    .map(({ message, path }) => `${path.map(String).join(".") || "the value"}: ${message.replace(/, actual .*/s, "")}`)
    .join("; ")
