/**
 * Ends the waits of a run and its children in the order that they came due. A run that resumes late finds several due
 * at once. Each then leaves the one before it the head start that it would have had, unless the run has nothing to do.
 */
import * as Effect from "effect/Effect"
import { constFalse, constVoid } from "effect/Function"
import { Flag } from "../../runtime/Flag.js"
import type { Timers } from "../../runtime/Timers.js"
import { type Activity, quietTurns } from "./Activity.js"

/** A wait for a signal, which may turn out to have come due at any time since it last looked. */
export interface Watcher {
  /** When its last finished look began, on the monotonic clock. */
  lookedAt: number
}

interface Item {
  readonly dueAt: number
  /** The same moment on the monotonic clock. */
  readonly dueSince: number
  readonly joinedAt: number
  readonly isNext: Flag
}

/** How long a late wait gives the others to begin. */
const lookMillis = 1000

export class Agenda {
  /** The earliest is first. */
  private readonly items: Array<Item> = []
  private readonly watchers = new Set<Watcher>()
  private readonly hasLooked = new Flag()
  private readonly resumedAt: number
  private reopenedAt = -Infinity
  private hasOpenWaits = false
  private hasEndedWait = false
  private hasCaughtUp = false
  /** The last wait that ended: when it was due, when it ended, and how many sleeps were pending then. */
  private last: { readonly dueAt: number | undefined; readonly endedAt: number; readonly sleeps: number }
  private readonly activity: Activity
  private readonly timers: Timers

  /** `suspendedAt` is when the run began to wait, if that is how its last execution ended. */
  constructor(activity: Activity, timers: Timers, suspendedAt: number | undefined) {
    this.activity = activity
    this.timers = timers
    this.resumedAt = timers.wallNow()
    this.last = { dueAt: suspendedAt, endedAt: timers.now(), sleeps: Infinity }
  }

  /** Whether a wait may have come due while the run was not executing. It must then end before any step begins. */
  get isBehind(): boolean {
    return this.hasOpenWaits && !this.hasEndedWait && !this.hasCaughtUp
  }

  /** Notes that an earlier execution left waits that have not ended. */
  expectWaits(): void {
    this.hasOpenWaits = true
  }

  /** Lets the waits that came due before the run resumed end first, since they may cut off whoever waits here. */
  readonly catchUp: Effect.Effect<void> = Effect.suspend(() =>
    this.inLine(
      this.resumedAt,
      lookMillis,
      (item) => Effect.map(this.untilFirst(item, () => this.hasCaughtUp), () => void (this.hasCaughtUp = true))
    )
  )

  /** While `use` runs, no wait ends before the watcher has looked at the store, however long the store takes to answer. */
  watching<A, E, R>(use: (watcher: Watcher) => Effect.Effect<A, E, R>): Effect.Effect<A, E, R> {
    const watcher: Watcher = { lookedAt: -Infinity }
    return Effect.acquireUseRelease(
      Effect.sync(() => this.watchers.add(watcher)),
      () => use(watcher),
      () => Effect.sync(() => this.dismiss(watcher))
    )
  }

  /**
   * A step or a child that an earlier execution began may have a wait inside it. No wait ends until the function that
   * this returns says that its code has started.
   */
  reopen(startedAt: number | undefined): () => void {
    if (startedAt === undefined || startedAt > this.resumedAt) return constVoid
    const watcher: Watcher = { lookedAt: -Infinity }
    this.watchers.add(watcher)
    return () => {
      if (this.watchers.has(watcher)) this.reopenedAt = this.timers.now()
      this.dismiss(watcher)
    }
  }

  /** Notes a look that began at `since` and found no signal. */
  looked(watcher: Watcher, since: number): void {
    watcher.lookedAt = since
    this.hasLooked.raise()
  }

  /** Gives `use` the wait for the turn of what came due at this time. No later one ends until `use` has. */
  inTurn<A>(
    dueAt: number,
    watcher: Watcher | undefined,
    use: (turn: Effect.Effect<void>) => Effect.Effect<A>
  ): Effect.Effect<A> {
    return Effect.suspend(() =>
      this.inLine(dueAt, Math.max(0, this.timers.wallNow() - dueAt), (item) => {
        if (watcher !== undefined) this.dismiss(watcher)
        return use(Effect.map(this.untilFirst(item), () => {
          this.hasEndedWait = true
          this.last = {
            dueAt: Math.max(this.last.dueAt ?? dueAt, dueAt),
            endedAt: this.timers.now(),
            sleeps: this.sleeps
          }
        }))
      })
    )
  }

  private inLine<A>(dueAt: number, lateMillis: number, use: (item: Item) => Effect.Effect<A>): Effect.Effect<A> {
    const { activity, items, timers } = this
    const join = Effect.sync((): Item => {
      const now = timers.now()
      const item = { dueAt, dueSince: now - lateMillis, joinedAt: now, isNext: new Flag() }
      items.splice(items.findLastIndex((other) => other.dueAt <= dueAt) + 1, 0, item)
      // This keeps the run from being suspended.
      activity.count("sleeping", 1)
      return item
    })
    return Effect.acquireUseRelease(join, use, (item) =>
      Effect.sync(() => {
        items.splice(items.indexOf(item), 1)
        activity.count("sleeping", -1)
        items[0]?.isNext.raise()
      }))
  }

  private get sleeps(): number {
    return this.activity.counts.sleeping - this.items.length
  }

  private dismiss(watcher: Watcher): void {
    if (this.watchers.delete(watcher)) this.hasLooked.raise()
  }

  private mayBeBeaten({ dueSince }: Item): boolean {
    for (const { lookedAt } of this.watchers) if (lookedAt < dueSince) return true
    return false
  }

  /** Until then, on the monotonic clock, a wait that has yet to begin may turn out to have come due earlier. */
  private settledAt({ dueSince, joinedAt }: Item): number {
    return Math.max(joinedAt + Math.min(lookMillis, joinedAt - dueSince), this.reopenedAt + lookMillis)
  }

  private untilFirst(item: Item, isExcused: () => boolean = constFalse): Effect.Effect<void> {
    const { activity, items, timers } = this
    return Effect.gen(this, function*() {
      for (;;) {
        item.isNext.lower()
        if (items[0] !== item) yield* item.isNext.raised
        if (isExcused()) return
        const seen = activity.changes
        yield* quietTurns
        if (items[0] !== item) continue
        if (this.mayBeBeaten(item)) {
          this.hasLooked.lower()
          yield* this.hasLooked.raised
          continue
        }
        const { dueAt = item.dueAt, endedAt, sleeps } = this.last
        // One that came due after the run resumed is on time, and only lets the run catch up.
        const headStart = Math.min(item.dueAt - dueAt, item.dueAt < this.resumedAt ? Infinity : lookMillis)
        const left = Math.max(this.settledAt(item), endedAt + headStart) - timers.now()
        const isAtRest = activity.counts.working === 0 && this.sleeps <= sleeps
        if (left <= 0 || (isAtRest && activity.changes === seen)) return
        if (!isAtRest) yield* timers.sleep(Math.ceil(left), (wake) => activity.onRest(wake))
      }
    })
  }
}
