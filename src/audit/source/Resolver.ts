/** Finds the project's own file that an import names. */
import { existsSync } from "node:fs"
import { isBuiltin } from "node:module"
import { dirname, join, posix, resolve } from "node:path"
import { at } from "../../util/read.js"
import type { Of } from "../syntax/tree.js"
import { type Alias, aliasesOf, expand, targetsOf } from "./aliases.js"
import { type Listing, relativePath } from "./files.js"

type Importer = Pick<Of<"Module">, "file" | "language">

const withoutExtension = (file: string): string =>
  file.replace(/(?:\.d)?\.(?:[cm]?[jt]sx?|pyw?)$/i, "").replace(/(?:^|\/)(?:index|__init__)$/, "") || "."

/** `@scope/name` or `name` of a specifier. */
export const packageOf = (specifier: string): string => /^(?:@[^/]*\/)?[^/]*/.exec(specifier)![0]

/** The folders that hold a file, the nearest first. */
const foldersOf = (file: string): Array<string> => {
  const folder = posix.dirname(file)
  return folder === "." || folder.endsWith("..") ? [folder] : [folder, ...foldersOf(folder)]
}

export class Resolver {
  private readonly cwd: string
  private readonly settings: ReadonlyMap<string, unknown>
  private readonly byPath = new Map<string, string>()
  /** For each ending of a path, the first few files that have it, with the folder that comes before the ending. */
  private readonly byEnding = new Map<string, Array<{ readonly file: string; readonly root: string }>>()
  private readonly workspaces = new Map<string, string>()
  private readonly dependencies = new Set<string>()
  private readonly aliases = new Map<string, ReadonlyArray<Alias>>()
  private readonly resolved = new Map<string, string | undefined>()

  constructor({ cwd, sources }: Listing, settings: ReadonlyMap<string, unknown>) {
    this.cwd = cwd
    this.settings = settings
    for (const [file, extension] of sources) {
      const language = extension.startsWith("py") ? "python" : "javascript"
      const path = withoutExtension(file)
      if (!/\.d\.\w+$/.test(file) || !this.byPath.has(`${language} ${path}`)) {
        this.byPath.set(`${language} ${path}`, file)
      }
      // The working folder can itself be a package, so its name counts.
      const parts = resolve(cwd, path).split(/[\\/]/)
      for (let length = 1; length <= Math.min(parts.length, 12); length++) {
        const key = `${language} ${parts.slice(-length).join("/")}`
        const files = this.byEnding.get(key) ?? this.byEnding.set(key, []).get(key)!
        if (files.length < 8) files.push({ file, root: posix.join(path, "../".repeat(length)).replace(/\/$/, "") })
      }
    }
    for (const [file, manifest] of settings) {
      if (posix.basename(file) !== "package.json") continue
      const name = at(manifest, "name")
      if (typeof name === "string") this.workspaces.set(name, posix.dirname(file))
      for (const [name, version] of Object.entries(at(manifest, "dependencies") ?? {})) {
        if (!/^(?:workspace:|file:|link:|\*$)/.test(String(version))) this.dependencies.add(name)
      }
    }
  }

  resolve(from: Importer, specifier: string): string | undefined {
    const key = `${from.language} ${posix.dirname(from.file)} ${specifier}`
    if (!this.resolved.has(key)) {
      this.resolved.set(
        key,
        from.language === "python" ? this.python(from, specifier) : this.javascript(from, specifier)
      )
    }
    const file = this.resolved.get(key)
    // A module that has a library's name imports the library, and not itself.
    return file === from.file && !specifier.startsWith(".") ? undefined : file
  }

  /** The module of an import, and in Python the submodule that it may name. */
  filesOf(from: Importer, { module, name }: Of<"Import">): Array<string> {
    const inner = from.language === "python" && name !== undefined ? [`${module.replace(/[^.]$/, "$&.")}${name}`] : []
    return [module, ...inner].flatMap((specifier) => this.resolve(from, specifier) ?? [])
  }

  /** The major version of a dependency, by the nearest `package.json` that names it. */
  majorVersion(file: string, dependency: string): number | undefined {
    const range = foldersOf(file)
      .map((folder) => at(this.settings.get(posix.join(folder, "package.json")), "dependencies", dependency))
      .find((range) => typeof range === "string")
    return Number(/\d+/.exec(range ?? "")?.[0]) || undefined
  }

