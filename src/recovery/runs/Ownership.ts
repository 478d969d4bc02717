/** One process's hold on a run. It writes only while the run's record is still the one that it wrote. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { makeLock } from "../../runtime/lock.js"
import { withTimers } from "../../runtime/Timers.js"
import * as Records from "../../store/records.js"
import { type Change, type Entry, type Service, StoreError } from "../../store/Store.js"
import { roughly } from "../../util/words.js"
import { type RunError, runError } from "../internal/errors.js"
import { Keeper, type Loss } from "../internal/Keeper.js"
import * as Lease from "../internal/lease.js"
import { erase } from "./erase.js"
import type { Head } from "./heads.js"
import * as Heads from "./heads.js"
import * as Unfinished from "./unfinished.js"

export const lostOwnership = (runId: string): RunError =>
  runError("LostOwnership", runId, undefined, "was changed by another process, so this one stopped.")

export class Ownership {
  head: Head
  /** The run's record before it was taken. */
  readonly found: Records.Opened<Head> | undefined
  readonly store: Service
  /** The run's record as it is stored, which guards every other write. */
  fence: Entry
  /** The run's entry in the index of unfinished runs. */
  readonly reminder: Entry
  /** Whether the run was cancelled while this process had it. */
  wasCancelled = false
  onCancelled: (() => void) | undefined
  private isReleased = false
  private readonly keeper: Keeper
  private readonly lock = makeLock()

  constructor(store: Service, head: Head, found: Records.Opened<Head> | undefined, keeper: Keeper) {
    this.store = store
    this.head = head
    this.found = found
    this.keeper = keeper
    this.fence = Heads.entryOf(head)
    this.reminder = Unfinished.entryOf(head, head.lease.expiresAt)
  }

  /** Keeps the lease while `self` runs. */
  during<A, E, R>(self: Effect.Effect<A, E, R>, onLoss: (loss: Loss) => void): Effect.Effect<A, E, R> {
    return this.keeper.during(self, this.lock(Effect.uninterruptible(this.renewIfDue())), onLoss)
  }

  /** Looks for a cancellation now. Otherwise one is found at the next write. */
  get refresh(): Effect.Effect<void> {
    return Effect.ignore(this.lock(Effect.suspend(() => this.isReleased ? Effect.void : this.reread())))
  }

  /**
   * Fails unless the run is still ours. Between the read and the swap of a record that is not the run's own, such as its
   * letter or its child, this keeps a stale owner from overwriting what a later one did.
   */
  get confirm(): Effect.Effect<void, StoreError | RunError> {
    return this.inTurn(this.reread())
  }

  /** Changes the run's record. */
  update(changes: Partial<Head>): Effect.Effect<void, StoreError | RunError> {
    return this.inTurn(this.swapHead(() => changes))
  }

  /**
   * Makes the changes that `next` gives, one by one, until it gives none. Each renews the lease first if that is due,
   * so that a long line of writes cannot starve the keeper.
   */
  write(next: () => { readonly change: Change; readonly done: () => void } | undefined): Effect.Effect<
    void,
    StoreError | RunError
  > {
    const rest: Effect.Effect<boolean, StoreError> = Effect.suspend(() => {
      const write = next()
      if (write === undefined) return Effect.succeed(true)
      const swap = Effect.suspend(() => this.store.swap({ ...write.change, guard: this.fence }))
      return Effect.flatMap(this.renewIfDue(), (held) => held ? this.fenced(swap) : Effect.succeed(false)).pipe(
        Effect.flatMap((written) => written ? Effect.zipRight(Effect.sync(write.done), rest) : Effect.succeed(false))
      )
    })
    return this.inTurn(rest)
  }

  /**
   * Gives the run up, and moves its entry in the index to when it should resume. The old entry goes last, so that a
   * crash in between leaves one that leads a worker to the run. A run that was cancelled meanwhile is handed over.
   */
  release(changes: Partial<Head>): Effect.Effect<void, StoreError | RunError> {
    return Effect.gen(this, function*() {
      const last = (): Partial<Head> =>
        this.wasCancelled
          ? {
            status: "Interrupted",
            handedOver: true,
            waiting: undefined,
            progress: changes.progress ?? this.head.progress
          }
          : changes
      yield* this.inTurn(Effect.tap(this.swapHead(last), (swapped) => void (this.isReleased = swapped)))
      const { head, store } = this
      const at = head.status === "Running" ? head.updatedAt : Unfinished.resumesAt(head)
      const next = at === undefined ? undefined : Unfinished.entryOf(head, at)
      const moved = Effect.gen(this, function*() {
        if (next !== undefined) yield* Unfinished.add(store, next)
        // Whoever signalled while the run had an owner left it to the owner to notice.
        if (yield* Unfinished.isSignalled(store, head)) {
          yield* Unfinished.add(store, Unfinished.entryOf(head, head.updatedAt))
        }
        if (next?.key !== this.reminder.key) yield* Records.remove(store, this.reminder, this.fence)
      })
      yield* Effect.ignore(moved)
    })
  }

  private renewIfDue(): Effect.Effect<boolean, StoreError> {
    return this.keeper.renewIfDue((expiresAt) =>
      this.isReleased ? Effect.succeed(true) : this.swapHead(() => ({ lease: { ...this.head.lease, expiresAt } }))
    )
  }

  private swapHead(changes: () => Partial<Head>): Effect.Effect<boolean, StoreError> {
    return this.fenced(Effect.flatMap(Clock.currentTimeMillis, (updatedAt) => {
      const head = { ...this.head, ...changes(), updatedAt }
      const entry = Heads.entryOf(head)
      return Effect.tap(this.store.swap({ ...entry, expected: this.fence.value }), (swapped) => {
        if (swapped) [this.head, this.fence] = [head, entry]
      })
    }))
  }

  /** A cancellation, or a renewal that was made but reported as failed, leaves a newer record that is still ours. */
  private reread(): Effect.Effect<boolean, StoreError> {
    return Effect.map(Heads.read(this.store, this.head.runId), (current) => {
      const head = Records.intact(current)
      if (current === undefined || head === undefined || !Lease.isSame(head.lease, this.head.lease)) return false
      this.fence = { space: current.space, key: current.key, value: current.value }
      if (head.cancelled?.undo !== this.head.cancelled?.undo) {
        this.head = { ...this.head, cancelled: head.cancelled }
        this.wasCancelled = true
        this.onCancelled?.()
      }
      return true
    })
  }

  private fenced(swap: Effect.Effect<boolean, StoreError>): Effect.Effect<boolean, StoreError> {
    const again = Effect.flatMap(this.reread(), (isOurs) => isOurs ? swap : Effect.succeed(false))
    return Effect.flatMap(swap, (swapped) => swapped ? Effect.succeed(true) : again)
  }

  private inTurn(write: Effect.Effect<boolean, StoreError>): Effect.Effect<void, StoreError | RunError> {
    return Effect.flatMap(
      Effect.uninterruptible(this.lock(write)),
      (written) => written ? Effect.void : lostOwnership(this.head.runId)
    )
  }
}

