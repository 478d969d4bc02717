/** The errors of stored work. The public modules re-export them. */
import * as Schema from "effect/Schema"
import { StoreError } from "../../store/Store.js"

/**
 * Why a run stopped although its own code did not fail.
 *
 * @since 0.1.0
 * @category errors
 */
export class RunError extends Schema.TaggedError<RunError>("effect-resilience/RunError")("RunError", {
  reason: Schema.Literal(
    "Busy",
    "LostOwnership",
    "DuplicateStep",
    "BadResult",
    "BadInput",
    "NeedsReview",
    "CrashLoop",
    "Abandoned",
    "NotFound"
  ),
  /** Names the cause and the next step. */
  message: Schema.String,
  runId: Schema.String,
  step: Schema.optional(Schema.String),
  /** Which try of the step a review is asked about, counted from 1. Pass it to `Run.review`. */
  try: Schema.optional(Schema.Number),
  /** True if the run was cancelled, or its dead letter discarded. The reason is then `Abandoned`. */
  cancelled: Schema.optional(Schema.Boolean)
}) {}

/**
 * A stored record is damaged or missing. What was left of it is kept in the store's `evidence` space.
 *
 * @since 0.1.0
 * @category errors
 */
export class Corruption extends Schema.TaggedError<Corruption>("effect-resilience/Corruption")("Corruption", {
  reason: Schema.Literal("DamagedCheckpoint", "DamagedRecord"),
  message: Schema.String
}) {}

/**
 * More agents of a group failed than its blast radius allows.
 *
 * @since 0.1.0
 * @category errors
 */
export class Cascade extends Schema.TaggedError<Cascade>("effect-resilience/Cascade")("Cascade", {
  reason: Schema.Literal("BlastRadiusExceeded"),
  message: Schema.String,
  /** The agents that had failed when the group was stopped. */
  failed: Schema.Array(Schema.String)
}) {}

const quoted = (text: string): string => JSON.stringify(text.length > 80 ? `${text.slice(0, 80)}…` : text)

/** `problem` continues a sentence whose subject is the step, or else the run. */
export const runError = (
  reason: RunError["reason"],
  runId: string,
  step: string | undefined,
  problem: string,
  ofTry?: number
): RunError =>
  new RunError({
    reason,
    runId,
    step,
    ...ofTry !== undefined && { try: ofTry },
    message: `${step === undefined ? "Run" : `Step ${quoted(step)} of run`} ${quoted(runId)} ${problem}`
  })

export const notInStore = (runId: string): RunError => runError("NotFound", runId, undefined, "is not in the store.")

export const cancelledError = (runId: string, problem: string = "was cancelled."): RunError =>
  new RunError({ reason: "Abandoned", runId, cancelled: true, message: `Run ${quoted(runId)} ${problem}` })

/** Errors are known by their fields, so that those of another installed copy of the package are known too. */
const hasShape = <A, I>(schema: Schema.Schema<A, I>): (value: unknown) => value is A =>
  Schema.is(Schema.encodedSchema(schema) as unknown as Schema.Schema<A>)

/** Whether a value is an error of the store, of a run or of a group of agents. */
export const isRecoveryError: (value: unknown) => value is RunError | StoreError | Corruption | Cascade = hasShape(
  Schema.Union(RunError, StoreError, Corruption, Cascade)
)
