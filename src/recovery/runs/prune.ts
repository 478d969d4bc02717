import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Records from "../../store/records.js"
import type { Service, StoreError } from "../../store/Store.js"
import { runLetterId } from "../letters/letters.js"
import * as Queue from "../letters/queue.js"
import { erase } from "./erase.js"
import * as Heads from "./heads.js"

/** A child stays while a parent may replay it, and an undone run while its letter is there to be read. */
const isNeeded = (
  store: Service,
  { parent, runId, sharedWith = [], status }: Heads.Head,
  before: number
): Effect.Effect<boolean, StoreError> =>
  Effect.gen(function*() {
    for (const id of parent === undefined ? sharedWith : [parent, ...sharedWith]) {
      const head = Records.intact(yield* Heads.read(store, id))
      if (head !== undefined && head.status !== "Pruning" && !(yield* canGo(store, head, before))) return true
    }
    return parent === undefined && status === "Failed" &&
      Option.isSome(yield* store.get(Queue.addressOf(runLetterId(runId))))
  })

/** A child that did not end has nobody to resume it once its parent is gone. */
const canGo = (store: Service, head: Heads.Head, before: number): Effect.Effect<boolean, StoreError> =>
  (Heads.hasEnded(head) || head.discarded || (head.parent !== undefined && head.status !== "Running")) &&
    head.updatedAt <= before
    ? Effect.negate(isNeeded(store, head, before))
    : Effect.succeed(false)

/** Removes the runs that ended by the time `before`, and yields how many. */
export const prune = (
  store: Service,
  before: number,
  onPruned?: (runId: string) => void
): Effect.Effect<number, StoreError> =>
  Effect.gen(function*() {
    let pruned = 0
    yield* Records.forEach(store, Heads.Head, Heads.space, (opened) =>
      Effect.gen(function*() {
        const head = Records.intact(opened)
        if (head === undefined || !(head.status === "Pruning" || (yield* canGo(store, head, before)))) return
        const marked = Heads.entryOf({ ...head, status: "Pruning" })
        if (!(yield* store.swap({ ...marked, expected: opened.value }))) return
        yield* erase(store, marked)
        onPruned?.(head.runId)
        pruned++
      }))
    return pruned
  })