/** Reads a run's record. One that a prune began to remove is removed first. */
export const find = (store: Service, runId: string): Effect.Effect<Records.Opened<Head> | undefined, StoreError> =>
  Effect.flatMap(
    Heads.read(store, runId),
    (found) =>
      Records.intact(found)?.status === "Pruning"
        ? Effect.zipRight(erase(store, found!), find(store, runId))
        : Effect.succeed(found)
  )

/** Fails with Busy if the run has an owner. */
export const requireFree = (store: Service, head: Head | undefined): Effect.Effect<void, RunError> =>
  Effect.gen(function*() {
    const now = yield* Clock.currentTimeMillis
    if (head?.status !== "Running" || !(yield* Lease.isLive(store, head.runId, head.lease, now))) return
    const left = roughly(head.lease.expiresAt - now)
    return yield* runError(
      "Busy",
      head.runId,
      undefined,
      `is being run already. If its owner has died, it is free in ${left}.`
    )
  })

/** Replaces the record that was found with a leased one. Yields undefined if another writer came first. */
export const take = (
  store: Service,
  found: Records.Opened<Head> | undefined,
  fields: Omit<Head, "status" | "lease" | "updatedAt">,
  leaseMillis: number
): Effect.Effect<Ownership | undefined, StoreError> =>
  withTimers((timers) =>
    Effect.gen(function*() {
      const was = Records.intact(found)
      if (found === undefined) yield* Unfinished.markIfNew(store)
      const keeper = new Keeper(timers, leaseMillis)
      const now = yield* Clock.currentTimeMillis
      const lease = Lease.make(store, (was?.lease.number ?? 0) + 1, now, leaseMillis)
      const ownership = new Ownership(store, { ...fields, status: "Running", lease, updatedAt: now }, found, keeper)
      yield* Unfinished.add(store, ownership.reminder)
      const swapped = yield* store.swap({ ...ownership.fence, expected: found?.value }).pipe(
        Effect.tapError(() => Effect.sync(() => Lease.abandon(store, fields.runId, lease)))
      )
      if (!swapped) return undefined
      const at = was && Unfinished.resumesAt(was)
      const old = at === undefined ? undefined : Unfinished.entryOf(was!, at)
      if (old !== undefined && old.key !== ownership.reminder.key) {
        yield* Effect.ignore(Records.remove(store, old, ownership.fence))
      }
      return ownership
    })
  )

const maxRaces = 100

/** Repeats an effect that reads a run and tries to take it, for as long as it yields undefined. */
export const untilTaken = <A, E, R>(
  runId: string,
  attempt: Effect.Effect<A | undefined, E, R>
): Effect.Effect<A, E | StoreError, R> =>
  Effect.gen(function*() {
    for (let races = 0; races < maxRaces; races++) {
      const taken = yield* attempt
      if (taken !== undefined) return taken
    }
    const message = `Other writers kept changing run ${JSON.stringify(runId.slice(0, 80))}. Try again.`
    return yield* new StoreError({ reason: "Unavailable", message })
  })
