/** Carries out an action on each thing that it selects. One that cannot be changed is skipped, and the rest go on. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Records from "../../store/records.js"
import { type Service, Store, type StoreError } from "../../store/Store.js"
import * as check from "../../util/check.js"
import * as DeadLetters from "../DeadLetters.js"
import * as Notices from "../fleet/notice.js"
import { notInStore, type RunError } from "../internal/errors.js"
import * as Queue from "../letters/queue.js"
import * as Workers from "../letters/workers.js"
import * as Cancel from "../runs/cancel.js"
import * as Heads from "../runs/heads.js"
import { prune } from "../runs/prune.js"
import * as Review from "../runs/review.js"
import type { Action, Outcome } from "./action.js"
import * as Damaged from "./damaged.js"
import * as Letters from "./letters.js"
import * as Runs from "./runs.js"
import type { Sources } from "./sources.js"
import { holds } from "./status.js"

/** What is done to each selected thing. It yields true, or else why it changed nothing. */
interface Work {
  readonly ids: ReadonlyArray<string>
  readonly change: (id: string) => Effect.Effect<true | string, RunError | StoreError>
}

const orElse = <E>(changed: Effect.Effect<boolean, E>, why: string): Effect.Effect<true | string, E> =>
  Effect.map(changed, (yes) => yes || why)

/** A dry run does the same work on a store that takes every write and keeps none. */
const withoutWrites = (store: Service): Service => ({
  ...store,
  swap: () => Effect.succeed(true),
  presence: { ...store.presence },
  channel: undefined
})

const selectRuns = (
  sources: Sources,
  { _tag, ids = [], state, task }: Extract<Action, { _tag: "CancelRuns" | "RetryRuns" | "RemoveRuns" }>
): Effect.Effect<ReadonlyArray<string>, StoreError> =>
  Effect.gen(function*() {
    if (state === undefined && task === undefined) return ids
    const { items } = yield* Runs.list(sources, { state, task, limit: Infinity })
    // A filter passes over children, and a task alone over the runs that the action has nothing to do with.
    const usual = {
      CancelRuns: (each: string) => each !== "Finished" && each !== "Cancelled" && each !== "Discarded",
      RetryRuns: (each: string) => each === "Failed" || each === "Parked",
      RemoveRuns: () => true
    }[_tag]
    const rows = items.filter((row) =>
      row.parent === undefined &&
      (state !== undefined || (usual(row.state) && (_tag === "RemoveRuns" || row.final !== "Ended")))
    )
    return [...ids, ...rows.map(({ runId }) => runId)]
  })

const selectLetters = (
  sources: Sources,
  { fingerprint, ids = [], task }: Extract<Action, { _tag: "RetryLetters" | "DiscardLetters" }>
): Effect.Effect<ReadonlyArray<string>, StoreError> =>
  fingerprint === undefined && task === undefined
    ? Effect.succeed(ids)
    : Effect.map(
      Letters.list(sources, { fingerprint, task, limit: Infinity }),
      ({ items }) => [...ids, ...items.map(({ id }) => id)]
    )

/** The outermost run is the one that a worker can take. */
const rootOf = (store: Service, runId: string): Effect.Effect<Heads.Head | undefined, StoreError> =>
  Effect.flatMap(
    Effect.map(Heads.read(store, runId), Records.intact),
    (head) => head?.parent === undefined ? Effect.succeed(head) : rootOf(store, head.parent)
  )

