/** Reads the aliases of JavaScript projects: `tsconfig.json`, `jsconfig.json`, `deno.json` and `package.json`. */
import JSON5 from "json5"
import { existsSync, readFileSync } from "node:fs"
import { dirname, join, resolve } from "node:path"
import { at } from "../../util/read.js"
import { decodeText } from "./text.js"

/** A pattern with at most one `*`, and the absolute paths that it stands for. */
export type Alias = readonly [pattern: string, targets: ReadonlyArray<string>]

/** Undefined for a file that is missing or broken, since the audit can go on without it. */
const readJson = (path: string): unknown => {
  try {
    return JSON5.parse(decodeText(readFileSync(path)))
  } catch {
    return undefined
  }
}

/** Every path in a target, which may be a list or a record of conditions. */
export const targetsOf = (target: unknown, depth: number = 0): Array<string> =>
  typeof target === "string"
    ? [target]
    : typeof target === "object" && target !== null && depth < 5
    ? Object.values(target).flatMap((inner) => targetsOf(inner, depth + 1))
    : []

const aliasesIn = (table: unknown, folder: string): Array<Alias> =>
  Object.entries(table ?? {}).map((
    [pattern, target]
  ) => [pattern, targetsOf(target).map((path) => resolve(folder, path))])

/** For tables in which a key also stands for every path under it. */
const withSubpaths = (aliases: ReadonlyArray<Alias>): Array<Alias> =>
  aliases.flatMap(([pattern, targets]): Array<Alias> => [
    [pattern, targets],
    [`${pattern.replace(/\/$/, "")}/*`, targets.map((target) => `${target}/*`)]
  ])

interface CompilerPaths {
  readonly baseUrl?: string
  readonly paths?: { readonly table: unknown; readonly folder: string }
}

/** A base that is in a package which is not installed is passed over. */
const compilerPaths = (file: string, depth: number): CompilerPaths => {
  const config = readJson(file)
  const folder = dirname(file)
  const [baseUrl, table] = [at(config, "compilerOptions", "baseUrl"), at(config, "compilerOptions", "paths")]
  const bases = depth > 8 ? [] : targetsOf(at(config, "extends")).slice(0, 4).filter((base) => base.startsWith("."))
  return Object.assign(
    {},
    ...bases.map((base) => compilerPaths(resolve(folder, base.endsWith(".json") ? base : `${base}.json`), depth + 1)),
    typeof baseUrl === "string" && { baseUrl: resolve(folder, baseUrl) },
    table !== undefined && { paths: { table, folder } }
  )
}

/** The aliases that one folder's own files declare. */
export const aliasesOf = (folder: string): Array<Alias> => {
  const read = (name: string): unknown => existsSync(join(folder, name)) ? readJson(join(folder, name)) : undefined
  const manifest = read("package.json")
  const compiler = ["tsconfig.json", "tsconfig.app.json", "tsconfig.base.json", "jsconfig.json"]
    .filter((name) => existsSync(join(folder, name)))
    .flatMap((name): Array<Alias> => {
      const { baseUrl, paths } = compilerPaths(join(folder, name), 0)
      return [
        ...paths ? aliasesIn(paths.table, baseUrl ?? paths.folder) : [],
        ...baseUrl ? aliasesIn({ "*": "*" }, baseUrl) : []
      ]
    })
  return [
    ...compiler,
    ...aliasesIn(at(manifest, "imports"), folder),
    ...withSubpaths(aliasesIn(at(manifest, "_moduleAliases"), folder)),
    ...withSubpaths(aliasesIn(at(read("deno.json"), "imports"), folder))
  ].toSorted(([a], [b]) => b.length - a.length)
}

/** The paths that a specifier stands for under an alias. */
export const expand = ([pattern, targets]: Alias, specifier: string): ReadonlyArray<string> => {
  const [prefix = "", suffix] = pattern.split("*")
  if (suffix === undefined) return specifier === pattern ? targets : []
  if (!specifier.startsWith(prefix) || !specifier.endsWith(suffix)) return []
  const middle = specifier.slice(prefix.length, specifier.length - suffix.length)
  return targets.map((target) => target.replace("*", () => middle))
}
