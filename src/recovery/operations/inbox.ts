/** What waits for a person's word. */
import * as Effect from "effect/Effect"
import * as Records from "../../store/records.js"
import type { Service, StoreError } from "../../store/Store.js"
import type { Diagnosis } from "../internal/diagnosis.js"
import type { Head } from "../runs/heads.js"
import * as Signals from "../runs/signals.js"
import type { Approval, Inbox, Review } from "./models.js"
import { fits, pagingOf, type Sources } from "./sources.js"

/** A result that the run cannot read is put right by a review too. */
export const asksForReview = (reason: string | undefined): boolean => reason === "NeedsReview" || reason === "BadResult"

/** The failure of a parent names the child whose step is in doubt. */
export const reviewOf = (failure: Diagnosis | undefined, task: string | undefined): Review | undefined =>
  failure?.runId === undefined || failure.step === undefined || !asksForReview(failure.reason)
    ? undefined
    : { runId: failure.runId, step: failure.step, try: failure.try, task, since: failure.at, message: failure.message }

/** A wait that has an answer which its run has not read yet is left out. */
export const approvalsOf = (
  store: Service,
  { task, updatedAt, waiting = [] }: Head
): Effect.Effect<Array<Approval>, StoreError> =>
  Effect.map(
    Effect.filter(waiting, ({ name, runId, signals }) =>
      signals === undefined
        ? Effect.succeed(false)
        : Effect.map(Signals.read(store, runId, name), (sent) => sent.length <= signals)),
    (open) =>
      open.map(({ answer, details, name, runId, signals = 0, until }) => ({
        runId,
        name,
        task,
        since: updatedAt,
        until,
        details,
        answer,
        ignored: signals
      }))
  )

export const inbox = (
  { letters, runs, store }: Sources,
  filter: { readonly task?: string | undefined; readonly limit?: number | undefined }
): Effect.Effect<Inbox, StoreError> =>
  Effect.gen(function*() {
    const paging = { ...pagingOf(filter), order: "Oldest" } as const
    const [parked, waiting] = yield* Effect.all([
      Effect.flatMap(
        letters,
        ({ page }) =>
          page({
            ...paging,
            where: ([state, task, , reason]) => state === "Parked" && fits(filter.task, task) && asksForReview(reason)
          })
      ),
      Effect.flatMap(
        runs,
        ({ page }) => page({ ...paging, where: ([state, task]) => state === "Waiting" && fits(filter.task, task) })
      )
    ], { concurrency: 2 })
    const heads = waiting.records.flatMap((opened) => Records.intact(opened) ?? [])
    return {
      reviews: parked.records.map(Records.intact).flatMap((letter) => reviewOf(letter?.failure, letter?.task) ?? []),
      approvals: (yield* Effect.forEach(heads, (head) => approvalsOf(store, head), { concurrency: 8 })).flat(),
      more: parked.next !== undefined || waiting.next !== undefined
    }
  })
