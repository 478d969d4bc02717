/** One face for the three kinds of schema: a JSON Schema for the model, and a decoder for what it writes. */
import type { StandardSchemaV1 } from "@standard-schema/spec"
import * as Effect from "effect/Effect"
import * as JSONSchema from "effect/JSONSchema"
import * as ParseResult from "effect/ParseResult"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { at } from "../../util/read.js"
import type { JsonSchema } from "../providers/request.js"
import { fromLegacy, isLegacy } from "./legacySchema.js"

/** A schema from `effect/Schema` or `@effect/schema`, or any Standard Schema such as zod's. */
export type AnySchema<A = any> = { readonly Type: A; readonly ast: object } | StandardSchemaV1<any, A>

/** What a schema decodes to. */
export type TypeOf<S> = S extends { readonly Type: infer A; readonly ast: object } ? A
  : S extends StandardSchemaV1<any, infer A> ? A
  : never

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

const hasReference = (node: unknown): boolean => JSON.stringify(node).includes("\"$ref\"")

/** Providers take no reference at the root and no keyword beside one, so the root and each plain definition are inlined. */
const tidy = (document: object): JsonSchema => {
  const { $defs = {}, $id, $schema: _, ...root } = document as { $defs?: Record<string, object> } & JsonSchema
  if ($id === "/schemas/%7B%7D" || $id === "/schemas/{}") {
    return { type: "object", properties: {}, additionalProperties: false }
  }
  const inline = (node: unknown, always: boolean): unknown => {
    if (!Predicate.isRecord(node) || typeof node.$ref !== "string") return node
    const { $ref, ...rest } = node
    const definition = $defs[decodeURIComponent($ref.replace("#/$defs/", ""))]
    return definition !== undefined && (always || !hasReference(definition)) ? { ...definition, ...rest } : node
  }
  const flatten = (node: unknown): JsonSchema => JSON.parse(JSON.stringify(node, (_, value) => inline(value, false)))
  const body = flatten(inline(root, true))
  return hasReference(body) ? { ...body, $defs: flatten($defs) } : body
}

const fromEffect = (schema: Schema.Schema<unknown, unknown>, json: JsonSchema | undefined): Shape => {
  const decode = ParseResult.decodeUnknown(schema, { errors: "all" })
  return {
    json: json ?? tidy(JSONSchema.make(schema)),
    decode: (input) =>
      Effect.catchAll(decode(input), (error) =>
        Effect.flatMap(
          ParseResult.ArrayFormatter.formatIssue(error),
          (issues) => Effect.fail(issues.map(({ message, path }) => issue(path, message)))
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
  return {
    json: json ?? tidy(converter!.input({ target: "draft-2020-12" })),
    decode: (input) =>
      Effect.suspend(() => {
        const result = standard.validate(input)
        return Predicate.isPromiseLike(result) ? Effect.promise(() => result) : Effect.succeed(result)
      }).pipe(Effect.flatMap((result) =>
        result.issues
          ? Effect.fail(result.issues.map(({ message, path }) => issue(path, message)))
          : Effect.succeed(result.value)
      ))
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
