/**
 * A book in the Store. The updates that one process makes while a write is under way share the next write, so a
 * tenant's callers do not compete for the record with each other.
 */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Exit from "effect/Exit"
import { globalValue } from "effect/GlobalValue"
import * as Failure from "../../failure/Failure.js"
import {
  type Amount,
  Book,
  type Demand,
  emptyBook,
  nothing,
  rollOver,
  settle,
  type Settlement,
  writeOff
} from "../../llm/spend/book.js"
import type { Ledger, Update } from "../../llm/spend/Ledger.js"
import { Waiters } from "../../llm/spend/Waiters.js"
import { salvage } from "../../recovery/salvage.js"
import { makeLock } from "../../runtime/lock.js"
import { withTimers } from "../../runtime/Timers.js"
import { Patience } from "../../store/Patience.js"
import * as Records from "../../store/records.js"
import type { Address, Service, StoreError } from "../../store/Store.js"
import { keepRecent } from "../../util/recent.js"
import type { Period } from "./periods.js"

/** How long a call waits for a store that is down or silent. */
const patienceMillis = 10_000

export interface Terms {
  readonly address: Address
  readonly period?: Period | undefined
  /** Set where one owner at a time writes the book, so that any other's holds are dead. */
  readonly soleOwner?: string | undefined
}

interface Pending {
  readonly update: Update<unknown>
  result?: unknown
  exit?: Exit.Exit<unknown, StoreError>
}

const unchecked = ({ message, reason, retryable }: StoreError): Failure.Failure =>
  Failure.make(reason === "NewerFormat" || retryable === false ? "Unknown" : "Shed", {
    code: "SpendUnchecked",
    message: `No request sent: its spend could not be recorded in the store. ${message}`
  })

export class StoredLedger implements Ledger {
  readonly owner: string
  readonly rank: string
  private readonly pending: Array<Pending> = []
  /** Settlements that have yet to be written. */
  private readonly owed = new Map<string, Settlement>()
  private last: Book | undefined
  private readonly lock = makeLock()
  private readonly waiters = new Waiters(this.update((book, now) => [[book, now] as const, book]))
  private readonly store: Service
  private readonly terms: Terms

  constructor(store: Service, terms: Terms) {
    this.store = store
    this.terms = terms
    this.owner = terms.soleOwner ?? store.presence.self
    this.rank = `${terms.address.space} ${terms.address.key}`
  }

  update<A>(update: Update<A>): Effect.Effect<A, Failure.Failure> {
    return Effect.uninterruptible(Effect.suspend(() => {
      const own: Pending = { update }
      this.pending.push(own)
      return this.lock(Effect.suspend(() => own.exit === undefined ? this.commit : Effect.void)).pipe(
        Effect.flatMap(() => Exit.mapBoth(own.exit!, { onFailure: unchecked, onSuccess: () => own.result as A }))
      )
    }))
  }

  settle(settlement: Settlement): void {
    this.owed.set(settlement.id, settlement)
  }

  /** An answer is not lost for the sake of its bill. What cannot be written now goes with the next update. */
  readonly flush: Effect.Effect<void> = Effect.suspend(() =>
    this.owed.size === 0 ? Effect.void : Effect.catchAll(
      this.update((book) => [undefined, book]),
      () => Effect.logWarning("What a request cost could not be recorded in the store. Its estimate stands for now.")
    )
  )

  awaitRoom(amount: Amount, demand: Demand): Effect.Effect<unknown> {
    return withTimers((timers) =>
      this.waiters.wait(amount, demand, () => this.last && this.waiters.wake(this.last, timers.wallNow()))
    )
  }

  /** Charges the holds of processes that have died. */
  private withoutDead(book: Book, now: number): Effect.Effect<Book> {
    const { soleOwner } = this.terms
    const others = new Set(book.holds.flatMap(({ owner }) => owner === this.owner ? [] : [owner]))
    return Effect.map(
      Effect.filter(
        others,
        (owner) => soleOwner === undefined ? this.store.presence.isGone(owner) : Effect.succeed(true)
      ),
      (gone) => writeOff(book, now, (owner) => gone.includes(owner))
    )
  }

  private readonly commit: Effect.Effect<void> = withTimers((timers) =>
    Effect.gen(this, function*() {
      const patience = new Patience(this.store, timers, patienceMillis)
      patience.hurry(patienceMillis)
      const batch = this.pending.splice(0)
      const settlements = [...this.owed.values()]
      const taken = new Set<string>()
      const exit = yield* Effect.exit(
        Records.modify(patience.store, Book, this.terms.address, (opened) =>
          Effect.gen(this, function*() {
            const now = yield* Clock.currentTimeMillis
            const stored = (yield* salvage(patience.store, opened)) ?? emptyBook
            const inPeriod = rollOver(stored, this.terms.period?.startOf(now) ?? 0)
            const fresh = yield* this.withoutDead(settlements.reduce(settle, inPeriod), now)
            let book = fresh
            for (const each of batch) [each.result, book] = each.update(book, now)
            const before = new Set(fresh.holds)
            for (const hold of book.holds) {
              if (!before.has(hold)) taken.add(hold.id)
            }
            const isChanged = book !== inPeriod || (opened !== undefined && Either.isLeft(opened.record))
            return { result: book, write: isChanged ? book : undefined }
          }))
      )
      for (const each of batch) each.exit = exit
      if (Exit.isSuccess(exit)) {
        for (const { id } of settlements) this.owed.delete(id)
        this.waiters.wake(this.last = exit.value, timers.wallNow())
      } else {
        // The write may have been made all the same, and these requests will not be sent.
        for (const id of taken) this.settle({ id, charge: nothing })
      }
    })
  )
}

/** One that is forgotten still works. It only stops sharing its writes with later callers. */
const maxShared = 10_000

const shared = globalValue("effect-resilience/ledgers", () => new WeakMap<Service, Map<string, StoredLedger>>())

/** The ledger that this process's callers share for a record. */
export const sharedLedger = (store: Service, terms: Terms): StoredLedger => {
  const ledgers = shared.get(store) ?? new Map<string, StoredLedger>()
  const ledger = ledgers.get(terms.address.key) ?? new StoredLedger(store, terms)
  keepRecent(ledgers, terms.address.key, ledger, maxShared)
  shared.set(store, ledgers)
  return ledger
}
