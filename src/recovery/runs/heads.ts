/** A run's own record, which says who owns it and how it stands. Every write of a step is conditional on it. */
import type * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { type Label, labelled } from "../../store/labels.js"
import * as Records from "../../store/records.js"
import type { Address, Entry, Service, StoreError } from "../../store/Store.js"
import { diagnose, Diagnosis } from "../internal/diagnosis.js"
import { cancelledError } from "../internal/errors.js"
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
  details: Schema.optional(Schema.Unknown),
  /** The type of the answer, as TypeScript would write it, and whether `true` and `false` are both answers. */
  answer: Schema.optional(Schema.Struct({ type: Schema.String, isYesOrNo: Schema.Boolean }))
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

/** A cancellation is a final failure that leaves no dead letter. */
export const cancellation = (runId: string, at: number): FinalFailure => {
  const diagnosis = diagnose(cancelledError(runId), at, { runId })
  return { error: { as: "Error", value: { message: diagnosis.message } }, diagnosis, expected: true, undone: false }
}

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
  /** The other runs that have executed it, and may replay it. */
  sharedWith: Schema.optional(Schema.Array(Schema.String)),
  /** An Interrupted run that a worker should resume at once. */
  handedOver: Schema.optional(Schema.Boolean),
  /** An Interrupted run that resumes when one of these ends. */
  waiting: Schema.optional(Schema.Array(Wait)),
  final: Schema.optional(FinalFailure),
  /** Someone cancelled the run. Anyone may write this field while the run has an owner, who then stops. */
  cancelled: Schema.optional(Schema.Struct({ at: Schema.Number, undo: Schema.Boolean })),
  /** Its dead letter was discarded, so nothing resumes it but a call. */
  discarded: Schema.optional(Schema.Boolean),
  /** The steps that have been reviewed since the last execution, which another review may amend. */
  reviewed: Schema.optional(Schema.Array(Schema.String)),
  /** The run's `stuckAfter`, unless that is the default. */
  stuckAfterMillis: Schema.optional(Schema.Number),
  submitted: Schema.optional(Schema.Boolean),
  /** The span in which the run was submitted. */
  trace: Schema.optional(Schema.Struct({ traceId: Schema.String, spanId: Schema.String }))
})

export type Head = typeof Head.Type

export const addressOf = (runId: string): Address => ({ space, key: Records.keyOf(runId) })

/** How a run stands, as far as its own record can tell. */
export type StoredState =
  | "Queued"
  | "Running"
  | "Waiting"
  | "Sleeping"
  | "Interrupted"
  | "Failed"
  | "Parked"
  | "Cancelling"
  | "Cancelled"
  | "Discarded"
  | "Finished"

export const stateOf = (head: Head): StoredState => {
  const { cancelled, discarded, handedOver, status, waiting } = head
  if (status === "Finished" || status === "Pruning") return "Finished"
  if (discarded) return "Discarded"
  if (cancelled && hasEnded(head)) return "Cancelled"
  if (status !== "Interrupted") return status
  if (handedOver) return cancelled ? "Cancelling" : "Queued"
  return waiting === undefined ? status : waiting.some(({ signals }) => signals !== undefined) ? "Waiting" : "Sleeping"
}

export const labelOf = (head: Head): Label => ({ time: head.updatedAt, names: [stateOf(head), head.task] })

export const entryOf = (head: Head): Entry => Records.entryOf(addressOf(head.runId), labelled(head, labelOf(head)))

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
