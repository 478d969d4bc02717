/** The start of an execution: it finds out how the run stands, takes it, and loads its steps. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Random from "effect/Random"
import * as Records from "../../store/records.js"
import { type Service, StoreError } from "../../store/Store.js"
import { count } from "../../util/words.js"
import { diagnose } from "../internal/diagnosis.js"
import { Corruption, type RunError, runError } from "../internal/errors.js"
import * as Evidence from "../internal/evidence.js"
import * as Json from "../internal/json.js"
import * as Letters from "../letters/letters.js"
import * as Queue from "../letters/queue.js"
import { route } from "../router/routing.js"
import type { Head } from "./heads.js"
import * as Heads from "./heads.js"
import * as Inputs from "./inputs.js"
import { Journal, noProgress } from "./Journal.js"
import { find, type Ownership, requireFree, take, untilTaken } from "./Ownership.js"
import type { Plan } from "./plan.js"
import { isUndoable } from "./undos.js"
import * as Unfinished from "./unfinished.js"

type Stop = RunError | StoreError

export type Opening<A, E, R> =
  | { readonly _tag: "Idle" }
  | { readonly _tag: "Ended"; readonly head: Head; readonly journal: Journal; readonly body: Effect.Effect<A, E, R> }
  | {
    readonly _tag: "Taken"
    readonly ownership: Ownership
    readonly input: unknown
    readonly body: Effect.Effect<A, E, R>
  }

const idle = { _tag: "Idle" } as const

const crashLoop = (runId: string, step: string | undefined, crashes: number): RunError =>
  runError(
    "CrashLoop",
    runId,
    step,
    `crashed ${crashes} times in a row at the same place, so it is parked. ` +
      `Fix the cause, then retry or discard its dead letter ${Letters.runLetterId(runId)}.`
  )

/** The input that the run goes on with. A caller's must be the one that it began with. */
export const inputOf = <A, E, R>(
  store: Service,
  plan: Plan<A, E, R>,
  head: Head | undefined
): Effect.Effect<unknown, Stop> =>
  Effect.gen(function*() {
    const { delivery, input, runId, settings, task } = plan
    if (head === undefined) return input === undefined && delivery ? yield* Inputs.readApart(store, runId) : input
    const different = () =>
      runError("BadInput", runId, undefined, "was started with another definition or input. Give this one a new id.")
    if (head.task !== task) return yield* different()
    if ((head.version ?? 1) > settings.version) {
      const message = `Run ${JSON.stringify(runId)} began under version ${head.version} of its code, and this is ` +
        `version ${settings.version}. It is left for a process that has the newer code.`
      return yield* new StoreError({ reason: "NewerFormat", message })
    }
    if (delivery === undefined && Inputs.hashOf(head) === Json.hash(input)) return input
    const stored = yield* Inputs.read(store, head)
    if (delivery === undefined) {
      const refreshed = yield* Effect.mapError(plan.refresh(stored), different)
      return Json.hash(refreshed) === Json.hash(input) ? stored : yield* different()
    }
    return stored !== undefined || head.inputHash === undefined
      ? stored
      : yield* runError(
        "BadInput",
        runId,
        undefined,
        "has lost its stored input. Execute it again with the same input."
      )
  })

const refuseIfParked = (store: Service, { crashes, failure, runId, status }: Head): Effect.Effect<void, Stop> =>
  Effect.gen(function*() {
    if (status !== "Parked") return
    const letter = yield* Records.read(store, Letters.Letter, Queue.addressOf(Letters.runLetterId(runId)))
    if (Records.intact(letter)?.state === "Parked") return yield* crashLoop(runId, failure?.step, crashes?.count ?? 0)
  })