  private at(language: Importer["language"], path: string): string | undefined {
    return this.byPath.get(`${language} ${withoutExtension(posix.normalize(path).replace(/\/$/, ""))}`)
  }

  /** A path into built output is tried in the source first. */
  private first(paths: ReadonlyArray<string>): string | undefined {
    return paths
      .flatMap((
        path
      ) => [
        path.replace(/(^|\/)(?:dist|build|lib|out)(?:\/(?:esm|cjs|types|src))?(?=\/)(?!.*\/(?:dist|build)\/)/, "$1src"),
        path
      ])
      .map((path) => this.at("javascript", path))
      .find(Boolean)
  }

  /** A folder's own aliases, and then those above it in the same repository. */
  private aliasesAt(folder: string): ReadonlyArray<Alias> {
    if (!this.aliases.has(folder)) {
      const isTop = dirname(folder) === folder || existsSync(join(folder, ".git"))
      this.aliases.set(folder, [...aliasesOf(folder), ...isTop ? [] : this.aliasesAt(dirname(folder))])
    }
    return this.aliases.get(folder)!
  }

  private inWorkspace(specifier: string): string | undefined {
    const name = packageOf(specifier)
    const folder = this.workspaces.get(name)
    if (folder === undefined) return undefined
    const manifest = this.settings.get(posix.join(folder, "package.json"))
    const subpath = `.${specifier.slice(name.length)}`
    const exported = at(manifest, "exports")
    const paths = [
      ...Object.entries(exported ?? {}).flatMap(([pattern, target]) => expand([pattern, targetsOf(target)], subpath)),
      ...subpath === "." ? targetsOf([at(manifest, "source"), at(manifest, "module"), at(manifest, "main")]) : [],
      subpath,
      `src/${subpath}`,
      ...subpath === "." ? targetsOf(exported).slice(0, 1) : []
    ]
    return this.first(paths.map((path) => posix.join(folder, path)))
  }

  private javascript({ file }: Importer, specifier: string): string | undefined {
    const folder = posix.dirname(file)
    if (specifier.startsWith(".")) return this.at("javascript", posix.join(folder, specifier))
    if (isBuiltin(specifier)) return undefined
    const aliased = this.aliasesAt(resolve(this.cwd, folder))
      .flatMap((alias) => expand(alias, specifier))
      .map((path) => relativePath(this.cwd, path))
    // The project may be the very library that the audit knows by this name.
    const isOwn = specifier.startsWith("effect-resilience")
    const found = isOwn
      ? undefined
      : aliased.map((path) => this.at("javascript", path)).find(Boolean) ?? this.first(aliased) ??
        this.inWorkspace(specifier)
    if (found !== undefined || this.dependencies.has(packageOf(specifier))) return found
    // Bundlers declare aliases in code, which is never run. They nearly always name a folder above the importer.
    const [, sign, path] = /^([@~#$]{0,2})\/?(.+\/.+|(?<=[~#$/]).+)$/.exec(specifier) ?? []
    if (path === undefined || (sign === "" && !path.startsWith("src/"))) return undefined
    return foldersOf(file)
      .flatMap((root) =>
        [path, `src/${path}`, `app/${path}`].map((inner) => this.at("javascript", posix.join(root, inner)))
      )
      .find(Boolean)
  }

  private python({ file }: Importer, specifier: string): string | undefined {
    const dots = /^\.*/.exec(specifier)![0].length
    const path = specifier.slice(dots).replaceAll(".", "/")
    if (dots > 0) return this.at("python", posix.join(posix.dirname(file), "../".repeat(dots - 1), path))
    // A package's own `requests.py` does not hide the library from its siblings.
    const isRoot = (folder: string): boolean => this.at("python", folder)?.endsWith("__init__.py") !== true
    const near = foldersOf(file).filter(isRoot).map((root) => this.at("python", posix.join(root, path))).find(Boolean)
    return near ??
      this.byEnding.get(`python ${path}`)?.find(({ file, root }) =>
        isRoot(root) && (path.includes("/") || (file.endsWith("__init__.py") && this.isProject(root)))
      )?.file
  }

  /** Whether a folder holds an installable Python package. */
  private isProject(root: string): boolean {
    return /(?:^|\/)(?:src|\.\.)$/.test(root) ||
      ["pyproject.toml", "setup.py"].some((name) => existsSync(resolve(this.cwd, root, name)))
  }
}
