/** Finds a project's outside calls by reading its source, and says where their failures crash it, hang it or mislead it. */
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as check from "../util/check.js"
import { analyse } from "./analysis/facts.js"
import { describeCall } from "./formats/describe.js"
import { html } from "./formats/html.js"
import { markdown } from "./formats/markdown.js"
import { sarif } from "./formats/sarif.js"
import { terminal } from "./formats/terminal.js"
import { json } from "./formats/text.js"
import { findingsOf, planOf } from "./gate/rank.js"
import type { Report } from "./Report.js"
import { notChecked } from "./rules/index.js"
import { readProject } from "./source/files.js"
import { load } from "./source/load.js"

export type { Call, Finding, Impact, Journey, Mode, Outcome, Priority, Report, Step } from "./Report.js"

/**
 * A path is missing, or holds too many files.
 *
 * @since 0.1.0
 * @category errors
 */
export class AuditError extends Data.TaggedError("AuditError")<{ readonly message: string }> {}

/**
 * What to leave out, and where paths start.
 *
 * @since 0.1.0
 * @category models
 */
export interface Options {
  /** Default: the working folder. */
  readonly cwd?: string | undefined
  /** The fingerprints of findings that are known already. */
  readonly baseline?: ReadonlyArray<string> | undefined
}

/**
 * Audits files and folders. It runs none of their code. A file that it cannot use is listed under `skipped`.
 *
 * @since 0.1.0
 * @category auditing
 */
export const run = (paths: ReadonlyArray<string>, options: Options = {}): Effect.Effect<Report, AuditError> =>
  Effect.gen(function*() {
    check.known("Audit", options, ["cwd", "baseline"])
    const listing = yield* Effect.try({
      try: () => readProject(paths, options.cwd ?? process.cwd()),
      catch: (error) => new AuditError({ message: (error as Error).message })
    })
    const { modules, settings, skipped } = yield* Effect.promise(() => load(listing))
    const project = analyse(modules, settings)
    const all = findingsOf(project)
    const known = new Set(options.baseline)
    const findings = all.findings.filter(({ fingerprint }) => !known.has(fingerprint))
    return {
      files: modules.length,
      calls: project.calls.map((facts) => describeCall(project, facts)).sort((a, b) =>
        a.file === b.file ? a.line - b.line : a.file < b.file ? -1 : 1
      ),
      findings,
      plan: planOf(findings),
      suppressed: { inline: all.inline, baseline: all.findings.length - findings.length },
      skipped,
      notChecked
    }
  })

/**
 * The ways to write a report.
 *
 * @since 0.1.0
 * @category models
 */
export type Format = "terminal" | "markdown" | "json" | "sarif" | "html"

/**
 * Writes a report. Source text stays text in each format.
 *
 * @since 0.1.0
 * @category auditing
 */
export const render = (report: Report, format: Format): string =>
  ({ terminal, markdown, json, sarif, html })[format](report)
