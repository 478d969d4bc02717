import { PgClient } from "@effect/sql-pg"
import { expect, it } from "@effect/vitest"
import { Effect, Layer, Redacted, Schema } from "effect"
import { Operations, Run } from "effect-resilience"
import { FileStore } from "effect-resilience/node"
import { PostgresStore } from "effect-resilience/postgres"
import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { temporaryDirectory } from "../store/support.js"
import { cliCommand, node, program } from "../support/processes.js"
import { postgres, withPostgres } from "../support/servers.js"
import { eventually } from "../support/sockets.js"

const order = Run.define({ name: "order", input: Schema.Number }, () => Effect.dieMessage("Only workers run it"))

const fiftyOrders = (store, layer) =>
  Effect.gen(function*() {
    const [log, worker] = [join(yield* temporaryDirectory, "log"), program("submitted.ts")]
    const lines = () => readFileSync(log, "utf8").split("\n").filter(Boolean)
    writeFileSync(log, "")
    const workers = [yield* node(worker, store, log), yield* node(worker, store, log)]
    yield* eventually(Effect.sync(() => workers.every(({ output }) => output.includes("ready"))))

    const orders = [...Array(50).keys()]
    const submit = (all) => Effect.forEach(all, (n) => order.submit(`order-${n}`, n), { concurrency: "unbounded" })
    expect((yield* submit([...orders, ...orders.slice(10, 30)])).filter(Boolean)).toHaveLength(50)
    yield* eventually(Effect.sync(() => lines().includes("hang 17")))
    const cancel = yield* node(...cliCommand, "runs", "cancel", "order-17", "--store", store)
    expect([yield* cancel.exit, cancel.output]).toEqual([0, "1 run cancelled.\n"])

    const { status } = yield* Operations.Operations
    yield* eventually(Effect.map(status, ({ runs }) => runs.Finished + runs.Cancelled === 50))
    expect(yield* submit(orders)).not.toContain(true)
    expect((yield* status).runs).toEqual({ Finished: 49, Cancelled: 1 })
    expect(lines().toSorted()).toEqual(
      orders.flatMap((n) => [`reserve ${n}`, ...n === 17 ? ["hang 17", "release 17"] : [`ship ${n}`]]).toSorted()
    )
  }).pipe(Effect.scoped, Effect.provide(Layer.provideMerge(Operations.layer, layer)))

const title = "50 runs, 20 submitted twice and one cancelled from the command line, finish 49 times on two workers"

it.scopedLive(title, () => Effect.flatMap(temporaryDirectory, (folder) => fiftyOrders(folder, FileStore.layer(folder))))

withPostgres("PostgreSQL", () => {
  it.scopedLive(title, () =>
    Effect.flatMap(
      postgres,
      ({ url }) => fiftyOrders(url, Layer.provide(PostgresStore.layer(), PgClient.layer({ url: Redacted.make(url) })))
    ))
})
