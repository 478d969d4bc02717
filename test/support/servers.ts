/** Real servers for the tests that need them. Without one its tests are skipped, except in CI. */
import { describe } from "@effect/vitest"
import { Effect, Scope } from "effect"
import { execFileSync } from "node:child_process"
import { chownSync, existsSync, readdirSync } from "node:fs"
import { delimiter, dirname, join } from "node:path"
import { temporaryDirectory } from "../store/support.js"
import { start } from "./processes.js"
import { eventually, freePort } from "./sockets.js"

const debian = existsSync("/usr/lib/postgresql")
  ? readdirSync("/usr/lib/postgresql").map((version) => `/usr/lib/postgresql/${version}/bin`)
  : []

export const find = (name) =>
  [...process.env.PATH.split(delimiter), ...debian].map((folder) => join(folder, name)).find(existsSync)

export const needing = (what, isThere) => (title, body) => {
  if (isThere) return describe(title, body)
  if (process.env.CI) throw new Error(`${what} is missing, and CI may skip nothing`)
  process.stderr.write(`Skipped "${title}": it needs ${what}.\n`)
  return describe.skip(title, body)
}

export const withPostgres = needing("PostgreSQL's initdb on the PATH", find("initdb"))
export const withRedis = needing("redis-server on the PATH", find("redis-server"))
export const withChromium = needing("chromium on the PATH", find("chromium"))

/** `stop` ends the server with no chance to save anything. */
const restartable = (url, launch, ready, signal) =>
  Effect.gen(function*() {
    let running
    const begin = Effect.flatMap(
      launch,
      (handle) => eventually(Effect.sync(() => (running = handle).output.includes(ready)))
    )
    const stop = Effect.suspend(() => running.kill(signal))
    const scope = yield* Effect.scope
    const again = Effect.provideService(Effect.tap(begin, () => Effect.addFinalizer(() => stop)), Scope.Scope, scope)
    yield* again
    return { url, stop, start: again }
  })

export const postgres = Effect.gen(function*() {
  const [directory, port] = [yield* temporaryDirectory, yield* freePort]
  // PostgreSQL refuses to run as root.
  const user = process.getuid() === 0 ? { uid: 65_534, gid: 65_534, cwd: directory } : {}
  if (user.uid) chownSync(directory, user.uid, user.gid)
  execFileSync(find("initdb"), [
    "-D",
    join(directory, "data"),
    "-U",
    "postgres",
    "-A",
    "trust",
    "-E",
    "UTF8",
    "--locale=C",
    "--no-sync"
  ], user)
  const args = ["-D", join(directory, "data"), "-p", String(port), "-h", "127.0.0.1", "-k", directory]
  return yield* restartable(
    `postgres://postgres@127.0.0.1:${port}/postgres`,
    start(join(dirname(find("initdb")), "postgres"), args, user),
    "ready to accept connections",
    "SIGQUIT"
  )
})

export const redis = Effect.gen(function*() {
  const [directory, port] = [yield* temporaryDirectory, yield* freePort]
  const args = [
    "--bind",
    "127.0.0.1",
    "--port",
    String(port),
    "--dir",
    directory,
    "--appendonly",
    "yes",
    "--appendfsync",
    "always"
  ]
  return yield* restartable(
    `redis://127.0.0.1:${port}`,
    start(find("redis-server"), args),
    "Ready to accept connections",
    "SIGKILL"
  )
})
