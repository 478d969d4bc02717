/** One execution, from taking the run to giving it up. It runs with interruption off, and is stopped by its `Activity`. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import { startDaemon } from "../../runtime/daemon.js"
import { startNow, withFiber } from "../../runtime/fiber.js"
import type { Timers } from "../../runtime/Timers.js"
import { defaultPatienceMillis, type Patience } from "../../store/Patience.js"
import * as Records from "../../store/records.js"
import type { StoreError } from "../../store/Store.js"
import { diagnose, diagnoseCause } from "../internal/diagnosis.js"
import type { RunError } from "../internal/errors.js"
import { hostOf, isSuspect } from "../internal/Host.js"
import type { Loss } from "../internal/Keeper.js"
import * as Lease from "../internal/lease.js"
import * as Telemetry from "../internal/telemetry.js"
import { type Activity, stopOf } from "./Activity.js"
import { Agenda } from "./Agenda.js"
import type { Call } from "./call.js"
import type { Current } from "./context.js"
import type { Head } from "./heads.js"
import { Journal } from "./Journal.js"
import { countCrash, open, type Opening, restore, saveInput } from "./open.js"
import type { Ownership } from "./Ownership.js"
import { perform, replay, type Verdict } from "./perform.js"
import type { Plan, Result } from "./plan.js"
import { afterUndo, type Ending, record } from "./record.js"
import { Session } from "./Session.js"
import { graceAfterSignalMillis } from "./shutdown.js"

export interface Control {
  readonly activity: Activity
  readonly patience: Patience
  readonly timers: Timers
  /** Told of a run that was recorded as interrupted and is not handed over. */
  readonly onCancelled: (ownership: Ownership) => void
}

const interrupted: Effect.Effect<Result<never, never>> = Effect.map(
  Effect.fiberId,
  (id) => ({ _tag: "Exited", exit: Exit.interrupt(id) })
)

/** Runs work until it ends or the execution halts. */
const supervise = <A, R>(activity: Activity, work: Effect.Effect<A, never, R>): Effect.Effect<Exit.Exit<A>, never, R> =>
  activity.halted.isRaised
    ? Effect.map(Effect.fiberId, Exit.interrupt)
    : Effect.flatMap(
      startDaemon(work, () => activity.close()),
      (fiber) => Effect.zipRight(activity.settled, Fiber.interrupt(fiber))
    )

/** A child inside a step that has an undo of its own is left to that undo. */
const noteUndoable = ({ name, outer, session }: Call): Effect.Effect<void> =>
  Effect.suspend(() => {
    const { journal } = session
    if (outer !== undefined && journal.get(outer.name)?.hasUndo) return Effect.void
    if (!journal.get(name)?.hasUndo) journal.amend(name, { hasUndo: true })
    return Effect.zipRight(session.onUndoable, session.flush)
  })

const replayEnded = <A, E, R>(
  { activity, patience: { store }, timers }: Control,
  plan: Plan<A, E, R>,
  { body, head, journal }: Extract<Opening<A, E, R>, { _tag: "Ended" }>
): Effect.Effect<Result<A, E>, never, Exclude<R, Current>> =>
  Effect.gen(function*() {
    const agenda = new Agenda(activity, timers, undefined)
    const session = new Session({ head, store, timers, activity, journal, agenda, ownership: undefined })
    const exit = Exit.flatten(yield* supervise(activity, replay(session, plan, body)))
    if (activity.stop?._tag === "Error") return { _tag: "Stopped", error: activity.stop.error }
    const { final } = head
    const failed = final &&
      { diagnosis: afterUndo(final.diagnosis, journal), isFinal: true, isExpected: final.expected }
    return { _tag: "Exited", exit, ...failed && { failed } }
  })

/** What to record of an execution, and what to tell its caller. */
const conclude = <A, E, R>(
  { activity: { stop } }: Control,
  { parent }: Plan<A, E, R>,
  { final, runId, updatedAt }: Head,
  session: Session | undefined,
  exit: Exit.Exit<Verdict<A, E>> | undefined
): Effect.Effect<readonly [Ending, Result<A, E>]> =>
  Effect.gen(function*() {
    const now = yield* Clock.currentTimeMillis
    const place = { runId, elapsedMillis: now - updatedAt, inputHash: session?.inputHash }
    if (stop?._tag === "Error") {
      const { error } = stop
      const diagnosis = diagnose(
        error,
        now,
        error._tag === "RunError" ? { ...place, runId: error.runId, step: error.step } : place
      )
      return [{ _tag: "Failed", diagnosis }, { _tag: "Stopped", error }]
    }
    if (exit !== undefined && Exit.isSuccess(exit)) {
      const verdict = exit.value
      if (verdict._tag === "Succeeded") {
        return [{ _tag: "Finished" }, { _tag: "Exited", exit: Exit.succeed(verdict.value) }]
      }
      const isFinal = verdict.final?.undone === true
      const failed = { diagnosis: verdict.diagnosis, isFinal, isExpected: isFinal && verdict.final!.expected }
      return [verdict, { _tag: "Exited", exit: Exit.failCause(verdict.cause), failed }]
    }
    if (exit !== undefined && !Exit.isInterrupted(exit)) {
      return [
        { _tag: "Failed", diagnosis: diagnoseCause(exit.cause, now, place) },
        { _tag: "Exited", exit: Exit.failCause(exit.cause) }
      ]
    }
    if (stop?._tag === "Waiting") return [stop, { _tag: "Waiting" }]
    // A parent resumes its child. Undos are owed even after a cancellation.
    const handOver = parent === undefined &&
      (stop?._tag === "Unleased" || stop?.handOver === true || final !== undefined)
    return [{ _tag: "Interrupted", handOver }, stop?._tag === "Unleased" ? { _tag: "Unleased" } : yield* interrupted]
  })

