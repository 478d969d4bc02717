/** What one execution of a run knows about its steps: which it has reached, which are pinned, and which are in doubt. */
import type * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type { Timers } from "../../runtime/Timers.js"
import type { Service, StoreError } from "../../store/Store.js"
import type { Diagnosis } from "../internal/diagnosis.js"
import { type RunError, runError } from "../internal/errors.js"
import { type Activity, stopOf } from "./Activity.js"
import { partsOf, toRetry } from "./batches.js"
import type { Head } from "./heads.js"
import * as Inputs from "./inputs.js"
import type { Journal } from "./Journal.js"
import type { Ownership } from "./Ownership.js"
import type { Done, Outcome, StepRecord } from "./steps.js"
import { Trace, type Visit } from "./Trace.js"
import { Turns } from "./Turns.js"

/** `Replaying` begins no step: the run has ended, or is being read for its undos. */
export type Mode = "Running" | "Replaying" | "Undoing"

export interface Parts {
  readonly head: Head
  readonly store: Service
  readonly timers: Timers
  readonly activity: Activity
  readonly journal: Journal
  /** Undefined for a run that has ended. */
  readonly ownership: Ownership | undefined
}

/** A step keeps this many different pinned outcomes. Later ones count as repeats of the last. */
const maxOutcomes = 20

const pinnedWith = (pinned: ReadonlyArray<Outcome>, outcome: Outcome): ReadonlyArray<Outcome> => {
  const last = pinned.at(-1)
  return last !== undefined &&
      (pinned.length >= maxOutcomes || JSON.stringify(last.error) === JSON.stringify(outcome.error))
    ? [...pinned.slice(0, -1), { ...last, times: last.times + 1, afterMillis: outcome.afterMillis }]
    : [...pinned, outcome]
}

const howToReview = "say so with `Run.review` or `effect-resilience runs review`"

export class Session {
  readonly runId: string
  readonly head: Head
  readonly inputHash: string | undefined
  readonly store: Service
  readonly timers: Timers
  readonly activity: Activity
  readonly journal: Journal
  readonly turns: Turns
  readonly startedAt: number
  readonly trace = new Trace()
  mode: Mode = "Running"
  /** The fiber that runs the run's code. */
  firstFiber: unknown
  /** The names of the steps that are running or have succeeded. */
  readonly claimed = new Set<string>()
  /** The unsafe steps whose outcome is unknown. While there is one, no step begins and the run cannot finish. */
  readonly doubts = new Map<string, RunError>()
  /** How many steps of each sort are at work. */
  readonly inFlight = { unsafe: 0, repeatable: 0 }
  /** What is known about each error that a step failed with. */
  readonly diagnoses = new Map<unknown, () => Diagnosis>()
  /** The errors that every later execution would meet again, with the names of their steps. */
  readonly settledErrors = new Map<unknown, string>()
  /** The undos of the saved steps that this execution has reached. */
  readonly undos = new Map<string, Effect.Effect<void, unknown>>()
  /** In `Replaying` mode, the steps that were called and have no saved outcome. */
  readonly unsaved = new Set<string>()
  private readonly ownership: Ownership | undefined
  private readonly replays = new Map<string, number>()
  private readonly reached = new Set<string>()
  /** The steps whose outcome was replayed, so that the steps inside them were not called. */
  private readonly skipped = new Set<string>()
  private readonly kinds = new Set<string>()
  private readonly unreachedUnsafe = new Set<string>()
  /** The run may have left the branch on which the steps from this index on were saved. */
  private unsureFrom = Infinity

  constructor({ activity, head, journal, ownership, store, timers }: Parts) {
    this.runId = head.runId
    this.head = head
    this.inputHash = head.input === undefined && head.inputHash === undefined ? undefined : Inputs.hashOf(head)
    this.store = store
    this.timers = timers
    this.activity = activity
    this.journal = journal
    this.ownership = ownership
    this.startedAt = timers.now()
    this.turns = new Turns(journal.size > 0)
    for (const { dismissed, inSequence, name = "", retriedFrom = Infinity, state, unsafe } of journal.records()) {
      this.kinds.add(partsOf(name).kind)
      this.unsureFrom = Math.min(this.unsureFrom, retriedFrom)
      if (unsafe && state === "Started") this.doubt(name)
      if (unsafe && state === "Done" && inSequence && !dismissed) this.unreachedUnsafe.add(name)
    }
  }

  /** Writes the journal's changes, and stops the run if that fails. */
  get flush(): Effect.Effect<void> {
    return Effect.catchAll(this.tryFlush, (error) => this.abort(error))
  }

  get tryFlush(): Effect.Effect<void, RunError | StoreError> {
    return this.ownership === undefined ? Effect.void : this.journal.flush(this.ownership)
  }

