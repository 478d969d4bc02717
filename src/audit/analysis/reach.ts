/** How a place is reached: from a route, from a worker, or only from a script that somebody runs by hand. */
import type { Reach } from "../Report.js"
import { ancestors, memoize, moduleOf, type Node, type Of, wordsOf } from "../syntax/tree.js"
import type { CallPath } from "./CallGraph.js"
import type { Code } from "./calls.js"
import { isBrowserCode } from "./catching.js"

const byUrgency: ReadonlyArray<Reach> = ["route", "worker", "unknown", "script"]

export const compareReach = (a: Reach, b: Reach): number => byUrgency.indexOf(a) - byUrgency.indexOf(b)

const developerFolder =
  /(?:^|\/)(?:scripts?|examples?|samples?|demos?|docs?|dev|devtools|bench(?:marks?)?|migrations|seeds?|hack|\.github|management\/commands)\/|^tools\//

const importedModules = memoize(({ program }: Code): Set<string> =>
  new Set(program.all("Import").flatMap((self) => program.resolver.filesOf(moduleOf(self), self)))
)

const startsServer = memoize((module: Of<"Module">): boolean =>
  /\b(?:listen|serve|serve_forever|run_forever|createServer|uvicorn|FastAPI|Flask|NestFactory|setInterval)\b/.test(
    wordsOf(module)
  )
)

/** A loop that never ends, around a call at the top of a program, is a worker's. */
const runsForever = (call: Node): boolean =>
  ancestors(call).some(([loop]) =>
    loop.kind === "Loop" && loop.over === undefined &&
    (loop.test === undefined || /^(?:true|1)$|running|stop/i.test(wordsOf(loop.test)))
  )

const reachOn = (code: Code, start: Node, { entry, frames, top, whole }: CallPath): Reach => {
  const places = [start, ...frames.map(({ call }) => call)]
  const module = moduleOf(entry?.at ?? places.at(-1)!)
  if (entry?.kind === "route") return "route"
  if (developerFolder.test(module.file)) return "script"
  if (entry !== undefined) return isBrowserCode(module) ? "unknown" : entry.kind
  if (!whole || (top !== undefined && top.name !== "main")) return "unknown"
  if (places.slice(-3).some(runsForever)) return "worker"
  const outer = ancestors(places.at(-1)!).map(([{ kind }]) => kind)
  // An Effect that is only defined at the top of a module is run from somewhere else.
  const isDefinition = top === undefined && module.language === "javascript" && outer.includes("Assign") &&
    !outer.includes("Await")
  return isDefinition || isBrowserCode(module) || startsServer(module) || importedModules(code).has(module.file)
    ? "unknown"
    : "script"
}

export interface Reached {
  readonly reach: Reach
  /** The route or the worker. */
  readonly entry: Node | undefined
}

/** The most urgent way in which a place is reached. */
export const reachOf = (
  code: Code,
  start: Node,
  paths: ReadonlyArray<CallPath> = code.graph.above(start).slice(0, 200)
): Reached =>
  paths.length === 0 ? { reach: "unknown", entry: undefined } : paths
    .map((path): Reached => ({ reach: reachOn(code, start, path), entry: path.entry?.at }))
    .reduce((best, next) => compareReach(next.reach, best.reach) < 0 ? next : best)
