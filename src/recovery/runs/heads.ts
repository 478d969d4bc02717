/** A run's own record, which says who owns it and how it stands. Every write of a step is conditional on it. */
import type * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Records from "../../store/records.js"
import type { Address, Entry, Service, StoreError } from "../../store/Store.js"
import { Diagnosis } from "../internal/diagnosis.js"
import { Lease } from "../internal/lease.js"
import { type Draft, Progress, runLetterId } from "../letters/letters.js"
import { StoredError } from "./storedError.js"

export const space = "runs"

/** A `Run.waitFor` or a `Run.sleep` that has not ended, in this run or in a child. */
export const Wait = Schema.Struct({
  runId: Schema.String,
  name: Schema.String,
  until: Schema.optional(Schema.Number),
  /** How many signals of that name it has seen and found not to fit. Absent for a sleep. */
  signals: Schema.optional(Schema.Number),
  /** What the wait shows to whoever answers it. */
  details: Schema.optional(Schema.Unknown)
})

export type Wait = typeof Wait.Type

/** A failure after which no step of the run begins again. */
export const FinalFailure = Schema.Struct({
  error: StoredError,
  diagnosis: Diagnosis,
  /** Whether the task names the error as an ordinary outcome. */
  expected: Schema.Boolean,
  /** Whether every undo has run. */
  undone: Schema.Boolean
})

export type FinalFailure = typeof FinalFailure.Type

export const Head = Schema.Struct({
  runId: Schema.String,
  /** The name given to `Run.define`. */
  task: Schema.optional(Schema.String),
  input: Schema.optional(Schema.Unknown),
  /** Present in place of `input` when the input is large and has a record of its own. */
  inputHash: Schema.optional(Schema.String),
  status: Schema.Literal("Running", "Finished", "Failed", "Interrupted", "Parked", "Pruning"),
  createdAt: Schema.Number,
  updatedAt: Schema.Number,
  /** The present lease, or the last one. */
  lease: Lease,
  /** As of `updatedAt`. The steps themselves may be further on. */
  progress: Progress,
  /** Crashes in a row that left this many steps saved. */
  crashes: Schema.optional(Schema.Struct({ steps: Schema.Number, count: Schema.Number })),
  /** A step's record was lost whole, so one with no record may have run all the same. */
  suspect: Schema.optional(Schema.Boolean),
  failure: Schema.optional(Diagnosis),
  /** Makes the idempotency keys differ from those of a pruned run with the same id. Release 0.1.0 wrote none. */
  salt: Schema.optional(Schema.String),
  /** The `version` of the code that began the run. */
  version: Schema.optional(Schema.Number),
  /** The run that executes this one. */
  parent: Schema.optional(Schema.String),
  /** An Interrupted run that a worker should resume at once. */
  handedOver: Schema.optional(Schema.Boolean),
  /** An Interrupted run that resumes when one of these ends. */
  waiting: Schema.optional(Schema.Array(Wait)),
  final: Schema.optional(FinalFailure)
})

export type Head = typeof Head.Type

export const addressOf = (runId: string): Address => ({ space, key: Records.keyOf(runId) })

export const entryOf = (head: Head): Entry => Records.entryOf(addressOf(head.runId), head)

export const read = (store: Service, runId: string): Effect.Effect<Records.Opened<Head> | undefined, StoreError> =>
  Records.read(store, Head, addressOf(runId))

export const stepSpace = (runId: string): string => `steps-${Records.keyOf(runId)}`

/** Holds what the run has spent under each of its `Spend.limit`s. */
export const spendSpace = (runId: string): string => `spend-${Records.keyOf(runId)}`

/** Whether executing the run again only replays it. */
export const hasEnded = ({ final, status }: Head): boolean =>
  status === "Finished" || (status === "Failed" && final?.undone === true)

export const draftOf = ({ input, progress, runId, task }: Head, failure: Diagnosis): Draft => ({
  id: runLetterId(runId),
  task,
  payload: { runId, input },
  failure,
  checkpoint: progress
})
