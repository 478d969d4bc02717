/**
 * What a step, a wait and a child run have in common. A call repeats its next pinned outcome, or gives its saved result,
 * or begins. If it then fails or is interrupted, the outcome is pinned as soon as another call begins.
 */
import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Failure from "../../failure/Failure.js"
import { contextOf, type Restore, withFiber } from "../../runtime/fiber.js"
import { unobserved } from "../../runtime/sleeps.js"
import * as check from "../../util/check.js"
import { type RunError, runError } from "../internal/errors.js"
import { quietTurns, Task } from "./Activity.js"
import { errorsOf } from "./batches.js"
import { Current, CurrentStep, type InStep, ParentTask } from "./context.js"
import type { Session } from "./Session.js"
import type { Done, Outcome, StepRecord } from "./steps.js"
import * as StoredError from "./storedError.js"
import type { Trace, Visit } from "./Trace.js"

export interface Call {
  readonly name: string
  readonly session: Session
  readonly outer: InStep | undefined
  /** The trace that the call is part of. */
  readonly trace: Trace
  readonly visit: Visit
  readonly task: Task
  /** Whether it is under a timeout, a race or any other concurrency. */
  readonly isForked: boolean
  readonly restore: Restore
}

/** These run with interruption off. */
export interface Behaviour<A, E, R> {
  readonly errorSchema?: StoredError.ErrorSchema | undefined
  /** False for a wait or a child. */
  readonly isStep?: boolean
  readonly isUnsafe?: boolean
  /** Whether the call may be made again once it has succeeded, as a finished child may be executed again. */
  readonly isReentrant?: boolean
  /** Runs first, whichever way the call then goes. */
  readonly enter?: (call: Call) => Effect.Effect<void, never, R>
  readonly replay: (call: Call, record: Done) => Effect.Effect<A, E, R>
  readonly begin: (call: Call) => Effect.Effect<A, E, R>
  /** Stands in for `begin` where no step may begin, if the call can be answered by reading. */
  readonly read?: (call: Call) => Effect.Effect<A, E, R>
}

/** Waits for the execution to halt. A finalizer cannot be interrupted, so this ends by itself then. */
export const refuse = ({ restore, session: { activity }, task }: Call): Effect.Effect<never> =>
  Effect.suspend(() => {
    activity.hasRefused = true
    return Effect.zipRight(task.blocked(restore(activity.halted.raised)), Effect.interrupt)
  })

/** Sends the run to review once the steps in flight have ended, since interrupting them would add to the doubt. */
export const stopFor = (call: Call, error: RunError): Effect.Effect<never> =>
  Effect.suspend(() => {
    call.session.activity.request({ _tag: "Error", error }, Infinity)
    return refuse(call)
  })

/** Time that a replay is given beyond what the first execution took. */
const slackMillis = 60_000

const recheckMillis = 1000

/** A lost step never ends, so the same timeout or race interrupts it again. If nothing does, the replay has gone another way. */
const repeatLoss = ({ name, restore, session, task }: Call, { afterMillis }: Outcome): Effect.Effect<never> =>
  Effect.zipRight(
    task.blocked(restore(session.timers.sleep(2 * afterMillis + slackMillis))),
    Effect.suspend(() => {
      const stray = session.trail.strayBeforeFailure()
      const problem = "was cut short by a timeout or a race, but the run has now gone another way, and nothing cuts " +
        "it short. If it should run again, $review."
      return session.abort(stray ? session.passedBy(stray) : session.review(name, problem))
    })
  )

/** A forked call always waits in line, so that the branches beside it have started before it ends. */
const inTurn = ({ isForked, restore, session: { turns } }: Call, index: number): Effect.Effect<void> =>
  restore(isForked ? turns.queue(index) : turns.take(index))

const repeat = (
  call: Call,
  outcome: Outcome,
  schema: StoredError.ErrorSchema | undefined
): Effect.Effect<never, unknown> => {
  const { error, index, settled } = outcome
  call.visit.isPinned = true
  call.session.trail.skip(call.name, error !== undefined && StoredError.isLossy(error, schema) ? index : undefined)
  if (error === undefined) return repeatLoss(call, outcome)
  const cause = StoredError.revive(error, schema)
  for (const each of settled ? errorsOf(cause) : []) call.session.settledErrors.set(each, call.name)
  return Effect.zipRight(inTurn(call, index - 0.5), Effect.failCause(cause))
}

