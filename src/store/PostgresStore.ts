/**
 * A store in one PostgreSQL table, for processes on any number of machines.
 *
 * @since 0.1.0
 */
import * as SqlClient from "@effect/sql/SqlClient"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import * as Schedule from "effect/Schedule"
import { makeChannel } from "./internal/pgChannel.js"
import { statementRunner } from "./internal/pgPool.js"
import { labelIndex, operations } from "./internal/pgStatements.js"
import { processPresence } from "./internal/presence.js"
import { namespaceOf } from "./internal/server.js"
import * as Store from "./Store.js"

/**
 * Where the records go.
 *
 * @since 0.1.0
 * @category options
 */
export interface Options {
  /** The table, which is made if it is missing. Default: `effect_resilience`. */
  readonly namespace?: string | undefined
  /** Set it to false to fail if the table is missing. Default: true. */
  readonly create?: boolean | undefined
}

const atStartUp = Schedule.intersect(Schedule.exponential("20 millis"), Schedule.recurs(8))

/**
 * Keeps records in the database of the `PgClient` that it is given.
 *
 * @since 0.1.0
 * @category layers
 */
export const layer = (options: Options = {}): Layer.Layer<Store.Store, Store.StoreError, SqlClient.SqlClient> =>
  Store.layer(
    Effect.gen(function*() {
      const name = namespaceOf(options, ["namespace", "create"])
      const client = yield* SqlClient.SqlClient
      const sql = client.withoutTransforms()
      const table = sql(name)
      const run = statementRunner(sql)
      const create = Effect.gen(function*() {
        const [found] = yield* run(sql<{ there: boolean }>`SELECT to_regclass(${`"${name}"`}) IS NOT NULL AS there`)
        if (found?.there) return
        if (options.create === false) {
          const message =
            `There is no store in this database under the namespace ${name}. Check the URL and the namespace.`
          return yield* new Store.StoreError({ reason: "Unavailable", retryable: false, message })
        }
        // IF NOT EXISTS alone races when processes start together. The name has no character that needs escaping.
        yield* run(sql`DO $$ BEGIN
          PERFORM pg_advisory_xact_lock(hashtext('${sql.literal(name)}'));
          CREATE TABLE IF NOT EXISTS ${table} (
            space text COLLATE "C", key text COLLATE "C", value text NOT NULL, PRIMARY KEY (space, key));
        END $$`)
      })
      yield* Effect.retry(create, { while: ({ retryable }) => retryable === true, schedule: atStartUp })

      return {
        ...Store.make({ ...operations(sql, name, run), presence: yield* processPresence }),
        labels: labelIndex(sql, name, run),
        channel: yield* makeChannel(client, name, run)
      }
    })
  )
