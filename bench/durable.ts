/** Durable runs of three steps beside DBOS, on one PostgreSQL server. Each library is up only for its own turn. */
import { DBOS } from "@dbos-inc/dbos-sdk"
import { PgClient } from "@effect/sql-pg"
import { Effect, Layer, ManagedRuntime, Redacted, Schema } from "effect"
import { DeadLetters, Run } from "effect-resilience"
import { PostgresStore } from "effect-resilience/postgres"
import { setTimeout as sleep } from "node:timers/promises"
import { interleave, median, table, target, timed } from "./support/measure.js"
import { withPostgres } from "./support/postgres.js"

interface Engine {
  /** Runs to the end in the caller's process. */
  readonly execute: (id: string) => Promise<unknown>
  readonly submit: (id: string) => Promise<unknown>
  /** Ends when the store says that the run has finished. */
  readonly result: (id: string) => Promise<unknown>
  readonly stop: () => Promise<void>
}

const steps = ["reserve", "charge", "ship"]
const connections = 10

let onStep: (name: string) => void = () => {}

const work = async (name: string): Promise<string> => (onStep(name), name)

const order = Run.define(
  { name: "order", input: Schema.String },
  () => Effect.forEach(steps, (name) => Run.step(name, Schema.String, Effect.promise(() => work(name))))
)

/** The submitter has a store and connections of its own, so the worker hears of a run as another process would. */
const ours = async (url: string): Promise<Engine> => {
  const store = () =>
    Layer.provide(PostgresStore.layer(), PgClient.layer({ url: Redacted.make(url), maxConnections: connections / 2 }))
  const caller = ManagedRuntime.make(store())
  const worker = ManagedRuntime.make(Layer.provide(DeadLetters.layerWorker([order]), store()))
  await Promise.all([caller.runtime(), worker.runtime()])
  return {
    execute: (id) => caller.runPromise(order.execute(id, id)),
    submit: (id) => caller.runPromise(order.submit(id, id)),
    result: (id) => caller.runPromise(order.result(id)),
    stop: async () => void (await Promise.all([caller.dispose(), worker.dispose()]))
  }
}

const workflow = DBOS.registerWorkflow(async (id: string) => {
  const results = [id]
  for (const name of steps) results.push(await DBOS.runStep(() => work(name), { name }))
  return results
}, { name: "order" })

const dbos = (minPollingIntervalMs: number) => async (url: string): Promise<Engine> => {
  DBOS.setConfig({ name: "bench", systemDatabaseUrl: url, systemDatabasePoolSize: connections, logLevel: "error" })
  await DBOS.launch()
  await DBOS.registerQueue("orders", { minPollingIntervalMs, onConflict: "always_update" })
  return {
    execute: (id) => DBOS.withNextWorkflowID(id, () => workflow(id)),
    submit: (id) => DBOS.startWorkflow(workflow, { workflowID: id, queueName: "orders" })(id),
    result: (id) => DBOS.retrieveWorkflow(id).getResult({ pollingIntervalMs: 25 }),
    stop: () => DBOS.shutdown()
  }
}

let made = 0
const newId = (): string => `run-${made++}`

const inLanes = (lanes: number, total: number, each: () => Promise<unknown>): Promise<unknown> => {
  let left = total
  return Promise.all(Array.from({ length: lanes }, async () => {
    while (left-- > 0) await each()
  }))
}

/** Ends once a step of this name has begun so many times. */
const untilStep = (wanted: string, times: number): Promise<void> =>
  new Promise((resolve) => onStep = (name) => void (name === wanted && --times === 0 && resolve()))

const executed = (lanes: number, total: number) => async ({ execute }: Engine): Promise<number> =>
  1000 * total / await timed(() => inLanes(lanes, total, () => execute(newId())))

/** Only the last runs' results are read, so that polling for them takes nothing from the work. */
const submitted = (total: number) => async ({ result, submit }: Engine): Promise<number> =>
  1000 * total / await timed(async () => {
    const [ids, shipped] = [[] as Array<string>, untilStep("ship", total)]
    await inLanes(50, total, () => submit(ids[ids.push(newId()) - 1]!))
    await shipped
    await Promise.all(ids.slice(-5).map(result))
  })

/** The pauses differ, so that the submits do not fall in step with a poll. */
const submitToStart = async ({ result, submit }: Engine): Promise<number> => {
  const times: Array<number> = []
  for (let turn = 0; turn < 5; turn++) {
    const [id, started] = [newId(), untilStep("reserve", 1)]
    await sleep(50 + made * 387 % 500)
    times.push(await timed(() => Promise.race([started, submit(id).then(() => started)])))
    await result(id)
  }
  return median(times)
}

await withPostgres(async (url) => {
  const turn = (start: (url: string) => Promise<Engine>, measure: (engine: Engine) => Promise<number>) => async () => {
    const engine = await start(url)
    // One run through the queue shows that the worker is up.
    const first = newId()
    await engine.submit(first)
    await engine.result(first)
    return measure(engine).finally(engine.stop)
  }
  /** DBOS polls its queue every second unless it is told otherwise. Each rate has the setting that suits it. */
  const compare = (measure: (engine: Engine) => Promise<number>, pollMillis: number) =>
    interleave(3, { ours: turn(ours, measure), theirs: turn(dbos(pollMillis), measure) })
  const together = await compare(executed(50, 600), 1000)
  const queued = await compare(submitted(600), 20)
  const alone = await compare(executed(1, 100), 1000)
  const delay = await interleave(3, {
    ours: turn(ours, submitToStart),
    theirs: turn(dbos(1000), submitToStart),
    eager: turn(dbos(20), submitToStart)
  })
  table(
    "Durable runs of three steps on PostgreSQL",
    ["", "effect-resilience", "DBOS"],
    [
      ["Runs a second, 50 at a time", together.ours, together.theirs],
      ["Runs a second, submitted to a worker", queued.ours, queued.theirs],
      ["Runs a second, one at a time", alone.ours, alone.theirs],
      ["From submit to start, ms", delay.ours, delay.theirs],
      ["The same, with DBOS polling every 20 ms", delay.ours, delay.eager]
    ]
  )
  target("the rate of runs, 50 at a time, over DBOS's", together.ours / together.theirs, ">=", 1)
  target("the rate of submitted runs over DBOS's", queued.ours / queued.theirs, ">=", 1)
  target("the time from submit to start over that of DBOS as it comes", delay.ours / delay.theirs, "<=", 1)
})
