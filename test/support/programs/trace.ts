/** Prints all that happened in a short search of each of the toolkit's scenarios: `<seed>`. */
import { Effect } from "effect"
import { Events } from "effect-resilience"
import { Check, Simulation } from "effect-resilience/testing"
import { scenarios } from "../../../scripts/scenarios.js"

const lines = []
const record = Check.make(
  "record",
  ({ events, requests, sideEffects }) =>
    void lines.push(JSON.stringify([requests, events.map(Events.describe), sideEffects]))
)

for (const { cost = 1, faults, reply, scenario } of Object.values(scenarios)) {
  await Effect.runPromise(
    Simulation.assert(scenario, {
      runs: Math.max(2, Math.round(15 / cost)),
      faults,
      reply,
      seed: Number(process.argv[2]),
      checks: [record]
    })
  )
}
console.log(lines.join("\n"))
