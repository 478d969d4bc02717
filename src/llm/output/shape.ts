/** One face for the three kinds of schema: a JSON Schema for the model, and a decoder for what it writes. */
import type { StandardSchemaV1 } from "@standard-schema/spec"
import * as Effect from "effect/Effect"
import * as JSONSchema from "effect/JSONSchema"
import * as ParseResult from "effect/ParseResult"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { fromLegacy, isLegacy } from "../../runtime/legacySchema.js"
import { at } from "../../util/read.js"
import type { JsonSchema } from "../providers/request.js"
import { normalize } from "./jsonSchema.js"
import { isLarge, portionsOf } from "./portions.js"

/**
 * A schema from `effect/Schema` or `@effect/schema`, or any Standard Schema such as zod's.
 *
 * @since 0.1.0
 * @category models
 */
export type AnySchema<A = any> = { readonly Type: A; readonly ast: object } | StandardSchemaV1<any, A>

/**
 * What a schema decodes to.
 *
 * @since 0.1.0
 * @category models
 */
export type TypeOf<S> = S extends { readonly Type: infer A; readonly ast: object } ? A
  : S extends StandardSchemaV1<any, infer A> ? A
  : never

/**
 * The services that a schema needs to decode. The tuple keeps this `never` for a schema that is a type parameter.
 *
 * @since 0.2.0
 * @category models
 */
export type ServicesOf<S> = (0 extends 1 & S ? [never]
  : S extends { readonly Context: infer R } | { readonly DecodingServices: infer R } ? [R]
  : [never])[0]

export interface Issue {
  readonly path: string
  readonly message: string
}

export interface Shape {
  readonly json: JsonSchema
  readonly decode: (input: unknown) => Effect.Effect<unknown, ReadonlyArray<Issue>>
}

const issue = (path: ReadonlyArray<PropertyKey | { readonly key: PropertyKey }> = [], message: string): Issue => ({
  path: path.map((step) => String(typeof step === "object" ? step.key : step)).join("."),
  message
})

/** More would not help a model, and each costs memory. */
const maxIssues = 10

/** So many issues in one portion are the value's own, and not the result of leaving the rest out. */
const manyIssues = 200

const fromEffect = (schema: Schema.Schema<unknown, unknown>, json: JsonSchema | undefined): Shape => {
  const decode = ParseResult.decodeUnknown(schema)
  return {
    json: normalize(json ?? JSONSchema.make(schema)),
    decode: (input) =>
      Effect.catchAll(decode(input, { errors: isLarge(input) ? "first" : "all" }), (error) =>
        Effect.flatMap(
          ParseResult.ArrayFormatter.formatIssue(error),
          (issues) => Effect.fail(issues.slice(0, maxIssues).map(({ message, path }) => issue(path, message)))
        ))
  }
}

const fromStandard = ({ "~standard": standard }: StandardSchemaV1, json: JsonSchema | undefined): Shape => {
  const converter = at(standard, "jsonSchema") as { input(options: { target: string }): object } | undefined
  if (json === undefined && converter === undefined) {
    throw new TypeError(
      `This ${standard.vendor} schema cannot describe itself as JSON Schema. Pass \`jsonSchema\` beside it.`
    )
  }
  const validate = (input: unknown): Effect.Effect<StandardSchemaV1.Result<unknown>> =>
    Effect.suspend(() => {
      const result = standard.validate(input)
      return Predicate.isPromiseLike(result) ? Effect.promise(() => result) : Effect.succeed(result)
    })
  const fail = (issues: ReadonlyArray<StandardSchemaV1.Issue>): Effect.Effect<never, ReadonlyArray<Issue>> =>
    Effect.fail(issues.slice(0, maxIssues).map(({ message, path }) => issue(path, message)))
  return {
    json: normalize(json ?? converter!.input({ target: "draft-2020-12" })),
    decode: Effect.fnUntraced(function*(input) {
      for (const portion of isLarge(input) ? portionsOf(input) : []) {
        const { issues = [] } = yield* validate(portion)
        if (issues.length >= manyIssues) return yield* fail(issues)
      }
      const result = yield* validate(input)
      return result.issues ? yield* fail(result.issues) : result.value
    })
  }
}

const make = (schema: unknown, json: JsonSchema | undefined): Shape => {
  if (Schema.isSchema(schema)) return fromEffect(schema as Schema.Schema<unknown, unknown>, json)
  if (isLegacy(schema)) return fromEffect(fromLegacy(schema), json)
  if (Predicate.hasProperty(schema, "~standard")) return fromStandard(schema as StandardSchemaV1, json)
  throw new TypeError("A schema must come from effect/Schema or @effect/schema, or be a Standard Schema.")
}

const shapes = new WeakMap<object, Shape>()

/** Throws for a schema that cannot be described to a model. */
export const shapeOf = (schema: AnySchema, json?: JsonSchema): Shape => {
  if (json !== undefined) return make(schema, json)
  const shape = shapes.get(schema) ?? make(schema, undefined)
  shapes.set(schema, shape)
  return shape
}