/**
 * Answers a call that has no saved outcome, where no step may begin. One that began before is taken to have failed,
 * which lets a fallback or a batch go on to the steps that were saved after it.
 */
export const standIn = ({ name, session }: Call): Effect.Effect<never, unknown> =>
  Effect.suspend(() => {
    const hasBegun = session.journal.get(name) !== undefined && !session.unsaved.has(name)
    session.unsaved.add(name)
    const message = `The step ${JSON.stringify(name)} has no saved result.`
    return hasBegun ? Effect.fail(Failure.make("Unknown", { message })) : Effect.die(new Error(message))
  })

/** A retry that goes by the clock gets further in a replay than it did, and meets the same error until its time is up. */
const repeatLast = (
  { name, session: { journal, startedAt, timers } }: Call,
  schema: StoredError.ErrorSchema | undefined
): Effect.Effect<never, unknown> | undefined => {
  const { afterMillis = 0, error } = journal.get(name)?.pinned?.at(-1) ?? {}
  return error !== undefined && timers.now() - startedAt < 2 * afterMillis + slackMillis
    ? Effect.delay(Effect.failCause(StoredError.revive(error, schema)), 1)
    : undefined
}

/**
 * Holds back a call while the run has yet to come to a step that it took before. A timeout that is still pending may
 * cut the call off, or another branch may get there. If neither happens, the run goes to review.
 */
const holdBack = <A, E, R>(
  call: Call,
  behaviour: Behaviour<A, E, R>,
  stray: StepRecord,
  since: number | undefined
): Effect.Effect<A, unknown, R> => {
  const { isForked, outer, restore, session, task } = call
  const { activity: { counts }, timers, trail } = session
  if (!isForked) return stopFor(call, session.passedBy(stray))
  // The branches beside it may not have started yet.
  if (since === undefined) return Effect.flatMap(restore(quietTurns), () => start(call, behaviour, timers.now()))
  const mayChange = outer !== undefined || counts.sleeping > 0 || counts.working > 1
  return mayChange && timers.now() - since < 2 * trail.spanOf(stray) + slackMillis
    ? Effect.flatMap(task.blocked(restore(timers.sleep(recheckMillis))), () => start(call, behaviour, since))
    : stopFor(call, session.passedBy(stray))
}

const start = <A, E, R>(call: Call, behaviour: Behaviour<A, E, R>, since?: number): Effect.Effect<A, unknown, R> => {
  const { isForked, name, outer, session, trace } = call
  const stray = session.mode === "Undoing"
    ? undefined
    : session.trail.strayBefore({ name, outer: outer?.name, isForked })
  const isFinished = session.mode === "Replaying" && session.head.final === undefined
  const again = stray !== undefined || isFinished ? repeatLast(call, behaviour.errorSchema) : undefined
  if (again !== undefined) return again
  if (session.mode === "Replaying") return (behaviour.read ?? standIn)(call)
  if (session.activity.isStopping) return refuse(call)
  const record = session.journal.get(name)
  if (!behaviour.isUnsafe) session.doubts.delete(name)
  else if (record === undefined ? session.head.suspect : record.state === "Started") session.doubt(name)
  const [doubt] = session.doubts.values()
  if (doubt !== undefined) return stopFor(call, doubt)
  if (stray !== undefined) return holdBack(call, behaviour, stray, since)
  const mayBeRenamed = record === undefined && behaviour.isUnsafe && outer === undefined && !isForked
  const obstacle = mayBeRenamed && session.mode === "Running" ? session.whyNotBegin(name) : undefined
  if (obstacle !== undefined) return stopFor(call, obstacle)
  if (behaviour.isStep && session.mode === "Running" && session.agenda.isBehind && !session.aroundWaits.has(name)) {
    return Effect.flatMap(call.task.blocked(call.restore(session.agenda.catchUp)), () => start(call, behaviour, since))
  }
  session.pin(trace, name)
  return behaviour.begin(call)
}

