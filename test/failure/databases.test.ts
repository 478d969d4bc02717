import { expect, it } from "@effect/vitest"
import { Classify } from "effect-resilience"

const error = (message, fields = {}) => Object.assign(new Error(message), fields)
const coded = (codes, fields) => codes.split(" ").map((code) => error("It failed.", { code, ...fields }))
const aws = (name, httpStatusCode = 400, fields = {}) =>
  error("It failed.", { name, $metadata: { httpStatusCode }, ...fields })
const grpc = (code, name, details = "It failed.") => error(`${code} ${name}: ${details}`, { code, details })

const passing = {
  PostgreSQL: coded("08006 08001 08P01 40001 40P01 53300 53200 57P01 57P02 57P03 57014 55P03 25006", {
    severity: "ERROR"
  }),
  pg: ["Connection terminated unexpectedly", "timeout exceeded when trying to connect", "Query read timeout"].map((
    text
  ) => error(text)),
  MySQL: [
    ...coded("ER_LOCK_DEADLOCK ER_LOCK_WAIT_TIMEOUT ER_CON_COUNT_ERROR ER_SERVER_SHUTDOWN PROTOCOL_CONNECTION_LOST"),
    error("The MySQL server is running with the --read-only option so it cannot execute this statement", {
      code: "ER_OPTION_PREVENTS_STATEMENT"
    })
  ],
  SQLite: [
    ...coded("SQLITE_BUSY SQLITE_BUSY_SNAPSHOT SQLITE_LOCKED_SHAREDCACHE"),
    error("database is locked", { code: "ERR_SQLITE_ERROR" })
  ],
  Redis: [
    "LOADING Redis is loading the dataset in memory",
    "READONLY You can't write against a read only replica.",
    "CLUSTERDOWN The cluster is down",
    "BUSY Redis is busy running a script.",
    "ERR max number of clients reached",
    "Socket closed unexpectedly",
    "Connection is closed."
  ].map((text) => error(text)),
  gRPC: [grpc(14, "UNAVAILABLE"), grpc(4, "DEADLINE_EXCEEDED"), grpc(8, "RESOURCE_EXHAUSTED"), grpc(10, "ABORTED")],
  AWS: [
    ...[
      "ProvisionedThroughputExceededException",
      "RequestLimitExceeded",
      "TransactionConflictException",
      "RequestTimeout"
    ].map((name) => aws(name)),
    aws("RequestThrottled", 403),
    aws("SomethingNew", 400, { $retryable: { throttling: true } }),
    error("Slow down.", { code: "ProvisionedThroughputExceededException", statusCode: 400 })
  ]
}

const lasting = [
  ...coded("23505 42601 28P01 40002 ER_DUP_ENTRY ER_OPTION_PREVENTS_STATEMENT SQLITE_CONSTRAINT SQLITE_CORRUPT"),
  error("WRONGTYPE Operation against a key holding the wrong kind of value"),
  error("BUSYGROUP Consumer Group name already exists"),
  grpc(3, "INVALID_ARGUMENT"),
  grpc(8, "RESOURCE_EXHAUSTED", "Received message larger than max (5 vs. 4)"),
  error("Exited.", { code: 14 }),
  aws("ValidationException"),
  aws("ConditionalCheckFailedException")
]

for (const [source, errors] of Object.entries(passing)) {
  it(`takes the passing errors of ${source} for Transient, bare or wrapped`, () => {
    for (const each of errors) {
      const verdicts = [each, { _tag: "SqlError", message: "Failed to execute statement", cause: each }].map((thrown) =>
        Classify.error(thrown)._tag
      )
      expect(verdicts, `${each.name} ${each.code} ${each.message}`).toEqual(["Transient", "Transient"])
    }
  })
}

it("leaves their lasting errors Permanent, and lets a rule overrule", () => {
  for (const each of lasting) {
    expect(Classify.error(each)._tag, `${each.name} ${each.code} ${each.message}`).toBe("Permanent")
  }
  const rules = [{ reason: "InvalidRequest", code: ["40P01", "RequestLimitExceeded"] }]
  expect([...coded("40P01"), aws("RequestLimitExceeded")].map((each) => Classify.error(each, { rules }).reason))
    .toEqual(["InvalidRequest", "InvalidRequest"])
})
