/** What code inside a run can learn about it. */
import * as Context from "effect/Context"
import type { Place } from "../internal/diagnosis.js"
import type { Task } from "./Activity.js"
import type { Session } from "./Session.js"
import type { Trace } from "./Trace.js"

/**
 * The run that a step belongs to. `Run.execute` provides it.
 *
 * @since 0.1.0
 * @category models
 */
export interface Current {
  readonly runId: string
  /** @internal */
  readonly session: Session
}

/**
 * The run that a step belongs to. `Run.execute` provides it.
 *
 * @since 0.1.0
 * @category models
 */
export const Current: Context.Tag<Current, Current> = Context.GenericTag("effect-resilience/Run/Current")

/** One attempt of the step that the code is inside. */
export interface InStep {
  readonly name: string
  readonly startedAt: number
  readonly inputHash: string | undefined
  /** False if this step, or one around it, is unsafe to repeat. */
  readonly repeatable: boolean
  readonly task: Task
  readonly trace: Trace
}

export class CurrentStep extends Context.Reference<CurrentStep>()("effect-resilience/Run/CurrentStep", {
  defaultValue: (): InStep | undefined => undefined
}) {}

/** In a child run, the parent's call of it. */
export class ParentTask extends Context.Reference<ParentTask>()("effect-resilience/Run/ParentTask", {
  defaultValue: (): Task | undefined => undefined
}) {}

export const placeOf = (
  session: Session | undefined,
  step: Pick<InStep, "name" | "startedAt" | "inputHash"> | undefined,
  now: number
): Place => ({
  runId: session?.runId,
  step: step?.name,
  elapsedMillis: step && now - step.startedAt,
  inputHash: step?.inputHash ?? session?.inputHash
})
