/** Fails when a folder imports against the architecture, modules form a cycle, or the root entry reaches Node. */
import { readdirSync, readFileSync } from "node:fs"
import { posix } from "node:path"
import ts from "typescript"

/** A folder may also import whatever its imports may. */
const mayImport: Record<string, ReadonlyArray<string>> = {
  util: [],
  runtime: ["util", "failure", "policy"],
  wire: ["util"],
  failure: ["wire"],
  policy: ["failure", "runtime"],
  http: ["policy"],
  llm: ["http"],
  store: ["failure", "runtime"],
  recovery: ["policy", "store"],
  chaos: ["llm", "recovery"],
  agent: ["llm", "recovery"],
  audit: ["chaos"],
  interop: ["llm", "recovery"],
  console: ["agent", "audit", "interop"],
  cli: ["console"]
}

const allowed = (folder: string): Array<string> =>
  folder === "runtime" ? [folder, ...mayImport[folder]!] : [folder, ...(mayImport[folder] ?? []).flatMap(allowed)]
const folderOf = (file: string): string | undefined => file.includes("/") ? file.split("/")[0] : undefined

const files = readdirSync("src", { recursive: true, encoding: "utf8" })
  .map((file) => file.replaceAll("\\", "/"))
  .filter((file) => file.endsWith(".ts") && !file.endsWith(".v4.ts"))

const importsOf = (file: string, source: string): Array<string> =>
  ts.preProcessFile(source).importedFiles.map(({ fileName }) =>
    fileName.startsWith(".") ? posix.join(posix.dirname(file), fileName).replace(/\.js$/, ".ts") : fileName
  )

const sources = files.map((file) => [file, readFileSync(`src/${file}`, "utf8")] as const)
const imports = new Map(sources.map(([file, source]) => [file, importsOf(file, source)]))

/** Types are erased, so a module and its internals may share them without forming a cycle. */
const loads = new Map(
  sources.map((
    [file, source]
  ) => [file, importsOf(file, source.replace(/^(?:import|export) type [^"=]+ from "[^"]+"/gm, ""))])
)

const problems: Array<string> = []

for (const [file, targets] of imports) {
  const folder = folderOf(file)
  if (folder === undefined) continue
  if (!(folder in mayImport)) problems.push(`${file}: "${folder}" is not a folder of the architecture`)
  for (const target of targets) {
    const ours = imports.has(target) || target.startsWith("effect-resilience")
    if (ours && !allowed(folder).includes(folderOf(target) ?? "")) problems.push(`${file} may not import ${target}`)
  }
}

const visit = (file: string, path: ReadonlyArray<string>, seen: Set<string>): Set<string> => {
  if (path.includes(file)) problems.push(`cycle: ${[...path.slice(path.indexOf(file)), file].join(" -> ")}`)
  if (seen.has(file)) return seen
  seen.add(file)
  for (const target of loads.get(file) ?? []) visit(target, [...path, file], seen)
  return seen
}

const portable = /^(effect|@effect\/platform|@standard-schema\/spec|@noble\/hashes|eventsource-parser)(\/|$)/
const seen = visit("index.ts", [], new Set())
for (const reached of seen) {
  if (!imports.has(reached) && !portable.test(reached)) problems.push(`the root entry reaches ${reached}`)
}
for (const file of files) visit(file, [], seen)

for (const problem of problems) console.error(problem)
console.log(`${files.length} modules, ${problems.length} import problems`)
process.exitCode = problems.length === 0 ? 0 : 1
