import { Effect } from "effect"
import { buildSync } from "esbuild"
import { spawn, spawnSync } from "node:child_process"
import { mkdirSync } from "node:fs"
import { basename } from "node:path"
import { fileURLToPath } from "node:url"
import { repository } from "./major.js"

const path = (relative) => fileURLToPath(new URL(relative, import.meta.url))

let bundles = 0

/** Bundles a program of `programs/`, so that a hundred starts take seconds. `tree` holds the `test` folder to use. */
export const program = (name, external = [], tree = "../../") => {
  const outfile = path(`../../node_modules/.cache/programs/${basename(name, ".ts")}-${process.pid}-${bundles++}.mjs`)
  mkdirSync(path("../../node_modules/.cache/programs"), { recursive: true })
  const banner = {
    js: "import { createRequire as makeRequire } from 'node:module'; const require = makeRequire(import.meta.url);"
  }
  buildSync({
    entryPoints: [path(`${tree}test/support/programs/${name}`)],
    outfile,
    bundle: true,
    platform: "node",
    format: "esm",
    minifySyntax: true,
    banner,
    external
  })
  return outfile
}

/** A child process that is killed with its scope. */
export const start = (command, args, options = {}) =>
  Effect.acquireRelease(
    Effect.sync(() => {
      const child = spawn(command, args, { stdio: ["ignore", "pipe", "pipe"], ...options })
      const handle = { child, output: "", exited: new Promise((resolve) => child.once("close", resolve)) }
      for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => handle.output += text)
      handle.exit = Effect.promise(() => handle.exited)
      handle.kill = (signal = "SIGKILL") => Effect.zipRight(Effect.sync(() => child.kill(signal)), handle.exit)
      return handle
    }),
    (handle) => handle.kill()
  )

export const node = (...args) => start(process.execPath, args)

export const cliCommand = [
  "--import",
  path(`${repository}node_modules/tsx/dist/loader.mjs`),
  path(`${repository}src/cli/bin.ts`)
]

/** Runs the command line to its end. */
export const cli = (args, options = {}) => {
  const { status, stderr, stdout } = spawnSync(process.execPath, [...cliCommand, ...args], {
    encoding: "utf8",
    maxBuffer: 1e8,
    ...options
  })
  return { status, stdout, stderr }
}
