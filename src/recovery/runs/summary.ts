/** A run as its readers see it. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Records from "../../store/records.js"
import type { Service, StoreError } from "../../store/Store.js"
import type { Diagnosis } from "../internal/diagnosis.js"
import * as Lease from "../internal/lease.js"
import { runLetterId } from "../letters/letters.js"
import type * as Heads from "./heads.js"
import * as LateResults from "./lateResults.js"
import { readSteps, type StepRecord } from "./steps.js"

/**
 * How a run stands.
 *
 * @since 0.1.0
 * @category models
 */
export interface Summary {
  /** For a `Damaged` run, the key of its record. */
  readonly runId: string
  /** The name given to `Run.define`. */
  readonly task: string | undefined
  /** `Abandoned` was running when its owner died. `Parked` kept crashing. A run that waits is `Interrupted`. */
  readonly status: "Running" | "Abandoned" | "Finished" | "Failed" | "Interrupted" | "Parked" | "Damaged"
  readonly steps: number
  readonly createdAt: number
  readonly updatedAt: number
  readonly failure: Diagnosis | undefined
  /** The id of the dead letter that its failure left. */
  readonly letter: string | undefined
  /** What it waits for, and until when. `runId` is its own or a child's. */
  readonly waiting?: ReadonlyArray<
    { readonly runId: string; readonly name: string; readonly until?: number | undefined; readonly details?: unknown }
  >
  /** It was submitted, or interrupted by a shutdown, and a worker will take it. */
  readonly handedOver?: true
  /** It has failed for good, and its undos are still to run or have run. */
  readonly final?: "Undoing" | "Ended"
  /** It was cancelled. Once `final` is `Ended`, its status is `Failed` and its failure's reason is `Cancelled`. */
  readonly cancelled?: true
  /** Its dead letter was discarded, so no worker resumes it and it can be pruned. */
  readonly discarded?: true
  /** The run that executes this one. */
  readonly parent?: string
  /** The `version` that it began with, if above 1. */
  readonly version?: number
}

/**
 * A run, with its steps read in full.
 *
 * @since 0.2.0
 * @category models
 */
export interface Details extends Summary {
  /** The steps that began, and whose outcome is not saved. */
  readonly unfinished: ReadonlyArray<string>
  /** What unfinished steps gave to a process that had lost the run by then. It is evidence for a review. */
  readonly lateResults?: ReadonlyArray<{ readonly step: string; readonly at: number; readonly result?: unknown }>
}

export const summarize = (store: Service, opened: Records.Opened<Heads.Head>): Effect.Effect<Summary> =>
  Effect.gen(function*() {
    const head = Records.intact(opened)
    if (head === undefined) {
      return {
        runId: opened.key,
        task: undefined,
        status: "Damaged",
        steps: 0,
        createdAt: 0,
        updatedAt: 0,
        failure: undefined,
        letter: undefined
      }
    }
    const { createdAt, failure, final, handedOver, lease, parent, progress, runId, task, updatedAt, version, waiting } =
      head
    const abandoned = head.status === "Running" &&
      !(yield* Lease.isLive(store, runId, lease, yield* Clock.currentTimeMillis))
    const hasLetter = failure !== undefined && parent === undefined && !head.discarded &&
      !(final?.undone && final.expected)
    return {
      runId,
      task,
      status: abandoned ? "Abandoned" : head.status === "Pruning" ? "Finished" : head.status,
      steps: progress.steps,
      createdAt,
      updatedAt,
      failure,
      letter: hasLetter ? runLetterId(runId) : undefined,
      ...waiting &&
        {
          waiting: waiting.map(({ details, name, runId, until }) => ({
            runId,
            name,
            until,
            ...details !== undefined && { details }
          }))
        },
      ...handedOver && { handedOver },
      ...final && { final: final.undone ? "Ended" : "Undoing" },
      ...head.cancelled && { cancelled: true },
      ...head.discarded && { discarded: true },
      ...parent !== undefined && { parent },
      ...version !== undefined && { version }
    }
  })

export const detail = (
  store: Service,
  opened: Records.Opened<Heads.Head>,
  runId: string,
  known?: ReadonlyArray<StepRecord>
): Effect.Effect<Details, StoreError> =>
  Effect.gen(function*() {
    const head = Records.intact(opened)
    const steps = known ?? (yield* readSteps(store, runId))
    const unfinished = steps.flatMap(({ name, pinned, state }) => state === "Started" && !pinned ? name ?? [] : [])
    const lateResults = head === undefined
      ? []
      : (yield* Effect.forEach(unfinished, (name) => LateResults.read(store, head, name))).flatMap((late) => late ?? [])
    return {
      ...yield* summarize(store, opened),
      steps: steps.filter(({ state }) => state === "Done").length,
      unfinished,
      ...lateResults.length > 0 && { lateResults: lateResults.map(({ at, result, step }) => ({ step, at, result })) }
    }
  })
