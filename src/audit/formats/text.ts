/** The words that every format shares. */
import * as Arr from "effect/Array"
import { printable } from "../../util/printable.js"
import { count, roughly } from "../../util/words.js"
import type { Call, Finding, Journey, Mode, Outcome, Report } from "../Report.js"

/** JSON escapes only some of the characters that a terminal obeys. */
export const json = (value: unknown): string =>
  JSON.stringify(value, undefined, 2).replace(
    /[\u007f-\u009f\u2028-\u202e\u2066-\u2069]/g,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`
  )

export const oneLine = (text: string): string => printable(text.replace(/\s+/g, " "))

export const modes: ReadonlyArray<readonly [Mode, string]> = [
  ["serverError", "500"],
  ["clientError", "429, 403, 404"],
  ["network", "Network"],
  ["notJson", "Not JSON"],
  ["emptyObject", "Empty object"],
  ["nullData", "Null data"],
  ["unexpectedKeys", "Other keys"]
]

export const placeOf = ({ file, line }: { readonly file: string; readonly line: number }): string => `${file}:${line}`

/** A cell of the matrix. */
export const outcomeText = ({ ends, result }: Outcome): string =>
  ends === undefined || ends === "process" ? result : `${result} (${ends})`

const isFolder = (path: string): boolean => path.endsWith("/")

/** Such as `3 test files` or `1 dependency folder`. */
const unreadAmount = ({ paths, reason }: NonNullable<Report["unread"]>[number]): string => {
  const folders = paths.filter(isFolder).length
  return [
    ...paths.length > folders ? [count(paths.length - folders, `${reason} file`)] : [],
    ...folders > 0 ? [count(folders, `${reason} folder`)] : []
  ].join(", ")
}

const some = (items: ReadonlyArray<string>): string =>
  `${items.slice(0, 5).join(", ")}${items.length > 5 ? ` and ${items.length - 5} more` : ""}`

/** What the audit did not cover, and what the baseline no longer needs, as tables for every format. */
export const coverage = ({ fixed = [], notAnalysed = [], skipped, unmatched = [], unread = [] }: Report): Array<
  {
    readonly title: string
    readonly header: readonly [string, string]
    readonly rows: ReadonlyArray<readonly [string, string]>
  }
> => [
  {
    title: "Fixed since the baseline",
    header: ["Place", "Rule"],
    rows: fixed.map(({ file, rule, scope }) => [scope ? `${file} (${scope})` : file, rule])
  },
  { title: "Skipped", header: ["File", "Reason"], rows: skipped.map(({ file, reason }) => [file, reason]) },
  {
    title: "Not read",
    header: ["What", "Where"],
    rows: unread.map((group) => [unreadAmount(group), some(group.paths)])
  },
  {
    title: "Not analysed",
    header: ["Client", "Used at"],
    rows: notAnalysed.map((client) => [client.package, some(client.places)])
  },
  {
    title: "Settings that matched nothing",
    header: ["Key", "Pattern"],
    rows: unmatched.map(({ key, pattern }) => [key, pattern])
  }
]

export const summary = (report: Report): string => {
  const {
    calls,
    files,
    findings,
    fixed = [],
    notAnalysed = [],
    skipped,
    suppressed: { baseline, inline, settings = 0 },
    unmatched = [],
    unread = []
  } = report
  const tally = (labels: ReadonlyArray<string>): Array<readonly [string, number]> =>
    Object.entries(Arr.groupBy(labels, (label) => label)).map(([label, { length }]) => [label, length])
  const levels = tally(findings.map(({ priority }) => priority).toSorted()).map(([level, amount]) =>
    `${amount} ${level}`
  )
  const notRead = [
    ...tally(skipped.map(({ reason }) => reason.replace(/ at line \d+$/, ""))).map(([reason, amount]) =>
      `${count(amount, "file")} (${reason})`
    ),
    ...unread.map(unreadAmount)
  ]
  return [
    `${count(calls.length, "outside call")} in ${count(files, "file")}, ${
      calls.filter(({ guarded }) => guarded).length
    } guarded.`,
    `${count(findings.length, "finding")}${levels.length === 0 ? "" : ` (${levels.join(", ")})`}.`,
    inline + baseline + settings > 0 &&
    `Left out: ${inline} by comments, ${baseline} by the baseline${
      settings > 0 ? `, ${settings} by the settings` : ""
    }.`,
    fixed.length > 0 && `Fixed since the baseline: ${fixed.length}.`,
    notRead.length > 0 && `Not read: ${notRead.join(", ")}.`,
    notAnalysed.length > 0 && `Not analysed: ${count(notAnalysed.length, "client")}.`,
    unmatched.length > 0 && `Matched nothing: ${count(unmatched.length, "pattern")} of the settings.`
  ].filter(Boolean).join(" ")
}

/** Such as `route at api/pay.ts:12`, or nothing when it is not known. */
export const reachText = ({ entry, reach = "unknown" }: Finding): string =>
  reach === "unknown" ? "" : entry ? `${reach} at ${entry}` : reach

export const callHeader = ["Place", "Stack", "Request", "Timeout", "Retries", "Worst case"]

export const callRow = (call: Call): Array<string> => {
  const { method, retries, stack, timeout: { seconds, source }, url, worstCaseSeconds } = call
  return [
    placeOf(call),
    stack,
    [method, url].filter(Boolean).join(" ") || "unknown",
    seconds === null
      ? source === "option" || source === "caller" ? `set by the ${source}` : source
      : `${roughly(seconds * 1000)} (${source})`,
    retries.map(({ attempts, shape, waits }) => `${shape}: ${attempts} attempts${waits ? "" : ", no wait"}`).join(
      "; "
    ) ||
    (call.guarded ? "toolkit" : "none"),
    typeof worstCaseSeconds === "number" ? roughly(worstCaseSeconds * 1000) : worstCaseSeconds
  ]
}

export const journeyLine = ({ behaviour, cause, ending, event, next, round }: Journey): string =>
  `${behaviour} in ${round}, on ${cause}: ${event === null ? "" : `${event} -> ${next}, `}${ending}`

/** Each journey once, with the calls that lead to it. */
export const journeysOf = ({ calls }: Report): Array<{ readonly journey: Journey; readonly places: Array<string> }> => {
  const found = new Map<string, { journey: Journey; places: Array<string> }>()
  for (const call of calls) {
    for (const journey of call.journeys) {
      if (!found.get(journeyLine(journey))?.places.push(placeOf(call))) {
        found.set(journeyLine(journey), { journey, places: [placeOf(call)] })
      }
    }
  }
  return [...found.values()]
}
