/** Answers under load, on default options, in virtual time. Ours plays every variant, and is judged by its worst. */
import { crowds, type Figure, ours, sharedProvider, type Variant } from "./support/crowds.js"
import { median, table, target } from "./support/measure.js"
import { peers } from "./support/peersInVirtualTime.js"

const variants: ReadonlyArray<Variant> = [0.5, 1, 2].flatMap((pace, row) =>
  [0, 20, 80].map((refusalMillis, column) => ({ pace, refusalMillis, seed: 1 + 4 * row + column }))
)
const usual = variants[4]!

const rows: Array<Array<string | number>> = []
const worsts: Array<readonly [string, Figure]> = []
for (const [name, { forPeers, play }] of Object.entries(crowds)) {
  const runs: Array<ReadonlyArray<Figure>> = []
  for (const variant of variants) runs.push(await play(ours, variant))
  const theirs: Array<ReadonlyArray<Figure>> = []
  for (const peer of Object.values(peers)) {
    theirs.push(forPeers && !process.argv.includes("--alone") ? await play(peer, usual) : [])
  }
  for (const [index, figure] of runs[0]!.entries()) {
    const values = runs.map((figures) => figures[index]!.value)
    const worst = figure.target?.[0] === ">=" ? Math.min(...values) : Math.max(...values)
    const others = theirs.map((figures) => figures[index]?.value ?? "")
    rows.push([index === 0 ? name : "", figure.name, values[4]!, worst, ...others])
    worsts.push([name, { ...figure, value: worst }])
  }
}
table("Under load", ["Scenario", "Figure", "Ours", "Our worst of 9", ...Object.keys(peers)], rows)
for (const [name, figure] of worsts) {
  if (figure.target) target(`${name}: ${figure.name}`, figure.value, ...figure.target)
}

const shared: Array<Array<string | number>> = []
for (const status of [429, 503]) {
  for (const processes of [2, 5]) {
    const shares: Array<number> = []
    for (const variant of variants) shares.push(await sharedProvider(status, processes, variant))
    shared.push([status, processes, median(shares), Math.min(...shares)])
  }
}
table("Processes that share one full provider: the share answered", ["Refusal", "Processes", "Median", "Worst"], shared)
