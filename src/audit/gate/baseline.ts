/** A baseline holds the findings that a project has accepted for now, so that a gate stops only new ones. */
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { existsSync, readFileSync, statSync } from "node:fs"
import { dirname, resolve } from "node:path"
import { parseJson } from "../../util/json.js"
import type { Project } from "../analysis/facts.js"
import { push } from "../analysis/Program.js"
import { json } from "../formats/text.js"
import type { Finding, Report } from "../Report.js"
import { relativePath } from "../source/files.js"
import { decodeText } from "../source/text.js"
import { moduleOf, type Node, placeOf } from "../syntax/tree.js"
import { fingerprintOf, type Identity, identityOf } from "./identity.js"
import { type Located, placed } from "./rank.js"

const text = Schema.optional(Schema.String)
const place = { file: text, scope: text, code: text, shape: text }

/** Release 0.1 wrote only `file`, from its working folder, with `rule` and `fingerprint`. */
const Entry = Schema.Struct({
  ...place,
  rule: text,
  fingerprint: Schema.String,
  callers: Schema.optional(Schema.Array(Schema.Struct(place)))
})

type Entry = typeof Entry.Type
type Place = Partial<Record<keyof typeof place | "rule", string | undefined>>

export interface Baseline {
  /** The folder that it is kept in. */
  readonly folder: string
  readonly entries: ReadonlyArray<Entry>
}

const maxBytes = 32 * 1024 * 1024

/** Throws a RangeError that names the file and what is wrong with it. */
export const readBaseline = (given: string, cwd: string): Baseline => {
  const path = resolve(cwd, given)
  const found = statSync(path, { throwIfNoEntry: false })
  if (!found?.isFile() || found.size > maxBytes) {
    throw new RangeError(
      `Cannot read ${given}: ${found ? "it must be a file of 32 MiB at most" : "there is no such file"}.`
    )
  }
  const valid = <A>(result: Either.Either<A, unknown>, problem?: string): A =>
    Either.getOrThrowWith(
      result,
      (error) => new RangeError(`${given} is not a baseline: it ${problem ?? error}. Make one with --write-baseline.`)
    )
  const parsed = valid(parseJson(decodeText(readFileSync(path))))
  const { format } = valid(
    Schema.decodeUnknownEither(Schema.Struct({ format: Schema.Number }))(parsed),
    "has no format number"
  )
  if (format !== 1) {
    throw new RangeError(`${given} is in format ${format}, and this release reads format 1. Upgrade effect-resilience.`)
  }
  const { findings } = valid(
    Schema.decodeUnknownEither(Schema.Struct({ findings: Schema.Array(Entry) }))(parsed),
    "has no list of findings with fingerprints"
  )
  return { folder: dirname(path), entries: findings }
}

/** A file's folder and those above it. */
const foldersAbove = (path: string): Array<string> =>
  dirname(path) === path ? [] : [dirname(path), ...foldersAbove(dirname(path))]

const isInside = (folder: string, path: string): boolean => !/^\.\.(?:\/|$)/.test(relativePath(folder, path))

const placeIn = (project: Project, cwd: string, root: string, at: Node): Identity & { readonly file: string } => ({
  file: relativePath(root, resolve(cwd, moduleOf(at).file)),
  ...identityOf(project.program, at)
})

/**
 * The text of a baseline that is to be kept in `folder`. Its paths start there if they can, so that it is the same
 * from any working folder. It is sorted, so that it changes only where the findings do.
 */
export const writeBaseline = (project: Project, cwd: string, folder: string, all: ReadonlyArray<Located>): string => {
  const files = project.program.modules.map(({ file }) => resolve(cwd, file))
  const root = [folder, cwd, ...foldersAbove(cwd)].find((each) => files.every((file) => isInside(each, file))) ?? cwd
  const findings = all
    .filter(({ hiddenBy }) => hiddenBy === undefined)
    .toSorted(({ finding: a }, { finding: b }) => a.file === b.file ? a.line - b.line : a.file < b.file ? -1 : 1)
    .map(({ finding: { fingerprint, rule }, violation: { at, callers } }) => {
      const { file, ...identity } = placeIn(project, cwd, root, at)
      return {
        file,
        rule,
        fingerprint: fingerprint.replace(/^\w+/, fingerprintOf(rule, at, file)),
        ...identity,
        callers: callers?.map((caller) => placeIn(project, cwd, root, caller))
      }
    })
  return `${json({ format: 1, findings })}\n`
}

/** The folder that a baseline's paths start from: of those in or above what is audited, the one that has the most of its files. */
const rootOf = ({ entries, folder }: Baseline, cwd: string, audited: ReadonlyArray<string>): string => {
  const files = [...new Set(entries.flatMap(({ file }) => file ?? []))].slice(0, 200)
  const candidates = [folder, cwd, ...audited.flatMap((path) => [path, ...foldersAbove(path)])]
    .filter((each) => audited.some((path) => isInside(each, path) || isInside(path, each)))
  return [...new Set(candidates)]
    .map((root) => ({ root, found: files.filter((file) => existsSync(resolve(root, file))).length }))
    .reduce((best, next) => next.found > best.found ? next : best, { root: candidates[0] ?? cwd, found: 0 })
    .root
}

type Key = keyof typeof place

/**
 * Pairs old places with present ones, each at most once, and the closest likeness first. A place can have moved to
 * another file only if its old file is gone, or was read and no longer has it.
 */
