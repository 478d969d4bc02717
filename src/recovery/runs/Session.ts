/** What one execution of a run knows about its steps: which it has reached, which are pinned, and which are in doubt. */
import type * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type { Timers } from "../../runtime/Timers.js"
import type { Service, StoreError } from "../../store/Store.js"
import type { Diagnosis } from "../internal/diagnosis.js"
import { type RunError, runError } from "../internal/errors.js"
import { type Activity, stopOf } from "./Activity.js"
import type { Agenda } from "./Agenda.js"
import { toRetry } from "./batches.js"
import type { Head } from "./heads.js"
import * as Inputs from "./inputs.js"
import type { Journal } from "./Journal.js"
import type { Ownership } from "./Ownership.js"
import { Sleeps } from "./Sleeps.js"
import { latestTry, type Outcome, type StepRecord } from "./steps.js"
import { Trace, type Visit } from "./Trace.js"
import { Trail } from "./Trail.js"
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
  readonly agenda: Agenda
  /** Tells the parent of a child run that there may be something to undo. */
  readonly onUndoable?: Effect.Effect<void> | undefined
}

/** A step keeps this many different pinned outcomes. Later ones count as repeats of the last. */
const maxOutcomes = 20

const pinnedWith = (pinned: ReadonlyArray<Outcome>, outcome: Outcome): ReadonlyArray<Outcome> => {
  const last = pinned.at(-1)
  return last !== undefined &&
      (pinned.length >= maxOutcomes || JSON.stringify(last.error) === JSON.stringify(outcome.error))
    ? [...pinned.slice(0, -1), {
      ...last,
      times: last.times + 1,
      afterMillis: outcome.afterMillis,
      sleeps: last.sleeps || outcome.sleeps ? [...last.sleeps ?? [], ...outcome.sleeps ?? []] : undefined
    }]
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
  readonly sleeps: Sleeps
  readonly trail: Trail
  readonly agenda: Agenda
  readonly onUndoable: Effect.Effect<void>
  readonly ownership: Ownership | undefined
  readonly startedAt: number
  readonly trace = new Trace()
  mode: Mode = "Running"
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
  /** The steps that have an open wait or child somewhere inside them. */
  readonly aroundWaits: ReadonlySet<string>
  private readonly replays = new Map<string, number>()
  private readonly unreachedUnsafe = new Set<string>()

  constructor({ activity, agenda, head, journal, onUndoable = Effect.void, ownership, store, timers }: Parts) {
    this.runId = head.runId
    this.head = head
    this.inputHash = head.input === undefined && head.inputHash === undefined ? undefined : Inputs.hashOf(head)
    this.store = store
    this.timers = timers
    this.activity = activity
    this.journal = journal
    this.ownership = ownership
    this.startedAt = timers.now()
    this.agenda = agenda
    this.onUndoable = onUndoable
    const records = journal.records()
    this.turns = new Turns(records.length > 0)
    this.sleeps = new Sleeps(activity, journal, this.turns)
    this.trail = new Trail(journal, this.sleeps)
    const open = records.filter(({ kind, pinned, state }) => kind !== undefined && state !== "Done" && !pinned)
    this.aroundWaits = journal.outersOf(open)
    if (open.some(({ kind }) => kind === "Wait")) agenda.expectWaits()
    for (const { dismissed, inSequence, name = "", state, unsafe } of records) {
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
    return this.errorAbout("NeedsReview", name, problem.replace("$review", howToReview))
  }

  /**
   * An error that a review answers. It names the try, so that the answer cannot be taken for that of a later one. Whether
   * the run may go on without a saved step is no question about a try, and names none.
   */
  errorAbout(reason: "NeedsReview" | "BadResult", name: string, problem: string): RunError {
    const record = this.journal.get(name)
    const isAboutTry = reason === "BadResult" || record?.state !== "Done"
    return runError(reason, this.runId, name, problem, isAboutTry ? latestTry(record) : undefined)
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
    this.trail.reach(name)
    this.unreachedUnsafe.delete(name)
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
    this.pinWhere(trace, ({ name }) => name !== beginning)
  }

  /**
   * Pins the failures that every execution would meet again, such as an undone child's. A replay then meets them before
   * it begins anything, so they do not cut short, once more, an unsafe step that a review has cleared.
   */
  pinSettled(): void {
    if (this.trace.unpinned.some(this.isSettled)) this.pinWhere(this.trace, this.isSettled)
  }

  /**
   * Prepares the steps of a trace that has failed for the next try: some run again, and the rest are replayed. Yields
   * the visits of those that run again.
   */
  rewind(trace: Trace, cause: Cause.Cause<unknown>): Array<Visit> {
    const retried = new Set(toRetry(trace, cause).filter((visit) => !this.isSettled(visit)).map(({ name }) => name))
    for (const name of retried) {
      const { pinned = [], retriedFrom = Infinity } = this.journal.get(name) ?? {}
      const from = Math.min(retriedFrom, pinned[0]?.index ?? this.journal.size)
      this.journal.amend(name, { pinned: undefined, retriedFrom: from })
      this.trail.retry(from)
    }
    const released = trace.visits.filter(({ name }) => retried.has(name))
    if (released.length > 0 && trace === this.trace) this.sleeps.release(released)
    const fresh = new Set(trace.unpinned.flatMap(({ errors }) => errors))
    for (const { errors, isPinned, name } of trace.visits) {
      if (!isPinned || retried.has(name)) continue
      for (const error of errors) if (!fresh.has(error)) this.settledErrors.set(error, name)
    }
    for (const name of trace.names) {
      this.claimed.delete(name)
      this.replays.delete(name)
      if (this.journal.get(name)?.state === "Done") this.trail.expect(name)
    }
    return released
  }

  /** Why a new unsafe step must not begin, if it may be an old one under another name. */
  whyNotBegin(name: string): RunError | undefined {
    const [earlier] = this.unreachedUnsafe
    return earlier === undefined || this.trail.isRetrying ? undefined : this.review(
      earlier,
      `is unsafe to repeat and has run, but the code now comes to the new unsafe step ${JSON.stringify(name)} first. ` +
        "Keep the old steps for this run with `Run.version`. If the new step should run as well, $review."
    )
  }

  /** The review of a step that the run has passed by. */
  passedBy({ name, state }: StepRecord): RunError {
    const hint = this.trail.isLossy
      ? " A replayed error has no class unless its step has an `error` schema, so test its `_tag` or give it one."
      : ""
    return this.review(
      name!,
      `${state === "Done" ? "ran" : "began"} after a failure or a timeout, and the run has now gone another way ` +
        `without it.${hint} Check what the step did. If the run should go on all the same, $review.`
    )
  }

  private readonly isSettled = ({ errors }: Visit): boolean => errors.some((error) => this.settledErrors.has(error))

  private pinWhere(trace: Trace, where: (visit: Visit) => boolean): void {
    for (const visit of trace.unpinned.filter(where)) {
      const { name } = visit
      const outcome = { ...visit.outcome!(), settled: this.isSettled(visit) || undefined }
      this.journal.amend(name, { pinned: pinnedWith(this.journal.get(name)?.pinned ?? [], outcome) })
      this.countReplay(name)
      visit.isPinned = true
    }
    trace.unpinned = trace.unpinned.filter(({ isPinned }) => !isPinned)
    if (trace === this.trace && trace.unpinned.length === 0) this.sleeps.pin()
  }

  private countReplay(name: string): void {
    this.replays.set(name, (this.replays.get(name) ?? 0) + 1)
  }
}
