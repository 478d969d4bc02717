/** The ways to end a run from outside, or to start it again, without its code. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Records from "../../store/records.js"
import type { Service, StoreError } from "../../store/Store.js"
import { notInStore, type RunError, runError } from "../internal/errors.js"
import * as Evidence from "../internal/evidence.js"
import { broadcast, dueWork } from "../internal/Host.js"
import * as Lease from "../internal/lease.js"
import * as Telemetry from "../internal/telemetry.js"
import * as Letters from "../letters/letters.js"
import * as Queue from "../letters/queue.js"
import { erase } from "./erase.js"
import type { Head } from "./heads.js"
import * as Heads from "./heads.js"
import { find, requireFree, untilTaken } from "./Ownership.js"
import { childIdOf, readSteps, undoName } from "./steps.js"
import * as Unfinished from "./unfinished.js"

type Stop = RunError | StoreError

const hasOwner = (store: Service, { lease, runId, status }: Head): Effect.Effect<boolean> =>
  status === "Running"
    ? Effect.flatMap(Clock.currentTimeMillis, (now) => Lease.isLive(store, runId, lease, now))
    : Effect.succeed(false)

/**
 * Changes a run that has no owner, and moves its entry in the index. The new lease number fences off a past owner that
 * was only frozen. Yields false if another writer came first.
 */
const rewrite = (
  store: Service,
  found: Records.Opened<Head>,
  changes: Partial<Head>
): Effect.Effect<boolean, StoreError> =>
  Effect.gen(function*() {
    const was = Records.intact(found)!
    const updatedAt = yield* Clock.currentTimeMillis
    const lease = { ...was.lease, number: was.lease.number + 1, expiresAt: 0 }
    const head: Head = { ...was, handedOver: undefined, waiting: undefined, ...changes, lease, updatedAt }
    const stored = Heads.entryOf(head)
    const next = head.handedOver ? Unfinished.entryOf(head, updatedAt) : undefined
    // A worker drops a due entry whose run is not due. This one is not due yet, and covers a crash before the next.
    const cover = next && Unfinished.entryOf(head, updatedAt + Unfinished.submitMillis)
    if (cover) yield* Unfinished.add(store, cover)
    if (!(yield* store.swap({ ...stored, expected: found.value }))) return false
    if (next) yield* Unfinished.add(store, next)
    const at = was.status === "Running" ? was.lease.expiresAt : Unfinished.resumesAt(was)
    for (const entry of [cover, at === undefined ? undefined : Unfinished.entryOf(was, at)]) {
      if (entry && entry.key !== next?.key) yield* Records.remove(store, entry, stored)
    }
    broadcast(store, head.runId)
    if (next) broadcast(store, dueWork)
    return true
  })

const dropLetter = (store: Service, runId: string): Effect.Effect<unknown, StoreError> =>
  Queue.change(store, Letters.runLetterId(runId), (letter) => Effect.succeed(letter && null))

const childrenOf = (store: Service, runId: string): Effect.Effect<Array<Head>, StoreError> =>
  Effect.gen(function*() {
    const ids = (yield* readSteps(store, runId)).flatMap((step) => childIdOf(step) ?? [])
    const found = yield* Effect.forEach(ids, (id) => Heads.read(store, id))
    return found.flatMap((opened) => Records.intact(opened) ?? []).filter(({ parent }) => parent === runId)
  })

const unfinishedChildren = (store: Service, runId: string): Effect.Effect<Array<Head>, StoreError> =>
  Effect.map(childrenOf(store, runId), (children) => children.filter((child) => !Heads.hasEnded(child)))

/** Whether the run, or a child that has not ended, has a step that is or may be still to undo. */
const owesUndos = (store: Service, { runId }: Head): Effect.Effect<boolean, StoreError> =>
  Effect.gen(function*() {
    const steps = yield* readSteps(store, runId)
    const saved = new Set(steps.flatMap(({ name, state }) => state === "Done" ? [name] : []))
    const owes = steps.some(({ dismissed, hasUndo, name = "", state, unsafe }) =>
      hasUndo && !dismissed && !saved.has(undoName(name)) && (state === "Done" || (state === "Started" && unsafe))
    )
    return owes || (yield* Effect.exists(yield* unfinishedChildren(store, runId), (child) => owesUndos(store, child)))
  })

/** A parent that replays would meet a child in a state that it never saw. */
const refuseChild = (store: Service, { parent, runId }: Head, verb: string): Effect.Effect<void, Stop> =>
  Effect.gen(function*() {
    const above = parent === undefined ? undefined : Records.intact(yield* Heads.read(store, parent))
    if (above === undefined || above.status === "Pruning" || (verb === "Cancel" && Heads.hasEnded(above))) return
    return yield* runError("BadInput", runId, undefined, `is a child of ${JSON.stringify(parent)}. ${verb} that run.`)
  })

