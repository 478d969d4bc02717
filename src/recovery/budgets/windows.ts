/** The arithmetic of error budgets: counts over rolling windows in bounded space, burn rates, and what is left. */
import * as Schema from "effect/Schema"

const minute = 60_000
const hour = 60 * minute

/** An alert needs both of its windows: the long one shows that it matters, the short one that it is still going on. */
const rules = [
  { burnRate: 14.4, long: "1h", short: "5m", severity: "Page" },
  { burnRate: 6, long: "6h", short: "30m", severity: "Page" },
  { burnRate: 1, long: "3d", short: "6h", severity: "Ticket" }
] as const

const fixed = { "5m": 5 * minute, "30m": 30 * minute, "1h": hour, "6h": 6 * hour, "3d": 72 * hour }
type Window = keyof typeof fixed | "objective"
const windows = [...Object.keys(fixed), "objective"] as ReadonlyArray<Window>

/** A window is counted in this many buckets, so a call leaves it at most a sixtieth of its length late. */
const buckets = 60

/** When the bucket starts, its calls, and how many of them failed. */
const Bucket = Schema.Tuple(Schema.Number, Schema.Number, Schema.Number)
type Bucket = typeof Bucket.Type

const Counts = Schema.Record({ key: Schema.String, value: Schema.Array(Bucket) })
export type Counts = typeof Counts.Type

const Terms = Schema.Struct({ target: Schema.Number, windowMillis: Schema.Number, minCalls: Schema.Number })
export type Terms = typeof Terms.Type

/** A budget as it is stored. It holds its own terms, so the command line needs no configuration. */
export const Ledger = Schema.Struct({ dependency: Schema.String, ...Terms.fields, counts: Counts })
export type Ledger = typeof Ledger.Type

const lengthOf = (window: Window, terms: Terms): number => window === "objective" ? terms.windowMillis : fixed[window]

/** The calls of one moment, as counts. */
export const some = (at: number, calls: number, failures: number): Counts =>
  Object.fromEntries(windows.map((window) => [window, [[at, calls, failures] as const]]))

/** Adds counts up, and drops what has left each window. */
export const merge = (terms: Terms, now: number, ...parts: ReadonlyArray<Counts>): Counts =>
  Object.fromEntries(windows.map((window) => {
    const length = lengthOf(window, terms)
    const width = Math.ceil(length / buckets)
    const sums = new Map<number, Bucket>()
    for (const [at, calls, failures] of parts.flatMap((part) => part[window] ?? [])) {
      // Counts from a clock that ran ahead are taken as present, or they would never leave.
      const start = Math.floor(Math.min(at, now) / width) * width
      const sum = sums.get(start)
      if (start + width > now - length) sums.set(start, [start, calls + (sum?.[1] ?? 0), failures + (sum?.[2] ?? 0)])
    }
    return [window, [...sums.values()]]
  }))

/**
 * A burn-rate rule that holds. A rate of 1 spends the whole budget in exactly the objective's window.
 *
 * @since 0.1.0
 * @category models
 */
export interface Alert {
  readonly severity: "Page" | "Ticket"
  readonly threshold: number
  readonly windows: readonly [long: string, short: string]
  /** The rate over the long window. */
  readonly burnRate: number
}

/**
 * One dependency's budget now.
 *
 * @since 0.1.0
 * @category models
 */
export interface Status {
  readonly dependency: string
  readonly target: number
  readonly windowMillis: number
  readonly minCalls: number
  readonly calls: number
  /** The failures that the objective allows for that many calls. */
  readonly total: number
  /** The failures that there were. */
  readonly consumed: number
  readonly remainingPercent: number
  /** The budget is empty, over at least `minCalls` calls. */
  readonly frozen: boolean
  /** The most severe first. */
  readonly alerts: ReadonlyArray<Alert>
}

/** `1 - 0.999` is not 0.001, and a rate exactly at a threshold must not turn on that. */
const tidy = (value: number): number => Number(value.toPrecision(9))

export const status = ({ counts, dependency, ...terms }: Ledger, now: number): Status => {
  const current = merge(terms, now, counts)
  const over = (window: Window) => {
    const sum = (field: 1 | 2) => current[window]!.reduce((total, bucket) => total + bucket[field], 0)
    const [calls, failures] = [sum(1), sum(2)]
    const allowed = tidy(calls * (1 - terms.target))
    return { calls, failures, allowed, rate: calls === 0 ? 0 : tidy(failures / allowed) }
  }
  const whole = over("objective")
  return {
    dependency,
    ...terms,
    calls: whole.calls,
    total: whole.allowed,
    consumed: whole.failures,
    remainingPercent: Math.max(0, Math.round((1 - whole.rate) * 10_000) / 100),
    frozen: whole.calls >= terms.minCalls && whole.rate >= 1,
    alerts: rules
      .filter(({ burnRate, long, short }) =>
        over(long).calls >= terms.minCalls && over(long).rate >= burnRate && over(short).rate >= burnRate
      )
      .map(({ burnRate, long, severity, short }) => ({
        severity,
        threshold: burnRate,
        windows: [long, short],
        burnRate: over(long).rate
      }))
  }
}
