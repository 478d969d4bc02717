/** Effect 3's decoders and encoders, which fail with an error. They go to and from JSON as those of `ParseResult` do. */
import * as Effect from "effect/Effect"
import type * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import type { ParseOptions } from "effect/SchemaAST"
import * as SchemaIssue from "effect/SchemaIssue"
import * as ParseResult from "./ParseResult.js"

const toError = ([first]: ParseResult.ParseIssue): Schema.SchemaError =>
  new Schema.SchemaError(
    new SchemaIssue.Pointer(first!.path, new SchemaIssue.InvalidValue({ message: first!.message }))
  )

export const decodeUnknown =
  <A, I, R>(schema: Schema.Codec<A, I, R, R>, options?: ParseOptions) =>
  (input: unknown): Effect.Effect<A, Schema.SchemaError, R> =>
    Effect.mapError(ParseResult.decodeUnknown(schema)(input, options), toError)

export const decodeUnknownEither =
  <A, I>(schema: Schema.Codec<A, I>, options?: ParseOptions) =>
  (input: unknown): Result.Result<A, Schema.SchemaError> =>
    Effect.runSync(Effect.result(decodeUnknown(schema, options)(input)))

export const encodeUnknownEither =
  <A, I>(schema: Schema.Codec<A, I>) => (value: unknown): Result.Result<unknown, Schema.SchemaError> =>
    Effect.runSync(Effect.result(Effect.mapError(ParseResult.encodeUnknown(schema)(value), toError)))

/** Effect 4 names an error by its identifier. Here its `name` is its tag, as on Effect 3. */
export const TaggedError: typeof Schema.TaggedError = (identifier) => (tag: string, fields: any): any => {
  const made = Schema.TaggedError<Error>(identifier)(tag, fields)
  made.prototype.name = tag
  return made
}
