/** A run as its caller sees it: executed, interrupted, waited for, or called by another run. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import { identity } from "effect/Function"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Failure from "../../failure/Failure.js"
import { unobserved } from "../../runtime/sleeps.js"
import { withTimers } from "../../runtime/Timers.js"
import { defaultPatienceMillis, Patience, patientStore } from "../../store/Patience.js"
import * as Records from "../../store/records.js"
import { Store, type StoreError } from "../../store/Store.js"
import * as check from "../../util/check.js"
import { type RunError, runError } from "../internal/errors.js"
import { hostOf } from "../internal/Host.js"
import { Activity } from "./Activity.js"
import { attempt } from "./attempt.js"
import { errorsOf } from "./batches.js"
import { type Call, makeCall, standIn, stopFor } from "./call.js"
import { Current, CurrentStep } from "./context.js"
import * as Heads from "./heads.js"
import { lostOwnership } from "./Ownership.js"
import type { Plan, Result } from "./plan.js"
import * as Shutdown from "./shutdown.js"
import { step } from "./step.js"
import { childName, undoName } from "./steps.js"
import * as Unfinished from "./unfinished.js"

type Stop = RunError | StoreError
type Needs<R> = Exclude<R, Current> | Store

/** The attempt is a daemon, so that the lease lasts as long as the work does, however the caller is interrupted. */
const attemptOnce = <A, E, R>(plan: Plan<A, E, R>): Effect.Effect<Result<A, E>, never, Needs<R>> =>
  Effect.uninterruptibleMask((restore) =>
    withTimers((timers) =>
      Effect.gen(function*() {
        const { delivery, parent, settings: { graceMillis, leaseMillis, onInterrupt } } = plan
        const store = yield* Store
        const patience = new Patience(store, timers, Math.max(defaultPatienceMillis, leaseMillis))
        const activity = new Activity(timers, parent?.session.activity)
        const isStopping = (): boolean => store.presence.isStopping?.() === true
        let cancellation: Pick<Shutdown.Cancelled, "interruptedAt" | "byScope"> | undefined

        const interrupt = (isShutdown: boolean): void => {
          const handOver = delivery !== undefined || (onInterrupt === "auto" ? isShutdown : onInterrupt === "resume")
          activity.request(
            { _tag: "Interrupted", handOver },
            graceMillis ?? (isStopping() ? Shutdown.graceAfterSignalMillis : 0)
          )
          patience.hurry(Shutdown.storeLimitMillis)
        }
        const fiber = yield* Effect.forkDaemon(attempt({
          activity,
          patience,
          timers,
          onCancelled: ({ fence, head }) =>
            cancellation &&
            Shutdown.remember(store, { ...cancellation, head, stored: fence, timers, stoppedAt: timers.now() })
        }, plan))
        // The first call also starts listening for the signal.
        isStopping()
        const forget = parent ? undefined : store.closing?.add(() =>
          Effect.suspend(() => {
            interrupt(true)
            return Fiber.await(fiber)
          })
        )
        const awaited = yield* Effect.exit(restore(Fiber.await(fiber)))
        if (Exit.isFailure(awaited)) {
          if (parent === undefined && delivery === undefined && onInterrupt === "auto") {
            cancellation = { interruptedAt: timers.now(), byScope: yield* Shutdown.isScopeClosing }
          }
          interrupt(isStopping())
          yield* Fiber.await(fiber)
        }
        forget?.()
        return yield* Exit.flatten(awaited)
      })
    )
  )

const maxRetakes = 3

/** A lease that ran out during an outage is taken again, if nobody else has. */
const attemptWithRetakes = <A, E, R>(
  plan: Plan<A, E, R>,
  retakes: number = 0
): Effect.Effect<Exclude<Result<A, E>, { _tag: "Unleased" }>, never, Needs<R>> =>
  Effect.flatMap(attemptOnce(plan), (result) =>
    result._tag !== "Unleased"
      ? Effect.succeed(result)
      : retakes < maxRetakes
      ? attemptWithRetakes(plan, retakes + 1)
      : Effect.succeed({ _tag: "Stopped", error: lostOwnership(plan.runId) } as const))

const maxPollMillis = 15_000

