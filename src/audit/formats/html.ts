/** One page that loads nothing and runs no script. */
import type { Journey, Report } from "../Report.js"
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

/** Markup that is safe already. */
interface Html {
  readonly html: string
}

type Content = string | number | Html | ReadonlyArray<Content>

const write = (content: Content): string =>
  typeof content !== "object"
    ? oneLine(String(content)).replace(/[&<>"']/g, (char) => `&#${char.charCodeAt(0)};`)
    : "html" in content
    ? content.html
    : content.map(write).join("")

/** Escapes everything that is put into it. */
const h = (parts: TemplateStringsArray, ...values: ReadonlyArray<Content>): Html => ({
  html: parts.reduce((text, part, index) => text + write(values[index - 1]!) + part)
})

const style: Html = {
  html:
    `body{font:15px/1.45 system-ui,sans-serif;color:#1c2330;background:#fff;max-width:78rem;margin:2rem auto;padding:0 1rem}
h2{margin-top:2.2rem}.wide{overflow-x:auto}table{border-collapse:collapse;width:100%}
th,td{text-align:left;vertical-align:top;padding:.35rem .6rem;border-bottom:1px solid #dde2ea}th{font-size:.85rem;color:#505a6b}
code{font-size:.82rem;overflow-wrap:anywhere}td:has(code){min-width:16rem}small{color:#505a6b}figure{margin:1rem 0}
.tag{padding:.1rem .45rem;border-radius:.3rem;white-space:nowrap;font-size:.85rem;background:#eceff4;color:#394253}
.P0,.P1,.crash,.hang{background:#b3261e;color:#fff}.P2,.wrong,.swallowed{background:#fde3b0;color:#5c3b00}
.handled,.retried,.guarded{background:#d7f0dc;color:#14532d}`
}

const tag = (text: string, title: string | null = null): Html =>
  h`<span class="tag ${text.split(" ")[0]!}" title="${title ?? ""}">${text}</span>`

const code = (text: string): Html => h`<code>${text}</code>`

/** Our own sentences mark code with backticks. */
const prose = (text: string): Content => text.split("`").map((part, index) => index % 2 === 1 ? code(part) : part)

const table = (title: string, header: ReadonlyArray<string>, rows: ReadonlyArray<ReadonlyArray<Content>>): Content =>
  rows.length === 0 ?
    "" :
    h`<h2>${title}</h2><div class="wide"><table><tr>${header.map((cell) => h`<th>${cell}</th>`)}</tr>
${rows.map((row) => h`<tr>${row.map((cell) => h`<td>${cell}</td>`)}</tr>\n`)}</table></div>`

const drawing = (journey: Journey): Html => {
  const { back, behaviour, cause, ending, event, next, round } = journey
  const stops = [
    [behaviour, ""],
    [round, "in"],
    [next ?? (ending === "crash loop" ? "the agent stops" : "unknown"), event ?? cause]
  ] as const
  const isBad = ["crash loop", "dead end", "reset cycle"].includes(ending)
  let x = 1
  const boxes = stops.map(([name, edge]) => {
    const from = x
    const left = x += edge === "" ? 0 : edge.length * 7.5 + 28
    x += name.length * 7.6 + 18
    return { name, edge, from, left, width: x - left }
  })
  const [start, end] = [boxes[1]!, boxes[2]!].map(({ left, width }) => left + width / 2) as [number, number]
  const returns = back.length > 0 || ending === "repeats the round" || ending === "crash loop"
  const label = ending === "crash loop" ? "restart" : back.length > 1 ? `through ${back.length - 1} more` : "again"
  return h`<svg width="${x + 140}" height="${returns ? 60 : 32}" role="img" aria-label="${
    journeyLine(journey)
  }" font-family="monospace" font-size="12.5">${
    boxes.map(({ edge, from, left, name, width }, index) => h`${
      edge === ""
        ? ""
        : h`<path d="M${from} 19H${left}l-6-4m6 4l-6 4" fill="none" stroke="#505a6b"/><text x="${
          from + 10
        }" y="13">${edge}</text>`
    }
<rect x="${left}" y="3" width="${width}" height="26" rx="5" fill="${
  index === 2 && isBad ? "#fbdad7" : "#eceff4"
}" stroke="#8a94a6"/><text x="${left + 9}" y="20">${name}</text>`
    )
  }${
    returns
      ? h`<path d="M${end} 29v12H${start}v-12l-4 6m4-6l4 6" fill="none" stroke="#505a6b" stroke-dasharray="4 2"/><text x="${
        (start + end) / 2
      }" y="55" text-anchor="middle" fill="#505a6b">${label}</text>`
      : ""
  }
<text x="${x + 8}" y="20" font-weight="bold" fill="${isBad ? "#b3261e" : "#505a6b"}">${ending}</text></svg>`
}

export const html = (report: Report): string => {
  const journeys = journeysOf(report)
  return h`<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Resilience audit</title><style>${style}</style>
<h1>Resilience audit</h1><p>${summary(report)}</p>
${
  table(
    "Fix plan",
    ["Priority", "Root cause", "Fix", "Places"],
    report.plan.map((
      { fix, places, priority, rootCause }
    ) => [tag(priority), code(rootCause), prose(fix), places.length])
  )
}
${
  table(
    "Failure modes",
    ["Call", ...modes.map(([, label]) => label)],
    report.calls.map((
      call
    ) => [code(placeOf(call)), ...modes.map(([mode]) => tag(outcomeText(call.matrix[mode]), call.matrix[mode].at))])
  )
}
${
  journeys.length === 0
    ? ""
    : h`<h2>State machine</h2>${
      journeys.map(({ journey, places }) =>
        h`<figure><div class="wide">${drawing(journey)}</div><figcaption><small>From ${places.slice(0, 3).join(", ")}${
          places.length > 3 ? ` and ${places.length - 3} more` : ""
        }</small></figcaption></figure>\n`
      )
    }`
}
${
  table(
    "Findings",
    ["Priority", "Impact", "Place", "Problem", "Reached from"],
    report.findings.map((
      finding
    ) => [
      tag(finding.priority),
      finding.impact,
      code(placeOf(finding)),
      h`<b>${finding.rule}</b>: ${prose(finding.message)}<br>${code(finding.source)}`,
      reachText(finding)
    ])
  )
}
${
  table(
    "Calls",
    callHeader,
    report.calls.map((call) => callRow(call).map((cell, index) => index === 0 || index === 2 ? code(cell) : cell))
  )
}
${
  coverage(report).map(({ header, rows, title }) =>
    table(title, header, rows.map(([what, detail]) => [code(what), detail]))
  )
}
<h2>Not checked</h2><ul>${report.notChecked.map((pattern) => h`<li>${pattern}</li>`)}</ul></html>`.html
}