const workOf = (
  sources: Sources,
  store: Service,
  action: Exclude<Action, { _tag: "PruneRuns" }>,
  by: string
): Effect.Effect<Work, StoreError> =>
  Effect.gen(function*() {
    const inStore = Effect.provideService(Store, store)
    switch (action._tag) {
      case "CancelRuns":
        return {
          ids: yield* selectRuns(sources, action),
          change: (id) =>
            orElse(Cancel.cancel(store, id, { undo: action.undo !== false }), "It has ended, or is cancelled already.")
        }
      case "RetryRuns":
        return {
          ids: yield* selectRuns(sources, action),
          change: (id) => Effect.as(Cancel.retry(store, id), true as const)
        }
      case "RemoveRuns":
        return {
          ids: yield* selectRuns(sources, action),
          change: (id) =>
            orElse(
              Effect.flatMap(Cancel.remove(store, id), (was) => was ? Effect.succeed(true) : Damaged.remove(store, id)),
              "There is no such run."
            )
        }
      case "Signal":
        return {
          ids: [action.runId],
          change: (id) =>
            Effect.gen(function*() {
              const head = Records.intact(yield* Heads.read(store, id))
              if (head === undefined) return yield* notInStore(id)
              if (Heads.hasEnded(head)) return "It has ended."
              const name = check.text("The signal's name", action.name)
              return (yield* Review.signal(store, id, name, action.value)) || "Its wait has timed out."
            })
        }
      case "Review":
        return {
          ids: [action.runId],
          change: (id) =>
            Effect.gen(function*() {
              const { happened, result, retry, step } = action
              yield* Review.review(store, id, step, { happened, result, try: action.try })
              const root = retry ? yield* rootOf(store, id) : undefined
              if (root?.task !== undefined) {
                yield* Effect.catchTag(Cancel.retry(store, root.runId), "RunError", () => Effect.void)
              }
              return true as const
            })
        }
      case "RetryLetters":
        return {
          ids: yield* selectLetters(sources, action),
          change: (id) =>
            Effect.gen(function*() {
              if (yield* inStore(DeadLetters.retry(id))) return true
              const letter = Queue.isId(id) ? yield* Queue.read(store, id) : undefined
              if (letter === undefined) return "There is no such letter."
              return letter.task === undefined ? "It has no task to start." : "A worker has it."
            })
        }
      case "DiscardLetters":
        return {
          ids: yield* selectLetters(sources, action),
          change: (id) => orElse(inStore(DeadLetters.discard(id)), "There is no such letter.")
        }
      case "ClearHolds": {
        const held = (yield* holds(store)).map(({ provider }) => provider)
        const matches = (name: string) => held.filter((each) => each === name || each.startsWith(`${name}#`))
        const clear = (id: string) =>
          Records.modify(
            store,
            Notices.Notice,
            { space: Notices.space, key: Records.keyOf(id) },
            (current) => Effect.succeed({ result: current !== undefined, write: current && null })
          )
        return {
          ids: action.providers?.flatMap((name) => matches(name).length > 0 ? matches(name) : [name]) ?? held,
          change: (id) => orElse(clear(id), "It is not held.")
        }
      }
      case "PauseTask": {
        const pause = { task: check.text("The task", action.task), at: yield* Clock.currentTimeMillis, by }
        return {
          ids: [action.task],
          change: (id) => orElse(Workers.setPause(store, id, pause), "It is paused already.")
        }
      }
      case "ResumeTask":
        return {
          ids: [action.task],
          change: (id) => orElse(Workers.setPause(store, id, undefined), "It is not paused.")
        }
    }
  })

/** Notes in `outcome` each thing as it is done, so that an action that the store cuts short can still be recorded. */
export const perform = (
  sources: Sources,
  action: Action,
  { by, dryRun }: { readonly by: string; readonly dryRun: boolean },
  outcome: { readonly changed: Array<string>; readonly skipped: Array<Outcome["skipped"][number]> }
): Effect.Effect<void, StoreError> =>
  Effect.gen(function*() {
    const store = dryRun ? withoutWrites(sources.store) : sources.store
    if (action._tag === "PruneRuns") {
      const before = (yield* Clock.currentTimeMillis) - check.delay("olderThan", action.olderThanMillis)
      return yield* Effect.asVoid(prune(store, before, (runId) => outcome.changed.push(runId)))
    }
    const { change, ids } = yield* workOf(sources, store, action, by)
    for (const id of new Set(ids)) {
      const result = yield* Effect.catchAll(
        change(id),
        (error) =>
          error._tag === "RunError" || Records.isNewerFormat(error) ? Effect.succeed(error.message) : Effect.fail(error)
      )
      if (result === true) outcome.changed.push(id)
      else outcome.skipped.push({ id, why: result })
    }
  })
