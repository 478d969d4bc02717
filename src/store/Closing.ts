/** The work to do when a store's Layer closes, while the store can still be used. */
import * as Effect from "effect/Effect"
import type * as Exit from "effect/Exit"

export type Finalizer = (exit: Exit.Exit<unknown, unknown>) => Effect.Effect<unknown>

export class Closing {
  private readonly finalizers = new Set<Finalizer>()

  /** Returns a function that removes the finalizer again. */
  add(finalizer: Finalizer): () => void {
    this.finalizers.add(finalizer)
    return () => void this.finalizers.delete(finalizer)
  }

  run(exit: Exit.Exit<unknown, unknown>): Effect.Effect<void> {
    return Effect.suspend(() =>
      Effect.forEach([...this.finalizers], (finalizer) => finalizer(exit), { concurrency: "unbounded", discard: true })
    )
  }
}
