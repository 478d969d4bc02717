/** Uses the package as a newcomer would: from a tarball and from a git URL (of HEAD), in empty projects. */
import { build } from "esbuild"
import assert from "node:assert/strict"
import { existsSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { pathToFileURL } from "node:url"
import { emitsDeclarations, install, pack, run, runsFirstProgram } from "./newcomer.js"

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

await use("git", `git+${pathToFileURL(process.cwd())}`)
