import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Run } from "effect-resilience"
import { FileStore } from "effect-resilience/node"
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { temporaryDirectory } from "../store/support.js"
import { node, program } from "../support/processes.js"
import { postgres, redis, withPostgres, withRedis } from "../support/servers.js"
import { eventually } from "../support/sockets.js"

const agent = program("agent.ts")

const setUp = (url) =>
  Effect.map(temporaryDirectory, (directory) => {
    const [store, log] = [url ?? join(directory, "store"), join(directory, "log")]
    const start = (job, fatal = "") => node(agent, store, job, log, fatal)
    return {
      store,
      start,
      /** Runs a process to its end. */
      run: (job, fatal) => Effect.tap(start(job, fatal), ({ exit }) => exit),
      facts: (kind) =>
        readFileSync(log, "utf8").split("\n").map((line) => line.split(" ")).filter(([first]) => first === kind)
    }
  })

const repeated = (facts) => facts.map(([, n]) => Number(n)).filter((n, index, all) => all.indexOf(n) < index)

describe("an agent in real processes", () => {
  it.scopedLive("that is killed five times in 15 turns uses 15 keys, and repeats only what was in flight", () =>
    Effect.gen(function*() {
      const { facts, run } = yield* setUp()
      for (const fatal of ["call 2", "turn 5", "call 7", "turn 11", "call 14"]) {
        expect((yield* run("pay", fatal)).child.signalCode).toBe("SIGKILL")
      }
      const { spent, steps, text } = JSON.parse((yield* run("pay")).output)
      expect([text, steps]).toEqual(["All paid.", 16])
      const calls = facts("call")
      expect([new Set(calls.map(([, , key]) => key)).size, new Set(calls.map(String)).size]).toEqual([15, 15])
      expect([repeated(calls), repeated(facts("turn"))]).toEqual([[2, 7, 14], [5, 11]])
      // The two requests that were in flight are charged by their estimates.
      expect(spent / 1010).toBeGreaterThan(17)
      expect(spent / 1010).toBeLessThan(19)
    }))

  it.scopedLive("waits for approval with none alive, and a worker finishes it", () =>
    Effect.gen(function*() {
      const { facts, run, start, store } = yield* setUp()
      const here = Effect.provide(FileStore.layer(store))
      const answer = (invoice, decision) =>
        eventually(Effect.gen(function*() {
          const { waiting: [wait] = [] } = (yield* Run.get("r")).value
          return wait?.details.input.invoice === invoice && (yield* Run.signal("r", wait.name, decision))
        }))
      expect([(yield* run("start")).child.exitCode, facts("call").length]).toEqual([0, 3])
      yield* here(answer(3, true))
      const worker = yield* start("work")
      yield* here(answer(4, false))
      yield* eventually(Effect.sync(() => worker.output.includes("All paid.")))
      const paid = facts("call").map(([, invoice]) => Number(invoice))
      expect([paid, facts("turn").length]).toEqual([[...Array(15).keys()].filter((invoice) => invoice !== 4), 16])
    }))
})

for (const [name, suite, launch] of [
  ["files", describe, Effect.succeed({})],
  ["PostgreSQL", withPostgres, postgres],
  ["Redis", withRedis, redis]
]) {
  suite(`an allowance in ${name}`, () => {
    it.scopedLive("lets 10 of 100 calls through, from four processes and across restarts", () =>
      Effect.gen(function*() {
        const server = yield* launch
        const { facts, run, start } = yield* setUp(server.url)
        const crowd = yield* Effect.replicateEffect(start("crowd"), 4)
        yield* eventually(Effect.sync(() => crowd.every(({ output }) => output.includes("ready"))))
        for (const { child } of crowd) child.kill("SIGUSR2")
        expect(yield* Effect.forEach(crowd, ({ exit }) => exit)).toEqual([0, 0, 0, 0])
        expect([facts("turn").length, facts("SpendLimit").length]).toEqual([10, 90])
        if (server.url !== undefined) yield* Effect.zipRight(server.stop, server.start)
        expect((yield* run("ask")).output).toContain("of which 10100 tokens are spent")
      }))
  })
}