/** Whether what a worker or a parent came for is still to be done. */
const isWanted = <A, E, R>(
  store: Service,
  { delivery, purpose }: Plan<A, E, R>,
  head: Head | undefined
): Effect.Effect<boolean, Stop> =>
  Effect.gen(function*() {
    if (purpose !== undefined) return head !== undefined && !(purpose === "Undo" && head.final?.undone)
    if (delivery === undefined || delivery === "Retry") return true
    if (head === undefined) return false
    const now = yield* Clock.currentTimeMillis
    if (delivery === "Resume") return ((yield* Unfinished.dueAt(store, head, now)) ?? Infinity) <= now
    const journal = new Journal(head.runId)
    yield* journal.load(store, head)
    return head.status === "Failed" && head.final === undefined && journal.records().some(isUndoable)
  })

/** The fields of a new run's record. */
export const firstFields = <A, E, R>(
  { parent, runId, settings, task }: Plan<A, E, R>,
  input: unknown
): Effect.Effect<Omit<Head, "status" | "lease" | "updatedAt">> =>
  Effect.zipWith(Clock.currentTimeMillis, Random.next, (createdAt, chance) => ({
    runId,
    task,
    ...Inputs.fieldsOf(input),
    createdAt,
    progress: noProgress,
    salt: `${createdAt.toString(36)}.${chance.toString(36).slice(2)}`,
    version: settings.version === 1 ? undefined : settings.version,
    parent: parent?.session.runId,
    stuckAfterMillis: settings.stuckAfterMillis
  }))

/** The runs that have executed this one, but for the one that is its parent. */
const sharers = ({ parent, sharedWith = [] }: Head, caller: string | undefined, owner: string | undefined) => {
  const all = [...new Set([...sharedWith, parent, caller])].flatMap((id) => id === undefined || id === owner ? [] : id)
  return all.length === 0 ? undefined : all
}

const fieldsOf = <A, E, R>(
  plan: Plan<A, E, R>,
  found: Records.Opened<Head> | undefined,
  input: unknown
): Effect.Effect<Omit<Head, "status" | "lease" | "updatedAt">> =>
  Effect.gen(function*() {
    const was = Records.intact(found)
    const { delivery, parent, purpose, runId, settings } = plan
    if (was !== undefined) {
      const { crashes, failure, final, status } = was
      const givenUp = delivery === "GiveUp" && failure !== undefined
        ? {
          error: { as: "Error", value: { message: failure.message } },
          diagnosis: failure,
          expected: false,
          undone: false
        } as const
        : undefined
      // A cancelled run takes with it the children that have not ended.
      const cancelled = was.cancelled ?? parent?.session.head.cancelled ??
        (purpose === "Undo" ? { at: yield* Clock.currentTimeMillis, undo: true } : undefined)
      return {
        ...was,
        cancelled,
        discarded: undefined,
        reviewed: undefined,
        stuckAfterMillis: settings.stuckAfterMillis,
        parent: parent?.session.runId,
        sharedWith: sharers(was, undefined, parent?.session.runId),
        crashes: status === "Running" ? crashes : undefined,
        final: cancelled ? Heads.cancellation(runId, cancelled.at) : final ?? givenUp,
        failure: undefined,
        handedOver: undefined,
        waiting: undefined
      }
    }
    const fields = yield* firstFields(plan, input)
    // The salt of a damaged record is gone. Its steps have their own keys, or else are from before there were salts.
    return found === undefined ? fields : { ...fields, salt: undefined }
  })

