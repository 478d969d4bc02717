/** Writes the Effect 4 tree into `v4/generated`, from the syntax trees of `src`, `test` and one benchmark. */
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  statSync,
  writeFileSync
} from "node:fs"
import { createRequire, isBuiltin } from "node:module"
import { posix, resolve } from "node:path"
import { pathToFileURL } from "node:url"
import ts from "typescript"
import { renameAssertions } from "./assertions.js"
import { cached, hashOf } from "./cache.js"
import { manifestOf, packageName } from "./manifest.js"
import { isEffect, rewriteMembers } from "./members.js"
import { renameResults } from "./results.js"

export const generated = "v4/generated"

/** The audit, the command line and the adapters for `@effect/ai` and `@effect/workflow` serve Effect 3 alone. */
const effect3Only =
  /^(?:src|test)\/(?:(?:audit|cli|console|ai|workflow)[/.]|interop\/(?:Ai\.|Durable\.|effectAi\/))|\.v3\.|programs\/runner/

const filesIn = (folder: string): Array<string> =>
  readdirSync(folder, { recursive: true, encoding: "utf8" })
    .map((file) => posix.join(folder, file.replaceAll("\\", "/")))
    .filter((file) => statSync(file).isFile())

const parse = (file: string): ts.SourceFile =>
  ts.createSourceFile(file, readFileSync(file, "utf8"), ts.ScriptTarget.Latest, true)

/** `x.v4.ts` is written for Effect 4, and takes the place of `x.ts`. */
const isHandWritten = (file: string): boolean => file.endsWith(".v4.ts")
const placeOf = (file: string): string => file.replace(/\.v4\.ts$/, ".ts")

/** For each `Module.member` of Effect 3 that a file of this folder stands in for, that file. */
const standInsIn = (folder: string): Array<readonly [string, string]> =>
  filesIn(folder).flatMap((file) =>
    parse(file).statements
      .filter((statement) =>
        ts.canHaveModifiers(statement) && statement.modifiers?.[0]?.kind === ts.SyntaxKind.ExportKeyword
      )
      .flatMap((statement): ReadonlyArray<ts.Node> =>
        ts.isVariableStatement(statement) ? statement.declarationList.declarations : [statement]
      )
      .map((declaration) => {
        const member = ts.getNameOfDeclaration(declaration as ts.Declaration)!.getText()
        return [`${posix.basename(file, ".v4.ts")}.${member}`, file.replace(/\.v4\.ts$/, ".js")] as const
      })
  )

const renamePackage: ts.TransformerFactory<ts.SourceFile> = (context) => (file) => {
  const visit = (node: ts.Node): ts.Node =>
    ts.isStringLiteral(node) && /^effect-resilience(?:\/|$)/.test(node.text)
      ? ts.factory.createStringLiteral([packageName, ...node.text.split("/").slice(1)].join("/"))
      : ts.visitEachChild(node, visit, context)
  return ts.visitEachChild(file, (node) => ts.isImportDeclaration(node) ? visit(node) : node, context)
}

const packageOf = (path: string): string => path.split("/", path.startsWith("@") ? 2 : 1).join("/")

/** The file of this repository that `file` imports by a path. Undefined for another package's. */
const sourceOf = (file: string, path: string): string | undefined =>
  path.startsWith(".")
    ? posix.join(posix.dirname(file), path).replace(/\.js$/, ".ts")
    : packageOf(path) === packageName
    ? `src/${path.slice(packageName.length + 1) || "index"}.ts`
    : undefined

/** Effect 4's module at a path. Node would otherwise go on to Effect 3's packages, one folder up. */
const load = async (path: string): Promise<object> => {
  try {
    const file = createRequire(resolve("v4/package.json")).resolve(path)
    return file.startsWith(realpathSync("v4/node_modules")) ? await import(pathToFileURL(file).href) : {}
  } catch {
    return {}
  }
}

/** A value of Effect 4 that a file reads. */
interface Use {
  readonly path: string
  readonly member: string
  readonly at: string
}

interface Translation {
  readonly text: string
  readonly imports: ReadonlyArray<string>
  readonly uses: ReadonlyArray<Use>
}

const translate = (file: string, standIns: ReadonlyMap<string, string>): Translation => {
  const source = parse(file)
  const kind = file.startsWith("src/") ? "source" : "test"
  const uses: Array<Use> = []
  const members = rewriteMembers({
    standIn: (module, member) => {
      const found = standIns.get(`${module}.${member}`)
      return found && `./${posix.relative(posix.dirname(file), found)}`.replace(/^\.\/\.\./, "..")
    },
    onValue: (path, member, node) => {
      const at = `${file}:${source.getLineAndCharacterOfPosition(Math.max(0, node.end)).line + 1}`
      if (isEffect(path)) uses.push({ path, member, at })
    }
  })
  const forEffect4 = [renameResults(kind), ...kind === "test" ? [renameAssertions] : [], members]
  const steps = [...isHandWritten(file) ? [] : forEffect4, renamePackage]
  const text = ts.createPrinter().printFile(ts.transform(source, steps).transformed[0]!)
  return { text, uses, imports: ts.preProcessFile(text).importedFiles.map(({ fileName }) => fileName) }
}

/** Returns a sentence for each use of a value or a module that Effect 4 does not have. */
export const generate = async (): Promise<ReadonlyArray<string>> => {
  const forSource = new Map(standInsIn("src/runtime/standIns"))
  const forTests = new Map([...forSource, ...standInsIn("test/support/standIns")])
  const rules = hashOf([ts.version, [...forTests], filesIn("scripts/v4").map((file) => readFileSync(file, "utf8"))])
  const values: Array<Use> = []
  const problems: Array<string> = []
  const packages = new Set<string>()

  const files = [...filesIn("src"), ...filesIn("test"), "bench/overhead.ts"]
    .filter((file) => !effect3Only.test(file) && !existsSync(`${file.replace(/\.ts$/, "")}.v4.ts`))
  for (const folder of ["src", "test", "bench", "scripts", "examples"]) {
    rmSync(`${generated}/${folder}`, { recursive: true, force: true })
  }
  for (const file of files) {
    const target = `${generated}/${placeOf(file)}`
    mkdirSync(posix.dirname(target), { recursive: true })
    if (!file.endsWith(".ts") || file.includes("/fixtures/")) {
      copyFileSync(file, target)
      continue
    }
    const { imports, text, uses } = cached(
      [rules, file, readFileSync(file, "utf8")],
      () => translate(file, file.startsWith("src/") ? forSource : forTests)
    )
    values.push(...uses)
    writeFileSync(target, text)
    for (const fileName of imports) {
      const used = sourceOf(file, fileName)
      if (used === undefined) {
        if (file.startsWith("src/") && !isBuiltin(fileName)) packages.add(packageOf(fileName))
      } else if (effect3Only.test(used)) problems.push(`${file}: ${used} serves Effect 3 alone`)
      // A test or the benchmark may use a script, which is then generated too.
      else if (!/^(?:src|test)\//.test(used) && !files.includes(used)) files.push(used)
    }
  }
  const manifest = manifestOf(packages, (file) => existsSync(`${generated}/${file}`))
  writeFileSync(`${generated}/package.json`, `${JSON.stringify(manifest, undefined, 2)}\n`)

  const modules = new Map<string, object>()
  for (const { path } of values) if (!modules.has(path)) modules.set(path, await load(path))
  const missing = values.filter(({ member, path }) => !(member in modules.get(path)!))
  return [...problems, ...new Set(missing.map(({ at, member, path }) => `${at}: Effect 4 has no ${member} in ${path}`))]
}
