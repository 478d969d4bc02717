/** The options of runs and steps. `Run` re-exports the types. */
import type * as Duration from "effect/Duration"
import type * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Policy } from "../../policy/Policy.js"
import * as check from "../../util/check.js"
import { at } from "../../util/read.js"
import * as Lease from "../internal/lease.js"

/**
 * How a run is held and how it ends.
 *
 * @since 0.1.0
 * @category options
 */
export interface Options {
  /** How long a run stays taken after its owner stops responding. A dead one on this machine holds nothing. Default: 30 seconds. */
  readonly lease?: Duration.DurationInput | undefined
  /** Crashes in a row at the same place that park the run. Default: 5. */
  readonly maxCrashes?: number | undefined
  /** How long the steps in flight may go on once the run is interrupted. Default: 5 seconds after SIGTERM, else none. */
  readonly grace?: Duration.DurationInput | undefined
  /** Whether a worker resumes the run after an interruption. Default: `"auto"`, which resumes it only after a shutdown. */
  readonly onInterrupt?: "auto" | "resume" | "cancel" | undefined
  /** The errors that are ordinary outcomes, by `_tag` or by a test. They end the run for good and leave no dead letter. */
  readonly expectedErrors?: ReadonlyArray<string> | ((error: unknown) => boolean) | undefined
  /** The version of this code. A run keeps the one that it began with, and reads it with `Run.version`. Default: 1. */
  readonly version?: number | undefined
  /** How long the run may be at work without beginning or ending a step before it is reported as stuck. Default: 1 hour. */
  readonly stuckAfter?: Duration.DurationInput | undefined
}

/**
 * What a step does. The key is the same for every attempt and restart, so hand it to the service that you call.
 *
 * @since 0.1.0
 * @category models
 */
export type Work<A, E, R> =
  | Effect.Effect<A, E, R>
  | ((step: { readonly idempotencyKey: string }) => Effect.Effect<A, E, R>)

/**
 * How a step is run.
 *
 * @since 0.1.0
 * @category options
 */
export interface StepOptions<E, A = unknown, R = never> {
  /** Guards the step. With none it is tried once in each execution. */
  readonly policy?: Policy<E> | undefined
  /** Set it to false if doing the step twice would do harm. One whose outcome is unknown then goes to review. Default: true. */
  readonly repeatable?: boolean | undefined
  /** Hashed into the step's failures, so that equal inputs can be told from different ones. It is not stored. */
  readonly input?: unknown
  /** Reverses the step if the run later fails for good. It is a step itself, with a key of its own. */
  readonly undo?:
    | ((result: A, step: { readonly idempotencyKey: string }) => Effect.Effect<unknown, unknown, R>)
    | undefined
  /** Saves the step's error, for a restart to throw again. Without it an error keeps its `_tag` and fields, but not its class. */
  readonly error?: Schema.Schema<any, any> | undefined
}

export interface Settings {
  readonly leaseMillis: number
  readonly maxCrashes: number
  readonly graceMillis: number | undefined
  readonly onInterrupt: NonNullable<Options["onInterrupt"]>
  readonly isExpected: (error: unknown) => boolean
  readonly version: number
  /** Undefined for the default. */
  readonly stuckAfterMillis: number | undefined
}

export const settingsOf = (owner: string, options: Options): Settings => {
  const { expectedErrors = [], grace, lease, maxCrashes = 5, onInterrupt = "auto", version = 1 } = check.known(
    owner,
    options,
    ["lease", "maxCrashes", "grace", "onInterrupt", "expectedErrors", "version", "stuckAfter"]
  )
  if (
    typeof expectedErrors !== "function" &&
    !(Array.isArray(expectedErrors) && expectedErrors.every((tag) => typeof tag === "string"))
  ) {
    check.reject("expectedErrors", "a list of tags, or a function", expectedErrors)
  }
  return {
    leaseMillis: Lease.millis(lease),
    maxCrashes: check.integer("maxCrashes", maxCrashes),
    graceMillis: grace === undefined ? undefined : check.delay("grace", grace),
    onInterrupt: check.oneOf("onInterrupt", onInterrupt, ["auto", "resume", "cancel"]),
    isExpected: typeof expectedErrors === "function"
      ? expectedErrors
      : (error) => expectedErrors.some((tag) => tag === at(error, "_tag")),
    version: check.integer("version", version),
    stuckAfterMillis: options.stuckAfter === undefined
      ? undefined
      : Math.min(Number.MAX_SAFE_INTEGER, check.limit("stuckAfter", options.stuckAfter))
  }
}

export const checkStep = <E, A, R>(options: StepOptions<E, A, R>): StepOptions<E, A, R> => {
  const { error, undo } = check.known("Run.step", options, ["policy", "repeatable", "input", "undo", "error"])
  if (undo !== undefined && typeof undo !== "function") check.reject("undo", "a function of the step's result", undo)
  if (error !== undefined && !Schema.isSchema(error)) check.reject("error", "a Schema", error)
  return options
}