  /** Ends the run with an error that its own code cannot catch. */
  abort(error: RunError | StoreError): Effect.Effect<never> {
    return Effect.suspend(() => {
      this.activity.request(stopOf(this.runId, error))
      return Effect.interrupt
    })
  }

  review(name: string, problem: string): RunError {
    return runError("NeedsReview", this.runId, name, problem.replace("$review", howToReview))
  }

  doubt(name: string): RunError {
    const error = this.review(
      name,
      "is unsafe to repeat, and it is not known whether it took effect. Find out, and $review."
    )
    this.doubts.set(name, error)
    return error
  }

  reach(name: string): void {
    this.reached.add(name)
    this.unreachedUnsafe.delete(name)
  }

  /** Notes that a step's saved outcome stands in for its work. A lossy one may send the run's code another way. */
  skip(name: string, unsureFrom: number = Infinity): void {
    this.skipped.add(name)
    this.unsureFrom = Math.min(this.unsureFrom, unsureFrom)
  }

  /** The pinned outcome that this call of the step must repeat, if one is left. */
  nextOutcome(name: string): Outcome | undefined {
    let before = this.replays.get(name) ?? 0
    const outcome = this.journal.get(name)?.pinned?.find(({ times }) => (before -= times) < 0)
    if (outcome !== undefined) this.countReplay(name)
    return outcome
  }

  /** Pins the outcomes that the run's code has seen, because it now acts on them. A step's own retry pins nothing. */
  pin(trace: Trace, beginning?: string): void {
    if (trace.unpinned.length === 0) return
    for (const visit of trace.unpinned) {
      if (visit.name === beginning) continue
      const { name, outcome } = visit
      this.journal.amend(name, { pinned: pinnedWith(this.journal.get(name)?.pinned ?? [], outcome!()) })
      this.countReplay(name)
      visit.isPinned = true
    }
    trace.unpinned = trace.unpinned.filter(({ isPinned }) => !isPinned)
  }

  /** Prepares the steps of a trace that has failed for the next try: some run again, and the rest are replayed. */
  rewind(trace: Trace, cause: Cause.Cause<unknown>): void {
    const isSettled = ({ errors }: Visit): boolean => errors.some((error) => this.settledErrors.has(error))
    const retried = new Set(toRetry(trace, cause).filter((visit) => !isSettled(visit)).map(({ name }) => name))
    for (const name of retried) {
      const { pinned = [], retriedFrom = Infinity } = this.journal.get(name) ?? {}
      const from = Math.min(retriedFrom, pinned[0]?.index ?? this.journal.size)
      this.journal.amend(name, { pinned: undefined, retriedFrom: from })
      this.unsureFrom = Math.min(this.unsureFrom, from)
    }
    const fresh = new Set(trace.unpinned.flatMap(({ errors }) => errors))
    for (const { errors, isPinned, name } of trace.visits) {
      if (!isPinned || retried.has(name)) continue
      for (const error of errors) if (!fresh.has(error)) this.settledErrors.set(error, name)
    }
    for (const name of trace.names) {
      this.claimed.delete(name)
      this.replays.delete(name)
    }
  }

  /** Why a step with no record must not begin, if the run has left the way that it took before. */
  whyNotBegin(name: string, isUnsafeInSequence: boolean): RunError | undefined {
    const { kind } = partsOf(name)
    const isNewKind = !this.kinds.has(kind)
    this.kinds.add(kind)
    if (this.mode !== "Running") return undefined
    if (this.unsureFrom < Infinity) return isNewKind ? this.whyNotFinish() : undefined
    const [earlier] = this.unreachedUnsafe
    return earlier === undefined || !isUnsafeInSequence ? undefined : this.review(
      earlier,
      `is unsafe to repeat and has run, but the code now comes to the new unsafe step ${JSON.stringify(name)} first. ` +
        "Keep the old steps for this run with `Run.version`. If the new step should run as well, $review."
    )
  }

  /** Why the run must not count as a success, if it has passed by a step that it took after a failure. */
  whyNotFinish(): RunError | undefined {
    const stray = this.unsureFrom === Infinity ?
      undefined :
      this.journal.records().find((record): record is Done =>
        record.state === "Done" && record.index >= this.unsureFrom && record.kind !== "Wait" && !record.dismissed &&
        !this.accountsFor(record)
      )
    return stray && this.review(
      stray.name,
      "ran after another step had failed, and the run has now gone another way without it. Check what it did. " +
        "If the run should go on all the same, $review."
    )
  }

  private accountsFor({ name = "", parent }: StepRecord): boolean {
    const outer = parent === undefined || this.reached.has(parent) ? undefined : this.journal.get(parent)
    return this.reached.has(name) || (parent !== undefined && this.skipped.has(parent)) ||
      (outer !== undefined && this.accountsFor(outer))
  }

  private countReplay(name: string): void {
    this.replays.set(name, (this.replays.get(name) ?? 0) + 1)
  }
}
