/** Runs a run's own code, judges how it ended, and runs the undos after a final failure. */
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import { withFiber } from "../../runtime/fiber.js"
import { wrapSleeps } from "../../runtime/sleeps.js"
import { diagnose, diagnoseCause, type Diagnosis, forGood, mostHopeful } from "../internal/diagnosis.js"
import { cancelledError, type RunError, runError } from "../internal/errors.js"
import { contentsOf, errorsOf, hasFailed } from "./batches.js"
import type { Call } from "./call.js"
import { Current, CurrentStep, ParentTask } from "./context.js"
import type { FinalFailure } from "./heads.js"
import type { Ownership } from "./Ownership.js"
import type { Plan } from "./plan.js"
import type { Session } from "./Session.js"
import * as StoredError from "./storedError.js"
import { cutShort, toUndo, toUndoOnSuccess } from "./undos.js"

export type Verdict<A, E> =
  | { readonly _tag: "Succeeded"; readonly value: A }
  | {
    readonly _tag: "Failed"
    readonly cause: Cause.Cause<E>
    readonly diagnosis: Diagnosis
    readonly final?: FinalFailure | undefined
    /** It only replayed the failures that it has now unpinned, so their steps have yet to be tried again. */
    readonly isUntried?: boolean
  }

/** The code has a fiber of its own, so that whatever it forks has ended by the time that it is judged. */
const runCode = <A, E, R>(
  session: Session,
  code: Effect.Effect<A, E, R>,
  parent: Call | undefined
): Effect.Effect<Exit.Exit<A, E>, never, Exclude<R, Current>> =>
  // @effect-diagnostics-next-line missingEffectContext:off -- it cannot see that a Reference is no requirement
  withFiber((fiber) => {
    session.trace.fiber = fiber
    return wrapSleeps(code, (sleep, millis) => session.sleeps.sleep(sleep, millis))
  }).pipe(
    Effect.provideService(Current, { runId: session.runId, session }),
    Effect.provideService(CurrentStep, undefined),
    Effect.provideService(ParentTask, parent?.task),
    Effect.fork,
    Effect.flatMap(Fiber.await)
  )

/** The step's own diagnosis is used wherever the run's error is, or holds, the error of a step. */
const diagnosisOf = (session: Session, cause: Cause.Cause<unknown>, now: number): Diagnosis => {
  const { diagnoses, inputHash, runId, startedAt, timers } = session
  const place = { runId, elapsedMillis: Math.round(timers.now() - startedAt), inputHash }
  const error = Cause.originalError(Cause.squash(cause))
  const items = Cause.isDie(cause) ? [] : [...contentsOf(cause).collected].flatMap((each) => diagnoses.get(each) ?? [])
  if (items.length > 0) return mostHopeful(items, (item) => item())
  return diagnoses.get(error)?.() ?? diagnoseCause(cause, now, place)
}

interface UndoFailure {
  readonly diagnosis: Diagnosis
  readonly error: RunError
}

/** An undo that fails stops the rest, so that their order holds when the run is tried again. */
const undo = (
  session: Session,
  names: ReadonlyArray<string>,
  parent: Call | undefined
): Effect.Effect<UndoFailure | undefined> =>
  Effect.gen(function*() {
    if (names.length === 0) return undefined
    session.mode = "Undoing"
    const missing = (name: string) =>
      session.review(
        name,
        "must be undone, but the code has lost its undo, or goes another way without it. Undo it by hand, and $review."
      )
    const undos = Effect.forEach(names, (name) => session.undos.get(name) ?? session.abort(missing(name)), {
      discard: true
    })
    const exit = yield* runCode(session, undos, parent)
    if (Exit.isSuccess(exit)) return undefined
    if (session.activity.isStopping) return yield* Effect.interrupt
    const now = yield* Clock.currentTimeMillis
    const diagnosis = withDoubt(session, diagnosisOf(session, exit.cause, now), now)
    const reason = diagnosis.category === "Permanent" ? "NeedsReview" : "Abandoned"
    const problem = `failed, so the run is not undone yet. ${diagnosis.message}`
    return { diagnosis, error: runError(reason, session.runId, diagnosis.step, problem, diagnosis.try) }
  })

