/** A store in one PostgreSQL table, for processes on any number of machines. */
import * as SqlClient from "@effect/sql/SqlClient"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Schedule from "effect/Schedule"
import { statementRunner } from "./internal/pgPool.js"
import { processPresence } from "./internal/presence.js"
import { namespaceOf } from "./internal/server.js"
import * as Store from "./Store.js"

/** Where the records go. */
export interface Options {
  /** The table, which is made if it is missing. Default: `effect_resilience`. */
  readonly namespace?: string | undefined
}

const atStartUp = Schedule.intersect(Schedule.exponential("20 millis"), Schedule.recurs(8))

/** Keeps records in the database of the `PgClient` that it is given. */
export const layer = (options: Options = {}): Layer.Layer<Store.Store, Store.StoreError, SqlClient.SqlClient> =>
  Store.layer(
    Effect.gen(function*() {
      const name = namespaceOf(options, ["namespace"])
      const sql = (yield* SqlClient.SqlClient).withoutTransforms()
      const table = sql(name)
      const run = statementRunner(sql)
      const create = Effect.gen(function*() {
        const [found] = yield* run(sql<{ there: boolean }>`SELECT to_regclass(${`"${name}"`}) IS NOT NULL AS there`)
        if (found?.there) return
        // IF NOT EXISTS alone races when processes start together. The name has no character that needs escaping.
        yield* run(sql`DO $$ BEGIN
          PERFORM pg_advisory_xact_lock(hashtext('${sql.literal(name)}'));
          CREATE TABLE IF NOT EXISTS ${table} (
            space text COLLATE "C", key text COLLATE "C", value text NOT NULL, PRIMARY KEY (space, key));
        END $$`)
      })
      yield* Effect.retry(create, { while: ({ retryable }) => retryable === true, schedule: atStartUp })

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