/** `admit` is called with a run that nobody owns. It may wait, and then yields false to have the run read again. */
export const open = <A, E, R>(
  store: Service,
  plan: Plan<A, E, R>,
  admit: (head: Head) => Effect.Effect<boolean>
): Effect.Effect<Opening<A, E, R>, Stop> =>
  untilTaken(
    plan.runId,
    Effect.gen(function*() {
      const found = yield* find(store, plan.runId)
      const head = Records.intact(found)
      if (!(yield* isWanted(store, plan, head))) return idle
      if (head?.status === "Finished" && plan.delivery !== undefined) return idle
      const isReread = plan.purpose === "Reread" && head?.status !== "Finished"
      if (!isReread) yield* requireFree(store, head)
      const input = yield* inputOf(store, plan, head)
      const body = yield* plan.program(input)
      if (head !== undefined && isReread) {
        const journal = new Journal(head.runId)
        yield* journal.load(store, head)
        return { _tag: "Ended", head: { ...head, final: undefined, cancelled: undefined }, journal, body } as const
      }
      if (head !== undefined && Heads.hasEnded(head) && plan.purpose !== "Undo") {
        // A prune must know that another run now depends on this one.
        const sharedWith = sharers(head, plan.parent?.session.runId, head.parent)
        if (sharedWith?.length !== head.sharedWith?.length) {
          return yield* Effect.as(
            store.swap({ ...Heads.entryOf({ ...head, sharedWith }), expected: found!.value }),
            undefined
          )
        }
        const journal = new Journal(head.runId)
        if ((yield* journal.load(store, head)) === undefined) return { _tag: "Ended", head, journal, body } as const
      }
      if (head !== undefined) {
        yield* refuseIfParked(store, head)
        if (!(yield* admit(head))) return undefined
      }
      yield* plan.parent?.session.ownership?.confirm ?? Effect.void
      if (found !== undefined && Either.isLeft(found.record)) yield* Evidence.keep(store, found, found.record.left)
      const ownership = yield* take(store, found, yield* fieldsOf(plan, found, input), plan.settings.leaseMillis)
      return ownership && { _tag: "Taken", ownership, input, body } as const
    })
  )

/** Loads the steps, and deals with whatever damage they show. A run that nobody has taken before has none to load. */
export const restore = (ownership: Ownership, journal: Journal): Effect.Effect<void, Stop> =>
  Effect.gen(function*() {
    const { found, head: { runId }, store } = ownership
    if (found === undefined || Records.intact(found)?.lease.number === 0) return
    const damage = yield* journal.load(store, ownership.head)
    const problems = [
      ...Either.isLeft(found.record) ? [`its own record: ${found.record.left}`] : [],
      ...damage === undefined ? [] : yield* journal.repair(store, damage)
    ]
    if (problems.length === 0) return
    const { progress } = journal
    const resumes = progress.steps === 0
      ? "starts again from the first step"
      : `resumes after ${count(progress.steps, "saved step")}`
    const message = `Run ${JSON.stringify(runId)} has a damaged checkpoint, and ${resumes}. ${
      problems.slice(0, 3).join("; ")
    }.`
    const now = yield* Clock.currentTimeMillis
    const diagnosis = diagnose(new Corruption({ reason: "DamagedCheckpoint", message }), now, { runId })
    yield* Effect.logWarning(`Corruption: ${message}`)
    yield* route(diagnosis, { hasCheckpoint: progress.steps > 0 }, progress)
    yield* ownership.update({ progress, suspect: ownership.head.suspect || damage?.lost })
    yield* journal.flush(ownership)
  })

/** A crash inside a child run is the child's to count. */
export const countCrash = (ownership: Ownership, journal: Journal, maxCrashes: number): Effect.Effect<void, Stop> =>
  Effect.gen(function*() {
    if (Records.intact(ownership.found)?.status !== "Running") return
    const records = journal.records()
    const wasInChild = records.some(({ endedAt, kind }) => kind === "Child" && endedAt === undefined)
    const { crashes, runId } = ownership.head
    const { steps } = journal.progress
    const inARow = crashes?.steps === steps && !wasInChild ? crashes.count + 1 : 1
    yield* ownership.update({ crashes: { steps, count: inARow } })
    if (inARow < maxCrashes) return
    return yield* crashLoop(runId, records.find(({ pinned, state }) => state === "Started" && !pinned)?.name, inARow)
  })

/** Writes a large input, unless it is there already. */
export const saveInput = (ownership: Ownership, input: unknown): Effect.Effect<void, Stop> =>
  Effect.gen(function*() {
    const { found, head: { inputHash, runId }, store } = ownership
    if (inputHash === undefined) return
    const address = Inputs.addressOf(runId)
    const stored = yield* Records.read(store, Inputs.Input, address)
    if (found !== undefined && Records.intact(stored) !== undefined) return
    const writes = [{ change: { ...Records.entryOf(address, { input }), expected: stored?.value }, done: () => {} }]
    yield* ownership.write(() => writes.pop())
  })
