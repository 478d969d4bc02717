/** An audit against a parse of the same files: `AUDIT_PATH=../service npm run bench -- audit`. Default: `src`. */
import { Effect } from "effect"
import { Audit } from "effect-resilience/audit"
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
