/** Keeps one book, and the requests that wait for room in it. */
import * as Effect from "effect/Effect"
import type { Failure } from "../../failure/Failure.js"
import { fiberLocal } from "../../runtime/fiberLocal.js"
import { type Timers, withTimers } from "../../runtime/Timers.js"
import {
  type Amount,
  type Book,
  type Demand,
  emptyBook,
  plus,
  settle,
  type Settlement,
  weigh,
  withHold
} from "./book.js"

/** Reads a book and gives the next one. It may be run more than once. */
export type Update<A> = (book: Book, now: number) => readonly [result: A, next: Book]

export interface Ledger {
  /** Names this process in its holds. */
  readonly owner: string
  /** Atomic, among processes too. */
  update<A>(update: Update<A>): Effect.Effect<A, Failure>
  /** Takes effect no later than the next `update` or `flush`. */
  settle(settlement: Settlement): void
  readonly flush: Effect.Effect<void>
  /** Ends when the demand is worth weighing again. */
  awaitRoom(amount: Amount, demand: Demand): Effect.Effect<unknown>
}

export interface Ceiling {
  /** Infinity in a unit that is not limited. */
  readonly amount: Amount
  /** What messages call it. */
  readonly label: string
  readonly ledger: Ledger
  /** When the period that holds this time ends. */
  readonly resetsAt?: ((now: number) => number) | undefined
}

/** The ceilings around a call, the outermost first. */
export const currentCeilings = fiberLocal<ReadonlyArray<Ceiling>>("currentCeilings", [])

/** Nothing tells a waiting request that another process has settled, or that a hold has grown old. */
const pollMillis = 1000

export class Waiters {
  private readonly queue = new Set<{ readonly amount: Amount; readonly demand: Demand; readonly wake: () => void }>()

  /** `onJoin` runs once the waiter is in the queue, so that no settlement falls between a verdict and the wait. */
  wait(timers: Timers, amount: Amount, demand: Demand, onJoin: () => void): Effect.Effect<unknown> {
    return timers.sleep(pollMillis, (wake) => {
      const waiter = { amount, demand, wake }
      this.queue.add(waiter)
      onJoin()
      return () => this.queue.delete(waiter)
    })
  }

  /** Wakes those at the front that have an answer now, and leaves the rest asleep. */
  wake(book: Book, now: number): void {
    for (const waiter of this.queue) {
      const verdict = weigh(book, waiter.amount, waiter.demand, now)
      if (verdict._tag === "Crowded") return
      if (verdict._tag === "Fits") book = withHold(book, { ...verdict, id: "", owner: "", at: now })
      this.queue.delete(waiter)
      waiter.wake()
    }
  }
}

export class MemoryLedger implements Ledger {
  readonly _tag = "Memory"
  readonly owner = ""
  readonly flush: Effect.Effect<void> = Effect.void
  private book: Book = emptyBook
  private readonly counted = new Set<string>()
  private readonly waiters = new Waiters()
  private readonly timers: Timers

  constructor(timers: Timers) {
    this.timers = timers
  }

  update<A>(update: Update<A>): Effect.Effect<A> {
    return Effect.sync(() => {
      const [result, next] = update(this.book, this.timers.now())
      this.book = next
      return result
    })
  }

  settle(settlement: Settlement): void {
    this.book = settle(this.book, settlement)
    this.wake()
  }

  awaitRoom(amount: Amount, demand: Demand): Effect.Effect<unknown> {
    return withTimers((timers) => this.waiters.wait(timers, amount, demand, () => this.wake()))
  }

  /** Adds what an earlier process spent on the work with this key, unless that work has been counted already. */
  countOnce(key: string, amount: Amount): void {
    if (!this.counted.has(key)) this.book = { ...this.book, spent: plus(this.book.spent, amount) }
    this.counted.add(key)
  }

  private wake(): void {
    this.waiters.wake(this.book, this.timers.now())
  }
}

export const isInMemory = (ledger: Ledger): ledger is MemoryLedger => "_tag" in ledger && ledger._tag === "Memory"
