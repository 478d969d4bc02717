import { describe, expect, it } from "@effect/vitest"
import { Effect, Schema } from "effect"
import { DeadLetters, Run } from "effect-resilience"
import { FileStore } from "effect-resilience/node"
import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { temporaryDirectory } from "../../store/support.js"
import { node, program } from "../../support/processes.js"
import { eventually } from "../../support/sockets.js"
import { quiet } from "../../support/time.js"
import { reason, statusOf } from "../support.js"

const orders = program("orders.ts")

const onDisk = (body) => () =>
  Effect.flatMap(temporaryDirectory, (directory) => {
    const [store, log] = [join(directory, "store"), join(directory, "log")]
    writeFileSync(log, "")
    const lines = (pattern) => readFileSync(log, "utf8").split("\n").filter((line) => pattern.test(line))
    const logged = (pattern, count) => eventually(Effect.sync(() => lines(pattern).length >= count))
    const start = (job) => node(orders, store, job, log)
    return quiet(Effect.provide(Effect.gen(() => body({ lines, log, logged, start })), FileStore.layer(store)))
  })

describe("a real process", () => {
  it.scopedLive(
    "that gets SIGTERM with 20 runs in flight hands them all to a worker",
    onDisk(function*({ lines, logged, start }) {
      const [taker] = [yield* start("take"), yield* start("work")]
      yield* logged(/^began/, 20)
      yield* taker.kill("SIGTERM")
      yield* eventually(Effect.map(Run.list, (runs) => runs.every(({ status }) => status === "Finished")))
      expect([lines(/^paid/).length, lines(/^shipped/).length, lines(/by work$/).length, yield* DeadLetters.list()])
        .toEqual([20, 20, 20, []])
    })
  )

  const blocked = function*({ logged, start }) {
    const process = yield* start("block")
    yield* logged(/^blocked/, 1)
    yield* eventually(Effect.map(statusOf("blocked"), (status) => status === "Abandoned"))
    return process
  }

  it.scopedLive(
    "that is blocked past its lease keeps its step's result for the review",
    onDisk(function*(tools) {
      const process = yield* blocked(tools)
      const again = Run.execute(
        "blocked",
        Run.step("pay", Schema.String, Effect.succeed("twice"), { repeatable: false })
      )
      expect(yield* reason(again)).toBe("NeedsReview")
      writeFileSync(`${tools.log}.go`, "")
      yield* process.exit
      expect((yield* Run.get("blocked")).value.lateResults).toMatchObject([{ step: "pay", result: "receipt" }])
    })
  )

  it.scopedLive(
    "that is blocked past its lease finishes if nobody took its run",
    onDisk(function*(tools) {
      const process = yield* blocked(tools)
      writeFileSync(`${tools.log}.go`, "")
      expect([yield* process.exit, yield* statusOf("blocked")]).toEqual([0, "Finished"])
    })
  )
})
