import { PgClient } from "@effect/sql-pg"
import { afterAll, beforeAll, expect, it } from "@effect/vitest"
import { Context, Effect, Exit, Fiber, Layer, Option, Redacted, Schema, Scope } from "effect"
import { DeadLetters, Fleet, Llm, Operations, Policy, Run, Store } from "effect-resilience"
import { PostgresStore } from "effect-resilience/postgres"
import { RedisStore } from "effect-resilience/redis"
import { ScriptedProvider } from "effect-resilience/testing"
import { cli, node, program } from "../support/processes.js"
import { postgres, redis, withPostgres, withRedis } from "../support/servers.js"
import { eventually } from "../support/sockets.js"
import { failure, quiet } from "../support/time.js"
import { conformance } from "./conformance.js"
import { hasty } from "./support.js"

const backEnds = [
  [
    "PostgreSQL",
    withPostgres,
    postgres,
    (url, namespace) =>
      Layer.provideMerge(PostgresStore.layer({ namespace }), PgClient.layer({ url: Redacted.make(url) }))
  ],
  ["Redis", withRedis, redis, (url, namespace) => RedisStore.layer({ url: Redacted.make(url), namespace })]
]

it.effect("a misspelt option fails before any connection is made", () => Effect.gen(function*() {
  for (const layer of [PostgresStore.layer({ table: "runs" }), RedisStore.layer({ table: "runs" })]) {
    expect((yield* Effect.exit(Effect.provide(Effect.void, layer))).cause.defect.message).toContain(
      "no option \"table\""
    )
  }
}))

it.effect("a Redis URL that is not Redacted is refused by name", () => Effect.gen(function*() {
  const exit = yield* Effect.exit(Effect.provide(Effect.void, RedisStore.layer({ url: "redis://127.0.0.1" })))
  expect(exit.cause.defect.message).toContain("url must be a Redacted")
}))

