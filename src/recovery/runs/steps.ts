/** A step's record. Release 0.1.0 wrote only `state`, `name`, `index` and `result`. */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Records from "../../store/records.js"
import type { Service, StoreError } from "../../store/Store.js"
import { stepSpace } from "./heads.js"
import { StoredError } from "./storedError.js"

/** A sleep between steps that ended, and which the run went on from. `Sleeps` says how a replay knows it. */
export const EndedSleep = Schema.Struct({
  /** These rise in the order that the sleeps ended. */
  id: Schema.Number,
  /** The event that led to it. */
  after: Schema.String,
  /** Its place among the sleeps that the event started, and their number. */
  place: Schema.Number,
  of: Schema.Number,
  millis: Schema.Number,
  /** The lengths of the first few others. */
  beside: Schema.Array(Schema.Number),
  /** The number of results that had been given by then. */
  index: Schema.Number
})

export type EndedSleep = typeof EndedSleep.Type

/** A way in which the step ended without a result, and which the run went on to act on. A replay repeats it. */
export const Outcome = Schema.Struct({
  /** Absent if the run's own code interrupted the step, as a timeout or a race does. */
  error: Schema.optional(StoredError),
  /** The step would fail so again, as an undone child would, so no retry drops this. */
  settled: Schema.optional(Schema.Boolean),
  times: Schema.Number,
  /** The number of steps that had been saved by then. */
  index: Schema.Number,
  /** How long the execution had lasted by then. */
  afterMillis: Schema.Number,
  /** The timeouts that interrupted it. */
  sleeps: Schema.optional(Schema.Array(EndedSleep))
})

export type Outcome = typeof Outcome.Type

const details = {
  pinned: Schema.optional(Schema.Array(Outcome)),
  /** Its pinned outcomes were dropped so that it runs again. The steps saved from this index on came after them. */
  retriedFrom: Schema.optional(Schema.Number),
  /** A record that has these is no step, and only holds them. */
  sleeps: Schema.optional(Schema.Array(EndedSleep)),
  /** Absent for `Run.step`. */
  kind: Schema.optional(Schema.Literal("Wait", "Child")),
  /** The step that this one is inside. */
  parent: Schema.optional(Schema.String),
  /** The idempotency key, if the run has a salt. */
  key: Schema.optional(Schema.String),
  /** It was begun with `repeatable: false`. */
  unsafe: Schema.optional(Schema.Boolean),
  /** It was begun by the run's first fiber, whose steps come in the same order in every execution. */
  inSequence: Schema.optional(Schema.Boolean),
  /** For a child, whether a step of it has one. */
  hasUndo: Schema.optional(Schema.Boolean),
  /** Every try of it so far was refused, and had no effect. */
  refused: Schema.optional(Schema.Boolean),
  /** It has an undo, and an earlier try ended without an answer. */
  wasCutShort: Schema.optional(Schema.Boolean),
  /** A person has said that the run may go on without reaching it again. */
  dismissed: Schema.optional(Schema.Boolean),
  /** The number of the lease under which it last began, so that no owner reads another's write back as its own. */
  lease: Schema.optional(Schema.Number),
  /** How often it has begun, if more than once. */
  tries: Schema.optional(Schema.Number),
  startedAt: Schema.optional(Schema.Number),
  /** For a step that has no result, when it failed with an answer. */
  endedAt: Schema.optional(Schema.Number),
  /** When a wait ends. */
  until: Schema.optional(Schema.Number)
}

/** `Started` may or may not have had its effect. `Cleared` is known not to have. */
export const StepRecord = Schema.Union(
  Schema.Struct({ state: Schema.Literal("Started", "Cleared"), name: Schema.optional(Schema.String), ...details }),
  Schema.Struct({
    state: Schema.Literal("Done"),
    name: Schema.String,
    index: Schema.Number,
    result: Schema.optional(Schema.Unknown),
    ...details
  })
)

export type StepRecord = typeof StepRecord.Type
export type Done = Extract<StepRecord, { state: "Done" }>
export type Details = Schema.Struct.Type<typeof details>

/** The number of a step's latest try, or 0 if it has no record. */
export const latestTry = (record: StepRecord | undefined): number => record === undefined ? 0 : record.tries ?? 1

/** Whether a step may have taken effect and has no result for its undo. */
export const isCutShort = (record: StepRecord | undefined): boolean =>
  record?.state === "Started" && record.hasUndo === true && (record.wasCutShort ?? record.endedAt === undefined)

/** The name under which a step's undo is saved. */
export const undoName = (name: string): string => `${name} (undo)`

export const isUndo = (name: string): boolean => name.endsWith(undoName(""))

const childSuffix = " (run)"

/** The name under which a parent notes its child. */
export const childName = (runId: string): string => runId + childSuffix

export const childIdOf = ({ kind, name }: StepRecord): string | undefined =>
  kind === "Child" ? name?.slice(0, -childSuffix.length) : undefined

/** A run's steps, but for those that are damaged. */
export const readSteps = (store: Service, runId: string): Effect.Effect<Array<StepRecord>, StoreError> =>
  Effect.map(
    Records.readWhole(store, StepRecord, stepSpace(runId)),
    (all) => all.flatMap((each) => Records.intact(each) ?? []).filter(({ sleeps }) => sleeps === undefined)
  )
