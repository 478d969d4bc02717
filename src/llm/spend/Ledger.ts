/** Keeps one book, and the ceilings that are measured against it. */
import * as Effect from "effect/Effect"
import type { Failure } from "../../failure/Failure.js"
import { fiberLocal } from "../../runtime/fiberLocal.js"
import type { Timers } from "../../runtime/Timers.js"
import { type Amount, type Book, type Demand, emptyBook, plus, settle, type Settlement } from "./book.js"
import { Waiters } from "./Waiters.js"

/** Reads a book and gives the next one. It may be run more than once. */
export type Update<A> = (book: Book, now: number) => readonly [result: A, next: Book]

export interface Ledger {
  /** Names this process in its holds. */
  readonly owner: string
  /** Requests take their holds in the order of this, so that no two keep each other out. Empty in memory. */
  readonly rank: string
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

export class MemoryLedger implements Ledger {
  readonly _tag = "Memory"
  readonly owner = ""
  readonly rank = ""
  readonly flush: Effect.Effect<void> = Effect.void
  private book: Book = emptyBook
  private readonly counted = new Set<string>()
  private readonly waiters = new Waiters(Effect.sync(() => [this.book, this.timers.now()] as const))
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
    return this.waiters.wait(amount, demand, () => this.wake())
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