/** A new outcome waits its turn if another step or a timeout could be racing it. */
const deliverInOrder = (
  { isForked, name, restore, session: { activity, journal, turns } }: Call,
  exit: Exit.Exit<unknown, unknown>
): Effect.Effect<void> => {
  if (!(isForked || activity.isConcurrent) || Exit.isInterrupted(exit)) return Effect.void
  const record = journal.get(name)
  return restore(turns.queue(record?.state === "Done" ? record.index : journal.size - 0.5))
}

const end = ({ name, outer, session, task, trace, visit }: Call, exit: Exit.Exit<unknown, unknown>): void => {
  task.end()
  trace.ended.push(visit)
  visit.endedAfter = trace.visits.length
  if (Exit.isSuccess(exit)) {
    visit.ending = "Done"
    if (trace.unpinned.length > 0) trace.unpinned = trace.unpinned.filter((earlier) => earlier.name !== name)
  } else {
    session.claimed.delete(name)
    visit.ending = Cause.isInterruptedOnly(exit.cause) ? "Lost" : "Failed"
    visit.errors = errorsOf(exit.cause)
  }
  const record = Exit.isSuccess(exit) ? session.journal.get(name) : undefined
  if (outer === undefined) session.sleeps.ended(visit, record?.state === "Done" ? record.index : undefined)
}

/** Holds a new outcome in memory. It is written only if it comes to be pinned. */
const remember = (call: Call, cause: Cause.Cause<unknown>, schema: StoredError.ErrorSchema | undefined): void => {
  const { session: { activity, journal, mode, sleeps, startedAt, timers }, trace, visit } = call
  if (mode === "Replaying" || activity.halted.isRaised) return
  const afterMillis = Math.ceil(timers.now() - startedAt)
  const when = { times: 1, index: journal.size, afterMillis, sleeps: sleeps.handOver(visit) }
  visit.outcome = () => ({ error: visit.ending === "Lost" ? undefined : StoredError.store(cause, schema), ...when })
  trace.unpinned.push(visit)
}

export const makeCall = <A, E, R>(name: string, behaviour: Behaviour<A, E, R>): Effect.Effect<A, E, R | Current> =>
  Effect.uninterruptibleMask((restore) =>
    withFiber((fiber) => {
      if (typeof name !== "string") check.reject("A step's name", "a string", name)
      const context = contextOf(fiber) as Context.Context<Current>
      const { session } = Context.get(context, Current)
      if (session.claimed.has(name)) {
        const advice = "ran already. Give each step its own name; in a loop, add the index."
        return session.abort(runError("DuplicateStep", session.runId, name, advice))
      }
      session.claimed.add(name)
      session.reach(name)
      const outer = Context.get(context, CurrentStep)
      const trace = outer?.trace ?? session.trace
      const task = new Task(session.activity, outer?.task ?? Context.get(context, ParentTask))
      const visit = trace.add(name, fiber, behaviour.isUnsafe === true)
      const call: Call = { name, session, outer, trace, visit, task, isForked: fiber !== trace.fiber, restore }
      if (outer === undefined) session.sleeps.called(visit)
      const outcome = session.nextOutcome(name)
      const record = session.journal.get(name)

      const answer = Effect.suspend((): Effect.Effect<A, unknown, R> => {
        if (outcome !== undefined) return repeat(call, outcome, behaviour.errorSchema)
        if (record?.state !== "Done") {
          return restore(session.turns.take(Infinity)).pipe(
            Effect.flatMap(() => Effect.exit(start(call, behaviour))),
            Effect.flatMap((exit) => Effect.zipRight(deliverInOrder(call, exit), exit))
          )
        }
        session.trail.skip(name)
        return Effect.zipLeft(session.turns.holding(behaviour.replay(call, record)), inTurn(call, record.index))
      })
      // An interruption that came while the result was being saved means that the run's code never sees it.
      const delivered = Effect.zipLeft(
        Effect.zipRight(behaviour.enter?.(call) ?? Effect.void, answer),
        restore(Effect.void)
      )
      return Effect.flatMap(Effect.exit(unobserved(delivered)), (exit) => {
        end(call, exit)
        if (behaviour.isReentrant) session.claimed.delete(name)
        if (Exit.isFailure(exit) && outcome === undefined && record?.state !== "Done") {
          remember(call, exit.cause, behaviour.errorSchema)
        }
        return exit as Exit.Exit<A, E>
      })
    })
  )
