/** What code inside a run can learn about it. */
import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { StoreError } from "../../store/Store.js"
import type { Diagnosis, Place } from "../internal/diagnosis.js"
import type { RunError } from "../internal/errors.js"
import type { Journal } from "./Journal.js"

export interface Session {
  readonly runId: string
  readonly inputHash: string | undefined
  readonly suspect: boolean
  readonly journal: Journal
  /** The names of the steps that are running or have succeeded in this execution. */
  readonly claimed: Set<string>
  /** The last step to fail. */
  lastFailure: { readonly error: unknown; readonly diagnosis: Diagnosis } | undefined
  /** Ends the run with an error that its own code cannot catch. */
  abort(error: RunError | StoreError): Effect.Effect<never>
}

/** The run that a step belongs to. `Run.execute` provides it. */
export interface Current {
  readonly runId: string
  /** @internal */
  readonly session: Session
}

/** The run that a step belongs to. `Run.execute` provides it. */
export const Current: Context.Tag<Current, Current> = Context.GenericTag("effect-resilience/Run/Current")

export interface InStep {
  readonly name: string
  readonly startedAt: number
  readonly inputHash: string | undefined
  readonly repeatable: boolean
  /** The steps inside this one, whose names are free again when it is retried. */
  readonly inner: Array<string>
}

export class CurrentStep extends Context.Reference<CurrentStep>()("effect-resilience/Run/CurrentStep", {
  defaultValue: (): InStep | undefined => undefined
}) {}

export const placeOf = (session: Session | undefined, step: InStep | undefined, now: number): Place => ({
  runId: session?.runId,
  step: step?.name,
  elapsedMillis: step && now - step.startedAt,
  inputHash: step?.inputHash ?? session?.inputHash
})
