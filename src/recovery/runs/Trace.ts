/** The steps that one execution called directly in a run, or directly in one attempt of a step. */
import type { Outcome } from "./steps.js"

export interface Visit {
  readonly name: string
  /** `Lost` was interrupted by the run's own code. Undefined has not ended. */
  ending?: "Done" | "Failed" | "Lost"
  errors: ReadonlyArray<unknown>
  /** Whether its failure shows that it had no effect. */
  wasRefused?: boolean
  /** Whether a replay repeats its outcome. */
  isPinned?: boolean
  /** The first step that was called after it ended. */
  next?: Visit
  /** Its outcome, until that is pinned. */
  outcome?: () => Outcome
}

export class Trace {
  /** In the order that they were called. */
  readonly visits: Array<Visit> = []
  /** In the order that they ended. */
  readonly ended: Array<Visit> = []
  /** Those that failed or were lost, and that no other step has followed yet. */
  unpinned: Array<Visit> = []
  /** The names of the steps at any depth, which are free again when the step around them is retried. */
  readonly names: Array<string> = []
  private followed = 0

  add(name: string): Visit {
    const visit: Visit = { name, errors: [] }
    while (this.followed < this.ended.length) this.ended[this.followed++]!.next = visit
    this.visits.push(visit)
    this.names.push(name)
    return visit
  }
}
