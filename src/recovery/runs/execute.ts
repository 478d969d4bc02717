/** A run from its start, or its restart, to its end. */
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Records from "../../store/records.js"
import { type Service, Store, type StoreError } from "../../store/Store.js"
import * as check from "../../util/check.js"
import { count } from "../../util/words.js"
import { diagnose, diagnoseCause, type Diagnosis } from "../internal/diagnosis.js"
import { Corruption, RunError } from "../internal/errors.js"
import * as Evidence from "../internal/evidence.js"
import * as Json from "../internal/json.js"
import * as Lease from "../internal/lease.js"
import * as Letters from "../letters/letters.js"
import * as Queue from "../letters/queue.js"
import { route } from "../router/routing.js"
import type * as Run from "../Run.js"
import { Current, CurrentStep, type Session } from "./context.js"
import type { Head } from "./heads.js"
import * as Heads from "./heads.js"
import { Journal, noProgress } from "./Journal.js"
import { type Ownership, runError, take, type Taken } from "./Ownership.js"

export interface Start extends Run.Options {
  readonly runId: string
  readonly task?: string
  /** As JSON. */
  readonly input?: unknown
}

type Stop = RunError | StoreError

const crashLoop = (runId: string, step: string | undefined, crashes: number): RunError =>
  runError(
    "CrashLoop",
    runId,
    step,
    `crashed ${crashes} times in a row at the same place, so it is parked. Fix the cause, then retry or discard its dead letter ${
      Heads.letterId(runId)
    }.`
  )

const begin =
  (store: Service, { input, runId, task }: Start) => (found: Records.Opened<Head> | undefined, now: number) =>
    Effect.gen(function*() {
      const was = Records.intact(found)
      if (found?.record._tag === "Left") yield* Evidence.keep(store, found, found.record.left)
      if (was === undefined) {
        return { runId, task, input, status: "Running", createdAt: now, progress: noProgress } as const
      }
      if (was.task !== task || Json.hash(was.input) !== Json.hash(input)) {
        return yield* runError(
          "BadInput",
          runId,
          undefined,
          "was started with another definition or input. Give this one a new id."
        )
      }
      if (was.status === "Parked") {
        const letter = Records.intact(
          yield* Records.read(store, Letters.Letter, Queue.addressOf(Heads.letterId(runId)))
        )
        if (letter?.state === "Parked") return yield* crashLoop(runId, was.failure?.step, was.crashes?.count ?? 0)
      }
      return {
        ...was,
        status: "Running",
        crashes: was.status === "Running" ? was.crashes : undefined,
        failure: undefined
      } as const
    })

/** Loads the steps, and deals with whatever damage they show. */
export const restore = (store: Service, { found, ownership }: Taken, journal: Journal): Effect.Effect<void, Stop> =>
  Effect.gen(function*() {
    const { runId } = ownership.head
    const damage = yield* journal.load(store)
    const problems = [
      ...found?.record._tag === "Left" ? [`its own record: ${found.record.left}`] : [],
      ...damage?.problems ?? []
    ]
    if (problems.length === 0) return
    const { progress } = journal
    const resumes = progress.steps === 0
      ? "starts again from the first step"
      : `resumes after ${count(progress.steps, "saved step")}`
    const message = `Run ${JSON.stringify(runId)} has a damaged checkpoint, and ${resumes}. ${
      problems.slice(0, 3).join("; ")
    }.`
    const diagnosis = diagnose(
      new Corruption({ reason: "DamagedCheckpoint", message }),
      yield* Clock.currentTimeMillis,
      { runId }
    )
    yield* Effect.logWarning(`Corruption: ${message}`)
    yield* route(diagnosis, { hasCheckpoint: progress.steps > 0 }, progress)
    yield* ownership.update({ progress, suspect: ownership.head.suspect || damage?.lost })
    yield* damage?.repair ?? Effect.void
  })

const countCrash = ({ found, ownership }: Taken, journal: Journal, maxCrashes: number): Effect.Effect<void, Stop> =>
  Effect.gen(function*() {
    if (Records.intact(found)?.status !== "Running") return
    const { crashes, runId } = ownership.head
    const { steps } = journal.progress
    const inARow = crashes?.steps === steps ? crashes.count + 1 : 1
    yield* ownership.update({ crashes: { steps, count: inARow } })
    if (inARow >= maxCrashes) return yield* crashLoop(runId, journal.unfinished(), inARow)
  })