for (const [name, suite, launch, connect] of backEnds) {
  suite(name, () => {
    const scope = Effect.runSync(Scope.make())
    let server
    let spaces = 0
    const fresh = () => connect(server.url, `test_${spaces++}`)
    beforeAll(async () => void (server = await Effect.runPromise(Scope.extend(launch, scope))))
    afterAll(() => Effect.runPromise(Scope.close(scope, Exit.void)))

    conformance(name, Effect.sync(fresh))

    if (name === "PostgreSQL") {
      it.live("carries news from one client to another", () =>
        Effect.gen(function*() {
          const namespace = `test_${spaces++}`
          const open = () => Effect.map(Layer.build(connect(server.url, namespace)), Context.get(Store.Store))
          const [speaker, hearer, heard] = [yield* open(), yield* open(), []]
          hearer.channel.subscribe((topic) => heard.push(topic))
          // News that is sent before the listening has begun is lost.
          yield* eventually(Effect.sync(() => (speaker.channel.publish("news"), heard.length > 0)))
          expect(heard[0]).toBe("news")
        }).pipe(Effect.scoped))
    }

    it.live("comes up for clients that start together on nothing", () =>
      Effect.gen(function*() {
        const layer = fresh()
        const results = yield* Effect.forEach(
          Array(8).keys(),
          (index) => Effect.provide(Run.execute(`r${index}`, Effect.succeed(index)), layer),
          { concurrency: 8 }
        )
        expect(results).toEqual([...Array(8).keys()])
      }))

    it.live("loses no acknowledged record when it is restarted under load", () =>
      Effect.gen(function*() {
        const store = yield* Store.Store
        const acknowledged = []
        let refused = 0
        const writers = yield* Effect.forkAll([0, 1, 2, 3].map((lane) =>
          Effect.gen(function*() {
            for (let index = 0;; index++) {
              const key = `${lane}-${index}`
              if (yield* Effect.isSuccess(store.swap({ space: "load", key, expected: undefined, value: key }))) {
                acknowledged.push(key)
              } else yield* Effect.delay(Effect.sync(() => refused++), 20)
            }
          })
        ))
        const progress = Effect.suspend(() =>
          ((from) => eventually(Effect.sync(() => acknowledged.length > from + 100)))(acknowledged.length)
        )
        yield* Effect.all([
          progress,
          server.stop,
          eventually(Effect.sync(() => refused > 0)),
          server.start,
          progress,
          Fiber.interrupt(writers)
        ])
        const keys = new Set((yield* store.list("load", { limit: 1e6 })).map(({ key }) => key))
        expect(acknowledged.filter((key) => !keys.has(key))).toEqual([])
      }).pipe(Effect.provide(fresh())))

    it.live("being down fails a run clearly, and lets model calls go on", () =>
      Effect.gen(function*() {
        let ran = 0
        const run = Run.execute(
          "r",
          Effect.all([
            Run.step("a", Schema.Void, Effect.asVoid(ran++ === 0 ? server.stop : Effect.void)),
            Run.step("b", Schema.Number, Effect.sync(() => ++ran))
          ])
        ).pipe(Effect.withClock(hasty))
        expect([yield* Effect.flip(run), ran]).toMatchObject([{
          _tag: "StoreError",
          reason: "Unavailable",
          message: expect.stringContaining(name)
        }, 1])
        expect((yield* Llm.generateText({ prompt: "Hi" })).provider).toBe("scripted")
      }).pipe(
        Effect.ensuring(Effect.suspend(() => Effect.orDie(server.start))),
        Effect.provide(
          Layer.mergeAll(Fleet.layer(), Llm.fallback([ScriptedProvider.layer([])])).pipe(Layer.provideMerge(fresh()))
        ),
        quiet
      ))

    it.scopedLive("carries one process's open breaker to another", () =>
      Effect.gen(function*() {
        const call = Effect.either(Policy.protect(Effect.void, yield* Policy.make({ name: "api" })))
        expect((yield* call)._tag).toBe("Right")
        const other = yield* node(program("tripper.ts"), server.url)
        expect(yield* other.exit, other.output).toBe(0)
        yield* eventually(Effect.map(call, ({ left }) => left?.reason === "CircuitOpen"))
      }).pipe(Effect.provide(Layer.provide(Fleet.layer({ pollEvery: 50 }), connect(server.url, "fleet")))))

    it.live("can be read by the command line", () =>
      Effect.gen(function*() {
        const { id } = yield* DeadLetters.send({ task: "t", error: failure("Overloaded") })
        expect(cli(["dlq", "retry", "--store", server.url, "--namespace", "cli", id])).toMatchObject({ status: 0 })
        expect(Option.getOrThrow(yield* DeadLetters.get(id)).state).toBe("Due")
      }).pipe(Effect.provide(connect(server.url, "cli"))))

    it.live("fails a gate on a mistyped namespace, and creates nothing there", () =>
      Effect.gen(function*() {
        for (const command of [["budget", "check"], ["status"]]) {
          expect(cli([...command, "--store", server.url, "--namespace", "typo"])).toMatchObject({
            status: 2,
            stderr: expect.stringContaining("There is no store")
          })
        }
        if (name !== "PostgreSQL") return
        expect(yield* (yield* PgClient.PgClient)`SELECT to_regclass('typo') AS made`).toEqual([{ made: null }])
      }).pipe(Effect.provide(fresh())))

    if (name === "PostgreSQL") {
      it.live("counts and pages by labels as reading every record does", () =>
        Effect.gen(function*() {
          const store = yield* Store.Store
          const tasks = ["a", "b \"%,{é"].map((name) =>
            Run.define({ name, input: Schema.Number }, (n) => n % 3 ? Effect.void : failure("Auth"))
          )
          yield* Effect.forEach(Array(30).keys(), (n) => Effect.ignore(tasks[n % 2].execute(`r${n}`, n)), {
            concurrency: 8
          })
          yield* store.swap({ space: "runs", key: "damaged", expected: undefined, value: "{\"format\":1" })
          const views = (over) =>
            Effect.gen(function*() {
              const operations = yield* Operations.Operations
              const first = yield* operations.runs({ limit: 7 })
              return [
                (yield* operations.status).tasks,
                first,
                yield* operations.runs({ limit: 50, after: first.next }),
                yield* operations.runs({ state: "Failed", task: tasks[1].name }),
                yield* operations.letters({ limit: 3 }),
                yield* operations.groups()
              ]
            }).pipe(Effect.provide(Layer.provide(Layer.fresh(Operations.layer), Layer.succeed(Store.Store, over))))
          const indexed = yield* views(store)
          expect(indexed).toEqual(yield* views({ ...store, labels: undefined }))
          expect(indexed.slice(1, 5).map(({ items }) => items.length)).toEqual([7, 24, 5, 3])
        }).pipe(Effect.provide(fresh()), quiet))

      it.live("keeps a checkpoint when its caller's transaction rolls back", () =>
        Effect.gen(function*() {
          const sql = yield* PgClient.PgClient
          yield* Effect.flip(sql.withTransaction(Effect.zipRight(Run.execute("r", Effect.void), Effect.fail("undo"))))
          expect(yield* Run.list).toHaveLength(1)
        }).pipe(Effect.provide(fresh())))
    }
  })
}
