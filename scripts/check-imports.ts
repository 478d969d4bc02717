/** Fails when a folder imports against the architecture, or the root entry reaches Node. Oxlint finds the circles. */
import { readdirSync, readFileSync } from "node:fs"
import { posix } from "node:path"
import ts from "typescript"

/** A folder may also import whatever its imports may. */
const mayImport: Record<string, ReadonlyArray<string>> = {
  util: [],
  runtime: ["util"],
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

const allowed = (folder: string): Array<string> => [folder, ...(mayImport[folder] ?? []).flatMap(allowed)]
const folderOf = (file: string): string | undefined => file.includes("/") ? file.split("/")[0] : undefined

const files = readdirSync("src", { recursive: true, encoding: "utf8" })
  .map((file) => file.replaceAll("\\", "/"))
  .filter((file) => /\.tsx?$/.test(file) && !file.endsWith(".v4.ts"))

const importsOf = (file: string, source: string): Array<string> =>
  ts.preProcessFile(source).importedFiles.map(({ fileName }) =>
    fileName.startsWith(".") ? posix.join(posix.dirname(file), fileName).replace(/\.js$/, ".ts") : fileName
  )

const sources = files.map((file) => [file, readFileSync(`src/${file}`, "utf8")] as const)
const imports = new Map(sources.map(([file, source]) => [file, importsOf(file, source)]))

/** Types are erased, so they load nothing. */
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
    const [owner, hidden] = target.split("/internal/")
    if (ours && hidden !== undefined && !file.startsWith(`${owner}/`)) problems.push(`${file} reaches into ${target}`)
  }
}

for (const [file, source] of sources) {
  const [unsafe] = /(?<=\.)unsafe[A-Z]\w*(?=[(<])/.exec(source) ?? []
  if (unsafe !== undefined && folderOf(file) !== "runtime") problems.push(`${file}: ${unsafe} belongs in runtime`)
}

const reached = new Set(["index.ts"])
for (const file of reached) for (const target of loads.get(file) ?? []) reached.add(target)

const portable = /^(effect|@effect\/platform|@standard-schema\/spec|@noble\/hashes|eventsource-parser)(\/|$)/
for (const target of reached) {
  if (!imports.has(target) && !portable.test(target)) problems.push(`the root entry reaches ${target}`)
}

for (const problem of problems) console.error(problem)
console.log(`${files.length} modules, ${problems.length} import problems`)
process.exitCode = problems.length === 0 ? 0 : 1
