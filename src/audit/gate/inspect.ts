/** One audit from start to end: list, parse, analyse, judge, and compare with the baseline. */
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import { dirname, resolve } from "node:path"
import { analyse, type Project } from "../analysis/facts.js"
import { unknownClients } from "../analysis/unknownClients.js"
import { describeCall } from "../formats/describe.js"
import type { Report } from "../Report.js"
import { notChecked } from "../rules/index.js"
import { type Listing, listProject, relativePath } from "../source/files.js"
import { extensionOf, otherLanguages } from "../source/kinds.js"
import { load } from "../source/load.js"
import { placeOf } from "../syntax/tree.js"
import { type Baseline, compareWith, readBaseline, writeBaseline } from "./baseline.js"
import { locateFindings, planOf, rank } from "./rank.js"
import { readSettings, type Settings } from "./settings.js"

export interface Request {
  readonly cwd: string
  readonly settingsFile: string | undefined
  readonly baselineFile: string | undefined
  readonly fingerprints: ReadonlyArray<string>
}

export interface Inspection {
  readonly report: Report
  readonly settings: Settings
  /** Whether it read no file, or only files that call nothing while it could not read others. */
  readonly isEmpty: boolean
  /** The text of a baseline of every finding, to be kept at this path. */
  readonly baselineFor: (path: string) => string
}

const notAnalysed = (project: Project, notClients: ReadonlyArray<string>): NonNullable<Report["notAnalysed"]> =>
  [...unknownClients(project, project.calls.map(({ site }) => site))]
    .filter(([name]) => !notClients.includes(name))
    .map(([name, calls]) => ({ package: name, places: [...new Set(calls.map(placeOf))] }))
    .sort((a, b) => b.places.length - a.places.length)

const isEmpty = ({ program }: Project, { skipped, unread }: Listing): boolean =>
  program.modules.length === 0 ||
  (program.all("Call").length === 0 &&
    (skipped.size > 0 || [...unread.keys()].some((path) => otherLanguages.has(extensionOf(path)))))

/** An audit of a part says nothing of patterns that may be meant for the rest. */
const unmatched = (
  project: Project,
  { cwd, skipped, sources, unread }: Listing,
  settings: Settings,
  paths: ReadonlyArray<string>
): NonNullable<Report["unmatched"]> =>
  paths.some((path) => /^(?:\.\.\/?)*$/.test(relativePath(settings.folder, resolve(cwd, path))))
    ? settings.unmatched(
      [...sources.keys(), ...unread.keys(), ...skipped.keys()].map((path) =>
        resolve(cwd, path) + (path.endsWith("/") ? "/" : "")
      ),
      project.calls.map(({ site }) => site.path)
    )
    : []

export const inspect = (
  paths: ReadonlyArray<string>,
  request: Request
): Effect.Effect<Inspection, { readonly message: string }> =>
  Effect.gen(function*() {
    const { baselineFile, cwd, fingerprints, settingsFile } = request
    const { baseline, listing, settings } = yield* Effect.try({
      try: () => {
        const settings = readSettings(settingsFile, paths, cwd)
        const { entries, folder }: Baseline = baselineFile === undefined
          ? { folder: cwd, entries: [] }
          : readBaseline(baselineFile, cwd)
        const baseline = { folder, entries: [...entries, ...fingerprints.map((fingerprint) => ({ fingerprint }))] }
        return { settings, baseline, listing: listProject(paths, cwd, settings.select) }
      },
      catch: (error) => ({ message: (error as Error).message })
    })
    const project = analyse(yield* Effect.promise(() => load(listing)), settings.libraries)
    const all = locateFindings(project, (rule, file) => settings.levelOf(rule, resolve(cwd, file)))
    const { fixed, fresh, held } = compareWith(project, cwd, baseline, all, paths)
    const findings = rank(fresh)
    const hidden = (by: string): number => all.filter(({ hiddenBy }) => hiddenBy === by).length
    const report: Report = {
      files: project.program.modules.length,
      calls: project.calls.map((facts) => describeCall(project, facts)).sort((a, b) =>
        a.file === b.file ? a.line - b.line : a.file < b.file ? -1 : 1
      ),
      findings,
      plan: planOf(findings),
      suppressed: {
        inline: hidden("comment"),
        baseline: held,
        ...hidden("settings") > 0 && { settings: hidden("settings") }
      },
      skipped: [...listing.skipped].map(([file, reason]) => ({ file, reason })),
      unread: Object.entries(Arr.groupBy(listing.unread, ([, reason]) => reason)).map(([reason, entries]) => ({
        reason,
        paths: entries.map(([path]) => path)
      })),
      notAnalysed: notAnalysed(project, settings.notClients),
      fixed,
      unmatched: unmatched(project, listing, settings, paths),
      notChecked
    }
    return {
      report,
      settings,
      isEmpty: isEmpty(project, listing),
      baselineFor: (path) => writeBaseline(project, cwd, dirname(resolve(cwd, path)), all)
    }
  })
