/** What an operator can do, as data, so that a command, a page and the history all say it alike. */
import * as Schema from "effect/Schema"
import { states } from "./models.js"

const optionalText = Schema.optional(Schema.String)
const ids = Schema.optional(Schema.Array(Schema.String))

/** The runs with these ids, and those that fit the filter if there is one. */
const runs = { ids, state: Schema.optional(Schema.Literal(...states)), task: optionalText }

/** The letters with these ids, and those that fit the filter if there is one. */
const letters = { ids, fingerprint: optionalText, task: optionalText }

/**
 * Something that changes the store.
 *
 * @since 0.2.0
 * @category models
 */
export const Action = Schema.Union(
  Schema.TaggedStruct("CancelRuns", { ...runs, undo: Schema.optional(Schema.Boolean) }),
  Schema.TaggedStruct("RetryRuns", runs),
  Schema.TaggedStruct("RemoveRuns", runs),
  Schema.TaggedStruct("PruneRuns", { olderThanMillis: Schema.Number }),
  Schema.TaggedStruct("Signal", { runId: Schema.String, name: Schema.String, value: Schema.optional(Schema.Unknown) }),
  Schema.TaggedStruct("Review", {
    runId: Schema.String,
    step: Schema.String,
    happened: Schema.Boolean,
    result: Schema.optional(Schema.Unknown),
    /** The try that was judged. If the step has run again since, nothing changes. */
    try: Schema.optional(Schema.Number),
    /** Whether to hand the run to the workers afterwards. */
    retry: Schema.optional(Schema.Boolean)
  }),
  Schema.TaggedStruct("RetryLetters", letters),
  Schema.TaggedStruct("DiscardLetters", letters),
  /** A provider's name also stands for each of its keys and models. With no `providers`, every hold is cleared. */
  Schema.TaggedStruct("ClearHolds", { providers: ids }),
  Schema.TaggedStruct("PauseTask", { task: Schema.String }),
  Schema.TaggedStruct("ResumeTask", { task: Schema.String })
)

/**
 * Something that changes the store.
 *
 * @since 0.2.0
 * @category models
 */
export type Action = typeof Action.Type

/**
 * What an action changed, or in a dry run would change.
 *
 * @since 0.2.0
 * @category models
 */
export interface Outcome {
  /** Ids of runs or letters, or names of providers or tasks. */
  readonly changed: ReadonlyArray<string>
  readonly skipped: ReadonlyArray<{ readonly id: string; readonly why: string }>
}
