/** All that is known of a project's calls. The rules judge this. */
import { Catalog } from "../libraries/Catalog.js"
import type { Library } from "../libraries/Library.js"
import type { Loaded } from "../source/load.js"
import { enclosing, type Node } from "../syntax/tree.js"
import { CallGraph } from "./CallGraph.js"
import { type Code, discover, isGuarded, type Site, throwsOnStatus } from "./calls.js"
import { networkErrors, propagate, type Propagation, statusError } from "./catching.js"
import type { Deadline } from "./Deadline.js"
import { deadlineOn, weakest } from "./deadlines.js"
import { Evaluator } from "./Evaluator.js"
import { flowOf } from "./flow.js"
import { type Owner, ownersOf } from "./journeys.js"
import { type Machine, machineOf } from "./machine.js"
import { Program } from "./Program.js"
import { type Body, bodyUse } from "./responses.js"
import { retriesOn } from "./retries.js"
import type { Retry } from "./Retry.js"
import { dropsStreamErrors, type StatusHandling, statusHandling } from "./statuses.js"

export interface Facts {
  readonly site: Site
  readonly guarded: boolean
  /** The weakest of `deadlines`. */
  readonly timeout: Deadline
  /** The deadline on each of the site's paths. */
  readonly deadlines: ReadonlyArray<Deadline>
  /** The layers of retries on each path. */
  readonly retries: ReadonlyArray<ReadonlyArray<Retry>>
  /** Where a refused connection ends up on each path. Empty if the library does not throw one. */
  readonly connection: ReadonlyArray<Propagation>
  /** What becomes of a 500, and of the errors of the 400s. */
  readonly serverError: ReadonlyArray<StatusHandling>
  readonly clientError: ReadonlyArray<StatusHandling>
  /** The part of `clientError` that is about a 404. */
  readonly notFound: ReadonlyArray<StatusHandling>
  readonly dropsStreamErrors: boolean
  readonly body: Body
  readonly owners: ReadonlyArray<Owner>
}

export interface Project extends Code {
  readonly calls: ReadonlyArray<Facts>
  readonly machine: Machine
  /** The calls that go out from inside a function or from a call, at any depth. */
  readonly callsUnder: (self: Node) => ReadonlyArray<Facts>
}

const byToolkit: Deadline = { seconds: null, source: "toolkit", covers: -1 }

/** Whether a call's failures come as values: in its result, or to a callback in Node's style. */
const returnsFailures = ({ call, library }: Site): boolean =>
  library.neverRejects === true || library.stack === "open-autonomy" ||
  (library.language === "javascript" && call.args.at(-1)?.kind === "Function")

const factsOf = (code: Code, site: Site): Facts => {
  const guarded = isGuarded(code, site)
  const flow = flowOf(code, site.call)
  const body = bodyUse(code, site, flow)
  const deadlines = site.paths.map((path) => guarded ? byToolkit : deadlineOn(code, site, path, body.reads))
  const throws = throwsOnStatus(code, site)
  const handlingOf = (status: number): Array<StatusHandling> =>
    !throws
      ? statusHandling(code, site, flow, status)
      : [
        returnsFailures(site)
          ? { kind: "unknown", at: site.call }
          : { kind: "thrown", at: site.call, thrown: statusError(site, status) }
      ]
  const notFound = handlingOf(404)
  return {
    site,
    guarded,
    deadlines,
    timeout: weakest(deadlines),
    retries: site.paths.map((path) => retriesOn(code, site, path)),
    connection: returnsFailures(site)
      ? []
      : site.paths.map((path) => propagate(code, site.call, path, networkErrors(site)[0])),
    serverError: handlingOf(500),
    clientError: [...handlingOf(403), ...notFound, ...handlingOf(429)],
    notFound,
    dropsStreamErrors: dropsStreamErrors(site, flow),
    body,
    owners: ownersOf(code, site)
  }
}

export const analyse = ({ modules, resolver, settings }: Loaded, declared: ReadonlyArray<Library>): Project => {
  const program = new Program(modules, resolver)
  const values = new Evaluator(program)
  const code: Code = { program, values, graph: new CallGraph(program, values), catalog: new Catalog(declared) }
  const calls = discover(code).map((site) => factsOf(code, site))
  const under = new Map<Node | undefined, Set<Facts>>()
  for (const facts of calls) {
    for (const { call } of facts.site.paths.flatMap(({ frames }) => frames)) {
      for (const key of [call, enclosing(call, "Function")]) under.set(key, (under.get(key) ?? new Set()).add(facts))
    }
  }
  // The project is the same object as `code`, so that what is computed once for one serves the other.
  return Object.assign(code, {
    calls,
    machine: machineOf(code, settings),
    callsUnder: (self: Node) => [...under.get(self) ?? []]
  })
}
