/** What a newcomer does with a package: installs it in an empty project, runs its README's program, and compiles. */
import assert from "node:assert/strict"
import { execFile } from "node:child_process"
import { once } from "node:events"
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"
import { tmpdir } from "node:os"
import { dirname, join } from "node:path"
import { promisify } from "node:util"

const scratch = mkdtempSync(join(tmpdir(), "packaging-"))
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }))

export const run = async (
  cwd: string,
  [command, ...args]: ReadonlyArray<string>,
  env?: NodeJS.ProcessEnv
): Promise<string> => (await promisify(execFile)(command!, args, { cwd, env: { ...process.env, ...env } })).stdout

/** Runs a command that packs, and lints its tarball. */
export const pack = async (command: ReadonlyArray<string>): Promise<string> => {
  const destination = mkdtempSync(join(scratch, "packed-"))
  await run(".", [...command, "--pack-destination", destination])
  const tarball = join(destination, readdirSync(destination)[0]!)
  console.log(await run(".", ["npx", "publint", "run", tarball, "--strict"]))
  await run(".", ["npx", "attw", tarball, "--profile", "esm-only"])
  return tarball
}

/** Returns the folder of a new project that has these packages. */
export const install = async (name: string, packages: ReadonlyArray<string>): Promise<string> => {
  const project = join(scratch, name)
  mkdirSync(project)
  writeFileSync(join(project, "package.json"), JSON.stringify({ name, type: "module" }))
  await run(project, ["npm", "install", "--no-audit", "--no-fund", "--prefer-offline", ...packages])
  return project
}

/** Runs the first program of an installed package's README, while Anthropic is down and Groq answers. */
export const runsFirstProgram = async (project: string, packageName: string): Promise<void> => {
  const providers = createServer((request, response) => {
    const up = request.url!.endsWith("/chat/completions")
    const choices = [{ message: { role: "assistant", content: "Hello" }, finish_reason: "stop" }]
    response.writeHead(up ? 200 : 503, { "content-type": "application/json" })
    response.end(JSON.stringify(up ? { choices } : {}))
  }).listen(0, "127.0.0.1").unref()
  await once(providers, "listening")
  const url = `http://127.0.0.1:${(providers.address() as AddressInfo).port}`

  const readme = readFileSync(join(project, "node_modules", packageName, "README.md"), "utf8")
  writeFileSync(join(project, "first.js"), /^```ts\n(.*?)^```/ms.exec(readme)![1]!)
  const env = { ANTHROPIC_API_KEY: "a", GROQ_API_KEY: "g", ANTHROPIC_BASE_URL: url, GROQ_BASE_URL: url }
  assert.match(await run(project, ["node", "first.js"], env), /^Hello groq true$/m)
}

/**
 * With `declaration` on, a user's compiler must be able to name every type that it infers from one module alone. This
 * compiles the project's `uses` folder into `out`, with such a file for each module of these entries.
 */
export const emitsDeclarations = async (
  project: string,
  packageName: string,
  entries: ReadonlyArray<string>
): Promise<void> => {
  mkdirSync(join(project, "uses"), { recursive: true })
  for (const entry of entries) {
    const path = entry === "index" ? packageName : `${packageName}/${entry}`
    for (const [, name] of readFileSync(`src/${entry}.ts`, "utf8").matchAll(/export \* as (\w+)/g)) {
      const use = `import { ${name} } from "${path}"\nexport const all = { ...${name} }\n`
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

/** Every link of an installed package's README and manual leads to a file of that package. */
export const linksWork = (project: string, packageName: string): void => {
  const root = join(project, "node_modules", packageName)
  const pages = readdirSync(join(root, "docs")).filter((file) => file.endsWith(".md")).map((file) => `docs/${file}`)
  for (const page of ["README.md", ...pages]) {
    for (const [, link] of readFileSync(join(root, page), "utf8").matchAll(/\]\((?!https?:|#)([\w./-]+)[#)]/g)) {
      assert(existsSync(join(root, dirname(page), link!)), `${page} links to ${link}, which is not in the tarball`)
    }
  }
}

/** Saves each program of the installed tutorial, runs its command, and looks for the output that it promises. */
export const followsTutorial = async (
  project: string,
  packageName: string,
  respell: (code: string) => string = (code) => code
): Promise<void> => {
  const tutorial = readFileSync(join(project, "node_modules", packageName, "docs", "tutorial.md"), "utf8")
  const steps = [...tutorial.matchAll(/^```ts\n(\/\/ (\S+)\n.*?)^```.*?^```sh\n(.*?)^```.*?^```text\n(.*?)^```/gms)]
  assert.equal(steps.length, tutorial.match(/^## \d/gm)!.length)
  for (const [, code, file, command, promised] of steps) {
    writeFileSync(join(project, file!), respell(code!))
    const printed = await run(project, ["sh", "-c", command!])
    assert(printed.includes(promised!), `${file} printed:\n${printed}`)
  }
  console.log(`On ${packageName}: the tutorial's ${steps.length} programs print what it says`)
}
