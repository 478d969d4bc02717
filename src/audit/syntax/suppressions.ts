/** Reads the comments that ask for findings to be left out. */
import { memoize, type Of } from "./tree.js"

/** The marker in a comment, and the rest of that comment. Quoted text before the comment is passed over. */
const comment =
  /^(?:[^"'`]|"[^"]*"|'[^']*'|`[^`]*`|^\s*["'`])*?(?:#|\/[/*]|^\s*\*).*?resilience-ignore(?:-(?:next-)?line)?\b(.*?)(?:\*\/|$)/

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

/** The rules that each such comment names, by its line. */
export const suppressionsIn: (module: Of<"Module">) => ReadonlyMap<number, ReadonlyArray<string>> = memoize((
  { lines }: Of<"Module">
): ReadonlyMap<number, ReadonlyArray<string>> =>
  new Map(lines.flatMap((text, index) => {
    const rest = text.includes("resilience-ignore") ? comment.exec(text.slice(0, 1000))?.[1] : undefined
    return rest === undefined ? [] : [[index + 1, rulesIn(rest)] as const]
  }))
)