const undoAll = <E>(
  session: Session,
  cause: Cause.Cause<E>,
  final: FinalFailure,
  parent: Call | undefined
): Effect.Effect<Verdict<never, E>> =>
  Effect.map(undo(session, toUndo(session), parent), (failed) => {
    if (failed === undefined) {
      return { _tag: "Failed", cause, diagnosis: final.diagnosis, final: { ...final, undone: true } }
    }
    // A parent would take the run's own error for a sign that nothing is left to undo.
    parent?.session.doubts.set(parent.name, failed.error)
    return { _tag: "Failed", cause, diagnosis: failed.diagnosis, final }
  })

const withDoubt = ({ doubts, inputHash }: Session, diagnosis: Diagnosis, now: number): Diagnosis => {
  const [doubt] = doubts.values()
  if (doubt === undefined) return diagnosis
  const { elapsedMillis } = diagnosis
  const review = diagnose(doubt, now, {
    runId: doubt.runId,
    step: doubt.step,
    elapsedMillis,
    inputHash: diagnosis.inputHash ?? inputHash
  })
  // Another step's error says nothing about whether this one took effect.
  const isOwn = diagnosis.step === doubt.step && diagnosis.runId === doubt.runId
  return { ...review, message: `${review.message} ${isOwn ? "" : "The run also failed: "}${diagnosis.message}` }
}

/** A person is told of the steps that cannot be undone, even after an expected error. */
const withCutShort = ({ journal }: Session, final: FinalFailure): FinalFailure => {
  const note = cutShort(journal)
  if (note === undefined) return final
  const { diagnosis, expected } = final
  const message = expected ? "The run ended with an expected error." : diagnosis.message
  return { ...final, expected: false, diagnosis: forGood({ ...diagnosis, message }, note) }
}

/** The step whose pinned outcome is the run's error, or is all that lies behind it. */
const settledStep = (
  { settledErrors, trace }: Session,
  cause: Cause.Cause<unknown>,
  { reason, step }: Diagnosis,
  hasReleased: boolean
): string | undefined => {
  const errors = errorsOf(cause)
  if (errors.every((error) => settledErrors.has(error))) return settledErrors.get(errors[0])
  if (hasReleased || trace.unpinned.some(hasFailed)) return undefined
  const { alone, collected } = contentsOf(cause)
  const [held] = [...alone, ...collected].flatMap((error) => settledErrors.get(error) ?? [])
  const isTimeout = reason === "Timeout" && step === undefined
  return held ?? (isTimeout ? trace.ended.findLast(({ cutBy }) => cutBy !== undefined)?.name : undefined)
}

const judgeFailure = <A, E, R>(
  session: Session,
  ownership: Ownership,
  { parent, settings, task }: Plan<A, E, R>,
  cause: Cause.Cause<E>
): Effect.Effect<Verdict<never, E>> =>
  Effect.gen(function*() {
    const now = yield* Clock.currentTimeMillis
    const errors = errorsOf(cause)
    const isSure = session.doubts.size === 0
    const expected = isSure && !Cause.isDie(cause) && errors.every((error) => settings.isExpected(error))
    let diagnosis = withDoubt(session, diagnosisOf(session, cause, now), now)
    const mustUndo = (): boolean =>
      isSure && (toUndo(session).length > 0 || (parent !== undefined && cutShort(session.journal) !== undefined)) &&
      (task === undefined || parent !== undefined || diagnosis.category === "Permanent")

    if (!expected && !mustUndo()) {
      const { trace } = session
      const hasReleased = session.rewind(trace, cause).length > 0
      const isUntried = hasReleased && trace.visits.every(({ outcome }) => !outcome)
      const step = settledStep(session, cause, diagnosis, hasReleased)
      if (step !== undefined && isSure) {
        const advice = session.journal.get(step)?.pinned
          ? ` To run the step again, review it as having had no effect.`
          : ""
        diagnosis = forGood(
          diagnosis,
          `The run has acted on this outcome of ${JSON.stringify(step)}, so a retry would meet it again.${advice}`
        )
      }
      if (!isSure) session.pinSettled()
      yield* session.flush
      if (!mustUndo()) return { _tag: "Failed", cause, diagnosis, isUntried }
    }
    session.pin(session.trace)
    yield* session.flush
    const final = withCutShort(session, {
      error: StoredError.store(cause, undefined),
      diagnosis,
      expected,
      undone: false
    })
    if (toUndo(session).length > 0) yield* Effect.catchAll(ownership.update({ final }), (error) => session.abort(error))
    return yield* undoAll(session, cause, final, parent)
  })

