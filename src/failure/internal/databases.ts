/** The passing errors of databases, gRPC and AWS, known by the codes that their drivers put on them. */
import { at, isObject, text } from "../../util/read.js"
import type { Finding } from "../describe.js"

const conflict: Finding = {
  reason: "ServerError",
  headline: "conflict with another transaction",
  advice: "Retry the whole transaction."
}
const locked: Finding = {
  reason: "Overloaded",
  headline: "database locked",
  advice: "Retry later, or hold locks for less time."
}
const unavailable: Finding = { reason: "Overloaded", headline: "service unavailable for now", advice: "Retry later." }
const exhausted: Finding = {
  reason: "Overloaded",
  headline: "out of connections or resources",
  advice: "Retry later, or ask less of it at once."
}
const readOnly: Finding = {
  reason: "ServerError",
  headline: "read-only server",
  advice: "Reconnect, since it may have failed over."
}
const disconnected: Finding = { reason: "Network", headline: "connection lost", advice: "Retry on a new connection." }
const notConnected: Finding = { reason: "Network", phase: "connect" }
const timedOut: Finding = { reason: "Timeout" }
const connectTimedOut: Finding = { reason: "Timeout", phase: "connect" }
const throttled: Finding = { reason: "RateLimited" }

type Table = ReadonlyArray<readonly [RegExp, Finding]>

const lookUp = (table: Table, value: string | undefined): Finding | undefined =>
  value === undefined ? undefined : table.find(([pattern]) => pattern.test(value))?.[1]

const byCode: Table = [
  // PostgreSQL, by SQLSTATE. 40002 is a broken constraint, and 53400 a configured limit.
  [/^08[0P]0\d$/, disconnected],
  [/^40(?:00[013]|P01)$/, conflict],
  [/^53[0-3]00$/, exhausted],
  [/^(?:57P0[1-3]|57000|580[03]0)$/, unavailable],
  [/^(?:57014|57P05|25P0[34])$/, timedOut],
  [/^(?:55P03|55006)$/, locked],
  [/^25006$/, readOnly],
  // postgres.js and Prisma
  [/^(?:CONNECTION_CLOSED|P1017)$/, disconnected],
  [/^(?:CONNECT_TIMEOUT|P1002|P2024)$/, connectTimedOut],
  [/^P1001$/, notConnected],
  [/^P2034$/, conflict],
  // MySQL and MariaDB
  [/^ER_(?:LOCK_DEADLOCK|XA_RBDEADLOCK|CHECKREAD|TRANSACTION_ROLLBACK_DURING_COMMIT)$/, conflict],
  [/^ER_LOCK_(?:WAIT_TIMEOUT|NOWAIT|TABLE_FULL)$/, locked],
  [
    /^ER_(?:CON_COUNT_ERROR|TOO_MANY_USER_CONNECTIONS|USER_LIMIT_REACHED|OUT_OF_RESOURCES|CANT_CREATE_THREAD|TOO_MANY_CONCURRENT_TRXS)$/,
    exhausted
  ],
  [/^ER_(?:SERVER_SHUTDOWN|SERVER_OFFLINE_MODE|QUERY_INTERRUPTED)$/, unavailable],
  [/^(?:ER_(?:QUERY|STATEMENT|GET_CONNECTION)_TIMEOUT|PROTOCOL_SEQUENCE_TIMEOUT)$/, timedOut],
  [/^ER_(?:READ_ONLY_MODE|INNODB_READ_ONLY|CANT_EXECUTE_IN_READ_ONLY_TRANSACTION)$/, readOnly],
  [
    /^(?:PROTOCOL_(?:CONNECTION_LOST|ENQUEUE_AFTER_FATAL_ERROR)|ER_(?:CONNECTION_KILLED|CLIENT_INTERACTION_TIMEOUT|NET_(?:READ|WRITE)_INTERRUPTED|NET_READ_ERROR|NET_ERROR_ON_WRITE))$/,
    disconnected
  ],
  // SQLite, with its extended codes
  [/^SQLITE_(?:BUSY|LOCKED|PROTOCOL)(?:_[A-Z]+)?$/, locked]
]

