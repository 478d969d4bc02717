/** The requests that wait for room in one book. */
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { Flag } from "../../runtime/Flag.js"
import { withTimers } from "../../runtime/Timers.js"
import { type Amount, type Book, type Demand, weigh, withHold } from "./book.js"

/** Nothing tells a waiting request that another process has settled, or that a hold has grown old. */
const pollMillis = 1000

type Reading = readonly [book: Book, now: number]

interface Waiter {
  readonly amount: Amount
  readonly demand: Demand
  /** Raised when it may go, or has come to the front. */
  readonly nudged: Flag
  /** Ends its sleep, once it is at the front. */
  wake?: () => void
}

export class Waiters {
  private readonly queue = new Set<Waiter>()
  private readonly read: Effect.Effect<Reading, unknown>

  constructor(read: Effect.Effect<Reading, unknown>) {
    this.read = read
  }

  /** `onJoin` runs once the waiter is in the queue, so that no settlement falls between a verdict and the wait. */
  wait(amount: Amount, demand: Demand, onJoin: () => void): Effect.Effect<void> {
    const join = Effect.sync(() => {
      const waiter: Waiter = { amount, demand, nudged: new Flag() }
      this.queue.add(waiter)
      this.front?.nudged.raise()
      onJoin()
      return waiter
    })
    return Effect.acquireUseRelease(
      join,
      (waiter) => Effect.zipRight(waiter.nudged.raised, this.poll(waiter)),
      (waiter) => Effect.sync(() => this.release(waiter))
    )
  }

  /** Wakes those at the front that have an answer now, and leaves the rest asleep. */
  wake(book: Book, now: number): void {
    for (const waiter of this.queue) {
      const next = this.offer(waiter, book, now)
      if (next === undefined) return
      book = next
    }
  }

  private get front(): Waiter | undefined {
    return this.queue.values().next().value
  }

  /** The waiter at the front reads the book for them all. If that fails, each goes to meet the failure itself. */
  private poll(front: Waiter): Effect.Effect<void> {
    return withTimers((timers) =>
      Effect.gen(this, function*() {
        while (this.queue.has(front)) {
          const wasWoken = yield* timers.sleep(pollMillis, (wake) => {
            if (this.queue.has(front)) front.wake = wake
            else wake()
            return () => {}
          })
          if (wasWoken) return
          Either.match(yield* Effect.either(this.read), {
            onLeft: () => this.queue.forEach((waiter) => this.release(waiter)),
            onRight: ([book, now]) => this.queue.forEach((waiter) => book = this.offer(waiter, book, now) ?? book)
          })
        }
      })
    )
  }

  /** Releases a waiter that has an answer, and gives the book as it will then be. */
  private offer(waiter: Waiter, book: Book, now: number): Book | undefined {
    const verdict = weigh(book, waiter.amount, waiter.demand, now)
    if (verdict._tag === "Crowded") return undefined
    this.release(waiter)
    return verdict._tag === "Fits" ? withHold(book, { ...verdict, id: "", owner: "", at: now }) : book
  }

  private release(waiter: Waiter): void {
    if (!this.queue.delete(waiter)) return
    waiter.nudged.raise()
    waiter.wake?.()
    this.front?.nudged.raise()
  }
}
