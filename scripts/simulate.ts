/** A long search of the toolkit itself: `npm run simulate -- [runs] [seed] [scenario ...]`. The scenarios share the runs. */
import { Effect, Option } from "effect"
import { Simulation } from "effect-resilience/testing"
import { scenarios } from "./scenarios.js"

const [runs = 100_000, seed = 1] = process.argv.slice(2, 4).map(Number)
const names = process.argv.slice(4)
const unknown = names.find((name) => !Object.hasOwn(scenarios, name))
if (unknown !== undefined) {
  throw new RangeError(`There is no scenario ${unknown}. Choose from ${Object.keys(scenarios).join(", ")}.`)
}
const all = Object.entries(scenarios).filter(([name]) => names.length === 0 || names.includes(name))

for (const [name, { cost = 1, scenario, ...options }] of all) {
  const started = performance.now()
  const report = await Effect.runPromise(
    Simulation.search(scenario, { ...options, seed, runs: Math.ceil(runs / all.length / cost) })
  )
  console.log(`\n${name}, in ${Math.round((performance.now() - started) / 1000)} s\n${Simulation.format(report)}`)
  if (Option.isSome(report.counterexample)) process.exitCode = 1
}