const byMessage: Table = [
  // `pg`, which gives its own errors no code
  [
    /^Connection terminated due to connection timeout$|^timeout exceeded when trying to connect$|^timeout expired$/,
    connectTimedOut
  ],
  [
    /^Connection terminated unexpectedly$|^Connection closed$|^Client has encountered a connection error and is not queryable$/,
    disconnected
  ],
  [/^Query read timeout$/, timedOut],
  // The driver in Effect 4's `@effect/sql-pg`
  [/^Connection timed out$|^Timed out waiting for a pooled connection$/, connectTimedOut],
  [/^Connection closed unexpectedly$|^Connection is closed$|^Connection retired after/, disconnected],
  // MySQL has one code for every option that forbids a statement.
  [/^The (?:MySQL|MariaDB) server is running with the --(?:super-)?read-only option/, readOnly],
  [/^(?:SQLITE_BUSY: )?database (?:table |schema )?is locked\b/, locked],
  // Redis starts a reply with its code. Before version 7 a script's error wraps it.
  [/^(?:LOADING|TRYAGAIN|CLUSTERDOWN|MASTERDOWN|NOREPLICAS|BUSY) /, unavailable],
  [/^(?:ERR Error running script.{0,120}-)?READONLY |^UNBLOCKED .*instance state changed/, readOnly],
  [/^ERR max number of clients reached/, exhausted],
  // `redis` and `ioredis`
  [
    /^The client is offline$|^Stream isn't writeable and enableOfflineQueue|^All the root nodes are unavailable$/,
    notConnected
  ],
  [
    /^Socket closed unexpectedly$|^Disconnects client$|^Connection is closed\.$|^Reached the max retries per request limit/,
    disconnected
  ],
  [/^Connection timeout$/, connectTimedOut],
  [/^Command timed out\b|^Socket timeout\b/, timedOut]
]

const grpcStatuses: Readonly<Record<number, readonly [name: string, Finding]>> = {
  4: ["DEADLINE_EXCEEDED", timedOut],
  8: ["RESOURCE_EXHAUSTED", throttled],
  10: ["ABORTED", conflict],
  13: ["INTERNAL", { reason: "ServerError" }],
  14: ["UNAVAILABLE", unavailable]
}

/** Other errors have small numbers for codes too, so this asks for a second sign of gRPC. */
const grpcFault = (error: unknown, message: string): Finding | undefined => {
  const code = at(error, "code")
  const [name, finding] = typeof code === "number" ? grpcStatuses[code] ?? [] : []
  const isGrpc = isObject(error) && name !== undefined &&
    (message.startsWith(`${code} ${name}`) || typeof error.details === "string" || error.name === "ConnectError")
  return isGrpc && !/message larger than max/i.test(message) ? { ...finding!, code: name } : undefined
}

const awsNames: Table = [
  [
    /^(?:(?:EC2|Request)?Throttled(?:Exception)?|Throttling(?:Exception)?|TooManyRequestsException|ProvisionedThroughputExceededException|(?:Request|Bandwidth)LimitExceeded|LimitExceededException|PriorRequestNotComplete|SlowDown)$/,
    throttled
  ],
  [/^Transaction(?:InProgress|Conflict)Exception$/, conflict],
  [/^RequestTimeout(?:Exception)?$/, timedOut],
  [/^(?:IDPCommunicationError|ServiceUnavailable(?:Exception)?|DatabaseResumingException)$/, unavailable]
]

/** AWS sends most of these with the status 400. Version 3 of its SDK puts the code in `name`, and version 2 in `code`. */
export const awsFault = (error: unknown): Finding | undefined => {
  for (const code of [text(at(error, "name")), text(at(error, "code"))]) {
    const finding = lookUp(awsNames, code)
    if (finding !== undefined) return { ...finding, code }
  }
  const trait = at(error, "$retryable")
  return isObject(trait) ? { ...trait.throttling ? throttled : unavailable, code: text(at(error, "name")) } : undefined
}

/** What one error means, if it is a driver's and may pass. */
export const databaseFault = (error: unknown, message: string): Finding | undefined => {
  const code = text(at(error, "code"))
  const finding = lookUp(byCode, code) ?? lookUp(byCode, text(at(error, "sqlState"))) ?? lookUp(byMessage, message)
  return finding === undefined ? grpcFault(error, message) ?? awsFault(error) : { ...finding, code }
}