/** An owner finds the cancellation when its next write is refused. A run with no owner and no undos ends here. */
export const cancel = (
  store: Service,
  runId: string,
  { undo }: { readonly undo: boolean }
): Effect.Effect<boolean, Stop> =>
  untilTaken(
    runId,
    Effect.gen(function*() {
      const found = yield* find(store, runId)
      const head = Records.intact(found)
      if (found === undefined || head === undefined) return yield* notInStore(runId)
      // Only giving up the undos adds to an earlier cancellation.
      if (Heads.hasEnded(head) || (head.cancelled !== undefined && (undo || !head.cancelled.undo))) return false
      yield* refuseChild(store, head, "Cancel")
      const cancelled = { at: yield* Clock.currentTimeMillis, undo }
      if (yield* hasOwner(store, head)) {
        if (!(yield* store.swap({ ...Heads.entryOf({ ...head, cancelled }), expected: found.value }))) return undefined
        broadcast(store, runId)
        return true
      }
      const final = Heads.cancellation(runId, cancelled.at)
      const needsCode = undo && (yield* owesUndos(store, head))
      const changes: Partial<Head> = needsCode
        ? { status: "Interrupted", handedOver: true, final, failure: undefined }
        : { status: "Failed", final: { ...final, undone: true }, failure: final.diagnosis }
      if (!(yield* rewrite(store, found, { ...changes, cancelled, discarded: undefined }))) return undefined
      yield* dropLetter(store, runId)
      if (needsCode) return true
      for (const child of yield* unfinishedChildren(store, runId)) yield* cancel(store, child.runId, { undo: false })
      yield* Telemetry.countRun(head.task, "Cancelled")
      return true
    })
  )

/** The letter goes first, since a worker would start a removed run afresh from it. */
export const remove = (store: Service, runId: string): Effect.Effect<boolean, Stop> =>
  untilTaken(
    runId,
    Effect.gen(function*() {
      const found = yield* find(store, runId)
      if (found === undefined) return false
      const head = yield* Evidence.salvage(store, found)
      yield* requireFree(store, head)
      if (head !== undefined) yield* refuseChild(store, head, "Remove")
      yield* dropLetter(store, runId)
      if (head !== undefined && !(yield* rewrite(store, found, { status: "Pruning" }))) return undefined
      for (const child of yield* childrenOf(store, runId)) yield* remove(store, child.runId)
      const marked = yield* Heads.read(store, runId)
      const isMarked = head === undefined ? marked?.value === found.value : Records.intact(marked)?.status === "Pruning"
      if (isMarked) yield* erase(store, marked!)
      return true
    })
  )

/** Ends the run that left a letter, if a run did and nobody is executing it. A call can still resume it. */
export const discard = (store: Service, letter: Letters.Letter): Effect.Effect<void, StoreError> => {
  const runId = Letters.runIdOf(letter)
  return runId === undefined ? Effect.void : Effect.asVoid(untilTaken(
    runId,
    Effect.gen(function*() {
      const found = yield* find(store, runId)
      const head = Records.intact(found)
      if (head === undefined || Heads.hasEnded(head) || (yield* hasOwner(store, head))) return false
      return (yield* rewrite(store, found!, { status: "Failed", failure: letter.failure, discarded: true })) ||
        undefined
    })
  ))
}

/** Hands a run that has stopped to the workers. It fails with the reason if that cannot be done. */
export const retry = (store: Service, runId: string): Effect.Effect<void, Stop> =>
  Effect.asVoid(untilTaken(
    runId,
    Effect.gen(function*() {
      const refusal = (problem: string) => runError("BadInput", runId, undefined, problem)
      const found = yield* find(store, runId)
      const head = Records.intact(found)
      if (found === undefined || head === undefined) return yield* notInStore(runId)
      yield* requireFree(store, head)
      if (Heads.hasEnded(head)) return yield* refusal("has ended. Remove it to run its id afresh.")
      if (head.parent !== undefined) {
        return yield* refusal(`is a child of ${JSON.stringify(head.parent)}. Retry that run.`)
      }
      if (head.task === undefined) {
        return yield* refusal("was not made by `Run.define`, so only its caller can resume it.")
      }
      if (head.waiting !== undefined) {
        return yield* refusal("is waiting, and goes on by itself or when it is signalled.")
      }
      const { after } = yield* Queue.change(
        store,
        Letters.runLetterId(runId),
        (letter, now) => Effect.succeed(letter && Letters.retried(letter, now))
      )
      if (after?.task !== undefined || head.handedOver) {
        broadcast(store, dueWork)
        return true
      }
      const changes = { status: "Interrupted", handedOver: true, discarded: undefined, failure: undefined } as const
      return (yield* rewrite(store, found, changes)) || undefined
    })
  ))
