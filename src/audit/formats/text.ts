/** The words that every format shares. */
import { printable } from "../../util/printable.js"
import { count, roughly } from "../../util/words.js"
import type { Call, Journey, Mode, Report } from "../Report.js"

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

export const summary = ({ calls, files, findings, suppressed: { baseline, inline } }: Report): string => {
  const tally = ["P0", "P1", "P2", "P3", "P4"].map((level) =>
    [level, findings.filter(({ priority }) => priority === level).length] as const
  ).filter(([, amount]) => amount > 0)
  const levels = tally.length === 0 ? "" : ` (${tally.map(([level, amount]) => `${amount} ${level}`).join(", ")})`
  const left = inline + baseline === 0 ? "" : ` Left out: ${inline} by comments, ${baseline} by the baseline.`
  return `${count(calls.length, "outside call")} in ${count(files, "file")}, ${
    calls.filter(({ guarded }) => guarded).length
  } guarded. ${count(findings.length, "finding")}${levels}.${left}`
}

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
    retries.map(({ attempts, shape, waits }) => `${shape}: ${attempts}${waits ? "" : ", no wait"}`).join("; ") ||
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
