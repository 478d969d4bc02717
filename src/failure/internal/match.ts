/** What a rule is, and how one is matched against the evidence. */
import type { Reason } from "../Failure.js"

/**
 * What a failed response or a thrown error says about itself.
 *
 * @since 0.1.0
 * @category models
 */
export interface Evidence {
  /**
   * The status of the error. Where a 200, 400, 424, 500 or 502 wraps another error, this is the inner status.
   * A thrown error, or an error in a stream, may have none.
   */
  readonly status: number | undefined
  /** Every code, type and reason, the outermost first. */
  readonly codes: ReadonlyArray<string>
  /** Every message, one to a line, up to 4,096 characters. */
  readonly text: string
  /** The wait that the server stated, in milliseconds. */
  readonly wait: number | undefined
  readonly provider: string | undefined
  /** Reads a response header by its lower-case name. */
  readonly header: (name: string) => string | undefined
}

/**
 * A rule matches when all the conditions that it has hold. A list holds when any of its entries does.
 *
 * @since 0.1.0
 * @category models
 */
export interface Rule {
  readonly reason: Reason
  readonly status?: ReadonlyArray<number> | undefined
  /** Codes, compared without case or punctuation: `rate_limit` is also `RateLimit`. */
  readonly code?: ReadonlyArray<string> | undefined
  /**
   * Phrases in the message, compared without case or punctuation. A phrase starts at the start of a word and may end
   * inside one, and `*` stands for up to 80 characters.
   */
  readonly text?: ReadonlyArray<string> | undefined
  readonly provider?: string | undefined
  readonly when?: ((evidence: Evidence) => boolean) | undefined
  /** The next step, in place of the reason's usual one. */
  readonly advice?: string | undefined
}

const maxGap = 80

const words = (text: string): string =>
  text.replace(/([a-z])([A-Z])/g, "$1 $2").toLowerCase().replace(/n['’]t\b/g, " not").replace(/[^\p{L}\d]+/gu, " ")
    .trim()

const bare = (code: string): string => code.toLowerCase().replace(/[^\p{L}\d]+/gu, "")

/** Scripts without spaces have no word starts to look for. */
const parts = (phrase: string): ReadonlyArray<string> =>
  phrase.split("*").map(words).filter((part) => part !== "").map((part) => /^[a-z\d]/.test(part) ? ` ${part}` : part)

const starts = (text: string, part: string): Array<number> => {
  const found: Array<number> = []
  for (let at = text.indexOf(part); at >= 0; at = text.indexOf(part, at + 1)) found.push(at)
  return found
}

/** One pass over the text for each part, keeping every place where the phrase so far could end. */
const contains = (text: string, phrase: ReadonlyArray<string>): boolean => {
  let ends: ReadonlyArray<number> | undefined
  for (const part of phrase) {
    const before = ends
    let next = 0
    ends = starts(text, part).filter((start) => {
      if (before === undefined) return true
      while ((before[next] ?? Infinity) < start - maxGap) next++
      return (before[next] ?? Infinity) <= start
    }).map((start) => start + part.length)
    if (ends.length === 0) return false
  }
  return ends !== undefined
}

const cached = <A>(prepare: (entry: string) => A) => {
  const cache = new WeakMap<ReadonlyArray<string>, ReadonlyArray<A>>()
  return (entries: ReadonlyArray<string>): ReadonlyArray<A> => {
    const prepared = cache.get(entries) ?? entries.map(prepare)
    cache.set(entries, prepared)
    return prepared
  }
}
const phrases = cached(parts)
const codes = cached(bare)

/**
 * The first rule that matches.
 *
 * @since 0.1.0
 * @category schemas
 */
export const firstMatch = (rules: ReadonlyArray<Rule>, evidence: Evidence): Rule | undefined => {
  const said = ` ${words(evidence.text)}`
  const given = new Set(evidence.codes.map(bare))
  return rules.find((rule) =>
    (rule.provider === undefined || rule.provider === evidence.provider) &&
    (rule.status === undefined || rule.status.some((status) => status === evidence.status)) &&
    (rule.code === undefined || codes(rule.code).some((code) => given.has(code))) &&
    (rule.text === undefined || phrases(rule.text).some((phrase) => contains(said, phrase))) &&
    (rule.when === undefined || rule.when(evidence))
  )
}
