/** Picks the answer among the JSON values in a reply, or says why there is none. It never picks between two. */
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import type { JsonSchema } from "../providers/request.js"
import { extract } from "./extract.js"
import type { Issue, Shape } from "./shape.js"

export type Choice = Data.TaggedEnum<{
  Chosen: { readonly value: unknown; readonly json: unknown }
  Misfit: { readonly issues: ReadonlyArray<Issue> }
  None: { readonly why: string }
}>

const Choice = Data.taggedEnum<Choice>()

const problems = {
  Cut: "The JSON stops before its end",
  Thinking: "The reply stops inside its thinking",
  TooMuch: "The reply holds too much JSON",
  RepeatedKey: "The JSON gives one key twice"
}

const ambiguous = Choice.None({ why: "The reply holds more than one JSON value that could be the answer" })

const isWrapper = (value: unknown): value is { readonly value: unknown } =>
  Predicate.isRecord(value) && Object.keys(value).join() === "value"

/** The same text for equal values, whatever the order of their keys. */
const canonical = (json: unknown): string =>
  JSON.stringify(
    json,
    (_, value) =>
      Predicate.isRecord(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => a < b ? -1 : 1)) : value
  )

/**
 * Whether text that does not fit the schema looks like an attempt at the same answer. The value that does fit may then
 * be a mere example. A template such as `{"n": <number>}` is no attempt.
 */
const rivals = (json: unknown, text: string): boolean => {
  if (/[:[,]\s*(?:<[\w ]+>|\.\.\.|…|(?:number|string|boolean|integer|int)\b)/.test(text)) return false
  if (!Predicate.isRecord(json)) return Array.isArray(json) && /^\[|^\{\s*["']?value\b/.test(text)
  const keys = new Set(Object.keys(json).map((key) => key.toLowerCase()))
  const isSchema = /"properties"\s*:/.test(text) && !keys.has("properties")
  return !isSchema &&
    [...text.slice(0, 65_536).matchAll(/([^:：=,{}\n*]{1,80})[:：=]/g)].some(([, key]) =>
      keys.has(key!.replace(/^[\s/\\"'“”„‘’«`]+|[\s\\"'“”‘’»`]+$/g, "").toLowerCase())
    )
}

/** A struct whose keys are all optional would decode any object at all, such as an error, by dropping its keys. */
const isForeign = (json: unknown, { additionalProperties, patternProperties, properties }: JsonSchema): boolean => {
  if (!Predicate.isRecord(json) || !Predicate.isRecord(properties) || additionalProperties || patternProperties) {
    return false
  }
  const keys = Object.keys(json)
  return keys.length > 0 && Object.keys(properties).length > 0 && !keys.some((key) => Object.hasOwn(properties, key))
}

const foreign: ReadonlyArray<Issue> = [{ path: "", message: "It has none of the schema's keys" }]

/** `wrapped` is whether the model was asked to put the value in `{ value }`. */
export const choose = (text: string, shape: Shape, wrapped: boolean): Effect.Effect<Choice> =>
  Effect.gen(function*() {
    const { broken, doubtful, problem, values } = extract(text)
    if (problem !== undefined) return Choice.None({ why: problems[problem] })
    const decode = (json: unknown) =>
      Effect.either(Effect.flatMap(
        shape.decode(json),
        (value) => isForeign(json, shape.json) ? Effect.fail(foreign) : Effect.succeed({ value, json })
      ))
    const fits: Array<{ readonly value: unknown; readonly json: unknown }> = []
    const misfits: Array<{ readonly json: unknown; readonly issues: ReadonlyArray<Issue> }> = []
    for (const json of values) {
      const inner = wrapped && isWrapper(json) ? yield* decode(json.value) : undefined
      const decoded = inner !== undefined && Either.isRight(inner) ? inner : yield* decode(json)
      if (Either.isRight(decoded)) fits.push(decoded.right)
      else misfits.push({ json, issues: inner !== undefined && Either.isLeft(inner) ? inner.left : decoded.left })
    }
    const [first, ...others] = fits
    if (first === undefined) {
      return misfits.length > 0 ? Choice.Misfit(misfits.at(-1)!) : Choice.None({ why: "The reply holds no valid JSON" })
    }
    for (const json of doubtful) if (Either.isRight(yield* decode(json))) others.push({ json, value: json })
    const isContested = others.some(({ json }) => canonical(json) !== canonical(first.json)) ||
      [...broken, ...misfits.map(({ json }) => JSON.stringify(json))].some((other) => rivals(first.json, other))
    return isContested ? ambiguous : Choice.Chosen(first)
  })
