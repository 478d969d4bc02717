import type * as Effect from "effect/Effect"
import type { Part } from "../results.js"
import type { Plan } from "./plan.js"
import type { Steps } from "./Steps.js"

export type Emit = (part: Part<unknown>) => Effect.Effect<void>

/** What the turns and calls of one agent share. */
export interface Context {
  readonly plan: Plan
  readonly steps: Steps
  /** Bounds the calls that run at once. One that waits for approval takes none. */
  readonly slots: Effect.Semaphore
  /** Set for a stream. It waits for the reader. */
  readonly emit: Emit | undefined
}
