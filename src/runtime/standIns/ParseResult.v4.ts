/**
 * Users' values to and from JSON. A schema of Effect 4 may encode to something else, as `Schema.Date` does, and then its
 * JSON codec is used. The schema itself goes first, because what it writes is what Effect 3 writes.
 */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import type { ParseOptions } from "effect/SchemaAST"
import * as SchemaIssue from "effect/SchemaIssue"
import * as SchemaParser from "effect/SchemaParser"
import { maxDepth } from "../../util/json.js"

interface Problem {
  readonly path: ReadonlyArray<PropertyKey>
  readonly message: string
}

export type ParseIssue = ReadonlyArray<Problem>

const format = SchemaIssue.makeFormatterStandardSchemaV1()

/** Each way in which Effect 4 leads up to the input. Redaction cuts a message at Effect 3's way. */
const beforeInput = /, got |(?<=^Unexpected key) with value |(?<=to match) the input |(?<=^Invalid data) /

export const problemsOf = (issue: SchemaIssue.Issue): ParseIssue =>
  format(issue).issues.map(({ message, path = [] }) => ({
    path: path.map((step) => typeof step === "object" ? step.key : step),
    message: message.replace(beforeInput, ", actual ")
  }))

export const ArrayFormatter = {
  formatIssue: (issue: ParseIssue): Effect.Effect<ParseIssue> => Effect.succeed(issue),
  formatIssueSync: (issue: ParseIssue): ParseIssue => issue,
  formatErrorSync: (error: Schema.SchemaError): ParseIssue => problemsOf(error.issue)
}

const codecs = new WeakMap<object, unknown>()

const jsonCodecOf = <A, R>(schema: Schema.Codec<A, unknown, R, R>): Schema.Codec<A, unknown, R, R> => {
  if (!codecs.has(schema)) codecs.set(schema, Schema.toCodecJson(schema))
  return codecs.get(schema) as Schema.Codec<A, unknown, R, R>
}

/** Whether a value holds an object that JSON would alter. */
const needsCodec = (value: unknown, depth: number): boolean => {
  if (typeof value === "bigint") return true
  if (!Predicate.isObjectKeyword(value) || depth > maxDepth) return false
  const isPlain = Array.isArray(value) || Object.getPrototypeOf(Object.getPrototypeOf(value) ?? value) === null
  return !isPlain || Object.values(value).some((item) => needsCodec(item, depth + 1))
}

/** The JSON codec reads the string "NaN" as a number. Neither a model nor a store may write that. */
const isNonFinite = ({ message }: Problem): boolean => /number.*, actual "(?:NaN|-?Infinity)"$/.test(message)

const placeOf = ({ path }: Problem): string => path.map(String).join("\0")

export const decodeUnknown =
  <A, I, R>(schema: Schema.Codec<A, I, R, R>) =>
  (input: unknown, options?: ParseOptions): Effect.Effect<A, ParseIssue, R> => {
    const reporting = { ...options, reportInput: true }
    return Effect.catch(SchemaParser.decodeUnknownEffect(schema)(input, reporting), (issue) => {
      const problems = problemsOf(issue)
      if (problems.some(isNonFinite)) return Effect.fail(problems)
      // The codec knows which places are wrong, and the schema has the plainer words for them.
      const plain = new Map(problems.map((problem) => [placeOf(problem), problem]))
      return Effect.mapError(
        SchemaParser.decodeUnknownEffect(jsonCodecOf(schema))(input ?? null, reporting),
        (issue) => [...new Set(problemsOf(issue).map((problem) => plain.get(placeOf(problem)) ?? problem))]
      )
    })
  }

/** A value that no codec can turn into JSON is left for the caller to refuse. */
export const encodeUnknown =
  <A, I, R>(schema: Schema.Codec<A, I, R, R>) => (value: unknown): Effect.Effect<unknown, ParseIssue, R> =>
    Effect.matchEffect(SchemaParser.encodeUnknownEffect(schema)(value, { reportInput: true }), {
      onFailure: (issue) => Effect.fail(problemsOf(issue)),
      onSuccess: (encoded) =>
        needsCodec(encoded, 0)
          ? Effect.orElseSucceed(SchemaParser.encodeUnknownEffect(jsonCodecOf(schema))(value), () => encoded)
          : Effect.succeed(encoded)
    })

export const encode = encodeUnknown

export const validateEither = <A, I>(schema: Schema.Codec<A, I>): (value: unknown) => Result.Result<A, ParseIssue> => {
  const validate = SchemaParser.decodeUnknownResult(Schema.toType(schema))
  return (value) => Result.mapError(validate(value), problemsOf)
}
