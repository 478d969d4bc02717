/** Finds a project's outside calls by reading its source, and says where their failures crash it, hang it or mislead it. */
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as check from "../util/check.js"
import { html } from "./formats/html.js"
import { markdown } from "./formats/markdown.js"
import { sarif } from "./formats/sarif.js"
import { terminal } from "./formats/terminal.js"
import { json } from "./formats/text.js"
import { inspect } from "./gate/inspect.js"
import type { Report } from "./Report.js"

export type { Call, Finding, Impact, Journey, Mode, Outcome, Priority, Reach, Report, Step } from "./Report.js"

/**
 * A path is missing or holds too many files, or the settings or the baseline cannot be used.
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
  /** A file that `--write-baseline` wrote. Unlike fingerprints, it holds through renames, and tells what has been fixed. */
  readonly baselineFile?: string | undefined
  /** The settings file. Default: the nearest `resilience-audit.json` at or above the first path. */
  readonly config?: string | undefined
}

/**
 * Audits files and folders. It runs none of their code. A file that it cannot use is listed under `skipped`.
 *
 * @since 0.1.0
 * @category auditing
 */
export const run = (paths: ReadonlyArray<string>, options: Options = {}): Effect.Effect<Report, AuditError> =>
  Effect.suspend(() => {
    const { baseline = [], baselineFile, config, cwd = process.cwd() } = check.known("Audit", options, [
      "cwd",
      "baseline",
      "baselineFile",
      "config"
    ])
    return inspect(paths, { cwd, settingsFile: config, baselineFile, fingerprints: baseline })
  }).pipe(Effect.mapBoth({ onSuccess: ({ report }) => report, onFailure: (error) => new AuditError(error) }))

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
