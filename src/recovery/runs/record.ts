/** Writes down how an execution ended. The letter comes first, so that a crash in between leaves a run that looks abandoned. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Records from "../../store/records.js"
import type { StoreError } from "../../store/Store.js"
import { diagnose, type Diagnosis, forGood, inGroup } from "../internal/diagnosis.js"
import { RunError } from "../internal/errors.js"
import * as Letters from "../letters/letters.js"
import * as Queue from "../letters/queue.js"
import { route } from "../router/routing.js"
import type { FinalFailure, Wait } from "./heads.js"
import * as Heads from "./heads.js"
import type { Journal } from "./Journal.js"
import type { Ownership } from "./Ownership.js"
import { cutShort, hasUndone } from "./undos.js"

export type Ending =
  | { readonly _tag: "Finished" }
  | { readonly _tag: "Failed"; readonly diagnosis: Diagnosis; readonly final?: FinalFailure | undefined }
  | { readonly _tag: "Interrupted"; readonly handOver: boolean }
  | { readonly _tag: "Waiting"; readonly waits: ReadonlyArray<Wait> }

/** A run that was undone cannot be tried again, whatever its failure was. */
export const afterUndo = (diagnosis: Diagnosis, journal: Journal): Diagnosis =>
  forGood(diagnosis, hasUndone(journal) ? "The run's saved steps were undone." : "")

/** Changes a letter about the run, unless the run has another owner by now. */
const changeLetter = (
  ownership: Ownership,
  id: string,
  decide: (letter: Letters.Letter | undefined) => Letters.Letter | null | undefined
): Effect.Effect<Queue.Changed, RunError | StoreError> =>
  Queue.change(ownership.store, id, (letter) => {
    const write = decide(letter)
    return write === undefined ? Effect.succeed(write) : Effect.as(ownership.confirm, write)
  })

/** A run that ends with no letter of its own leaves one for the steps that it could not undo. */
const reportCutShort = (ownership: Ownership, journal: Journal): Effect.Effect<void, RunError | StoreError> =>
  Effect.gen(function*() {
    const { head: { runId }, store } = ownership
    const note = cutShort(journal)
    if (note === undefined) return
    const error = new RunError({ reason: "NeedsReview", runId, message: `The run has ended. ${note}` })
    const failure = diagnose(error, yield* Clock.currentTimeMillis, { runId })
    const draft = { id: Letters.idOf("cut short", runId), payload: { runId }, failure }
    yield* Queue.announce(store, yield* changeLetter(ownership, draft.id, (letter) => Letters.file(letter, draft)))
  })

export const record = (
  ownership: Ownership,
  journal: Journal,
  ending: Ending
): Effect.Effect<void, RunError | StoreError> =>
  Effect.gen(function*() {
    const { found, head, store } = ownership
    const progress = journal.progress.steps >= head.progress.steps ? journal.progress : head.progress
    const id = Letters.runLetterId(head.runId)
    // A worker that holds the letter removes it itself.
    const withdrawLetter = found === undefined
      ? Effect.void
      : changeLetter(ownership, id, (letter) => letter === undefined || letter.state === "Leased" ? undefined : null)
    if (ending._tag === "Interrupted") {
      return yield* ownership.release({ status: "Interrupted", progress, handedOver: ending.handOver || undefined })
    }
    if (ending._tag !== "Failed") {
      if (ending._tag === "Finished") yield* reportCutShort(ownership, journal)
      yield* withdrawLetter
      return yield* ownership.release(
        ending._tag === "Finished"
          ? { status: "Finished", progress }
          : { status: "Interrupted", progress, waiting: ending.waits }
      )
    }
    const { diagnosis, final = head.final } = ending
    const isOrdinary = final?.undone === true && final.expected
    const failure = inGroup(final?.undone && !final.expected ? afterUndo(diagnosis, journal) : diagnosis, head.task)
    const changes = { status: failure.reason === "CrashLoop" ? "Parked" : "Failed", progress, failure, final } as const
    if (final?.undone && (head.cancelled?.undo ?? head.parent !== undefined)) {
      yield* reportCutShort(ownership, journal)
    }
    if (isOrdinary || head.parent !== undefined) {
      return yield* Effect.zipRight(withdrawLetter, ownership.release(changes))
    }
    const draft = Heads.draftOf({ ...head, progress }, failure)
    // The undos have deliveries of their own, since the run may have used up its own before they began.
    const afresh = final?.undone === false && Records.intact(found)?.final === undefined && { deliveries: 0 }
    const filed = yield* changeLetter(ownership, id, (letter) => ({ ...Letters.file(letter, draft), ...afresh }))
    yield* ownership.release(changes)
    yield* route(failure, { final: true }, progress)
    yield* Queue.announce(store, filed)
  })
