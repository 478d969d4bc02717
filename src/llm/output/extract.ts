/** Finds the JSON values in what a model wrote. It never completes one by guessing. */
import * as Either from "effect/Either"
import { maxParsedBytes, parseBounded, parsedBytes, repeatsKey } from "../../wire/json.js"

export interface Extraction {
  /** The outermost whole values, in order, without repeats. */
  readonly values: ReadonlyArray<unknown>
  /** Values that stand in a sentence, and may be a citation or an example as well as an answer. */
  readonly doubtful: ReadonlyArray<unknown>
  /** The text of what looks like JSON and does not parse. */
  readonly broken: ReadonlyArray<string>
  /** Why no value in the text can be trusted, if none can. */
  readonly problem?: "Cut" | "Thinking" | "TooMuch" | "RepeatedKey"
}

const nothing: Extraction = { values: [], doubtful: [], broken: [] }

const maxCandidates = 256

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

const thinkTag = String.raw`(?:\w{1,16}:)?(?:think|thinking|thought|reasoning)`

/** The marks around thinking: most models', Mistral's, Kimi's, Cohere's, OpenThinker's, Gemma's and gpt-oss's. */
const thoughtMarks = [
  [`<${thinkTag}>`, `</${thinkTag}>`],
  [String.raw`\[THINK\]`, String.raw`\[/THINK\]`],
  ["◁think▷", "◁/think▷"],
  [String.raw`<\|START_THINKING\|>`, String.raw`<\|END_THINKING\|>`],
  [String.raw`<\|begin_of_thought\|>`, String.raw`<\|end_of_thought\|>`],
  [String.raw`<\|channel>thought`, String.raw`<channel\|>`],
  [String.raw`<\|channel\|>analysis`, String.raw`<\|channel\|>final|assistantfinal`]
]
const opensThought = thoughtMarks.map(([opens]) => opens).join("|")
const closesThought = thoughtMarks.map(([, closes]) => closes).join("|")
const hasClosingMark = new RegExp(closesThought)
/** As in `[0, 100)`. */
const interval = String.raw`\[[^[\]{}()"\n]{1,40}[,;][^[\]{}()"\n]{1,40}\)`
/** It takes in what only resembles JSON, such as curly quotes and comments, since that may be the real answer. */
const opensJson = [
  String.raw`\{\s*(?:["'“”„‘’«\x60}#]|\\"|/[/*]|[^\s{}[\]:=<>]{1,80}\s*[:：=]|$)`,
  String.raw`\[\s*(?:["'“„‘«{[\]\d-]|/[/*]|true|false|null|$)`
].join("|")
/** A string, number or literal counts only alone in a fence. */
const fencedScalar = "```[\\w-]*[ \\t]*\\r?\\n\\s*(\"[^\\n]*\"|-?\\d[\\d.eE+-]*|true|false|null)\\s*\\n *```"

const landmarks = `(${opensThought})|(${closesThought})|(${interval})|${fencedScalar}|${opensJson}`

/** Just past the first closing tag from `start` on, or -1. */
const endOfThought = (text: string, start: number): number => {
  const closing = new RegExp(closesThought, "g")
  closing.lastIndex = start
  return closing.test(text) ? closing.lastIndex : -1
}

/** What the words around a value make of it. A short list of numbers, or an empty value, needs words that present it. */
const roleOf = (text: string, start: number, end: number): "Value" | "Doubtful" | "Citation" => {
  const span = text.slice(start, Math.min(end, start + 40))
  const [before, after] = [text.slice(Math.max(0, start - 24), start), text.slice(end, end + 24)]
  if (/\b(?:form|format|example|template|e\.g\.,?|such as|like) `?$/i.test(before)) return "Doubtful"
  if (!/^(?:\[[\d\s,;.:–-]*\]|\{\s*\})$/.test(span)) return "Value"
  const startsLine = /(?:^|\n)[\s*`-]*$/.test(before)
  if (startsLine) return /^[ \t*`.]*(?:\r?\n|$)/.test(after) ? "Value" : span.includes(",") ? "Doubtful" : "Citation"
  const cites = /(?:\b(?:in|see|per|cf|to|by|from|of|sources?|refs?|references?|table|al)[.:]? ?|[\w\]}.])$/i
  if (cites.test(before)) return "Citation"
  return /(?:[:=`]|\b(?:is|are|be))[\s*]*$/i.test(before) ? "Value" : "Doubtful"
}

/** Some servers leave a model's thinking, drafts and all, in its text, and may drop the opening tag. */
const scan = (text: string): Extraction => {
  const spans = new Map<string, "Value" | "Doubtful">()
  const pattern = new RegExp(landmarks, "g")
  /** False once no closing tag is left, so that the text is not searched for one again and again. */
  let mayThink = true
  for (let match = pattern.exec(text); match !== null; match = pattern.exec(text)) {
    const { 1: opens, 2: closes, 3: skipped, 4: scalar, index: start } = match
    if (closes !== undefined) spans.clear()
    else if (scalar !== undefined) spans.set(scalar, "Value")
    else if (opens !== undefined) {
      const end = endOfThought(text, start)
      if (end === -1) return { ...nothing, problem: "Thinking" }
      pattern.lastIndex = end
    } else if (skipped === undefined) {
      const end = endOf(text, start)
      const span = end === -1 ? undefined : text.slice(start, end)
      const isWhole = span !== undefined && (!hasClosingMark.test(span) || Either.isRight(parseBounded(span)))
      const thoughtEnd: number = isWhole || !mayThink ? -1 : endOfThought(text, start)
      mayThink &&= isWhole || thoughtEnd !== -1
      // A draft that breaks off is no reason to doubt the answer that follows the thinking.
      if (thoughtEnd !== -1) spans.clear()
      else if (span === undefined) return { ...nothing, problem: "Cut" }
      else {
        const role = roleOf(text, start, end)
        if (role !== "Citation" && spans.get(span) !== "Value") spans.set(span, role)
      }
      pattern.lastIndex = thoughtEnd === -1 ? end : thoughtEnd
    }
    if (spans.size > maxCandidates) return { ...nothing, problem: "TooMuch" }
  }
  if ([...spans.keys()].reduce((sum, span) => sum + parsedBytes(span), 0) > maxParsedBytes) {
    return { ...nothing, problem: "TooMuch" }
  }
  const found = { values: [] as Array<unknown>, doubtful: [] as Array<unknown>, broken: [] as Array<string> }
  for (const [span, role] of spans) {
    const parsed = parseBounded(span)
    if (Either.isLeft(parsed)) found.broken.push(...role === "Value" ? [span] : [])
    else if (repeatsKey(span, parsed.right)) return { ...nothing, problem: "RepeatedKey" }
    else found[role === "Value" ? "values" : "doubtful"].push(parsed.right)
  }
  return found
}

const thoughtAtStart = new RegExp(String.raw`^\s*(?:${opensThought})`)

export const extract = (text: string): Extraction => {
  const answer = thoughtAtStart.test(text) ? text.slice(Math.max(0, endOfThought(text, 0))) : text
  const whole = parseBounded(answer)
  if (Either.isLeft(whole)) return scan(text)
  return repeatsKey(answer, whole.right)
    ? { ...nothing, problem: "RepeatedKey" }
    : { ...nothing, values: [whole.right] }
}
