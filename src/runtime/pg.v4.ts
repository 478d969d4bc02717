/** The parts of the PostgreSQL driver that the store needs and `effect/sql` does not offer. */
import * as Effect from "effect/Effect"
import type { Dequeue } from "effect/Queue"
import type { Scope } from "effect/Scope"
import * as Stream from "effect/Stream"
import { at } from "../util/read.js"

/** The part of `@effect/sql-pg`'s connection that closes it. Its pool drops it at once. */
export interface Client {
  onSocketClose(): void
}

export const clientOf = (connection: object): Client | undefined => {
  const client = at(connection, "connection", "base")
  return typeof at(client, "onSocketClose") === "function" ? client as Client : undefined
}

export const close = (client: Client): void => client.onSocketClose()

/** The SQLSTATE of a `SqlError`. */
export const codeOf = (error: unknown): unknown => at(driverError(error), "code")

/** The driver's own error inside a `SqlError`, or any other error's cause. */
export const driverError = (error: unknown): unknown =>
  at(error, "_tag") === "SqlError" ? at(error, "reason", "cause") : at(error, "cause")

interface Listening {
  listen?(channel: string): Effect.Effect<Dequeue<{ readonly payload: string }, unknown>, unknown, Scope>
}

/** The payloads that are sent on a channel. Undefined for a client that cannot listen. */
export const listen = (sql: object, channel: string): Stream.Stream<string, unknown> | undefined => {
  const open = (sql as Listening).listen?.(channel)
  return open && Stream.map(Stream.unwrap(Effect.map(open, Stream.fromQueue)), ({ payload }) => payload)
}
