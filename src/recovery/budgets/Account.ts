/** One dependency's error budget in one process: counted in memory, and added to the shared ledger from time to time. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Records from "../../store/records.js"
import type { Service, StoreError } from "../../store/Store.js"
import * as Evidence from "../internal/evidence.js"
import * as Incidents from "../internal/incidents.js"
import * as Windows from "./windows.js"

export const space = "budgets"

export class Account {
  private stored: Windows.Counts = {}
  private pending: Windows.Counts = {}
  /** The present second, kept apart so that counting a call costs two additions. */
  private tally = { at: 0, calls: 0, failures: 0 }
  private readonly store: Service
  private readonly dependency: string
  private readonly terms: Windows.Terms

  constructor(store: Service, dependency: string, terms: Windows.Terms) {
    this.store = store
    this.dependency = dependency
    this.terms = terms
  }

  count(failed: boolean, now: number): void {
    if (Math.abs(now - this.tally.at) >= 1000) this.fold(now)
    this.tally.calls++
    if (failed) this.tally.failures++
  }

  status(now: number): Windows.Status {
    this.fold(now)
    return Windows.status(this.ledger(now, this.stored, this.pending), now)
  }

  flush(): Effect.Effect<void, StoreError> {
    return Effect.gen(this, function*() {
      const { dependency, store } = this
      const now = yield* Clock.currentTimeMillis
      yield* Effect.uninterruptible(this.save(now))
      const { alerts: [alert], consumed, frozen, total } = Windows.status(this.ledger(now, this.stored), now)
      yield* Incidents.observe(
        store,
        { kind: "BurnRate", subject: dependency },
        alert && {
          severity: alert.severity,
          message: `${dependency} is burning its error budget at ${
            alert.burnRate.toFixed(1)
          } times the allowed rate, over ${alert.windows.join(" and ")}.`
        }
      )
      const message =
        `${dependency} has no error budget left: ${consumed} failures, and its objective allows ${total}. Deploys are frozen.`
      yield* Incidents.observe(
        store,
        { kind: "BudgetEmpty", subject: dependency },
        frozen ? { severity: "Ticket", message } : undefined
      )
    })
  }

  private save(now: number): Effect.Effect<void, StoreError> {
    this.fold(now)
    const sent = this.pending
    this.pending = {}
    return Records.modify(
      this.store,
      Windows.Ledger,
      { space, key: Records.keyOf(this.dependency) },
      (current) =>
        Effect.map(Evidence.salvage(this.store, current), (was) => {
          const ledger = this.ledger(now, was?.counts ?? {}, sent)
          return { result: ledger.counts, write: JSON.stringify(ledger) === JSON.stringify(was) ? undefined : ledger }
        })
    ).pipe(
      Effect.map((counts) => void (this.stored = counts)),
      Effect.tapError(() => Effect.sync(() => this.pending = Windows.merge(this.terms, now, sent, this.pending)))
    )
  }

  private ledger(now: number, ...parts: ReadonlyArray<Windows.Counts>): Windows.Ledger {
    return { dependency: this.dependency, ...this.terms, counts: Windows.merge(this.terms, now, ...parts) }
  }

  private fold(now: number): void {
    const { at, calls, failures } = this.tally
    if (calls > 0) this.pending = Windows.merge(this.terms, now, this.pending, Windows.some(at, calls, failures))
    this.tally = { at: now, calls: 0, failures: 0 }
  }
}
