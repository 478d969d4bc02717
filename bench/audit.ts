/** An audit against a parse of the same files, and against an audit of a quarter as much: `AUDIT_PATH=../service npm run bench -- audit`. Default: `src`. */
import { Effect } from "effect"
import { Audit } from "effect-resilience/audit"
import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { interleave, table, target, timed } from "./support/measure.js"

const cwd = process.env.AUDIT_PATH ?? "src"
const source = (name: string) => import(new URL(`../dist/audit/source/${name}.js`, import.meta.url).href)
const { listProject }: typeof import("../src/audit/source/files.js") = await source("files")
const { load }: typeof import("../src/audit/source/load.js") = await source("load")

const millis = await interleave(3, {
  parse: () => timed(() => load(listProject(["."], cwd))),
  audit: () => timed(() => Effect.runPromise(Audit.run(["."], { cwd })))
})
table("An audit", ["Work", "ms"], [["Parsing into the audit's tree", millis.parse], ["The whole audit", millis.audit]])
target("the audit's time over the parse's", millis.audit / millis.parse, "<=", 10)

/** A service whose every route goes through one shared wrapper, and makes a call of its own in a retry loop. */
const service = (routes: number): string => {
  const folder = mkdtempSync(join(tmpdir(), "audit-"))
  writeFileSync(join(folder, "http.js"), "export const get = (url, init) => fetch(url, init)")
  for (let route = 0; route < routes; route++) {
    writeFileSync(
      join(folder, `route${route}.js`),
      `import { get } from "./http.js"
      app.get("/${route}", async () => {
        const { id } = await (await get("/a/${route}")).json()
        for (let n = 0; n < 3; n++) try { return await fetch("/b/" + id) } catch (error) { log(error) }
      })`
    )
  }
  return folder
}

const [small, large] = [service(400), service(1600)]
const growth = await interleave(3, {
  small: () => timed(() => Effect.runPromise(Audit.run(["."], { cwd: small }))),
  large: () => timed(() => Effect.runPromise(Audit.run(["."], { cwd: large })))
})
for (const folder of [small, large]) rmSync(folder, { recursive: true })
table("Growth", ["Routes", "ms"], [["400", growth.small], ["1,600", growth.large]])
target("the time for four times the source", growth.large / growth.small, "<=", 6)
