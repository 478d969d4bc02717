/** Reads the comments that ask for findings to be left out. */
import { memoize, type Of } from "./tree.js"

export interface Suppression {
  /** With none, it stands for all. */
  readonly rules: ReadonlyArray<string>
  /** Whether the marker is only part of a sentence, and so leaves nothing out. */
  readonly isMention: boolean
}

/** What a comment says before the marker, and after it. Quoted text and closed comments before it are passed over. */
const comment =
  /^(?:[^"'`]|"[^"]*"|'[^']*'|`[^`]*`|^\s*["'`])*?(?:#|\/[/*]|^\s*\*)((?:(?!\*\/).)*?)resilience-ignore(?:-(?:next-)?line)?\b(.*?)(?:\*\/|$)/

/** The marker starts a comment, or follows what other tools read there, as in `# noqa: S113  # ...`. */
const lead = /^[\s#/*@]*$|^\s*(?:noqa|nosec|(?:type|pragma|pylint|pyright|ruff|fmt):|@ts-|[\w-]+-(?:disable|ignore)\b)/i

/** A marker in quotes, or in an address, is plainly not meant as one. */
const quoted = /["'`][\s#/*]*$|\S[/#]$/

const looksLikeRule = (word: string): boolean =>
  /\w[-_]\w|[a-z][A-Z]/.test(word) || /^(?:notime|status[a-z]|decode[a-z]|retry[a-z]{6}|swallowede)/i.test(word)

/** The rules that a comment names. With none it stands for all, and whatever follows them is a reason. */
const rulesIn = (rest: string): Array<string> => {
  const isList = /^\s*[:=[(]/.test(rest)
  const words = rest.replace(/(?:^|\s)(?:--?|—|#|\/\/)(?:\s.*)?$/, "").split(/[\s,;:=[\]()"'`]+/).filter(Boolean).map((
    word
  ) => word.replace(/\.$/, ""))
  // One word after a colon is meant as a rule, however it is spelt. So is `no timeout`.
  if (words.length === 1 && isList) return words
  if (/^no$/i.test(words[0] ?? "") && /^time/i.test(words[1] ?? "")) return [words.slice(0, 2).join(" ")]
  const end = words.findIndex((word) => !looksLikeRule(word))
  return words.slice(0, end === -1 ? undefined : end)
}

/** Each such comment, by its line. */
export const suppressionsIn: (module: Of<"Module">) => ReadonlyMap<number, Suppression> = memoize((
  { lines }: Of<"Module">
): ReadonlyMap<number, Suppression> =>
  new Map(lines.flatMap((text, index) => {
    const [, before = "", rest] = (text.includes("resilience-ignore") && comment.exec(text.slice(0, 1000))) || []
    const isMention = !lead.test(before)
    return rest === undefined || (isMention && quoted.test(before))
      ? []
      : [[index + 1, { rules: rulesIn(rest), isMention }] as const]
  }))
)
