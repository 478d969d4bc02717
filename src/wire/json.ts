/** Parses JSON from a model within a bound on memory. A megabyte of `{},` takes over twenty once it is parsed. */
import * as Either from "effect/Either"
import { parseJson } from "../util/json.js"
import { isObject } from "../util/read.js"

export const maxParsedBytes = 96 * 1024 * 1024

const [containerBytes, valueBytes] = [64, 16]

/** About how much memory the objects, arrays and values of a JSON text take when it is parsed. */
export const parsedBytes = (text: string): number => {
  let [bytes, quoted] = [0, false]
  for (let index = 0; index < text.length; index++) {
    const char = text[index]
    if (char === "\"") quoted = !quoted
    else if (quoted) index += char === "\\" ? 1 : 0
    else if (char === "{" || char === "[") bytes += containerBytes
    else if (char === ",") bytes += valueBytes
  }
  return bytes
}

/** The error completes the sentence "The body ...". */
export const parseBounded = (text: string): Either.Either<unknown, string> =>
  text.length * containerBytes > maxParsedBytes && parsedBytes(text) > maxParsedBytes
    ? Either.left("holds too many values to parse")
    : parseJson(text)

const keysIn = (value: unknown): number => {
  if (!isObject(value)) return 0
  const isList = Array.isArray(value)
  let count = 0
  for (const member of isList ? value : Object.values(value)) count += keysIn(member) + (isList ? 0 : 1)
  return count
}

/** Whether an object in a JSON text gives one key twice. `parsed` has kept only the last of them. */
export const repeatsKey = (text: string, parsed: unknown): boolean => {
  let [colons, quoted] = [0, false]
  for (let index = 0; index < text.length; index++) {
    const char = text[index]
    if (char === "\"") quoted = !quoted
    else if (quoted) index += char === "\\" ? 1 : 0
    else if (char === ":") colons++
  }
  return colons > keysIn(parsed)
}
