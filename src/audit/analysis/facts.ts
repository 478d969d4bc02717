/** All that is known of a project's calls. The rules judge this. */
import { enclosing, type Node, type Of } from "../syntax/tree.js"
import { CallGraph } from "./CallGraph.js"
import { type Code, discover, isGuarded, type Site, type Timeout, timeoutOf } from "./calls.js"
import { Evaluator } from "./Evaluator.js"
import { type Owner, ownersOf } from "./journeys.js"
import { type Machine, machineOf, type Settings } from "./machine.js"
import { Program } from "./Program.js"
import { type Handling, handlingOf } from "./responses.js"
import { retriesOn, type Retry } from "./retries.js"

export interface Facts {
  readonly site: Site
  readonly guarded: boolean
  readonly timeout: Timeout
  readonly handling: Handling
  /** The layers on each of the site's paths. */
  readonly retries: ReadonlyArray<ReadonlyArray<Retry>>
  readonly owners: ReadonlyArray<Owner>
}

export interface Project extends Code {
  readonly calls: ReadonlyArray<Facts>
  readonly machine: Machine
  readonly settings: Settings
  /** The calls that go out from inside a function or from a call, at any depth. */
  readonly callsUnder: (self: Node) => ReadonlyArray<Facts>
}

export const analyse = (modules: ReadonlyArray<Of<"Module">>, settings: Settings): Project => {
  const program = new Program(modules)
  const values = new Evaluator(program)
  const code: Code = { program, values, graph: new CallGraph(program, values) }
  const calls = discover(code).map((site): Facts => {
    const guarded = isGuarded(code, site)
    return {
      site,
      guarded,
      timeout: timeoutOf(code, site, guarded),
      handling: handlingOf(code, site),
      retries: site.paths.map((path) => retriesOn(code, site, path)),
      owners: ownersOf(code, site)
    }
  })
  const reach = new Map<Node | undefined, Set<Facts>>()
  for (const facts of calls) {
    for (const { call } of facts.site.paths.flatMap(({ frames }) => frames)) {
      for (const key of [call, enclosing(call, "Function")]) reach.set(key, (reach.get(key) ?? new Set()).add(facts))
    }
  }
  return {
    ...code,
    calls,
    settings,
    machine: machineOf(code, settings),
    callsUnder: (self) => [...reach.get(self) ?? []]
  }
}