const pair = <Old extends Place, New extends Place>(
  olds: ReadonlyArray<Old>,
  news: ReadonlyArray<New>,
  stateOf: (file: string) => "gone" | "read" | "unread"
): Map<New, Old> => {
  const passes: ReadonlyArray<readonly [ReadonlyArray<Key>, RegExp]> = [
    [["file", "scope", "code"], /./],
    [["file", "code"], /./],
    [["scope", "code"], /gone|^read/],
    [["file", "scope", "shape"], /./],
    [["code"], /gone/],
    [["scope", "shape"], /gone/],
    [["file", "shape"], /./],
    [["shape"], /gone/]
  ]
  const pairs = new Map<New, Old>()
  const left = new Set(olds)
  for (const [keys, states] of passes) {
    const keyOf = (self: Place): string => JSON.stringify([self.rule, ...keys.map((key) => self[key])])
    const waiting = new Map<string, Array<Old>>()
    for (const old of [...left].toReversed()) if (states.test(stateOf(old.file ?? ""))) push(waiting, keyOf(old), old)
    for (const present of news) {
      const old = pairs.has(present) ? undefined : waiting.get(keyOf(present))?.pop()
      if (old !== undefined && left.delete(old)) pairs.set(present, old)
    }
  }
  return pairs
}

/**
 * The entries of release 0.1 that hold each finding. Their fingerprints depend on the working folder of that day, so
 * they are worked out from there too. One at a wrapper holds the findings of the wrapper's callers.
 */
const byFingerprint = (
  entries: ReadonlyArray<Entry>,
  all: ReadonlyArray<Located>,
  cwd: string,
  root: string
): Map<Located, Entry> => {
  const prints = new Map(entries.map((entry) => [entry.fingerprint, entry]))
  const printsOf = (rule: string, at: Node | undefined, count: string): Array<string> =>
    at
      ? [cwd, root].map((from) =>
        `${fingerprintOf(rule, at, relativePath(from, resolve(cwd, moduleOf(at).file)))}:${count}`
      )
      : []
  return new Map((entries.length === 0 ? [] : all).flatMap((located) => {
    const { finding: { fingerprint, rule }, violation: { at, wrapper } } = located
    const print = [...printsOf(rule, at, fingerprint.split(":")[1]!), ...printsOf(rule, wrapper, "1")].find((each) =>
      prints.has(each)
    )
    return print ? [[located, prints.get(print)!] as const] : []
  }))
}

export interface Comparison {
  /** The findings that the baseline does not hold. */
  readonly fresh: ReadonlyArray<Finding>
  readonly held: number
  readonly fixed: NonNullable<Report["fixed"]>
}

export const compareWith = (
  project: Project,
  cwd: string,
  baseline: Baseline,
  all: ReadonlyArray<Located>,
  paths: ReadonlyArray<string>
): Comparison => {
  const { entries } = baseline
  const audited = paths.map((path) => resolve(cwd, path))
  const root = rootOf(baseline, cwd, audited)
  const read = new Set(project.program.modules.map(({ file }) => resolve(cwd, file)))
  const stateOf = (file: string): "gone" | "read" | "unread" => {
    const path = resolve(root, file)
    return read.has(path)
      ? "read"
      : audited.some((each) => isInside(each, path)) && !existsSync(path)
      ? "gone"
      : "unread"
  }
  const placeOfNode = (rule: string, at: Node) => ({ rule, at, ...placeIn(project, cwd, root, at) })
  const older = byFingerprint(entries.filter(({ code }) => code === undefined), all, cwd, root)
  const current = entries.filter(({ code }) => code !== undefined)
  // When one caller of a wrapper is mended, the finding moves from the wrapper to the other callers, which are not new.
  const places = current.flatMap((
    entry
  ) => [entry, ...entry.callers?.map((caller) => ({ ...caller, rule: entry.rule, of: entry })) ?? []])
  const present = current.length === 0 ?
    [] :
    all.flatMap((located) =>
      [located.violation.at, ...located.violation.callers ?? []].map((at) => ({
        ...placeOfNode(located.finding.rule, at),
        located
      }))
    )
  const pairs = pair(places, present, stateOf)
  const unpaired = new Map<Located, Array<Node>>()
  for (const each of present) if (!pairs.has(each)) push(unpaired, each.located, each.at)

  const shown = all.filter(({ hiddenBy }) => hiddenBy === undefined)
  const fresh = shown.map((located): Array<Finding> => {
    const { finding, violation: { at, callers = [] } } = located
    const added = older.has(located) ? [] : current.length === 0 ? [at] : unpaired.get(located) ?? []
    const newCallers = added.filter((node) => node !== at)
    if (current.length === 0 ? added.length > 0 : added.includes(at) && newCallers.length === callers.length) {
      return [finding]
    }
    return newCallers.map((caller) => ({
      ...finding,
      ...placed(project, caller),
      message: `This is a new caller of ${placeOf(at)}. ${finding.message}`,
      fingerprint: `${fingerprintOf(finding.rule, caller)}:1`
    }))
  })
  const kept = new Set<unknown>([...older.values(), ...[...pairs.values()].map((old) => "of" in old ? old.of : old)])
  const fixed = entries.flatMap((entry) =>
    kept.has(entry) || entry.file === undefined || entry.rule === undefined || stateOf(entry.file) === "unread"
      ? []
      : { file: relativePath(cwd, resolve(root, entry.file)), rule: entry.rule, scope: entry.scope || null }
  )
  return {
    fresh: fresh.flat(),
    held: shown.filter(({ finding }, index) => !fresh[index]!.includes(finding)).length,
    fixed
  }
}
