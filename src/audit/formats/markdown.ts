import type { Report } from "../Report.js"
import {
  callHeader,
  callRow,
  coverage,
  journeyLine,
  journeysOf,
  modes,
  oneLine,
  outcomeText,
  placeOf,
  reachText,
  summary
} from "./text.js"

/** The colon and the at sign are there so that nothing becomes a link or a mention. */
const plain = (text: string): string => oneLine(text).replace(/[\\`*_[\]<>|#&~!$@]|:(?=\/\/)/g, "\\$&")

const table = (
  title: string,
  header: ReadonlyArray<string>,
  rows: ReadonlyArray<ReadonlyArray<string>>
): Array<string> =>
  rows.length === 0
    ? []
    : [
      `## ${title}`,
      [header, header.map(() => "---"), ...rows.map((row) => row.map(plain))].map((row) => `| ${row.join(" | ")} |`)
        .join("\n")
    ]

export const markdown = (report: Report): string =>
  [
    "# Resilience audit",
    summary(report),
    ...table("Calls", callHeader, report.calls.map(callRow)),
    ...table(
      "Failure modes",
      ["Place", ...modes.map(([, label]) => label)],
      report.calls.map((call) => [placeOf(call), ...modes.map(([mode]) => outcomeText(call.matrix[mode]))])
    ),
    ...table(
      "State machine",
      ["Path", "Calls"],
      journeysOf(report).map(({ journey, places }) => [journeyLine(journey), places.join(", ")])
    ),
    ...table(
      "Findings",
      ["Priority", "Impact", "Place", "Rule", "Problem", "Source", "Reached from"],
      report.findings.map((
        finding
      ) => [
        finding.priority,
        finding.impact,
        placeOf(finding),
        finding.rule,
        finding.message,
        finding.source,
        reachText(finding)
      ])
    ),
    ...coverage(report).flatMap(({ header, rows, title }) => table(title, header, rows)),
    "## Not checked",
    report.notChecked.map((pattern) => `- ${pattern}`).join("\n"),
    ...table(
      "Fix plan",
      ["Priority", "Root cause", "Fix", "Places"],
      report.plan.map(({ fix, places, priority, rootCause }) => [priority, rootCause, fix, places.join(", ")])
    )
  ].join("\n\n")
