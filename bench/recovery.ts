/** The cost of a step against the run's length, and of taking a letter against the queue's, on a FileStore. */
import { Effect, Logger, LogLevel, Schema } from "effect"
import { DeadLetters, Failure, Run, Store } from "effect-resilience"
import { FileStore } from "effect-resilience/node"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { median, table, target } from "./support/measure.js"

const onDisk = async <A>(program: Effect.Effect<A, unknown, Store.Store>): Promise<A> => {
  const directory = mkdtempSync(join(tmpdir(), "bench-"))
  return Effect.runPromise(
    program.pipe(Effect.provide(FileStore.layer(directory)), Logger.withMinimumLogLevel(LogLevel.Error))
  )
    .finally(() => rmSync(directory, { recursive: true }))
}

const gaps = (times: ReadonlyArray<number>): Array<number> => times.slice(1).map((time, index) => time - times[index]!)

/** The median of the last 500. */
const perStep = (steps: number) =>
  onDisk(
    Run.execute(
      "run",
      Effect.forEach(
        Array(steps).keys(),
        (index) => Run.step(`step ${index}`, Schema.Number, Effect.sync(() => performance.now()))
      )
    )
  )
    .then((times) => median(gaps(times.slice(-500))))

/** The mean of the first 600, so that the listings between them count. */
const perLetter = (queued: number) =>
  onDisk(Effect.gen(function*() {
    const error = Failure.make("Overloaded", { message: "busy" })
    yield* Effect.forEach(Array(queued).keys(), (payload) => DeadLetters.send({ task: "t", payload, error }), {
      discard: true
    })
    yield* DeadLetters.sweep()
    const start = performance.now()
    let [taken, end] = [0, 0]
    yield* DeadLetters.drain([
      DeadLetters.handler(
        "t",
        Schema.Number,
        () => ++taken <= 600 ? Effect.sync(() => end = performance.now()) : Effect.interrupt
      )
    ])
    return (end - start) / 600
  }))

/** A run whose steps all begin at once, in memory, so that only the run's own work is timed. */
const perConcurrentStep = async (count: number): Promise<number> => {
  const all = Effect.forEach(Array(count).keys(), (index) => Run.step(`step ${index}`, Schema.Void, Effect.void), {
    concurrency: "unbounded"
  })
  const times: Array<number> = []
  for (let round = 0; round < 5; round++) {
    const start = performance.now()
    await Effect.runPromise(Effect.provide(Run.execute("run", all), Store.layerMemory))
    times.push((performance.now() - start) / count)
  }
  return median(times)
}

const steps = [await perStep(1000), await perStep(10_000)] as const
const letters = [await perLetter(1000), await perLetter(10_000)] as const
table(
  "Recovery on a FileStore",
  ["ms", "At 1,000", "At 10,000"],
  [["A step", ...steps], ["Taking and finishing a letter", ...letters]]
)
target("a step at 10,000 over one at 1,000", steps[1] / steps[0], "<=", 1.3)
target("a letter at 10,000 over one at 1,000", letters[1] / letters[0], "<=", 1.3)
const together = [await perConcurrentStep(250), await perConcurrentStep(1000)] as const
target("one of 1,000 concurrent steps over one of 250", together[1] / together[0], "<=", 1.5)
