/** Finds and reads the files of an audit. */
import ignore, { type Ignore } from "ignore"
import { type Dirent, existsSync, readdirSync, readFileSync, statSync } from "node:fs"
import { basename, dirname, join, relative, resolve, sep } from "node:path"
import { decodeText } from "./text.js"

const maxFileBytes = 1024 * 1024
const maxFiles = 50_000

const isSource = /\.(?:[cm]?[jt]sx?|py)$/
export const isSettings = /^(?:fsm_specification\.yaml|skill\.yaml|aea-config\.yaml|package\.json)$/
const unwantedFolder =
  /^(?:\..+|node_modules|bower_components|vendor|vendored|third[-_]party|site-packages|venv|__pycache__|dist|build|coverage|tests?|__tests__|__mocks__|e2e|fixtures)$/
const unwantedFile =
  /\.(?:test|spec|min|bundle)\.\w+$|\.d\.[cm]?ts$|^test_.*\.py$|_test\.py$|^conftest\.py$|_pb2(?:_grpc)?\.py$/

type Rules = ReadonlyArray<readonly [folder: string, Ignore]>

const withRulesOf = (folder: string, rules: Rules): Rules => {
  const file = join(folder, ".gitignore")
  return statSync(file, { throwIfNoEntry: false })?.isFile()
    ? [...rules, [folder, ignore({ ignorecase: false }).add(decodeText(readFileSync(file)))]]
    : rules
}

/** The rules of the folders above, as far up as the repository goes. */
const inherited = (folder: string): Rules => {
  const above: Array<string> = []
  for (let at = folder; !existsSync(join(at, ".git")); above.unshift(at = dirname(at))) {
    if (dirname(at) === at) return []
  }
  return above.reduce<Rules>((rules, at) => withRulesOf(at, rules), [])
}

const isIgnored = (path: string, isFolder: boolean, rules: Rules): boolean =>
  rules.reduce((ignored, [folder, patterns]) => {
    const verdict = patterns.test(relative(folder, path).split(sep).join("/") + (isFolder ? "/" : ""))
    return verdict.ignored || (ignored && !verdict.unignored)
  }, false)

export interface Listing {
  readonly texts: Map<string, string>
  readonly skipped: Array<{ readonly file: string; readonly reason: string }>
}

const because = (error: unknown): string =>
  `it cannot be read (${(error as NodeJS.ErrnoException).code ?? "unknown error"})`

/** Links are not followed. A file that is named outright is read even if a folder's listing would skip it. */
export const readProject = (paths: ReadonlyArray<string>, cwd: string): Listing => {
  const listing: Listing = { texts: new Map(), skipped: [] }
  const shown = (path: string): string => relative(cwd, path).split(sep).join("/")
  const skip = (path: string, reason: string): void => void listing.skipped.push({ file: shown(path), reason })

  const read = (path: string): void => {
    if (listing.texts.size >= maxFiles) {
      throw new RangeError(`There are more than ${maxFiles} files. Audit one folder at a time.`)
    }
    try {
      if (statSync(path).size > maxFileBytes) return skip(path, "it is larger than 1 MiB")
      const text = decodeText(readFileSync(path))
      if (text.includes("\0")) return skip(path, "it is not text")
      if (text.length > 2000 && text.length / text.split("\n").length > 500 && isSource.test(path)) {
        return skip(path, "it is minified")
      }
      listing.texts.set(shown(path), text)
    } catch (error) {
      skip(path, because(error))
    }
  }

  const walk = (folder: string, outer: Rules): void => {
    let entries: Array<Dirent>
    let rules: Rules
    try {
      entries = readdirSync(folder, { withFileTypes: true }).sort((a, b) => a.name < b.name ? -1 : 1)
      rules = withRulesOf(folder, outer)
    } catch (error) {
      return skip(folder, because(error))
    }
    for (const entry of entries) {
      const { name } = entry
      const path = join(folder, name)
      const isWanted = (isSource.test(name) && !unwantedFile.test(name)) || isSettings.test(name)
      if (
        entry.isDirectory()
          ? unwantedFolder.test(name) || isIgnored(path, true, rules)
          : !isWanted || isIgnored(path, false, rules)
      ) continue
      if (entry.isDirectory()) walk(path, rules)
      else if (entry.isFile()) read(path)
      else skip(path, "it is a link or a special file")
    }
  }

  for (const given of paths) {
    const path = resolve(cwd, given)
    const found = statSync(path, { throwIfNoEntry: false })
    if (found === undefined) throw new RangeError(`There is no file or folder ${given}.`)
    if (found.isDirectory()) walk(path, inherited(path))
    else if (found.isFile() && (isSource.test(path) || isSettings.test(basename(path)))) read(path)
    else skip(path, "it is not TypeScript, JavaScript or Python")
  }
  return listing
}
