/** Decides which findings a comment leaves out. */
import * as Arr from "effect/Array"
import type { Project } from "../analysis/facts.js"
import { suppressionsIn } from "../syntax/suppressions.js"
import { ancestors, callOf, find, moduleOf, type Node, type Of } from "../syntax/tree.js"

/** The last call of a chain such as `fetch(url).then(read)`. */
const endOfChain = (call: Of<"Call">): Of<"Call"> => {
  const next = call.parent?.kind === "Member" ? callOf(call.parent) : undefined
  return next ? endOfChain(next) : call
}

/** The lines that a formatter can move a call's comment to. Those of a callback, or of another outside call, are not its own. */
const linesOf = (project: Project, call: Of<"Call">): Array<number> => {
  const [last, chain] = [call.lastLine ?? call.line, endOfChain(call)]
  const others = find(chain, "Call", true).filter((other) =>
    other.line !== call.line && project.callsUnder(other).length > 0
  )
  return [...find(call, "Function").length > 0 ? [last] : Arr.range(call.line, last), chain.lastLine ?? last]
    .filter((line) => !others.some((other) => other.line <= line && line <= (other.lastLine ?? other.line)))
}

/** A comment counts on the place's lines, or on the first line of its statement, or alone on the line above either. */
export const isSuppressed = (project: Project, at: Node, rule: string): boolean => {
  const module = moduleOf(at)
  const comments = suppressionsIn(module)
  if (comments.size === 0) return false
  const statement = ancestors(at).find(([parent]) => parent.kind === "Block")?.[0]
  const isAlone = (line: number): boolean => /^\s*(?:#|\{?\/[/*]|\*)/.test(module.lines[line - 1] ?? "")
  return [at.line, ...at.kind === "Call" && statement ? [statement.line] : []]
    .flatMap((line) => isAlone(line - 1) ? [line, line - 1] : [line])
    .concat(at.kind === "Call" ? linesOf(project, at) : [])
    .flatMap((line) => comments.get(line) ?? [])
    .some(({ isMention, rules }) => !isMention && (rules.length === 0 || rules.includes(rule)))
}
