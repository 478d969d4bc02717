/** Compares what each entry exports with `api.txt`. With `--update` it writes that file. */
import { readFileSync, writeFileSync } from "node:fs"
import { pathToFileURL } from "node:url"
import ts from "typescript"

const { exports } = JSON.parse(readFileSync("package.json", "utf8")) as { exports: Record<string, string> }
/** An entry is at the top of `dist`. The other paths are their modules again, one by one. */
const entries = Object.entries(exports).filter(([, file]) => /^\.\/dist\/[\w-]+\.js$/.test(file))
  .map(([name, file]) => [`effect-resilience${name.slice(1)}`, file.replace(/\.js$/, ".d.ts")] as const)
const program = ts.createProgram(entries.map(([, file]) => file), {
  module: ts.ModuleKind.NodeNext,
  target: ts.ScriptTarget.ES2022,
  types: ["node"],
  strict: true
})
const checker = program.getTypeChecker()
const printer = ts.createPrinter({ removeComments: true })
const isOurs = (file: ts.SourceFile): boolean => !file.fileName.includes("node_modules")
const resolve = (symbol: ts.Symbol): ts.Symbol =>
  symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol

const problems = program.getSourceFiles().filter(isOurs).flatMap((file) => program.getSemanticDiagnostics(file))
  .map(({ file, messageText }) => `${file?.fileName}: ${ts.flattenDiagnosticMessageText(messageText, " ")}`)
const lines = Object.keys(exports).map((name) => `// import effect-resilience${name.slice(1)}`)
const shown = new Set<ts.Symbol>()
/** Types that are not exported, but that an export's signature depends on. */
const reached = new Set<ts.Symbol>()

const reach = (node: ts.Node): void => {
  const found = ts.isIdentifier(node) ? checker.getSymbolAtLocation(node) : undefined
  const symbol = found && resolve(found)
  const holder = symbol?.declarations?.[0]
  const statement = holder && ts.isVariableDeclaration(holder) ? holder.parent.parent : holder
  if (statement?.parent && ts.isSourceFile(statement.parent) && isOurs(statement.parent)) reached.add(symbol!)
  ts.forEachChild(node, reach)
}

const show = (title: string, symbol: ts.Symbol): void => {
  shown.add(symbol)
  lines.push(`// ${title}`)
  for (const declaration of symbol.declarations ?? []) {
    lines.push(printer.printNode(ts.EmitHint.Unspecified, declaration, declaration.getSourceFile()))
    reach(declaration)
  }
}

/** `loaded` is the module as JavaScript sees it, where `@internal` hides nothing. */
const walk = (path: string, module: ts.Symbol, loaded: Record<string, any>): void => {
  const members = checker.getExportsOfModule(module).toSorted((a, b) => a.name < b.name ? -1 : 1)
  for (const name of Object.keys(loaded)) {
    if (!members.some((member) => member.name === name)) problems.push(`${path} ${name} is exported and not declared`)
  }
  for (const member of members) {
    const [title, symbol] = [`${path} ${member.name}`, resolve(member)]
    if (symbol.declarations?.some(ts.isSourceFile)) walk(title, symbol, loaded[member.name])
    else {
      if (symbol.getDocumentationComment(checker).length === 0) problems.push(`${title} has no JSDoc`)
      const tags = symbol.getJsDocTags(checker).map(({ name }) => name)
      for (const tag of ["since", "category"]) if (!tags.includes(tag)) problems.push(`${title} has no @${tag}`)
      show(title, symbol)
    }
  }
}

for (const [name, file] of entries) {
  const loaded = await import(pathToFileURL(file.replace(/\.d\.ts$/, ".js")).href)
  walk(name, checker.getSymbolAtLocation(program.getSourceFile(file)!)!, loaded)
}
for (const symbol of reached) if (!shown.has(symbol)) show(`not exported: ${symbol.name}`, symbol)

const api = `${lines.join("\n")}\n`
if (process.argv.includes("--update")) writeFileSync("api.txt", api)
else if (api !== readFileSync("api.txt", "utf8")) {
  problems.push("The API differs from api.txt. Run `npm run api -- --update`, and see that the diff only adds.")
}
console.log([...problems, `${shown.size} declarations, ${problems.length} problems`].join("\n"))
if (problems.length > 0) process.exitCode = 1
