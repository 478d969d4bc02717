/** Uses the Effect 4 package as a newcomer would: from its tarball, in an empty project that has only `effect@4`. */
import assert from "node:assert/strict"
import { copyFileSync, mkdirSync, readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { emitsDeclarations, followsTutorial, install, linksWork, pack, run, runsFirstProgram } from "../newcomer.js"
import { packageName } from "./manifest.js"

const project = await install("effect-4", [await pack(["npm", "run", "pack:v4", "--"]), "effect@4"])
const installed = (...path: ReadonlyArray<string>): string => join(project, "node_modules", ...path)

assert.deepEqual(readdirSync(installed()).filter((name) => !name.startsWith(".")).toSorted(), [
  "@noble",
  "@pydantic",
  "@standard-schema",
  "effect",
  packageName,
  "eventsource-parser",
  "undici"
])

linksWork(project, packageName)

// Redis is the one optional peer that an entry loads.
const entries = Object.keys(JSON.parse(readFileSync(installed(packageName, "package.json"), "utf8")).exports)
  .filter((entry) => entry !== "./package.json" && entry !== "./redis")
const imports = entries.map((entry) => `import "${packageName}${entry.slice(1)}"`).join("\n")
await run(project, ["node", "--input-type=module", "--eval", imports])

await runsFirstProgram(project, packageName)

mkdirSync(join(project, "uses"))
copyFileSync("scripts/v4/program.v4.ts", join(project, "uses", "program.ts"))
await emitsDeclarations(project, packageName, ["index", "node", "testing", "fetch", "postgres"])
assert.deepEqual(JSON.parse(await run(project, ["node", "out/program.js"])), {
  early: "waiting",
  provider: "groq",
  isPriced: true
})
console.log(`Beside effect@4 alone: ${entries.length} entries load, a chain falls back, and TestClock drives it`)

await run(project, ["npm", "install", "--no-audit", "--no-fund", "--prefer-offline", "tsx@4"])
await followsTutorial(
  project,
  packageName,
  (code) => code.replaceAll(`"effect-resilience`, `"${packageName}`).replaceAll(`"@effect/platform"`, `"effect/http"`)
)
