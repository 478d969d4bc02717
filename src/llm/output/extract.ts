/** Finds whole JSON values in what a model wrote. It never completes one by guessing. */
import * as Either from "effect/Either"
import { parseJson } from "../../util/json.js"

export interface Extraction {
  readonly values: ReadonlyArray<unknown>
  /** Whether a value begins and never ends. */
  readonly cut: boolean
}

const maxCandidates = 16

/** Just past the bracket that closes the one at `start`, or -1. */
const endOf = (text: string, start: number): number => {
  let depth = 0
  let quoted = false
  for (let index = start; index < text.length; index++) {
    const char = text[index]
    if (quoted) {
      if (char === "\\") index++
      else if (char === "\"") quoted = false
    } else if (char === "\"") quoted = true
    else if (char === "{" || char === "[") depth++
    else if ((char === "}" || char === "]") && --depth === 0) return index + 1
  }
  return -1
}

/** The outermost values only: a whole one inside a cut or broken one is not the answer. */
const scan = (text: string): Extraction => {
  const values: Array<unknown> = []
  const opening = /\{\s*(?:["'}]|\w+\s*:|$)|\[\s*(?:["{[\]\d-]|true|false|null|$)/g
  for (let match = opening.exec(text); match !== null && values.length < maxCandidates; match = opening.exec(text)) {
    const end = endOf(text, match.index)
    if (end === -1) return { values: [], cut: true }
    const parsed = parseJson(text.slice(match.index, end))
    if (Either.isRight(parsed)) values.push(parsed.right)
    opening.lastIndex = end
  }
  return { values, cut: false }
}

/** The candidates, likeliest first. */
export const extract = (written: string): Extraction => {
  // Some servers leave a model's thinking, drafts and all, at the start of its text.
  const thought = /^\s*<think>/.test(written) ? written.indexOf("</think>") : -1
  const text = thought === -1 ? written : written.slice(thought + "</think>".length)
  const whole = parseJson(text)
  if (Either.isRight(whole)) return { values: [whole.right], cut: false }
  const fenced = text.split(/^ *```[\w-]*[ \t]*\r?$/m).filter((_, index) => index % 2 === 1).slice(0, maxCandidates)
  const values = fenced.flatMap((block) =>
    Either.match(parseJson(block), { onLeft: () => [], onRight: (value) => [value] })
  )
  const loose = scan(text)
  return values.length > 0 && values.length === fenced.length ? { values, cut: false } : loose
}