const work = <A, E, R>(
  control: Control,
  plan: Plan<A, E, R>,
  { body, input, ownership }: Extract<Opening<A, E, R>, { _tag: "Taken" }>,
  onProgress: () => void
): Effect.Effect<Result<A, E>, never, Exclude<R, Current>> =>
  withFiber((fiber) => {
    const { activity, patience, timers } = control
    const { parent, runId, settings: { graceMillis, leaseMillis, maxCrashes } } = plan
    const { store } = patience
    const journal = new Journal(runId, onProgress)
    let session: Session | undefined

    /** Nobody repeats an unsafe step, so one may end after the run is taken. Its result is kept for the review. */
    const onLoss = (loss: Loss): void => {
      const isOnlyUnsafe = session !== undefined && session.inFlight.unsafe > 0 && session.inFlight.repeatable === 0
      activity.request(
        { _tag: "Unleased" },
        loss === "Taken" && isOnlyUnsafe ? Math.max(leaseMillis, defaultPatienceMillis) : 0
      )
      patience.hurry(defaultPatienceMillis)
    }

    /** The run is given up and taken again, for its undos. A step that would be left in doubt gets time to end. */
    ownership.onCancelled = () => {
      const hasStake = ownership.head.cancelled?.undo === true &&
        journal.records().some(({ hasUndo, state, unsafe }) => state === "Started" && (hasUndo || unsafe))
      activity.request({ _tag: "Unleased" }, graceMillis ?? (hasStake ? graceAfterSignalMillis : 0))
    }

    const was = Records.intact(ownership.found)
    const agenda = parent?.session.agenda ?? new Agenda(activity, timers, was?.waiting && was.updatedAt)
    const onUndoable = parent && noteUndoable(parent)
    const once = Effect.suspend(() => {
      session = new Session({ head: ownership.head, store, timers, activity, journal, agenda, ownership, onUndoable })
      plan.onOpen?.()
      return perform(session, ownership, plan, body)
    })
    const performed = Effect.flatMap(
      once,
      (verdict) => verdict._tag === "Failed" && verdict.isUntried ? once : Effect.succeed(verdict)
    )

    const whileOwned = Effect.gen(function*() {
      const loaded = yield* Effect.either(Effect.all(
        [restore(ownership, journal), countCrash(ownership, journal, maxCrashes), saveInput(ownership, input)],
        { discard: true }
      ))
      if (Either.isLeft(loaded)) activity.request(stopOf(runId, loaded.left))
      const exit = Either.isLeft(loaded) ? undefined : yield* supervise(activity, performed)
      const [doubt] = session?.doubts.values() ?? []
      if (doubt !== undefined) parent?.session.doubts.set(parent.name, doubt)

      const [ending, result]: readonly [Ending, Result<A, E>] = ownership.wasCancelled
        ? [{ _tag: "Interrupted", handOver: true }, { _tag: "Unleased" }]
        : yield* conclude(control, plan, ownership.head, session, exit)
      const recorded = yield* Effect.either(record(ownership, journal, ending))
      if (Either.isRight(recorded)) {
        if (ownership.wasCancelled) return { _tag: "Unleased" } as const
        if (ending._tag === "Finished" || ending._tag === "Failed") hostOf(store).tell(runId)
        if (ending._tag === "Interrupted" && !ending.handOver) control.onCancelled(ownership)
        return result
      }
      Lease.abandon(store, runId, ownership.head.lease)
      if (ending._tag !== "Failed" && (ending._tag !== "Interrupted" || result._tag === "Unleased")) {
        return { _tag: "Stopped", error: recorded.left } as const
      }
      yield* Effect.logError(
        `The end of the run could not be recorded, so it counts as a crash. ${recorded.left.message}`
      )
      return result
    })
    const unlisten = hostOf(store).listen(runId, () => startNow(fiber, ownership.refresh))
    return Effect.ensuring(Telemetry.traceRun(ownership, ownership.during(whileOwned, onLoss)), Effect.sync(unlisten))
  })

const suspectPollMillis = 250

export const attempt = <A, E, R>(
  control: Control,
  plan: Plan<A, E, R>
): Effect.Effect<Result<A, E>, never, Exclude<R, Current>> =>
  Effect.suspend(() => {
    const { activity, patience: { store }, timers } = control
    let endTurn: (() => void) | undefined

    /** A suspect waits for its turn before it is taken, so that a crash in the meantime does not count against it. */
    const admit = ({ crashes, status }: Head): Effect.Effect<boolean> =>
      Effect.gen(function*() {
        const mustBeAlone = status === "Running" && plan.parent === undefined &&
          isSuspect((crashes?.count ?? 0) + 1, plan.settings.maxCrashes)
        if (!mustBeAlone || endTurn !== undefined) return true
        while (!activity.isStopping && (endTurn = hostOf(store).admitSuspect()) === undefined) {
          yield* timers.sleep(suspectPollMillis)
        }
        return endTurn === undefined ? yield* Effect.interrupt : false
      })

    return Effect.matchEffect(open(store, plan, admit), {
      onFailure: (error: RunError | StoreError) => Effect.succeed<Result<A, E>>({ _tag: "Stopped", error }),
      onSuccess: (opening) =>
        opening._tag === "Idle"
          ? Effect.succeed<Result<A, E>>(opening)
          : opening._tag === "Ended"
          ? replayEnded(control, plan, opening)
          : work(control, plan, opening, () => endTurn?.())
    }).pipe(Effect.ensuring(Effect.sync(() => {
      endTurn?.()
      activity.close()
    })))
  })
