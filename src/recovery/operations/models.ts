/** What `Operations` shows. It is all plain JSON, and times are milliseconds since the epoch. */
import type { Status as Budget } from "../budgets/windows.js"
import type { Diagnosis } from "../internal/diagnosis.js"
import type { Letter } from "../letters/letters.js"
import type { Incident } from "../Notifier.js"
import type { Details, Summary } from "../runs/summary.js"

/**
 * The states that runs are listed by.
 *
 * @since 0.2.0
 * @category models
 */
export const states = [
  "Queued",
  "Running",
  "Stuck",
  "Abandoned",
  "Waiting",
  "Sleeping",
  "Interrupted",
  "Failed",
  "Parked",
  "Cancelling",
  "Cancelled",
  "Discarded",
  "Finished",
  "Damaged"
] as const

/**
 * How a run stands, in more detail than its `status`.
 *
 * @since 0.2.0
 * @category models
 */
export type State = typeof states[number]

/**
 * A run in a list.
 *
 * @since 0.2.0
 * @category models
 */
export interface RunRow extends Summary {
  readonly state: State
  /** The process that holds the run's lease, or that held it when it died. */
  readonly owner?: { readonly process: string; readonly since: number; readonly until: number }
  /** When a step last began or ended, and the step that the run is in. */
  readonly stuck?: { readonly since: number; readonly step: string | undefined }
}

/**
 * One line of a run's timeline.
 *
 * @since 0.2.0
 * @category models
 */
export interface Step {
  readonly name: string
  readonly kind: "Step" | "Wait" | "Child"
  /** `Unknown` began, and nothing says how it ended. */
  readonly state: "Done" | "Running" | "Waiting" | "Failed" | "Unknown" | "NoEffect"
  /** Release 0.1.0 stored no times. */
  readonly startedAt: number | undefined
  readonly endedAt: number | undefined
  /** The step that this one is inside. */
  readonly parent: string | undefined
  /** A child's id. */
  readonly runId: string | undefined
  readonly idempotencyKey: string | undefined
  /** The first 2,000 characters of the result's JSON. */
  readonly result: string | undefined
}

/**
 * One run in full.
 *
 * @since 0.2.0
 * @category models
 */
export interface RunDetails extends RunRow, Details {
  /** The first 2,000 characters of the input's JSON. */
  readonly input: string | undefined
  readonly timeline: ReadonlyArray<Step>
  readonly approvals: ReadonlyArray<Approval>
  readonly review: Review | undefined
}

/**
 * A `Run.waitFor` that has had no answer.
 *
 * @since 0.2.0
 * @category models
 */
export interface Approval {
  /** The run to signal, which may be a child of the one that is listed. */
  readonly runId: string
  readonly name: string
  readonly task: string | undefined
  readonly since: number
  readonly until: number | undefined
  readonly details: unknown
  /** The type of the answer, and whether `true` and `false` are both answers. */
  readonly answer: { readonly type: string; readonly isYesOrNo: boolean } | undefined
  /** How many answers did not fit that type. */
  readonly ignored: number
}

/**
 * A step whose outcome a person must find out.
 *
 * @since 0.2.0
 * @category models
 */
export interface Review {
  readonly runId: string
  readonly step: string
  /** Which try of the step is in question. Release 0.1 did not count them. */
  readonly try: number | undefined
  readonly task: string | undefined
  readonly since: number
  readonly message: string
}

/**
 * What waits for a person, the oldest first.
 *
 * @since 0.2.0
 * @category models
 */
export interface Inbox {
  readonly reviews: ReadonlyArray<Review>
  readonly approvals: ReadonlyArray<Approval>
  /** Whether either list was cut at the limit. */
  readonly more: boolean
}

/**
 * The dead letters of one task that failed alike.
 *
 * @since 0.2.0
 * @category models
 */
export interface LetterGroup {
  readonly task: string | undefined
  readonly fingerprint: string
  readonly count: number
  readonly parked: number
  readonly firstAt: number
  /** The failure of the newest letter. */
  readonly failure: Diagnosis
}

/**
 * A dead letter in a list.
 *
 * @since 0.2.0
 * @category models
 */
export interface LetterRow extends Pick<Letter, "id" | "task" | "state" | "failure" | "failures" | "createdAt"> {
  readonly runId: string | undefined
  /** The first 2,000 characters of the payload's JSON. */
  readonly payload: string | undefined
}

/**
 * A task, its workers and its backlog.
 *
 * @since 0.2.0
 * @category models
 */
export interface Task {
  readonly name: string
  /** The processes that run `DeadLetters.layerWorker` for it. */
  readonly workers: ReadonlyArray<string>
  readonly paused: { readonly at: number; readonly by: string } | undefined
  readonly runs: Partial<Record<State, number>>
  readonly letters: Partial<Record<Letter["state"], number>>
}

/**
 * An open breaker, a stated wait or an exhausted quota that `Fleet` shares.
 *
 * @since 0.2.0
 * @category models
 */
export interface Hold {
  /** The provider's name. For one key and model, `#` and a digest of the two follow it. */
  readonly provider: string
  readonly reason: string
  readonly since?: number | undefined
  readonly until: number
}

/**
 * Something that will not get better without a person.
 *
 * @since 0.2.0
 * @category models
 */
export interface Problem {
  readonly kind:
    | "Stuck"
    | "Abandoned"
    | "NoWorker"
    | "Backlog"
    | "Review"
    | "Parked"
    | "Damaged"
    | "Budget"
    | "Incident"
  readonly message: string
  readonly since: number | undefined
  readonly task?: string | undefined
  readonly runId?: string | undefined
  /** Names a group of letters. */
  readonly fingerprint?: string | undefined
}

/**
 * The whole store on one screen.
 *
 * @since 0.2.0
 * @category models
 */
export interface Status {
  readonly at: number
  /** Whether there is no problem. */
  readonly healthy: boolean
  /** The oldest first. */
  readonly problems: ReadonlyArray<Problem>
  readonly runs: Partial<Record<State, number>>
  readonly letters: Partial<Record<Letter["state"], number>>
  /** How many runs wait for a review. Those that wait for an approval are `runs.Waiting`. */
  readonly reviews: number
  readonly tasks: ReadonlyArray<Task>
  readonly holds: ReadonlyArray<Hold>
  readonly budgets: ReadonlyArray<Budget>
  readonly incidents: ReadonlyArray<Incident>
}

/**
 * A page of a list. Pass `next` as `after` to get the following one.
 *
 * @since 0.2.0
 * @category models
 */
export interface Page<A> {
  readonly items: ReadonlyArray<A>
  readonly next: string | undefined
}

/**
 * Which part of a list to get.
 *
 * @since 0.2.0
 * @category options
 */
export interface Paging {
  /** Default: 50. */
  readonly limit?: number | undefined
  readonly after?: string | undefined
}

/**
 * Which runs to list.
 *
 * @since 0.2.0
 * @category options
 */
export interface RunFilter extends Paging {
  /** `Running` includes `Stuck`. */
  readonly state?: State | undefined
  readonly task?: string | undefined
}

/**
 * Which dead letters to list.
 *
 * @since 0.2.0
 * @category options
 */
export interface LetterFilter extends Paging {
  readonly state?: Letter["state"] | undefined
  readonly task?: string | undefined
  readonly fingerprint?: string | undefined
}
