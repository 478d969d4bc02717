/** How long the console takes to answer each of its pages, with 100,000 runs on PostgreSQL. */
import { PgClient } from "@effect/sql-pg"
import { Effect, Layer, Logger, LogLevel, Redacted, Schema } from "effect"
import { Failure, Run, type Store } from "effect-resilience"
import { PostgresStore } from "effect-resilience/postgres"
import { spawn } from "node:child_process"
import { once } from "node:events"
import { runLetterId } from "../src/recovery/letters/letters.js"
import { entryOf, keyOf } from "../src/store/records.js"
import { median, table, target, timed } from "./support/measure.js"
import { withPostgres } from "./support/postgres.js"

const total = 100_000

/** Of every 100 runs, 90 finish, 5 are queued, 3 fail and leave a letter, and 2 wait for an approval. */
const tasks = [...Array(10).keys()].map((index) =>
  Run.define({ name: `task ${index}`, input: Schema.Number }, (percentile) =>
    percentile < 2
      ? Run.waitFor("approval", Schema.Boolean)
      : Run.step(
        "work",
        Schema.Boolean,
        percentile < 5 ? Effect.fail(Failure.make("Auth", { message: "The key was refused." })) : Effect.succeed(true)
      ))
)

const made = 1000

const make = Effect.forEach(Array(made).keys(), (n) => {
  const [task, percentile] = [tasks[Math.floor(n / 100)]!, n % 100]
  return percentile < 95
    ? Effect.ignore(task.start(`run-${n}`, percentile))
    : Effect.asVoid(task.submit(`run-${n}`, percentile))
}, { concurrency: 100, discard: true })

/** Copies each run's record, steps and letter under new ids, which is far quicker than running them all. */
const multiply = Effect.gen(function*() {
  const sql = yield* PgClient.PgClient
  const rows = yield* sql<Store.Entry>`SELECT * FROM effect_resilience WHERE space ~ '^(runs|letters|steps-.*)$'`
  const originals = [...Array(made).keys()].map((n) => `run-${n}`)
  const placesOf = (runId: string) => [keyOf(runId), runLetterId(runId), `"${runId}"`]
  const owners = new Map(originals.flatMap((runId) => placesOf(runId).map((place) => [place, runId])))
  for (let copy = 1; copy < total / made; copy++) {
    const entries = rows.map(({ key, space, value }) => {
      const runId = owners.get(key) ?? owners.get(space.slice("steps-".length))!
      const [from, to] = [placesOf(runId), placesOf(`${runId}.${copy}`)]
      const move = (text: string) => from.reduce((moved, place, index) => moved.replaceAll(place, to[index]!), text)
      return { ...entryOf({ space: move(space), key: move(key) }, JSON.parse(move(value)).data) }
    })
    yield* sql`INSERT INTO effect_resilience ${sql.insert(entries)}`
  }
  yield* sql`ANALYZE effect_resilience`
})

/** Every page also asks for the status, at the same time. */
const pages = {
  "Overview, providers and incidents": undefined,
  "Runs": "runs",
  "Failed runs of one task": "runs?state=Failed&task=task+3",
  "Stuck runs": "runs?state=Stuck",
  "Damaged runs": "runs?state=Damaged",
  "One run": "run?id=run-503.50",
  "Inbox": "inbox",
  "Groups of letters": "groups",
  "Letters of one task": "letters?task=task+3"
}

await withPostgres(async (store) => {
  const layer = Layer.provideMerge(PostgresStore.layer(), PgClient.layer({ url: Redacted.make(store) }))
  await Effect.runPromise(
    Effect.zipRight(make, multiply).pipe(Effect.provide(layer), Logger.withMinimumLogLevel(LogLevel.None))
  )
  const server = spawn(process.execPath, ["dist/cli/bin.js", "console", "--store", store, "--port", "0", "--json"])
  try {
    const url = new URL(JSON.parse(String(await once(server.stdout, "data"))).url)
    const headers = { authorization: `Bearer ${url.searchParams.get("token")}` }
    const get = async (path: string) => {
      const response = await fetch(new URL(`api/${path}`, url), { headers })
      if (!response.ok) throw new Error(`${path}: ${await response.text()}`)
      return response.json()
    }
    const counted = Object.values<number>((await get("status")).runs).reduce((a, b) => a + b)
    if (counted !== total) throw new Error(`The console counts ${counted} runs`)
    const rows: Array<[string, number, number]> = []
    for (const [page, path] of Object.entries(pages)) {
      const times: Array<number> = []
      while (times.length < 7) times.push(await timed(() => Promise.all([get("status"), path && get(path)])))
      rows.push([page, median(times), Math.max(...times)])
    }
    table("The console with 100,000 runs on PostgreSQL", ["Page", "Median ms", "Slowest of 7"], rows)
    target("the slowest page's median, in ms,", Math.max(...rows.map(([, millis]) => millis)), "<=", 1000)
  } finally {
    server.kill()
  }
})
