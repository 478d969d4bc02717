/** Makes a failing plan as small and as plain as it can be while it fails in the same way. */
import * as Effect from "effect/Effect"
import * as Fault from "../Fault.js"
import type { Plan, Planned } from "../plan.js"
import type { Trial } from "./trial.js"

const maxTrials = 2000
const longOutageMillis = 3_600_000

const placeOf = (fault: Planned): number =>
  "request" in fault ? fault.request : "operation" in fault ? fault.operation : 0

const lineOf = (fault: Planned): string =>
  fault._tag === "Http" ? fault.host : fault._tag === "Order" ? "" : "the store"

const moved = (fault: Planned, place: number): Planned =>
  "request" in fault ? { ...fault, request: place } : "operation" in fault ? { ...fault, operation: place } : fault

/** Lower is simpler: fewer faults, then fewer trimmings, then earlier ones. */
const weight = ({ faults }: Plan): number =>
  faults.reduce((sum, fault) => {
    const trimmings = fault._tag !== "Http"
      ? 0
      : [
        fault.forMillis !== undefined,
        fault.fault.delayMillis,
        JSON.stringify(fault.fault) !== JSON.stringify(Fault.status(503))
      ].filter(Boolean).length
    return sum + 1e9 + 1e5 * trimmings + placeOf(fault)
  }, 0)

function* variants(faults: ReadonlyArray<Planned>): Generator<ReadonlyArray<Planned>> {
  if (faults.length > 1) { for (const fault of faults) yield [fault] }
  for (const gone of faults) {
    const rest = faults.filter((fault) => fault !== gone)
    yield rest
    // A fault that is gone takes its retry with it, so those after it come sooner.
    yield rest.map((fault) =>
      lineOf(fault) === lineOf(gone) && placeOf(fault) > placeOf(gone) ? moved(fault, placeOf(fault) - 1) : fault
    )
  }
  for (const fault of faults) {
    const swap = (simpler: Planned) => faults.map((other) => other === fault ? simpler : other)
    const place = placeOf(fault)
    if (fault._tag === "Http") {
      const others = faults.filter((other) => lineOf(other) !== fault.host)
      if (others.length < faults.length - 1) {
        for (const each of [Fault.status(503), fault.fault]) {
          yield [...others, { ...fault, fault: each, forMillis: longOutageMillis }]
        }
      }
      const { forMillis, ...once } = fault
      const { delayMillis, ...prompt } = fault.fault
      if (forMillis !== undefined) yield swap(once)
      yield swap({ ...fault, fault: Fault.status(503) })
      if (delayMillis !== undefined) yield swap({ ...fault, fault: prompt })
    }
    for (const earlier of new Set([0, place >> 1, place - 1])) {
      if (earlier >= 0 && earlier < place) yield swap(moved(fault, earlier))
    }
  }
  // Faults may only have set the stage for one that would do as well alone, at another place.
  if (faults.length > 1) {
    for (const fault of faults) {
      for (let place = 0; place < Math.min(placeOf(fault), 64); place++) yield [moved(fault, place)]
    }
  }
}

export const shrink = (first: Trial, run: (plan: Plan) => Effect.Effect<Trial>): Effect.Effect<Trial> =>
  Effect.gen(function*() {
    const tried = new Set<string>()
    let best = first
    for (let improved = true; improved;) {
      improved = false
      for (const faults of variants(best.plan.faults)) {
        const key = JSON.stringify(faults)
        if (tried.has(key) || tried.size >= maxTrials) continue
        tried.add(key)
        const next = yield* run({ seed: best.plan.seed, faults })
        const alike = next.violation?.problem === first.violation?.problem &&
          next.violation?.check === first.violation?.check
        if (!alike || weight(next.plan) >= weight(best.plan)) continue
        best = next
        improved = true
        break
      }
    }
    return best
  })
