/** The steps that one execution called directly in a run, or directly in one attempt of a step. */
import type { RunningFiber } from "../../runtime/fiber.js"
import type { EndedSleep, Outcome } from "./steps.js"

export interface Visit {
  readonly name: string
  readonly fiber: RunningFiber
  readonly isUnsafe: boolean
  /** Its place among the calls. */
  readonly order: number
  /** How many calls had been made when it ended. */
  endedAfter?: number
  /** `Lost` was interrupted by the run's own code. Undefined has not ended. */
  ending?: "Done" | "Failed" | "Lost"
  errors: ReadonlyArray<unknown>
  /** The timeout that interrupted it. */
  cutBy?: EndedSleep | undefined
  /** Whether its failures show that it has never had an effect. */
  wasRefused?: boolean
  /** Whether a replay repeats its outcome. */
  isPinned?: boolean
  /** The first step that was called after it ended. */
  next?: Visit
  /** Its outcome, unless that was replayed. */
  outcome?: () => Outcome
}

export class Trace {
  /** The fiber that runs the code. Its calls come in the same order in every execution. */
  fiber: RunningFiber | undefined
  /** In the order that they were called. */
  readonly visits: Array<Visit> = []
  /** In the order that they ended. */
  readonly ended: Array<Visit> = []
  /** Those that failed or were lost, and that no other step has followed yet. */
  unpinned: Array<Visit> = []
  /** The names of the steps at any depth, which are free again when the step around them is retried. */
  readonly names: Array<string> = []
  private followed = 0

  add(name: string, fiber: RunningFiber, isUnsafe: boolean): Visit {
    const visit: Visit = { name, fiber, isUnsafe, order: this.visits.length, errors: [] }
    while (this.followed < this.ended.length) this.ended[this.followed++]!.next = visit
    this.visits.push(visit)
    this.names.push(name)
    return visit
  }
}
