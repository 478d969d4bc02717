/** Finds and reads the files of an audit. */
import ignore, { type Ignore } from "ignore"
import { closeSync, type Dirent, existsSync, openSync, readdirSync, readFileSync, readSync, statSync } from "node:fs"
import { basename, dirname, join, relative, resolve, sep } from "node:path"
import {
  auxiliaryKind,
  closedFolder,
  extensionByShebang,
  extensionOf,
  isSettings,
  isSource,
  otherLanguages
} from "./kinds.js"
import { decodeText } from "./text.js"

const maxFileBytes = 1024 * 1024
const maxFiles = 50_000

/** The way from one path to another, with forward slashes. */
export const relativePath = (from: string, to: string): string => relative(from, to).split(sep).join("/")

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
    const verdict = patterns.test(relativePath(folder, path) + (isFolder ? "/" : ""))
    return verdict.ignored || (ignored && !verdict.unignored)
  }, false)

/** What the settings say of a path. A folder's path ends with a slash, and "enter" is for one that may hold an included path. */
export type Selection = (absolutePath: string) => "exclude" | "include" | "enter" | undefined

/** Paths are from the working folder. */
export interface Listing {
  readonly cwd: string
  /** The extension of each source file's language. It includes the files that are read only if something imports them. */
  readonly sources: Map<string, string>
  readonly settings: Set<string>
  /** The reason for each file or folder that is left out on purpose. A folder's path ends with a slash. */
  readonly unread: Map<string, string>
  /** What should have been read and cannot be. */
  readonly skipped: Map<string, string>
}

const because = (error: unknown): string =>
  `it cannot be read (${(error as NodeJS.ErrnoException).code ?? "unknown error"})`

const firstBytes = (path: string): string => {
  const [descriptor, bytes] = [openSync(path, "r"), Buffer.alloc(200)]
  try {
    return decodeText(bytes.subarray(0, readSync(descriptor, bytes)))
  } finally {
    closeSync(descriptor)
  }
}

/** A file's text, or undefined once the listing has the reason why there is none. */
export const readFile = ({ cwd, skipped, sources }: Listing, file: string): string | undefined => {
  const skip = (reason: string): undefined => void skipped.set(file, reason)
  try {
    if (statSync(resolve(cwd, file)).size > maxFileBytes) return skip("it is larger than 1 MiB")
    const text = decodeText(readFileSync(resolve(cwd, file)))
    if (text.includes("\0")) return skip("it is not text")
    const isMinified = sources.has(file) && text.length > 2000 && text.length / text.split("\n").length > 500
    return isMinified ? skip("it is minified") : text
  } catch (error) {
    return skip(because(error))
  }
}

/** Links are not followed. A file that is named outright is read even if a folder's listing would leave it out. */
export const listProject = (
  paths: ReadonlyArray<string>,
  cwd: string,
  select: Selection = () => undefined
): Listing => {
  const listing: Listing = { cwd, sources: new Map(), settings: new Set(), unread: new Map(), skipped: new Map() }
  const { settings, skipped, sources, unread } = listing

  const languageOf = (path: string): string => {
    try {
      return extensionOf(basename(path)) || (extensionByShebang(firstBytes(path)) ?? "")
    } catch (error) {
      skipped.set(relativePath(cwd, path), because(error))
      return ""
    }
  }

  const addSource = (file: string, extension: string, reason: string | undefined): void => {
    sources.set(file, extension)
    if (reason === undefined) unread.delete(file)
    else unread.set(file, reason)
    if (sources.size > maxFiles) {
      throw new RangeError(`There are more than ${maxFiles} files. Audit one folder at a time.`)
    }
  }

  const visitFile = (root: string, path: string, entry: Dirent, rules: Rules, closed: string | undefined): void => {
    const file = relativePath(cwd, path)
    const extension = entry.isFile() ? languageOf(path) : extensionOf(entry.name)
    const isLinkedFolder = entry.isSymbolicLink() && existsSync(path) && statSync(path).isDirectory()
    if (!isSource(extension) && !otherLanguages.has(extension) && !isSettings(entry.name) && !isLinkedFolder) return
    const choice = select(path)
    const reason = choice === "exclude"
      ? "excluded"
      : choice === "include"
      ? undefined
      : closed ?? (isIgnored(path, false, rules) ? "git-ignored" : auxiliaryKind(relativePath(root, path)))
    if (isSettings(entry.name)) {
      if (reason === undefined && entry.isFile()) settings.add(file)
    } else if (isLinkedFolder) unread.set(`${file}/`, reason ?? closedFolder(entry.name) ?? "linked")
    else if (!isSource(extension) || reason === "excluded" || reason === "git-ignored" || reason === "hidden") {
      unread.set(file, reason ?? otherLanguages.get(extension)!)
    } else if (entry.isFile()) addSource(file, extension, reason)
    else skipped.set(file, "it is a link or a special file")
  }

  /** `closed` is why the folder would be left out, if it is entered only for what the settings include. */
  const walk = (root: string, folder: string, outer: Rules, closed?: string): void => {
    let entries: Array<Dirent>
    let rules: Rules
    try {
      entries = readdirSync(folder, { withFileTypes: true }).sort((a, b) => a.name < b.name ? -1 : 1)
      rules = withRulesOf(folder, outer)
    } catch (error) {
      return void skipped.set(relativePath(cwd, folder), because(error))
    }
    for (const entry of entries) {
      const path = join(folder, entry.name)
      if (entry.name === ".git" || entry.name === "__pycache__") continue
      if (!entry.isDirectory()) {
        visitFile(root, path, entry, rules, closed)
        continue
      }
      const choice = select(`${path}/`)
      const reason = choice === "exclude"
        ? "excluded"
        : choice === "include" && closedFolder(entry.name) !== "dependency"
        ? undefined
        : closedFolder(entry.name) ?? closed ?? (isIgnored(path, true, rules) ? "git-ignored" : undefined)
      if (reason === undefined || (choice === "enter" && reason !== "dependency")) walk(root, path, rules, reason)
      else unread.set(`${relativePath(cwd, path)}/`, reason)
    }
  }

  const visitNamed = (path: string, isFile: boolean): void => {
    const [file, extension] = [relativePath(cwd, path), isFile ? languageOf(path) : ""]
    if (isFile && isSettings(basename(path))) settings.add(file)
    else if (isSource(extension)) addSource(file, extension, select(path) === "exclude" ? "excluded" : undefined)
    else skipped.set(file, "it is not TypeScript, JavaScript or Python")
  }

  const found = paths.map((given) => {
    const stats = statSync(resolve(cwd, given), { throwIfNoEntry: false })
    if (stats === undefined) {
      throw new RangeError(`There is no ${given.startsWith("-") ? "flag, " : ""}file or folder ${given}.`)
    }
    return { path: resolve(cwd, given), stats }
  })
  for (const { path, stats } of found) if (stats.isDirectory()) walk(path, path, inherited(path))
  for (const { path, stats } of found) if (!stats.isDirectory()) visitNamed(path, stats.isFile())
  return listing
}
