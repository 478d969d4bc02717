/** A step's error as JSON, so that a restart can throw it again. */
import * as Cause from "effect/Cause"
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { Failure, isFailure } from "../../failure/Failure.js"
import { scrub } from "../../failure/redact.js"
import { at, isObject, text } from "../../util/read.js"
import * as Json from "../internal/json.js"

/**
 * `Schema` was encoded by the step's `error` schema and `Failure` by ours. `Json` was plain data. `Error` and `Defect`
 * keep an object's name, message and plain fields, but not its class.
 */
export const StoredError = Schema.Struct({
  as: Schema.Literal("Schema", "Failure", "Json", "Error", "Defect"),
  value: Schema.optional(Schema.Unknown),
  /** Plain data that was scrubbed or cut. */
  altered: Schema.optional(Schema.Boolean)
})

export type StoredError = typeof StoredError.Type

export type ErrorSchema = Schema.Schema<any, any>

const maxText = 2000
const maxMembers = 50
const maxDepth = 3

/** The errors of HTTP clients and SDKs hold keys and prompts under these names. */
const isPrivate = (key: string): boolean =>
  /api.?key|token$|secret|password|authorization|cookie|headers|^(?:config|stack|partial)$|^re(?:quest|sponse)(?!.?id)/i
    .test(key)

const fieldsOf = (value: object, depth: number): Record<string, unknown> =>
  Object.fromEntries(
    Object.entries(value).filter(([key]) => !isPrivate(key)).slice(0, maxMembers)
      .map(([key, member]) => [key, scrubbed(member, depth + 1)])
  )

const scrubbed = (value: unknown, depth: number): unknown => {
  if (typeof value === "string") return scrub(value.slice(0, 2 * maxText)).slice(0, maxText)
  if (value === null || typeof value === "boolean" || Number.isFinite(value)) return value
  if (!isObject(value) || depth > maxDepth) return undefined
  if (Array.isArray(value)) return value.slice(0, maxMembers).map((member) => scrubbed(member, depth + 1) ?? null)
  return Json.isPlain(value) ? fieldsOf(value, depth) : undefined
}

const describe = (error: unknown): unknown =>
  isObject(error)
    ? {
      ...fieldsOf(error, 0),
      _tag: text(error._tag),
      name: text(error.name),
      message: scrubbed(error.message, 0)
    }
    : { message: scrubbed(String(error), 0) }

const encodeWith = (schema: ErrorSchema | undefined, error: unknown): { readonly value: unknown } | undefined => {
  const encoded = schema && Schema.encodeUnknownEither(schema)(error)
  return encoded !== undefined && Either.isRight(encoded) && Json.whyNotJson(encoded.right) === undefined
    ? { value: encoded.right }
    : undefined
}

export const store = (cause: Cause.Cause<unknown>, schema: ErrorSchema | undefined): StoredError => {
  const error = Cause.originalError(Cause.squash(cause))
  if (!Cause.isFailure(cause)) return { as: "Defect", value: describe(error) }
  const own = encodeWith(schema, error)
  if (own !== undefined) return { as: "Schema", ...own }
  const failure = isFailure(error) ? encodeWith(Failure, error) : undefined
  if (failure !== undefined) return { as: "Failure", ...failure }
  if (isObject(error) && !Array.isArray(error) && !Json.isPlain(error)) return { as: "Error", value: describe(error) }
  const value = scrubbed(error, 0)
  const isWhole = Json.whyNotJson(error) === undefined && Json.hash(error) === Json.hash(value)
  return { as: "Json", value, ...!isWhole && { altered: true } }
}

const asError = (value: unknown): Error =>
  Object.assign(new Error(text(at(value, "message")) ?? ""), Predicate.isRecord(value) ? Json.copy(value) : {})

/** A schema that the step has gained since is tried too. */
const decode = (
  { as, value }: StoredError,
  schema: ErrorSchema | undefined
): { readonly error: unknown } | undefined => {
  const decoder: ErrorSchema | undefined = as === "Failure" ? Failure : as === "Defect" ? undefined : schema
  const decoded = decoder && Schema.decodeUnknownEither(decoder)(Json.copy(value))
  return decoded !== undefined && Either.isRight(decoded) ? { error: decoded.right } : undefined
}

/** An error that does not fit its schema comes back as a plain `Error` with its fields. */
export const revive = (stored: StoredError, schema: ErrorSchema | undefined): Cause.Cause<unknown> => {
  const { as, value } = stored
  if (as === "Defect") return Cause.die(asError(value))
  return Cause.fail(as === "Json" ? Json.copy(value) : (decode(stored, schema) ?? { error: asError(value) }).error)
}

/** Whether code that tests the error's class or its deeper fields could tell the revived error from the first. */
export const isLossy = (stored: StoredError, schema: ErrorSchema | undefined): boolean =>
  stored.as === "Json" ? stored.altered === true : stored.as === "Error" || decode(stored, schema) === undefined
