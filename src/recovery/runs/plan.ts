/** What one execution is asked to do, and how it can end. */
import type * as Effect from "effect/Effect"
import type * as Exit from "effect/Exit"
import type { StoreError } from "../../store/Store.js"
import type { Diagnosis } from "../internal/diagnosis.js"
import type { RunError } from "../internal/errors.js"
import type { Delivery } from "../letters/delivery.js"
import type { Call } from "./call.js"
import type { Settings } from "./options.js"

export interface Plan<A, E, R> {
  readonly runId: string
  readonly task: string | undefined
  readonly settings: Settings
  /** As JSON. A worker's counts only if the run's own record is gone. */
  readonly input: unknown
  /** Undefined when the run's caller executes it. */
  readonly delivery: Delivery | undefined
  /** For a child run, the parent's call of it. */
  readonly parent?: Call | undefined
  /** Told when a child's code is about to start. */
  readonly onOpen?: (() => void) | undefined
  /**
   * For a child that is not to go on. `Replay` is for one whose result the parent has saved. `Reread` gives that result
   * even if the child has been undone since, which leads the parent to its own undos.
   */
  readonly purpose?: "Replay" | "Reread" | "Undo" | undefined
  /** A stored input as today's schema would write it, with any new defaults. */
  readonly refresh: (input: unknown) => Effect.Effect<unknown, RunError>
  readonly program: (input: unknown) => Effect.Effect<Effect.Effect<A, E, R>, RunError>
}

export interface Failed {
  readonly diagnosis: Diagnosis
  /** Whether executing the run again would give the same error. */
  readonly isFinal: boolean
  readonly isExpected: boolean
}

export type Result<A, E> =
  /** The run's own code returned, failed or was interrupted. */
  | { readonly _tag: "Exited"; readonly exit: Exit.Exit<A, E>; readonly failed?: Failed }
  | { readonly _tag: "Stopped"; readonly error: RunError | StoreError }
  | { readonly _tag: "Waiting" }
  /** The lease ran out, but nobody else has taken the run. */
  | { readonly _tag: "Unleased" }
  /** A worker found nothing to do. */
  | { readonly _tag: "Idle" }
