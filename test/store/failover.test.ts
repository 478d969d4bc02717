/** Real servers that crash, fail over and go silent while runs are using them. */
import { PgClient } from "@effect/sql-pg"
import { expect, it } from "@effect/vitest"
import { Context, Effect, Fiber, Layer, Redacted, Schema } from "effect"
import { Classify, DeadLetters, Run, Store } from "effect-resilience"
import { PostgresStore } from "effect-resilience/postgres"
import { RedisStore } from "effect-resilience/redis"
import { createClient } from "redis"
import { postgres, redis, withPostgres, withRedis } from "../support/servers.js"
import { eventually } from "../support/sockets.js"
import { hasty, proxy } from "./support.js"

const portOf = ({ url }) => Number(new URL(url).port)
const through = ({ url }, { port }) => Redacted.make(url.replace(/:\d+/, `:${port}`))

let rounds = 0

/** Keeps 20 runs of unsafe steps in flight while `trouble` happens. All must finish, with each step done once. */
const underLoad = (trouble) =>
  Effect.gen(function*() {
    const done = []
    const round = rounds++
    let [started, finished, isOver] = [0, 0, false]
    const one = (id) =>
      Run.execute(
        id,
        Effect.forEach(
          "ab",
          (name) => Run.step(name, Schema.Number, Effect.sync(() => done.push(id + name)), { repeatable: false })
        ),
        { lease: "10 minutes" }
      )
    const lane = Effect.repeat(Effect.suspend(() => Effect.map(one(`${round}-${started++}`), () => finished++)), {
      until: () => isOver
    })
    const load = yield* Effect.fork(Effect.all(Array(20).fill(lane), { concurrency: 20 }))
    const progress = Effect.suspend(() => ((from) => eventually(Effect.sync(() => finished > from + 20)))(finished))
    yield* Effect.raceFirst(Effect.all([progress, trouble, progress]), Fiber.join(load))
    isOver = true
    yield* Fiber.join(load)
    const runs = (yield* Run.list).filter(({ runId, status }) => runId.startsWith(`${round}-`) && status === "Finished")
    expect([done.length, new Set(done).size, runs.length, yield* DeadLetters.list()]).toEqual([
      2 * started,
      2 * started,
      started,
      []
    ])
  })

withPostgres("PostgreSQL", () => {
  const client = (url) => PgClient.layer({ url, idleTimeout: "1 hour" })
  const connect = (url, namespace) => Layer.provideMerge(PostgresStore.layer({ namespace }), client(url))

  it.scopedLive("crashes, goes silent and turns read-only under load", () =>
    Effect.gen(function*() {
      const server = yield* postgres
      const link = yield* proxy(portOf(server))
      yield* Effect.provide(
        Effect.gen(function*() {
          const sql = yield* PgClient.PgClient
          yield* underLoad(Effect.all([server.stop, Effect.sleep("1 second"), server.start]))
          yield* Effect.withClock(underLoad(Effect.sync(link.silence)), hasty)
          // Every open connection behaves as one to a demoted primary does.
          const demote = Effect.scoped(Effect.replicateEffect(
            Effect.flatMap(
              sql.reserve,
              (connection) => connection.execute("SET default_transaction_read_only = on", [], undefined)
            ),
            8
          ))
          yield* underLoad(demote)
        }),
        connect(through(server, link), "load")
      )
    }), 300_000)

  it.scopedLive("works with serializable as its default, and with backends ended during its first start", () =>
    Effect.gen(function*() {
      const url = Redacted.make((yield* postgres).url)
      const sql = yield* Effect.map(Layer.build(client(url)), (context) => Context.get(context, PgClient.PgClient))
      yield* sql`ALTER DATABASE postgres SET default_transaction_isolation = 'serializable'`
      // The lock keeps the store's start-up waiting until its backend has been ended.
      const starting = yield* sql.withTransaction(Effect.gen(function*() {
        yield* sql`SELECT pg_advisory_xact_lock(hashtext('first'))`
        const fiber = yield* Effect.forkScoped(Effect.provide(underLoad(Effect.void), connect(url, "first")))
        yield* eventually(Effect.map(
          sql`SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted`,
          (rows) => rows.length > 0
        ))
        return fiber
      }))
      yield* Fiber.join(starting)

      const verdict = (statement) => Effect.map(Effect.flip(statement), (error) => Classify.error(error)._tag)
      expect([
        yield* verdict(
          sql.withTransaction(Effect.zipRight(sql`SET LOCAL statement_timeout = 1`, sql`SELECT pg_sleep(5)`))
        ),
        yield* verdict(sql`SELECT nonsense`),
        yield* verdict(sql`SELECT pg_terminate_backend(pg_backend_pid())`)
      ]).toEqual(["Transient", "Permanent", "Transient"])
    }))
})

withRedis("Redis", () => {
  const admin = ({ url }) =>
    Effect.acquireRelease(
      Effect.promise(() => createClient({ url }).on("error", () => {}).connect()),
      (client) => Effect.sync(() => client.destroy())
    )
  const says = (client, text) =>
    eventually(Effect.promise(async () => (await client.info("replication")).includes(text)))

  it.scopedLive("crashes, goes silent and fails over under load", () =>
    Effect.gen(function*() {
      const [primary, replica] = [yield* redis, yield* redis]
      const link = yield* proxy(portOf(primary))
      yield* Effect.provide(
        Effect.gen(function*() {
          yield* underLoad(Effect.all([primary.stop, Effect.sleep("1 second"), primary.start]))
          yield* Effect.withClock(underLoad(Effect.sync(link.silence)), hasty)

          const [first, second] = [yield* admin(primary), yield* admin(replica)]
          yield* Effect.promise(() => first.configSet("repl-diskless-sync-delay", "0"))
          yield* Effect.promise(() => second.replicaOf("127.0.0.1", portOf(primary)))
          yield* says(first, "state=online")
          // The old connection stays open, and leads to a replica from now on.
          yield* underLoad(Effect.gen(function*() {
            yield* Effect.promise(() => first.sendCommand(["FAILOVER"]))
            yield* says(second, "role:master")
            link.target = portOf(replica)
          }))
          const refusal = yield* Effect.flip(Effect.tryPromise(() => first.set("key", "value")))
          expect(Classify.error(refusal)).toMatchObject({
            _tag: "Transient",
            message: expect.stringContaining("READONLY")
          })
          expect(yield* (yield* Store.Store).list("unfinished", { limit: 1 })).toEqual([])
        }),
        RedisStore.layer({ url: through(primary, link) })
      )
    }), 300_000)
})
