/** One program is built on each major of Effect. One process begins some work, and a process of the other ends it. */
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { execFileSync } from "node:child_process"
import { temporaryDirectory } from "../store/support.js"
import { repository } from "../support/major.js"
import { program } from "../support/processes.js"
import { savedValues } from "../support/savedValues.js"

const builds = { 3: program("records.ts", [], repository), 4: program("records.ts") }

/** The schemas that each major writes in its own way. docs/effect-4.md names them. */
const unreadable = ["Duration", "Uint8Array", "Either", "failed Exit"]

it.live.each([[3, 4], [4, 3]].map(([from, to]) => ({ from, to })))(
  "work that was begun on Effect $from is finished on Effect $to",
  ({ from, to }) =>
    Effect.gen(function*() {
      const directory = yield* temporaryDirectory
      const run = (major, job) => execFileSync(process.execPath, [builds[major], directory, job], { encoding: "utf8" })
      run(from, "begin")
      expect(JSON.parse(run(to, "finish"))).toEqual({
        values: Object.fromEntries(
          Object.keys(savedValues).map((name) => [name, unreadable.includes(name) ? "BadResult" : "same"])
        ),
        letters: [["trip", "Parked"]],
        trip: [5, 2, "RateLimited", 7, "receipt"],
        refund: [["user", "assistant", "tool", "assistant"], 7, true],
        tokensLeft: 100_000 - 30,
        calls: [1],
        ran: ["mail"]
      })
    })
)
