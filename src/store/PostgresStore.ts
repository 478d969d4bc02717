/** A store in one PostgreSQL table, for processes on any number of machines. */
import * as SqlClient from "@effect/sql/SqlClient"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { at } from "../util/read.js"
import { processPresence } from "./internal/presence.js"
import { attempt, namespaceOf } from "./internal/server.js"
import * as Store from "./Store.js"

/** Where the records go. */
export interface Options {
  /** The table, which is made if it is missing. Default: `effect_resilience`. */
  readonly namespace?: string | undefined
}

const isDeadlock = (error: unknown): boolean => at(error, "cause", "code") === "40P01"

/** A checkpoint must not roll back with a transaction that its caller happens to be in. */
const run = <A>(statement: Effect.Effect<A, unknown>): Effect.Effect<A, Store.StoreError> =>
  statement.pipe(
    Effect.retry({ while: isDeadlock, times: 5 }),
    Effect.mapInputContext((context: Context.Context<never>) => Context.omit(SqlClient.TransactionConnection)(context)),
    attempt("PostgreSQL", /no space left|disk full/i)
  )

/** Keeps records in the database of the `PgClient` that it is given. */
export const layer = (options: Options = {}): Layer.Layer<Store.Store, Store.StoreError, SqlClient.SqlClient> =>
  Store.layer(
    Effect.gen(function*() {
      const name = namespaceOf(options, ["namespace"])
      const sql = (yield* SqlClient.SqlClient).withoutTransforms()
      const table = sql(name)
      const [found] = yield* run(sql<{ there: boolean }>`SELECT to_regclass(${`"${name}"`}) IS NOT NULL AS there`)
      if (!found?.there) {
        // IF NOT EXISTS alone races when processes start together.
        yield* run(sql.withTransaction(Effect.zipRight(
          sql`SELECT pg_advisory_xact_lock(hashtext(${name}))`,
          sql`CREATE TABLE IF NOT EXISTS ${table} (
          space text COLLATE "C", key text COLLATE "C", value text NOT NULL, PRIMARY KEY (space, key))`
        )))
      }

      const statementOf = ({ expected, guard, key, space, value }: Store.Change) => {
        const here = sql`space = ${space} AND key = ${key}`
        // The lock holds the guard still until this statement commits.
        const guarded = guard === undefined
          ? sql`TRUE`
          : sql`EXISTS (SELECT FROM ${table} WHERE space = ${guard.space} AND key = ${guard.key} AND value = ${guard.value} FOR SHARE)`
        if (expected === undefined) {
          return value === undefined
            ? sql`SELECT 1 WHERE ${guarded} AND NOT EXISTS (SELECT FROM ${table} WHERE ${here})`
            : sql`INSERT INTO ${table} SELECT ${space}, ${key}, ${value} WHERE ${guarded} ON CONFLICT DO NOTHING RETURNING 1`
        }
        return value === undefined
          ? sql`DELETE FROM ${table} WHERE ${here} AND value = ${expected} AND ${guarded} RETURNING 1`
          : sql`UPDATE ${table} SET value = ${value} WHERE ${here} AND value = ${expected} AND ${guarded} RETURNING 1`
      }

      return Store.make({
        get: ({ key, space }) =>
          Effect.map(
            run(sql<{ value: string }>`SELECT value FROM ${table} WHERE space = ${space} AND key = ${key}`),
            ([row]) => Option.fromNullable(row?.value)
          ),
        swap: (change) => Effect.map(run(statementOf(change)), (rows) => rows.length > 0),
        list: (space, { after = "", limit }) =>
          run(
            sql<
              Store.Entry
            >`SELECT space, key, value FROM ${table} WHERE space = ${space} AND key > ${after} ORDER BY key LIMIT ${limit}`
          ),
        presence: yield* processPresence
      })
    })
  )
