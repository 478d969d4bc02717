/**
 * Hands out the saved outcomes of a run's steps in the order that they first came, and lets steps begin and
 * timeouts fire only when no more are being asked for. A race therefore has the same winner after a restart.
 */
import * as Effect from "effect/Effect"
import { Flag } from "../../runtime/Flag.js"
import { quietTurns } from "./Activity.js"

interface Waiter {
  readonly index: number
  readonly served: Flag
}

/** The turn of a sleep that has just ended: after every outcome, and before the steps that are about to begin. */
export const timersTurn: number = Number.MAX_VALUE

export class Turns {
  /** Every outcome below this index has been handed out or passed over. */
  private next = 0
  private isReplaying: boolean
  private isServing = false
  private arrivals = 0
  private reading = 0
  private readonly allRead = new Flag()
  /** The lowest index is last. */
  private readonly waiters: Array<Waiter> = []

  constructor(hasRecords: boolean) {
    this.isReplaying = hasRecords
  }

  /** Waits for the turn of the outcome with this index. A step that is about to begin has the index Infinity. */
  take(index: number): Effect.Effect<void> {
    return Effect.suspend(() => {
      this.isReplaying ||= index < Infinity
      if (!this.isReplaying) return Effect.void
      return !this.isServing && index <= this.next ? Effect.sync(() => this.pass(index)) : this.queue(index)
    })
  }

  /**
   * Waits in line even if it is this outcome's turn. New results that come together do so, and each then reaches the
   * run's code before the next, as it will in a replay.
   */
  queue(index: number): Effect.Effect<void> {
    const served = new Flag()
    const join = Effect.suspend(() => {
      this.isReplaying = true
      this.arrivals++
      this.waiters.splice(this.waiters.findLastIndex((other) => other.index > index) + 1, 0, { index, served })
      if (this.isServing) return Effect.void
      this.isServing = true
      return Effect.forkDaemon(this.serve)
    })
    return Effect.zipRight(Effect.uninterruptible(join), served.raised)
  }

  /** Keeps the line still while a saved outcome is read, which for a child run takes store operations. */
  holding<A, E, R>(read: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> {
    return Effect.suspend(() => {
      this.isReplaying = true
      this.reading++
      this.allRead.lower()
      return Effect.ensuring(
        read,
        Effect.sync(() => {
          this.arrivals++
          if (--this.reading === 0) this.allRead.raise()
        })
      )
    })
  }

  private pass(index: number): void {
    if (index === Infinity) this.isReplaying = false
    else if (index < timersTurn) this.next = Math.max(this.next, Math.floor(index) + 1)
  }

  private readonly serve: Effect.Effect<void> = Effect.gen(this, function*() {
    for (;;) {
      for (let seen = -1; (seen !== this.arrivals || this.reading > 0) && this.isReplaying;) {
        if (this.reading > 0) yield* this.allRead.raised
        seen = this.arrivals
        yield* quietTurns
      }
      const waiter = this.waiters.pop()
      if (waiter === undefined) return void (this.isServing = false)
      this.pass(waiter.index)
      waiter.served.raise()
    }
  })
}
