/** A process that takes orders: `<store> <job> <log>`. Each line of the log is one step's effect. */
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import { Effect, Layer, Logger, LogLevel, Schema } from "effect"
import { DeadLetters, Run } from "effect-resilience"
import { appendFileSync, existsSync } from "node:fs"
import * as FileStore from "../../../src/store/FileStore.js"

const [directory, job, log] = process.argv.slice(2)
const note = (line) => Effect.sync(() => appendFileSync(log, `${line}\n`))
const signalled = new Promise((resolve) => setImmediate(() => process.once("SIGTERM", resolve)))

const order = Run.define(
  { name: "order", input: Schema.Number, ...job === "take" && { grace: "1 minute" } },
  (id) =>
    Effect.all([
      Run.step(
        "pay",
        Schema.Void,
        Effect.all([note(`began ${id}`), Effect.promise(() => signalled), note(`paid ${id}`)], { discard: true }),
        {
          repeatable: false
        }
      ),
      Run.step("ship", Schema.Void, note(`shipped ${id} by ${job}`))
    ])
)

/** Blocks the event loop until the log has a twin, and then needs one more turn of it. */
const blocking = Effect.sync(() => {
  appendFileSync(log, "blocked\n")
  while (!existsSync(`${log}.go`)) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20)
}).pipe(Effect.zipRight(Effect.sleep(5)), Effect.as("receipt"))

const jobs = {
  take: Effect.forEach(Array(20).keys(), (id) => order.execute(`order ${id}`, id), { concurrency: 20 }),
  work: Effect.provide(Effect.never, DeadLetters.layerWorker([order], { pollEvery: 200 })),
  block: Run.execute("blocked", Run.step("pay", Schema.String, blocking, { repeatable: false }), { lease: "3 seconds" })
}

NodeRuntime.runMain(
  Effect.provide(jobs[job], Layer.merge(FileStore.layer(directory), Logger.minimumLogLevel(LogLevel.Error)))
)
