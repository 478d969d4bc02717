/** A run as its readers see it. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Records from "../../store/records.js"
import type { Service } from "../../store/Store.js"
import type { Diagnosis } from "../internal/diagnosis.js"
import * as Lease from "../internal/lease.js"
import { type Head, letterId } from "./heads.js"

/** How a run stands. */
export interface Summary {
  /** For a `Damaged` run, the key of its record. */
  readonly runId: string
  /** The name given to `Run.define`. */
  readonly task: string | undefined
  /** `Abandoned` was running when its owner died. `Parked` kept crashing. */
  readonly status: "Running" | "Abandoned" | "Finished" | "Failed" | "Interrupted" | "Parked" | "Damaged"
  readonly steps: number
  readonly createdAt: number
  readonly updatedAt: number
  readonly failure: Diagnosis | undefined
  /** The id of the dead letter that its failure left. */
  readonly letter: string | undefined
}

export const summarize = (store: Service, opened: Records.Opened<Head>): Effect.Effect<Summary> =>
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
    const { createdAt, failure, lease, progress, runId, task, updatedAt } = head
    const abandoned = head.status === "Running" &&
      !(yield* Lease.isLive(store, runId, lease, yield* Clock.currentTimeMillis))
    const status = abandoned ? "Abandoned" : head.status === "Pruning" ? "Finished" : head.status
    return {
      runId,
      task,
      status,
      steps: progress.steps,
      createdAt,
      updatedAt,
      failure,
      letter: failure && letterId(runId)
    }
  })
