import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { Letter } from "./letters.js"

/**
 * Does one kind of task again. `Run.define` makes one too.
 *
 * @since 0.1.0
 * @category models
 */
export interface Handler<R = never> {
  readonly name: string
  /** A worker can die after the task and before it says so, so this must be safe to repeat. */
  readonly redrive: (letter: Letter) => Effect.Effect<unknown, unknown, R>
}

/**
 * Why a worker calls a run's handler. `Retry` is for a stored letter. `Resume` is for a run that has none: it was handed
 * over, its wait has ended or its owner died. `GiveUp` asks for the undos, before the letter is parked.
 */
export type Delivery = "Retry" | "Resume" | "GiveUp"

export class CurrentDelivery
  extends Context.Reference<CurrentDelivery>()("effect-resilience/DeadLetters/CurrentDelivery", {
    defaultValue: (): Delivery => "Retry"
  })
{}
