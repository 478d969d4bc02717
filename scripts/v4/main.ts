/** Generates the Effect 4 tree, and then checks, tests, measures or packs it. Further arguments go to the last step. */
import { spawnSync } from "node:child_process"
import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { resolve } from "node:path"
import { parseArgs } from "node:util"
import { generate, generated } from "./generate.js"

const run = (cwd: string, command: string, ...args: ReadonlyArray<string>): void => {
  const { error, status } = spawnSync(command, args, { cwd, stdio: "inherit" })
  if (error !== undefined) throw error
  if (status !== 0) process.exit(status ?? 1)
}

const tsc = (...args: ReadonlyArray<string>): void =>
  run(".", process.execPath, "node_modules/typescript-native/bin/tsc", "-p", "v4/tsconfig.json", ...args)

const build = (): void => {
  rmSync(`${generated}/dist`, { recursive: true, force: true })
  tsc("--noEmit", "false")
}

const pack = (args: Array<string>): void => {
  const { values } = parseArgs({ args, options: { "pack-destination": { type: "string", default: "." } } })
  const destination = resolve(process.env.INIT_CWD ?? ".", values["pack-destination"])
  mkdirSync(destination, { recursive: true })
  build()
  // The manual and its examples go in as they are, so that their links work.
  for (const path of ["docs", "examples", "LICENSE"]) {
    rmSync(`${generated}/${path}`, { recursive: true, force: true })
    cpSync(path, `${generated}/${path}`, { recursive: true })
  }
  writeFileSync(`${generated}/README.md`, readFileSync("v4/README.md", "utf8").replaceAll("](../", "]("))
  run(generated, "npm", "pack", "--loglevel", "warn", "--pack-destination", destination)
}

const commands: Readonly<Record<string, (args: Array<string>) => void>> = {
  check: (args) => tsc(...args),
  test: (args) => run("v4", process.execPath, "node_modules/vitest/vitest.mjs", "run", ...args),
  bench: () => {
    build()
    run(".", "npx", "tsx", "--tsconfig", "tsconfig.dist.json", `${generated}/bench/overhead.ts`, "--effect-4")
  },
  pack
}

const [name = "", ...args] = process.argv.slice(2)
const command = commands[name]
if (command === undefined) throw new RangeError(`Give one of ${Object.keys(commands).join(", ")}`)

process.on("exit", (status) => {
  if (status !== 0) {
    console.error(`${generated} is made from the source. See "Write for both majors" in docs/effect-4.md.`)
  }
})

const read = (file: string) => existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : {}
const tools = Object.entries(read("v4/package.json").devDependencies)
if (tools.some(([tool, version]) => read(`v4/node_modules/${tool}/package.json`).version !== version)) {
  run("v4", "npm", "ci", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel", "error")
}

// A test that cannot be translated does not keep the package from being built.
const problems = (await generate()).filter((problem) =>
  name === "check" || name === "test" || problem.startsWith("src/")
)
if (problems.length > 0) {
  console.error(problems.join("\n"))
  process.exitCode = 1
}
if (problems.length === 0 || name !== "pack") command(args)
