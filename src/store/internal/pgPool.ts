/**
 * Runs statements on the program's own pool, and takes dead connections out of it. The pool would hand out a silent
 * socket, or one to a demoted primary, for ever.
 */
import type { SqlClient } from "@effect/sql/SqlClient"
import type { Connection } from "@effect/sql/SqlConnection"
import type { Statement } from "@effect/sql/Statement"
import * as Effect from "effect/Effect"
import { type Client, clientOf, close, codeOf } from "../../runtime/pg.js"
import type { StoreError } from "../Store.js"
import { attempt } from "./server.js"

/** The statement was rolled back, so it is safe to send again. A default of `serializable` causes many of these. */
const isConflict = (error: unknown): boolean => codeOf(error) === "40001" || codeOf(error) === "40P01"

const maxConflicts = 100

/** A connection of its own also keeps a checkpoint out of any transaction that its caller is in. */
export const statementRunner = (
  sql: SqlClient
): <A>(statement: Statement<A>) => Effect.Effect<ReadonlyArray<A>, StoreError> => {
  /** When one connection is found dead, the others that were open by then are not trusted either. */
  let generation = 0
  const generations = new WeakMap<Client, number>()
  const condemn = (client: Client | undefined): void => {
    if (client === undefined) return
    if (generations.get(client) === generation) generation++
    close(client)
  }

  return <A>(statement: Statement<A>) =>
    Effect.suspend(() => {
      const [text, values] = statement.compile()
      let held: Client | undefined
      let isAbandoned = false
      const use = (connection: Connection): Effect.Effect<ReadonlyArray<A> | undefined, unknown> => {
        const client = clientOf(connection)
        if (isAbandoned) return Effect.succeed([])
        if (client !== undefined) {
          if ((generations.get(client) ?? generation) < generation) return Effect.sync(() => void close(client))
          generations.set(client, generation)
        }
        held = client
        const execute = (conflicts: number): Effect.Effect<ReadonlyArray<A>, unknown> =>
          Effect.matchEffect(connection.execute(text, values, undefined), {
            onSuccess: (rows) => (held = undefined, Effect.succeed(rows)),
            onFailure: (error) => {
              if (isConflict(error) && conflicts < maxConflicts) return execute(conflicts + 1)
              if (codeOf(error) === "25006") condemn(client)
              held = undefined
              return Effect.fail(error)
            }
          })
        return execute(0)
      }
      const send: Effect.Effect<ReadonlyArray<A>, unknown> = Effect.flatMap(
        Effect.scoped(Effect.flatMap(sql.reserve, use)),
        (rows) => rows === undefined ? send : Effect.succeed(rows)
      )
      // Interrupting the driver would lose a connection that is still being made, or return a dead one to the pool.
      return attempt("PostgreSQL", /no space left|disk full/i)(Effect.uninterruptible(send), () => {
        isAbandoned = true
        condemn(held)
      })
    })
}
