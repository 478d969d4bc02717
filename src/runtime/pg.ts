/** The parts of the PostgreSQL driver that the store needs and `@effect/sql` does not offer. */
import type * as Stream from "effect/Stream"
import { at } from "../util/read.js"

/** The part of `pg`'s client that closes it. A pool drops a client that is ending. */
export interface Client {
  end(): Promise<void>
  readonly connection: { readonly stream: { destroy(): void } }
}

export const clientOf = (connection: object): Client | undefined => at(connection, "pg") as Client | undefined

export const close = (client: Client): void => {
  void client.end().catch(() => {})
  client.connection.stream.destroy()
}

/** The SQLSTATE of a `SqlError`. */
export const codeOf = (error: unknown): unknown => at(error, "cause", "code")

/** The driver's own error inside a `SqlError`, or any other error's cause. */
export const driverError = (error: unknown): unknown => at(error, "cause")

/** The payloads that are sent on a channel. Undefined for a client that cannot listen. */
export const listen = (sql: object, channel: string): Stream.Stream<string, unknown> | undefined =>
  (sql as { listen?(channel: string): Stream.Stream<string, unknown> }).listen?.(channel)
