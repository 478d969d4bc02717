/** Turns the rules' violations into ranked findings and a plan. */
import * as Arr from "effect/Array"
import type { Project } from "../analysis/facts.js"
import { compareReach, reachOf } from "../analysis/reach.js"
import type { Finding, Priority, Step } from "../Report.js"
import { rules } from "../rules/index.js"
import type { Violation } from "../rules/rule.js"
import { moduleOf, type Node, placeOf } from "../syntax/tree.js"
import { fingerprintOf, sourceOf } from "./identity.js"
import { isSuppressed } from "./suppressed.js"

/** A finding, with the code that it is about. */
export interface Located {
  readonly finding: Finding
  readonly violation: Violation
  /** What leaves it out of the report, if anything. */
  readonly hiddenBy: "comment" | "settings" | undefined
}

const compare = (a: string, b: string): number => a < b ? -1 : a > b ? 1 : 0

/** Whatever only a script reaches comes last. The rest go by priority, and then by reach. */
const byUrgency = (a: Pick<Finding, "priority" | "reach">, b: Pick<Finding, "priority" | "reach">): number =>
  Number(a.reach === "script") - Number(b.reach === "script") || compare(a.priority, b.priority) ||
  compareReach(a.reach ?? "unknown", b.reach ?? "unknown")

export const rank = (findings: ReadonlyArray<Finding>): Array<Finding> =>
  findings.toSorted((a, b) => byUrgency(a, b) || compare(a.file, b.file) || a.line - b.line)

/** The parts of a finding that say where it is. */
export const placed = (
  project: Project,
  at: Node,
  paths?: Violation["paths"]
): Pick<Finding, "file" | "line" | "source" | "reach" | "entry"> => {
  const { entry, reach } = reachOf(project, at, paths)
  return { file: moduleOf(at).file, line: at.line, source: sourceOf(at), reach, entry: entry ? placeOf(entry) : null }
}

export const locateFindings = (
  project: Project,
  levelOf: (rule: string, file: string) => Priority | "off" | undefined
): Array<Located> => {
  const repeats = new Map<string, number>()
  return rules.flatMap((rule) => {
    const violations = rule.find(project).toSorted((a, b) =>
      a.at.line - b.at.line || compare(a.priority ?? rule.priority, b.priority ?? rule.priority)
    )
    return Object.values(Arr.groupBy(violations, ({ at }) => placeOf(at))).map((same): Located => {
      const [violation] = same
      const { at, wrapper } = violation
      const level = levelOf(rule.id, moduleOf(at).file)
      const isCommented = rule.id !== "invalid-suppression" &&
        [at, wrapper].some((place) => place && isSuppressed(project, place, rule.id))
      const print = fingerprintOf(rule.id, at)
      if (!isCommented) repeats.set(print, (repeats.get(print) ?? 0) + 1)
      const { file, line, source, ...reached } = placed(
        project,
        at,
        violation.paths && same.flatMap(({ paths }) => paths ?? [])
      )
      return {
        violation,
        hiddenBy: level === "off" ? "settings" : isCommented ? "comment" : undefined,
        finding: {
          file,
          line,
          rule: rule.id,
          impact: violation.impact ?? rule.impact,
          priority: (level === "off" ? undefined : level) ?? violation.priority ?? rule.priority,
          message: violation.message,
          fix: violation.fix ?? rule.fix,
          rootCause: `${violation.causeRule ?? rule.id} at ${placeOf(violation.cause ?? at)}`,
          source,
          fingerprint: `${print}:${isCommented ? 0 : repeats.get(print)}`,
          ...reached
        }
      }
    })
  })
}

/** Takes ranked findings. Among equally urgent changes, the one that cures the most comes first. */
export const planOf = (findings: ReadonlyArray<Finding>): Array<Step> =>
  Object.entries(Arr.groupBy(findings, ({ rootCause }) => rootCause)).map(([rootCause, members]): Step => ({
    rootCause,
    priority: members[0].priority,
    impact: members[0].impact,
    rules: [...new Set(members.map(({ rule }) => rule))],
    fix: (members.find(({ rule }) => rootCause.startsWith(`${rule} `)) ?? members[0]).fix,
    places: [...new Set(members.map(({ file, line }) => `${file}:${line}`))],
    reach: members[0].reach ?? "unknown"
  })).sort((a, b) => byUrgency(a, b) || b.places.length - a.places.length)