/** The letter comes first, so that a crash in between leaves a run that looks abandoned and not one that is forgotten. */
const finish = (
  store: Service,
  ownership: Ownership,
  journal: Journal,
  ending: Diagnosis | "Finished" | "Interrupted"
): Effect.Effect<void, Stop> =>
  Effect.gen(function*() {
    const progress = journal.progress.steps >= ownership.head.progress.steps
      ? journal.progress
      : ownership.head.progress
    const id = Heads.letterId(ownership.head.runId)
    if (ending === "Finished") {
      yield* Queue.change(
        store,
        id,
        (letter) => Effect.succeed(letter === undefined || letter.state === "Leased" ? undefined : null)
      )
    }
    if (typeof ending === "string") return yield* ownership.update({ status: ending, progress })
    const filed = yield* Queue.change(
      store,
      id,
      (letter) => Effect.succeed(Letters.file(letter, Heads.draftOf({ ...ownership.head, progress }, ending)))
    )
    yield* ownership.update({ status: ending.reason === "CrashLoop" ? "Parked" : "Failed", progress, failure: ending })
    yield* route(ending, { final: true }, progress)
    yield* Queue.announce(store, filed)
  })

export const execute = <A, E, R>(
  start: Start,
  body: Effect.Effect<A, E, R>
): Effect.Effect<A, E | Stop, Exclude<R, Current> | Store> =>
  Effect.uninterruptibleMask((interruptible) =>
    Effect.gen(function*() {
      const { input, runId } = start
      if (typeof runId !== "string" || runId === "") check.reject("A run's id", "a string that is not empty", runId)
      const leaseMillis = Lease.millis(start.lease)
      const maxCrashes = check.integer("maxCrashes", start.maxCrashes ?? 5)
      const store = yield* Store
      const taken = yield* take(store, runId, leaseMillis, begin(store, start))
      const { ownership } = taken
      const startedAt = ownership.head.updatedAt
      const journal = new Journal(ownership)
      /** Completes when the work ends, or when something stops it. */
      const over = yield* Deferred.make<void>()
      let stopped: Stop | undefined
      const stop = (error: Stop): Effect.Effect<unknown> => Effect.suspend(() => {
        stopped ??= error
        return Deferred.succeed(over, undefined)
      })
      const session: Session = {
        runId,
        journal,
        inputHash: input === undefined ? undefined : Json.hash(input),
        claimed: new Set(),
        lastFailure: undefined,
        get suspect() {
          return ownership.head.suspect === true
        },
        abort: (error) => Effect.zipRight(stop(error), Effect.interrupt)
      }

      const work = restore(store, taken, journal).pipe(
        Effect.zipRight(countCrash(taken, journal, maxCrashes)),
        Effect.catchAll(session.abort),
        Effect.zipRight(
          body.pipe(Effect.provideService(Current, { runId, session }), Effect.provideService(CurrentStep, undefined))
        )
      )
      const renew = (expiresAt: number) =>
        ownership.update({ lease: { ...ownership.head.lease, expiresAt } }).pipe(
          Effect.as(true),
          Effect.catchTag("RunError", (lost) => Effect.as(stop(lost), false))
        )
      // A child would hear of its parent's interruption, and the lease must last as long as the work does.
      const worker = yield* Effect.forkDaemon(Effect.interruptible(work))
      const keeper = yield* Effect.forkDaemon(
        Effect.interruptible(Effect.catchAll(Lease.keep(leaseMillis, renew), stop))
      )
      worker.addObserver(() => Deferred.unsafeDone(over, Exit.void))
      const waited = yield* Effect.exit(interruptible(Deferred.await(over)))
      const own = yield* Fiber.interrupt(worker)
      yield* Fiber.interrupt(keeper)
      const exit: Exit.Exit<A, E | Stop> = stopped === undefined ? own : Exit.fail(stopped)

      const now = yield* Clock.currentTimeMillis
      const endingOf = (cause: Cause.Cause<E | Stop>): Diagnosis | "Interrupted" => {
        if (Cause.isInterruptedOnly(cause)) return "Interrupted"
        const error = Cause.originalError(Cause.squash(cause))
        const step = error instanceof RunError ? error.step : undefined
        return session.lastFailure !== undefined && session.lastFailure.error === error
          ? session.lastFailure.diagnosis
          : diagnoseCause(cause, now, { runId, step, elapsedMillis: now - startedAt, inputHash: session.inputHash })
      }
      const ending = Exit.isSuccess(exit) ? "Finished" : endingOf(exit.cause)
      if (typeof ending === "string" || ending.reason !== "LostOwnership") {
        yield* Effect.catchAll(finish(store, ownership, journal, ending), (error) => {
          Lease.abandon(store, runId, ownership.head.lease)
          return ending === "Finished"
            ? Effect.fail(error)
            : Effect.logError(`The end of the run could not be recorded, so it counts as a crash. ${error.message}`)
        })
      }
      return yield* Exit.isFailure(waited) && Cause.isInterruptedOnly(waited.cause)
        ? Effect.failCause(waited.cause)
        : exit
    })
  )
