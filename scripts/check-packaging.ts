/** Uses the package as a newcomer would: from a tarball and from a git URL (of HEAD), in empty projects. */
import { build } from "esbuild"
import assert from "node:assert/strict"
import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { pathToFileURL } from "node:url"
import { emitsDeclarations, followsTutorial, install, linksWork, pack, run, runsFirstProgram } from "./newcomer.js"

const use = async (name: string, source: string): Promise<string> => {
  const project = await install(name, [source])
  for (const peer of ["redis", "@effect/sql-pg", "@effect/ai"]) {
    assert(!existsSync(join(project, "node_modules", peer)), `The optional peer ${peer} was installed`)
  }

  await runsFirstProgram(project, "effect-resilience")

  writeFileSync(join(project, "weak.py"), "import requests\nrequests.get('https://example.test')\n")
  assert.match(await run(project, ["npx", "--no", "effect-resilience", "audit", "."]), /no-timeout/)
  console.log(`From ${name}: the README's program and the audit run`)
  return project
}

const bundled = async (project: string, contents: string): Promise<number> => {
  const { outputFiles } = await build({
    stdin: { contents, resolveDir: project },
    bundle: true,
    minify: true,
    platform: "browser",
    format: "esm",
    write: false
  })
  return Math.round(outputFiles[0]!.contents.length / 1000)
}

const loadedByHelp = async (project: string): Promise<string> => {
  const log = join(project, "loaded.txt")
  const hook = `import { appendFileSync } from "node:fs"
    export const load = (url, context, next) => (appendFileSync(${
      JSON.stringify(log)
    }, url + "\\n"), next(url, context))`
  writeFileSync(join(project, "hook.mjs"), hook)
  writeFileSync(
    join(project, "register.mjs"),
    `import { register } from "node:module"\nregister("./hook.mjs", import.meta.url)`
  )
  await run(project, ["node", "--import", "./register.mjs", "node_modules/.bin/effect-resilience", "--help"])
  return readFileSync(log, "utf8")
}

/** The examples of a release are programs written against it, so they must compile and run as they are. */
const runsExamplesOf = async (release: string, tarball: string): Promise<void> => {
  const { devDependencies } = JSON.parse(readFileSync("package.json", "utf8"))
  const tools = Object.entries(devDependencies)
    .filter(([name]) => /^(?:effect|tsx|openai|@types\/node|@effect\/opentelemetry|@opentelemetry\/.*)$/.test(name))
  const project = await install(`examples-${release}`, [tarball, ...tools.map((tool) => tool.join("@"))])
  cpSync(`test/fixtures/examples-${release}`, join(project, "examples"), { recursive: true })
  const { paths: _, plugins: __, ...compilerOptions } =
    JSON.parse(readFileSync("tsconfig.json", "utf8")).compilerOptions
  writeFileSync(join(project, "tsconfig.json"), JSON.stringify({ compilerOptions, include: ["examples"] }))
  await run(".", ["node", "node_modules/typescript-native/bin/tsc", "-p", project])
  const examples = readdirSync(join(project, "examples"))
  for (const example of examples) {
    const command = ["node", "--import", "tsx", `examples/${example}`]
    const probe = ["npx", "--no", "--", "effect-resilience", "probe", "--env", "OPENAI_BASE_URL", "--"]
    if (example === "probed.ts") await run(project, [...probe, ...command], { OPENAI_API_KEY: "k" })
    else await run(project, command)
  }
  console.log(`The ${examples.length} examples of ${release} compile and run`)
}

const tarball = await pack(["npm", "pack"])
assert.equal(/.*(?:\.v4\.|standIns).*/.exec(await run(".", ["tar", "-tf", tarball]))?.[0], undefined)

const project = await use("tarball", tarball)
const whole = await bundled(project, `export * from "effect-resilience"`)
const part = await bundled(project, `export { Breaker } from "effect-resilience"`)
console.log(`For a browser, Effect included: ${whole} KB for everything, ${part} KB for Breaker`)
assert(part < whole * 0.75, "The root entry does not tree-shake")

await emitsDeclarations(project, "effect-resilience", ["index", "node", "testing", "audit"])

const loaded = await loadedByHelp(project)
assert.match(loaded, /@effect\/cli/)
assert.equal(/node_modules\/(?:@babel|@ast-grep|pg|redis|@effect\/sql-pg)\/.*/.exec(loaded)?.[0], undefined)

linksWork(project, "effect-resilience")
await followsTutorial(
  await install("tutorial", [tarball, "effect@3", "@effect/platform@0.97", "tsx@4"]),
  "effect-resilience"
)
await runsExamplesOf("0.1.0", tarball)

await use("git", `git+${pathToFileURL(process.cwd())}`)
