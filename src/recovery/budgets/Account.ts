/** One dependency's error budget in one process: counted in memory, and added to the shared ledger from time to time. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Records from "../../store/records.js"
import type { Service, StoreError } from "../../store/Store.js"
import { fromEither } from "../../util/either.js"
import * as Evidence from "../internal/evidence.js"
import * as Incidents from "../internal/incidents.js"
import * as Telemetry from "../internal/telemetry.js"
import * as Windows from "./windows.js"

export const space = "budgets"

export class Account {
  private stored: Windows.Counts = {}
  private pending: Windows.Counts = {}
  /** The present second, kept apart so that counting a call costs two additions. */
  private tally = { at: 0, calls: 0, failures: 0 }
  private readonly dependency: string
  private readonly terms: Windows.Terms
  private readonly burning: Incidents.Alarm
  private readonly empty: Incidents.Alarm

  constructor(dependency: string, terms: Windows.Terms) {
    this.dependency = dependency
    this.terms = terms
    this.burning = new Incidents.Alarm({ kind: "BurnRate", subject: dependency })
    this.empty = new Incidents.Alarm({ kind: "BudgetEmpty", subject: dependency })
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

  /** Saves the counts, and opens or resolves incidents. Those go out even if the store fails. */
  flush(store: Service): Effect.Effect<void, StoreError> {
    const flush = Effect.gen(this, function*() {
      const { dependency } = this
      const now = yield* Clock.currentTimeMillis
      const saved = yield* Effect.either(Effect.uninterruptible(Effect.suspend(() => this.save(store, now))))
      const { alerts: [alert], consumed, frozen, total } = this.status(now)
      const burning = alert && {
        severity: alert.severity,
        message: `${dependency} is burning its error budget at ${alert.burnRate.toFixed(1)} times the allowed rate, ` +
          `over ${alert.windows.join(" and ")}.`
      }
      const message =
        `${dependency} has no error budget left: ${consumed} failures, and its objective allows ${total}. Deploys are frozen.`
      const empty = frozen ? { severity: "Ticket", message } as const : undefined
      yield* Effect.tapError(
        Effect.all([fromEither(saved), this.burning.observe(store, burning), this.empty.observe(store, empty)], {
          discard: true
        }),
        () => Effect.zipRight(this.burning.observeAlone(burning), this.empty.observeAlone(empty))
      )
    })
    return Telemetry.traceBudget(this.dependency, flush, (now) => this.status(now))
  }

  private save(store: Service, now: number): Effect.Effect<void, StoreError> {
    this.fold(now)
    const sent = this.pending
    this.pending = {}
    return Records.modify(
      store,
      Windows.Ledger,
      { space, key: Records.keyOf(this.dependency) },
      (current) =>
        Effect.map(Evidence.salvage(store, current), (was) => {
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
