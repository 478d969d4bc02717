/** Turns the rules' violations into ranked findings and a plan. */
import * as Arr from "effect/Array"
import { digest } from "../../store/records.js"
import type { Project } from "../analysis/facts.js"
import { placeOf } from "../analysis/matrix.js"
import { mask } from "../formats/mask.js"
import type { Finding, Step } from "../Report.js"
import { rules } from "../rules/index.js"
import { enclosing, moduleOf, type Of } from "../syntax/tree.js"

/** `resilience-ignore`, alone or with rules after it, in a comment on the line or alone on the one above. */
const isSuppressed = ({ lines }: Of<"Module">, line: number, rule: string): boolean =>
  [lines[line - 1], /^\s*(?:#|\/[/*])/.test(lines[line - 2] ?? "") ? lines[line - 2] : ""].some((text) => {
    const named = /(?:#|\/[/*]).*?resilience-ignore\b:?((?:[ ,]*[a-z]+(?:-[a-z]+)+)*)/.exec(text?.slice(0, 2000) ?? "")
      ?.[1]
    return named === "" || named?.split(/[ ,]+/).includes(rule) === true
  })

const compare = (a: string, b: string): number => a < b ? -1 : a > b ? 1 : 0

export const findingsOf = (project: Project): { readonly findings: Array<Finding>; readonly inline: number } => {
  const places = new Set<string>()
  const repeats = new Map<string, number>()
  let inline = 0
  const findings = rules.flatMap((rule) =>
    rule.find(project).toSorted((a, b) =>
      a.at.line - b.at.line || compare(a.priority ?? rule.priority, b.priority ?? rule.priority)
    ).flatMap((violation): Array<Finding> => {
      const { at } = violation
      const module = moduleOf(at)
      if (places.size === places.add(`${rule.id} ${placeOf(at)}`).size) return []
      if (isSuppressed(module, at.line, rule.id)) return (inline++, [])
      const source = mask(module.lines[at.line - 1] ?? "")
      const identity = digest(rule.id, module.file, enclosing(at, "Function")?.name ?? "", source)
      repeats.set(identity, (repeats.get(identity) ?? 0) + 1)
      return [{
        file: module.file,
        line: at.line,
        rule: rule.id,
        impact: violation.impact ?? rule.impact,
        priority: violation.priority ?? rule.priority,
        message: violation.message,
        fix: rule.fix,
        rootCause: `${violation.causeRule ?? rule.id} at ${placeOf(violation.cause ?? at)}`,
        source,
        fingerprint: `${identity.slice(0, 20)}:${repeats.get(identity)}`
      }]
    })
  )
  return {
    findings: findings.sort((a, b) => compare(a.priority, b.priority) || compare(a.file, b.file) || a.line - b.line),
    inline
  }
}

/** Takes ranked findings. Within a priority, the change that cures the most comes first. */
export const planOf = (findings: ReadonlyArray<Finding>): Array<Step> =>
  Object.entries(Arr.groupBy(findings, ({ rootCause }) => rootCause)).map(([rootCause, members]): Step => ({
    rootCause,
    priority: members[0].priority,
    impact: members[0].impact,
    rules: [...new Set(members.map(({ rule }) => rule))],
    fix: (members.find(({ rule }) => rootCause.startsWith(`${rule} `)) ?? members[0]).fix,
    places: [...new Set(members.map(({ file, line }) => `${file}:${line}`))]
  })).sort((a, b) => compare(a.priority, b.priority) || b.places.length - a.places.length)