/** Runs the code without beginning any step. The stored error stands in if the code does not come to its own. */
const replayFailure = <A, E, R>(
  session: Session,
  body: Effect.Effect<A, E, R>,
  final: FinalFailure,
  parent: Call | undefined
): Effect.Effect<Cause.Cause<E>, never, Exclude<R, Current>> =>
  Effect.gen(function*() {
    session.mode = "Replaying"
    const exit = yield* runCode(session, body, parent)
    if (session.activity.halted.isRaised) return yield* Effect.interrupt
    if (session.head.cancelled) return Cause.fail(cancelledError(session.runId)) as Cause.Cause<E>
    return Exit.isFailure(exit) && session.unsaved.size === 0
      ? exit.cause
      : StoredError.revive(final.error, undefined) as Cause.Cause<E>
  })

/** Works on a run that this process owns. It is interrupted if the run is cut short. */
export const perform = <A, E, R>(
  session: Session,
  ownership: Ownership,
  plan: Plan<A, E, R>,
  body: Effect.Effect<A, E, R>
): Effect.Effect<Verdict<A, E>, never, Exclude<R, Current>> =>
  Effect.gen(function*() {
    const { activity, head: { final } } = session
    if (final !== undefined) {
      const cause = yield* replayFailure(session, body, final, plan.parent)
      // A cancellation may have cut short a step that has something to undo, or a child's undo may have failed.
      for (const [name, doubt] of session.head.cancelled?.undo ? session.doubts : []) {
        const record = session.journal.get(name)
        if (record?.hasUndo || record?.kind === "Child") return yield* session.abort(doubt)
      }
      // A worker that gave up has not read the steps.
      return yield* undoAll(
        session,
        cause,
        plan.delivery === "GiveUp" ? withCutShort(session, final) : final,
        plan.parent
      )
    }
    const exit = yield* runCode(session, body, plan.parent)
    // A failure during a shutdown may be the shutdown's own doing.
    if (activity.hasRefused || activity.halted.isRaised || (Exit.isFailure(exit) && activity.isStopping)) {
      return yield* Effect.interrupt
    }
    if (Exit.isFailure(exit)) {
      if (Cause.isInterruptedOnly(exit.cause)) return yield* Effect.interrupt
      const stray = session.trail.strayBeforeFailure()
      if (stray === undefined) return yield* judgeFailure(session, ownership, plan, exit.cause)
      // A failure that the run never came to before must not be judged, since that could unpin its step.
      const [doubt] = session.doubts.values()
      return yield* session.abort(doubt ?? session.passedBy(stray))
    }
    const [doubt] = session.doubts.values()
    const stray = session.trail.strayBeforeSuccess()
    const obstacle = doubt ?? (stray && session.passedBy(stray))
    if (obstacle !== undefined) return yield* session.abort(obstacle)
    session.pin(session.trace)
    yield* session.flush
    const failed = yield* undo(session, toUndoOnSuccess(session), plan.parent)
    if (failed !== undefined) return yield* session.abort(failed.error)
    return { _tag: "Succeeded", value: exit.value }
  })

/** Gives the result of a run that has ended, from its saved steps alone. */
export const replay = <A, E, R>(
  session: Session,
  { parent }: Plan<A, E, R>,
  body: Effect.Effect<A, E, R>
): Effect.Effect<Exit.Exit<A, E>, never, Exclude<R, Current>> =>
  Effect.gen(function*() {
    const { head: { final }, runId, trail, unsaved } = session
    if (final !== undefined) return Exit.failCause(yield* replayFailure(session, body, final, parent))
    session.mode = "Replaying"
    const exit = yield* runCode(session, body, parent)
    const name = [...unsaved].at(-1)
    const stray = name === undefined || trail.isLossy ? trail.strayBeforeFailure() : undefined
    if (stray?.state === "Done" || (Exit.isFailure(exit) && trail.isLossy)) {
      const problem = "has finished, and its replay now goes another way, so the result would be wrong. " +
        "Test errors by `_tag` or give their steps an `error` schema, and keep older runs on their code with `Run.version`."
      return yield* session.abort(runError("BadResult", runId, undefined, problem))
    }
    if (Exit.isSuccess(exit) || name === undefined) return exit
    const problem = "has no saved result, and the run has finished, so it does not run. " +
      "Leave a new step out for older runs with `Run.version`, or use a new id."
    return yield* session.abort(runError("BadResult", runId, name, problem))
  })
