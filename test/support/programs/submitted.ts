/** A worker for submitted orders: `<store> <log>`. Each line of the log is one piece of work that was done. */
import { PgClient } from "@effect/sql-pg"
import { Effect, Layer, Redacted, Schema } from "effect"
import { DeadLetters, Run } from "effect-resilience"
import { PostgresStore } from "effect-resilience/postgres"
import { appendFileSync } from "node:fs"
import * as FileStore from "../../../src/store/FileStore.js"

const [store, log] = process.argv.slice(2)
const note = (line) => Effect.sync(() => appendFileSync(log, `${line}\n`))

/** Order 17 never gets past its second step. */
const order = Run.define({ name: "order", input: Schema.Number }, (n) =>
  Effect.all([
    Run.step("reserve", Schema.Void, note(`reserve ${n}`), { undo: () => note(`release ${n}`) }),
    Run.step("ship", Schema.Void, n === 17 ? Effect.zipRight(note("hang 17"), Effect.never) : note(`ship ${n}`))
  ]))

const layer = store.startsWith("postgres")
  ? Layer.provide(PostgresStore.layer(), PgClient.layer({ url: Redacted.make(store) }))
  : FileStore.layer(store)

await Effect.runPromise(
  Effect.provide(
    Effect.zipRight(Effect.sync(() => console.log("ready")), Effect.never),
    Layer.provide(DeadLetters.layerWorker([order], { pollEvery: 200 }), layer)
  )
)
