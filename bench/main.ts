/** Runs each benchmark in a process of its own: `npm run bench -- [name ...] [--chart]`. */
import { spawnSync } from "node:child_process"
import { cpus } from "node:os"
import { fileURLToPath } from "node:url"

const all = [
  "outage",
  "load",
  "brownout",
  "overhead",
  "throughput",
  "fetch",
  "memory",
  "stream",
  "recovery",
  "durable",
  "console",
  "simulation",
  "audit"
]
const words = process.argv.slice(2)
const [names, flags] = [words.filter((word) => !word.startsWith("--")), words.filter((word) => word.startsWith("--"))]
const unknown = names.find((name) => !all.includes(name))
if (unknown !== undefined) throw new RangeError(`There is no benchmark ${unknown}. Choose from ${all.join(", ")}.`)

console.log(`Node ${process.version} on ${cpus().length} cores of ${cpus()[0]?.model}`)
for (const name of names.length > 0 ? names : all) {
  const file = fileURLToPath(new URL(`${name}.ts`, import.meta.url))
  if (
    spawnSync(process.execPath, [...process.execArgv, "--expose-gc", file, ...flags], { stdio: "inherit" }).status !== 0
  ) process.exitCode = 1
}