/** Waits, with no lease, until a run can be taken or has ended. It looks less often the longer it has waited. */
const untilFree = (runId: string): Effect.Effect<void, Stop, Store> =>
  withTimers((timers) =>
    Effect.gen(function*() {
      const store = yield* patientStore
      for (const since = timers.now();;) {
        const found = yield* Heads.read(store, runId)
        if (found === undefined) return yield* runError("NotFound", runId, undefined, "was removed while it waited.")
        const head = Records.intact(found)
        const now = yield* Clock.currentTimeMillis
        const due = head && (yield* Unfinished.dueAt(store, head, now))
        if (due === undefined || due <= now) return
        const pollMillis = Math.min(maxPollMillis, Math.max(250, (timers.now() - since) / 10))
        yield* timers.sleep(Math.ceil(Math.min(due - now, pollMillis)), (wake) => hostOf(store).listen(runId, wake))
      }
    })
  )

const isBusy = <A, E>(result: Result<A, E>, runId: string): boolean =>
  result._tag === "Stopped" && result.error.reason === "Busy" && result.error.runId === runId

/** Yields undefined if the child is not there to be replayed, or has nothing left to undo. */
const attemptChild = <A, E, R>(
  plan: Plan<A, E, R>,
  call: Call
): Effect.Effect<Extract<Result<A, E>, { _tag: "Exited" }> | undefined, Stop, Needs<R>> =>
  Effect.gen(function*() {
    const { restore, session } = call
    const once = restore(attemptWithRetakes({ ...plan, parent: call }))
    let result = yield* once
    if (isBusy(result, plan.runId)) {
      // After a crash, the child's lease may outlast the parent's.
      yield* restore(Effect.ignore(Effect.timeout(untilFree(plan.runId), plan.settings.leaseMillis)))
      result = yield* once
    }
    if (result._tag === "Stopped") {
      const { error } = result
      if (error._tag === "RunError" && error.reason === "NeedsReview") return yield* stopFor(call, error)
      // After any other, the child may have done some or all of its work, so its parent must not fall back.
      return yield* error.reason === "BadInput" && plan.purpose === undefined
        ? Effect.fail(error)
        : session.abort(error)
    }
    // A child's waits suspend the outermost run, so a child is never Waiting itself.
    return result._tag === "Exited" ? result : undefined
  })

const runChild = <A, E, R>(plan: Plan<A, E, R>, call: Call): Effect.Effect<A, E | Stop, Needs<R>> =>
  Effect.gen(function*() {
    const { name, session } = call
    const result = yield* attemptChild(plan, call)
    if (result === undefined) {
      const problem = "is a child that finished and has since been removed. If it should run again, $review."
      return yield* session.abort(session.review(name, problem))
    }
    const { exit, failed } = result
    if (plan.purpose === "Replay" && Exit.isFailure(exit) && !Exit.isInterrupted(exit)) {
      const problem = "is a child that finished, and its replay now fails. If this run should get that error, $review."
      return yield* session.abort(session.review(name, problem))
    }
    for (const error of Exit.isFailure(exit) && failed ? errorsOf(exit.cause) : []) {
      session.diagnoses.set(error, () => failed!.diagnosis)
      if (failed!.isFinal) session.settledErrors.set(error, name)
    }
    // A child that fails has run its own undos, unless it leaves a doubt.
    if (failed && !plan.purpose && !session.doubts.has(name) && session.journal.get(name)?.hasUndo) {
      if (session.mode === "Running") session.journal.amend(name, { hasUndo: undefined })
    }
    return yield* exit
  })

/** A child is undone by cancelling it, even if it has finished. */
const undoChild = <A, E, R>(plan: Plan<A, E, R>, call: Call): Effect.Effect<void, unknown, Needs<R> | Current> => {
  const work = Effect.gen(function*() {
    const { task } = (yield* CurrentStep)!
    const result = yield* attemptChild({ ...plan, purpose: "Undo" }, { ...call, task, restore: identity })
    if (result !== undefined && !result.failed?.isFinal) yield* result.exit
  })
  return step(undoName(call.name), Schema.Void, work, {})
}

