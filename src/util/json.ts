/** Parsing of JSON that comes from outside. */
import * as Either from "effect/Either"

/** @internal */
export const maxDepth = 128

/** Most texts have too few brackets to nest too deep, and counting them is far quicker than following them. */
const opensMoreThan = (text: string, most: number): boolean => {
  let count = 0
  for (const bracket of ["{", "["]) {
    for (let at = text.indexOf(bracket); at !== -1 && count <= most; at = text.indexOf(bracket, at + 1)) count++
  }
  return count > most
}

const nestsTooDeep = (text: string): boolean => {
  let depth = 0
  let quoted = false
  for (let index = 0; index < text.length; index++) {
    const char = text[index]
    if (quoted) {
      if (char === "\\") index++
      else if (char === "\"") quoted = false
    } else if (char === "\"") quoted = true
    else if (char === "{" || char === "[") {
      if (++depth > maxDepth) return true
    } else if (char === "}" || char === "]") depth--
  }
  return false
}

/**
 * Parses JSON, with or without a byte order mark. The error completes the sentence "The body ...", and never quotes
 * the text, which may hold a prompt or a key.
 *
 * @internal
 */
export const parseJson = (text: string): Either.Either<unknown, string> => {
  if (opensMoreThan(text, maxDepth) && nestsTooDeep(text)) {
    return Either.left(`is nested more than ${maxDepth} levels deep`)
  }
  try {
    return Either.right(JSON.parse(text.startsWith("\uFEFF") ? text.slice(1) : text))
  } catch {
    return Either.left(text.trim() === "" ? "is empty" : "is not valid JSON")
  }
}
