/** Writes down how an execution ended. The letter comes first, so that a crash in between leaves a run that looks abandoned. */
import * as Effect from "effect/Effect"
import type { StoreError } from "../../store/Store.js"
import { type Diagnosis, inGroup } from "../internal/diagnosis.js"
import type { RunError } from "../internal/errors.js"
import * as Letters from "../letters/letters.js"
import * as Queue from "../letters/queue.js"
import { route } from "../router/routing.js"
import type { FinalFailure, Wait } from "./heads.js"
import * as Heads from "./heads.js"
import type { Journal } from "./Journal.js"
import type { Ownership } from "./Ownership.js"

export type Ending =
  | { readonly _tag: "Finished" }
  | { readonly _tag: "Failed"; readonly diagnosis: Diagnosis; readonly final?: FinalFailure | undefined }
  | { readonly _tag: "Interrupted"; readonly handOver: boolean }
  | { readonly _tag: "Waiting"; readonly waits: ReadonlyArray<Wait> }

/** A run that was undone cannot be tried again, whatever its failure was. */
export const afterUndo = (diagnosis: Diagnosis): Diagnosis => ({
  ...diagnosis,
  category: "Permanent",
  message: `${diagnosis.message} The run's saved steps were undone.`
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
    const withdrawLetter = found === undefined ? Effect.void : Queue.change(
      store,
      id,
      (letter) => Effect.succeed(letter === undefined || letter.state === "Leased" ? undefined : null)
    )
    if (ending._tag === "Interrupted") {
      return yield* ownership.release({ status: "Interrupted", progress, handedOver: ending.handOver || undefined })
    }
    if (ending._tag !== "Failed") {
      yield* withdrawLetter
      return yield* ownership.release(
        ending._tag === "Finished"
          ? { status: "Finished", progress }
          : { status: "Interrupted", progress, waiting: ending.waits }
      )
    }
    const { diagnosis, final = head.final } = ending
    const isOrdinary = final?.undone === true && final.expected
    const failure = inGroup(final?.undone && !final.expected ? afterUndo(diagnosis) : diagnosis, head.task)
    const changes = { status: failure.reason === "CrashLoop" ? "Parked" : "Failed", progress, failure, final } as const
    if (isOrdinary || head.parent !== undefined) {
      return yield* Effect.zipRight(withdrawLetter, ownership.release(changes))
    }
    const draft = Heads.draftOf({ ...head, progress }, failure)
    const filed = yield* Queue.change(store, id, (letter) => Effect.succeed(Letters.file(letter, draft)))
    yield* ownership.release(changes)
    yield* route(failure, { final: true }, progress)
    yield* Queue.announce(store, filed)
  })
