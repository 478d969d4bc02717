/** Scores the audit on labelled repositories: `tsx scripts/score-audit.ts <cases.json> <folder with one checkout for each>`. */
import { Effect } from "effect"
import { Audit } from "effect-resilience/audit"
import { readFileSync } from "node:fs"
import { basename, join } from "node:path"

interface Label {
  readonly file: string
  readonly line: number
  readonly rule?: string
  readonly near?: ReadonlyArray<number>
}

type Case =
  & { readonly repo: string; readonly subdir: string }
  & Record<"calls" | "findings" | "clean" | "disputed", ReadonlyArray<Label>>

const [casesFile, checkouts] = process.argv.slice(2)
if (casesFile === undefined || checkouts === undefined) {
  throw new RangeError("Give the file of cases, and the folder of checkouts")
}

const matches = (label: Label, found: Label): boolean =>
  label.file === found.file && label.rule === found.rule && [label.line, ...label.near ?? []].includes(found.line)

const total = { calls: 0, lost: 0, findings: 0, missed: 0, clean: 0, wrong: 0 }

for (const each of JSON.parse(readFileSync(casesFile, "utf8")) as Array<Case>) {
  const { calls, findings } = await Effect.runPromise(
    Audit.run([each.subdir], { cwd: join(checkouts, basename(each.repo)) })
  )
  const list = (what: string, labels: ReadonlyArray<Label>) =>
    labels.forEach(({ file, line, rule = "" }) => console.log(`  ${what} ${file}:${line} ${rule}`))
  const lost = each.calls.filter((label) => !calls.some((call) => matches(label, call)))
  const missed = each.findings.filter((label) => !findings.some((finding) => matches(label, finding)))
  const wrong = each.clean.filter((label) => findings.some((finding) => matches(label, finding)))
  console.log(
    `${each.repo}: calls ${each.calls.length - lost.length}/${each.calls.length}, findings ${
      each.findings.length - missed.length
    }/${each.findings.length}, clean flagged ${wrong.length}/${each.clean.length}`
  )
  list("lost", lost)
  list("missed", missed)
  list("wrong", wrong)
  list(
    "unlabelled",
    findings.filter((finding) =>
      ![...each.findings, ...each.clean, ...each.disputed].some((label) => matches(label, finding))
    )
  )
  const counts = { calls: each.calls, lost, findings: each.findings, missed, clean: each.clean, wrong }
  for (const [name, { length }] of Object.entries(counts)) total[name as keyof typeof total] += length
}

const { calls, clean, findings, lost, missed, wrong } = total
console.log(
  `In all: calls ${calls - lost}/${calls}, findings ${findings - missed}/${findings}, clean flagged ${wrong}/${clean}`
)
if (lost > 0.1 * calls || missed > 0.2 * findings || wrong > 0.05 * clean) process.exitCode = 1
