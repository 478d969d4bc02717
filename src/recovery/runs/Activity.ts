/**
 * Tracks which steps of one execution are at work, and decides when the execution must stop. Once it is stopping no
 * step begins. Those in flight may have a grace period, and then it halts: whatever is left is interrupted.
 */
import * as Effect from "effect/Effect"
import { Flag } from "../../runtime/Flag.js"
import type { Timers } from "../../runtime/Timers.js"
import type { StoreError } from "../../store/Store.js"
import type { RunError } from "../internal/errors.js"
import type { Wait } from "./heads.js"

export type Stop =
  /** An error that the run's own code cannot catch. */
  | { readonly _tag: "Error"; readonly error: RunError | StoreError }
  | { readonly _tag: "Interrupted"; readonly handOver: boolean }
  /** Nothing is left to do until one of the waits ends. */
  | { readonly _tag: "Waiting"; readonly waits: ReadonlyArray<Wait> }
  /** The lease could not be kept. */
  | { readonly _tag: "Unleased" }

/** A refused write may mean only that the lease ran out, which is settled when the run is given up. */
export const stopOf = (runId: string, error: RunError | StoreError): Stop =>
  error._tag === "RunError" && error.reason === "LostOwnership" && error.runId === runId
    ? { _tag: "Unleased" }
    : { _tag: "Error", error }

/** Enough turns of the scheduler for a result to pass through combinators and reach the next step. */
export const quietTurns: Effect.Effect<void> = Effect.all(Array<Effect.Effect<void>>(24).fill(Effect.yieldNow()), {
  discard: true
})

/** A call of a step that has not returned. It is at work unless it is blocked or waits for a step inside it. */
export class Task {
  private inner = 0
  private state: "Working" | "Blocked" | "Ended" = "Blocked"
  private isCounted = false
  private readonly activity: Activity
  private readonly outer: Task | undefined

  constructor(activity: Activity, outer: Task | undefined) {
    this.activity = activity
    this.outer = outer
    activity.count("open", 1)
    this.become("Working")
    outer?.nest(1)
  }

  /** Runs an effect that waits for something other than work. */
  blocked<A, E, R>(self: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> {
    return Effect.suspend(() => {
      this.become("Blocked")
      return Effect.ensuring(self, Effect.sync(() => this.become("Working")))
    })
  }

  end(): void {
    this.outer?.nest(-1)
    this.become("Ended")
    this.activity.count("open", -1)
  }

  private nest(by: 1 | -1): void {
    this.inner += by
    this.become(this.state)
  }

  private become(state: Task["state"]): void {
    this.state = state
    const counts = state === "Working" && this.inner === 0
    if (counts !== this.isCounted) this.activity.count("working", counts ? 1 : -1)
    this.isCounted = counts
  }
}

export class Activity {
  stop: Stop | undefined
  /** Whether a step was kept from beginning, after which the run's code may have gone a way that it must not keep. */
  hasRefused = false
  readonly halted = new Flag()
  /** Those of child runs too. */
  readonly waits: Set<Wait>
  readonly counts = { working: 0, sleeping: 0, open: 0 }
  /** Rises whenever a count changes. */
  changes = 0
  private isOver = false
  private readonly changed = new Flag()
  private readonly resting = new Set<() => void>()
  private readonly alarms: Array<() => void> = []
  private readonly children = new Set<Activity>()
  private readonly timers: Timers
  private readonly parent: Activity | undefined

  constructor(timers: Timers, parent?: Activity) {
    this.timers = timers
    this.parent = parent
    this.waits = parent?.waits ?? new Set()
    parent?.children.add(this)
  }

  get isStopping(): boolean {
    return this.stop !== undefined || this.parent?.isStopping === true
  }

  /** Whether more than one call or sleep is under way. */
  get isConcurrent(): boolean {
    return this.counts.open + this.counts.sleeping > 1
  }

  get isClosed(): boolean {
    return this.isOver
  }

  /** The first reason is the one that counts, and the shortest grace period. */
  request(stop: Stop, graceMillis: number = 0): void {
    this.stop ??= stop
    if (graceMillis === 0) this.halt()
    else if (graceMillis < Infinity && !this.isOver) this.alarms.push(this.timers.alarm(graceMillis, () => this.halt()))
    this.changed.raise()
  }

  /** `sleeping` counts the sleeps and timeouts between steps, which would be lost if the run were suspended. */
  count(what: "working" | "sleeping" | "open", by: 1 | -1): void {
    this.counts[what] += by
    this.changes++
    if (this.isIdle()) this.changed.raise()
    if (this.counts.working === 0) this.resting.forEach((wake) => wake())
    this.parent?.count(what, by)
  }

  /** Calls `wake` at each change that leaves nothing at work. */
  onRest(wake: () => void): () => void {
    this.resting.add(wake)
    return () => this.resting.delete(wake)
  }

  /** Ends once the execution has halted or is closed. */
  readonly settled: Effect.Effect<void> = Effect.gen(this, function*() {
    while (!this.isOver && !this.halted.isRaised) {
      if (!this.isIdle()) {
        this.changed.lower()
        yield* this.changed.raised
        continue
      }
      const seen = this.changes
      yield* quietTurns
      if (this.changes === seen && !this.isOver) this.request({ _tag: "Waiting", waits: [...this.waits] })
    }
  })

  /** Says that the run's code has returned. */
  close(): void {
    this.isOver = true
    for (const cancel of this.alarms) cancel()
    this.parent?.children.delete(this)
    this.changed.raise()
  }

  private isIdle(): boolean {
    const { sleeping, working } = this.counts
    return working === 0 &&
      (this.stop !== undefined || (this.parent === undefined && sleeping === 0 && this.waits.size > 0))
  }

  private halt(): void {
    if (this.isOver) return
    this.halted.raise()
    this.changed.raise()
    for (const child of this.children) child.request({ _tag: "Interrupted", handOver: false })
  }
}
