/** The parts of the PostgreSQL driver that the store needs and `effect/sql` does not offer. */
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
