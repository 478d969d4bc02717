/** The record that says who owns a run and how it stands. Every write of a step is conditional on it. */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Records from "../../store/records.js"
import type { Address, Entry, Service, StoreError } from "../../store/Store.js"
import { Diagnosis } from "../internal/diagnosis.js"
import { Lease } from "../internal/lease.js"
import { type Draft, Progress } from "../letters/letters.js"
import { idOf } from "../letters/queue.js"

export const space = "runs"

export const Head = Schema.Struct({
  runId: Schema.String,
  /** The name given to `Run.define`. */
  task: Schema.optional(Schema.String),
  input: Schema.optional(Schema.Unknown),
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
  failure: Schema.optional(Diagnosis)
})

export type Head = typeof Head.Type

export const addressOf = (runId: string): Address => ({ space, key: Records.keyOf(runId) })

export const entryOf = (head: Head): Entry => {
  const address = addressOf(head.runId)
  return { ...address, value: Records.seal(address, head) }
}

export const stepSpace = (runId: string): string => `steps-${Records.keyOf(runId)}`

export const letterId = (runId: string): string => idOf("run", runId)

export const draftOf = ({ input, progress, runId, task }: Head, failure: Diagnosis): Draft => ({
  id: letterId(runId),
  task,
  payload: { runId, input },
  failure,
  checkpoint: progress
})

/** Removes a run that is marked `Pruning`, its head last, so that a crash leaves the job to be finished. */
export const erase = (store: Service, runId: string, { key, space, value }: Entry): Effect.Effect<void, StoreError> =>
  Effect.gen(function*() {
    const guard = { space, key, value }
    yield* Records.forEach(
      store,
      Schema.Unknown,
      stepSpace(runId),
      (step) => store.swap({ space: step.space, key: step.key, expected: step.value, value: undefined, guard })
    )
    yield* store.swap({ space, key, expected: value, value: undefined })
  })
