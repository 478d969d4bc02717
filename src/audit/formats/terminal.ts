import type { Report } from "../Report.js"
import {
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

const section = (title: string, entries: ReadonlyArray<ReadonlyArray<string>>): Array<string> =>
  entries.length === 0
    ? []
    : [
      title,
      ...entries.flatMap((
        [first = "", ...rest]
      ) => [`  ${oneLine(first)}`, ...rest.filter(Boolean).map((line) => `      ${oneLine(line)}`)]),
      ""
    ]

/** The plan comes last, since the end is what stays on the screen. */
export const terminal = (report: Report): string =>
  [
    ...section(
      "Calls",
      report.calls.map((call) => {
        const [place, stack, request, timeout, retries, worst] = callRow(call)
        const bad = modes.filter(([mode]) =>
          ["crash", "hang", "wrong data", "swallowed"].includes(call.matrix[mode].result)
        )
        return [
          `${place} [${stack}] ${request === "unknown" ? "" : request}`,
          `timeout: ${timeout}; retries: ${retries}; worst case: ${worst}`,
          bad.map(([mode, label]) => `${label}: ${outcomeText(call.matrix[mode])}`).join("; ")
        ]
      })
    ),
    ...section("State machine", journeysOf(report).map(({ journey }) => [journeyLine(journey)])),
    ...section(
      "Findings",
      report.findings.map((
        finding
      ) => [
        `${finding.priority} ${placeOf(finding)} ${finding.rule} (${finding.impact})${
          reachText(finding).replace(/^(?=.)/, ", from a ")
        }`,
        finding.message,
        `> ${finding.source}`
      ])
    ),
    ...coverage(report).flatMap(({ rows, title }) => section(title, rows.map((row) => [row.join(": ")]))),
    ...section("Not checked", [[`${report.notChecked.join("; ")}.`]]),
    ...section(
      "Fix plan",
      report.plan.map((
        { fix, places, priority, rootCause },
        index
      ) => [
        `${index + 1}. ${priority} ${rootCause}${places.length > 1 ? ` (${places.length} places)` : ""}`,
        fix,
        places.some((place) => !rootCause.endsWith(` ${place}`)) ? `Cures ${places.join(", ")}` : ""
      ])
    ),
    summary(report)
  ].join("\n")