/** The parent notes a child as it does a step, so that a failure that it has acted on is pinned. The result stays in the child. */
const asChild = <A, E, R>(plan: Plan<A, E, R>): Effect.Effect<A, E | Stop, Needs<R> | Current> =>
  makeCall<A, E | Stop, Needs<R> | Current>(childName(plan.runId), {
    isReentrant: true,
    enter: (call) =>
      Effect.map(Effect.context<Needs<R> | Current>(), (context) => {
        const undo = Effect.provideService(undoChild(plan, call), CurrentStep, undefined)
        call.session.undos.set(call.name, Effect.provide(undo, context))
      }),
    replay: (call, { dismissed }) => {
      const isRunning = call.session.mode === "Running"
      return runChild({ ...plan, purpose: !isRunning ? "Reread" : dismissed ? undefined : "Replay" }, call)
    },
    read: (call) =>
      Effect.flatMap(
        Effect.catchAll(Heads.read(call.session.store, plan.runId), (error) => call.session.abort(error)),
        (found) => {
          const head = Records.intact(found)
          return head && (Heads.hasEnded(head) || call.session.head.cancelled)
            ? runChild(plan, call)
            : standIn(call) as Effect.Effect<never, E>
        }
      ),
    begin: (call) =>
      Effect.gen(function*() {
        const { name, outer, session } = call
        const startedAt = yield* Clock.currentTimeMillis
        const onOpen = session.agenda.reopen(session.journal.get(name)?.startedAt)
        session.journal.mark(name, "Cleared", { kind: "Child", parent: outer?.name, startedAt, endedAt: undefined })
        yield* Effect.onError(session.flush, () => Effect.sync(onOpen))
        const exit = yield* Effect.exit(runChild({ ...plan, onOpen }, call))
        onOpen()
        const endedAt = yield* Clock.currentTimeMillis
        if (Exit.isFailure(exit)) session.journal.amend(name, { endedAt })
        else session.journal.save(name, undefined, { endedAt })
        return yield* Effect.zipRight(session.flush, exit)
      })
  })

export const checkId = (runId: string): void => {
  if (typeof runId !== "string" || runId === "") check.reject("A run's id", "a string that is not empty", runId)
}

const unwrap = <A, E>(result: Exclude<Result<A, E>, { _tag: "Unleased" }>): Effect.Effect<Option.Option<A>, E | Stop> =>
  result._tag === "Exited"
    ? Effect.map(result.exit, Option.some)
    : result._tag === "Stopped"
    ? Effect.fail(result.error)
    : Effect.succeedNone

/** Executes a run until it ends, or until it waits, and then yields None. Inside another run, it is that run's child. */
export const start = <A, E, R>(plan: Plan<A, E, R>): Effect.Effect<Option.Option<A>, E | Stop, Needs<R>> =>
  Effect.flatMap(Effect.serviceOption(Current), (current) => {
    checkId(plan.runId)
    return Option.isSome(current) && !current.value.session.activity.isClosed
      ? Effect.asSome(asChild(plan)) as Effect.Effect<Option.Option<A>, E | Stop, Needs<R>>
      : Effect.flatMap(unobserved(attemptWithRetakes(plan)), unwrap)
  })

/** Executes a run to its end. While it waits, a worker may take it over, and the result is then replayed. */
export const execute = <A, E, R>(plan: Plan<A, E, R>): Effect.Effect<A, E | Stop, Needs<R>> =>
  Effect.gen(function*() {
    let value = yield* start(plan)
    while (Option.isNone(value)) {
      yield* untilFree(plan.runId)
      const result = yield* attemptWithRetakes(plan)
      if (!isBusy(result, plan.runId)) value = yield* unwrap(result)
    }
    return value.value
  })

/** Executes a run for a worker. It succeeds unless the run needs a letter. */
export const deliver = <A, E, R>(plan: Plan<A, E, R>): Effect.Effect<void, unknown, Needs<R>> =>
  Effect.flatMap(
    Effect.suspend(() => (checkId(plan.runId), attemptWithRetakes(plan))),
    (result): Effect.Effect<void, unknown> => {
      const failed = result._tag === "Exited" ? result.failed : undefined
      return failed?.isExpected
        ? Effect.void
        : failed?.isFinal
        ? Effect.fail(Failure.make("Unknown", { message: failed.diagnosis.message }))
        : Effect.asVoid(unwrap(result))
    }
  )
