/** Uses the package as a newcomer would: from a tarball and from a git URL (of HEAD), in empty projects. */
import { build } from "esbuild"
import assert from "node:assert/strict"
import { execFile } from "node:child_process"
import { once } from "node:events"
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { pathToFileURL } from "node:url"
import { promisify } from "node:util"

const scratch = mkdtempSync(join(tmpdir(), "packaging-"))
const run = async (cwd: string, [command, ...args]: ReadonlyArray<string>, env?: NodeJS.ProcessEnv): Promise<string> =>
  (await promisify(execFile)(command!, args, { cwd, env: { ...process.env, ...env } })).stdout

/** Anthropic is down, and Groq answers. */
const providers = createServer((request, response) => {
  const up = request.url!.endsWith("/chat/completions")
  const choices = [{ message: { role: "assistant", content: "Hello" }, finish_reason: "stop" }]
  response.writeHead(up ? 200 : 503, { "content-type": "application/json" }).end(JSON.stringify(up ? { choices } : {}))
}).listen(0, "127.0.0.1")
await once(providers, "listening")
const url = `http://127.0.0.1:${(providers.address() as AddressInfo).port}`

const use = async (name: string, source: string): Promise<string> => {
  const project = join(scratch, name)
  mkdirSync(project)
  writeFileSync(join(project, "package.json"), JSON.stringify({ name, type: "module" }))
  await run(project, ["npm", "install", "--no-audit", "--no-fund", "--prefer-offline", source])
  for (const peer of ["redis", "@effect/sql-pg", "@effect/ai"]) {
    assert(!existsSync(join(project, "node_modules", peer)), `The optional peer ${peer} was installed`)
  }

  writeFileSync(join(project, "first.js"), /^```ts\n(.*?)^```/ms.exec(readFileSync("README.md", "utf8"))![1]!)
  const env = { ANTHROPIC_API_KEY: "a", GROQ_API_KEY: "g", ANTHROPIC_BASE_URL: url, GROQ_BASE_URL: url }
  assert.match(await run(project, ["node", "first.js"], env), /^Hello groq true$/m)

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

/** With `declaration` on, a user's compiler must be able to name every type that it infers from one module alone. */
const emitsDeclarations = async (project: string): Promise<void> => {
  mkdirSync(join(project, "uses"))
  for (const [entry, file] of [["", "index"], ["/node", "node"], ["/testing", "testing"], ["/audit", "audit"]]) {
    for (const [, name] of readFileSync(`src/${file}.ts`, "utf8").matchAll(/export \* as (\w+)/g)) {
      const use = `import { ${name} } from "effect-resilience${entry}"\nexport const all = { ...${name} }\n`
      writeFileSync(join(project, "uses", `${name}.ts`), use)
    }
  }
  const compilerOptions = {
    strict: true,
    module: "nodenext",
    declaration: true,
    skipLibCheck: true,
    rootDir: "uses",
    outDir: "out"
  }
  writeFileSync(join(project, "tsconfig.json"), JSON.stringify({ compilerOptions, include: ["uses"] }))
  await run(".", ["node", "node_modules/typescript/bin/tsc", "-p", project])
}

try {
  const tarball = join(
    scratch,
    (await run(".", ["npm", "pack", "--pack-destination", scratch])).trim().split("\n").at(-1)!
  )
  console.log(await run(".", ["npx", "publint", "run", tarball, "--strict"]))
  await run(".", ["npx", "attw", tarball, "--profile", "esm-only"])

  const project = await use("tarball", tarball)
  const whole = await bundled(project, `export * from "effect-resilience"`)
  const part = await bundled(project, `export { Breaker } from "effect-resilience"`)
  console.log(`For a browser, Effect included: ${whole} KB for everything, ${part} KB for Breaker`)
  assert(part < whole * 0.75, "The root entry does not tree-shake")

  await emitsDeclarations(project)

  const loaded = await loadedByHelp(project)
  assert.match(loaded, /@effect\/cli/)
  assert.equal(/node_modules\/(?:@babel|@ast-grep|pg|redis|@effect\/sql-pg)\/.*/.exec(loaded)?.[0], undefined)

  await use("git", `git+${pathToFileURL(process.cwd())}`)
} finally {
  providers.close()
  rmSync(scratch, { recursive: true, force: true })
}
