/** Makes what a provider told one caller count for all of them. */
import type * as Duration from "effect/Duration"
import type { Failure, Reason } from "../../failure/Failure.js"
import * as check from "../../util/check.js"
import { statedMillis } from "../engine/backoff.js"

/** How long a provider's word holds back its callers. */
export interface HoldOptions {
  /** How long to leave a provider alone once its quota is exhausted. Default: 60 seconds. */
  readonly quota?: Duration.DurationInput | undefined
}

/** Word that no request should be sent before `until`. */
export interface Notice {
  readonly until: number
  readonly reason: Reason
}

/** A server's mistake must not lock a provider out for good. */
const maxHoldMillis = 24 * 60 * 60 * 1000

const defaultQuotaMillis = 60_000

export const noticeOf = (
  failure: Failure,
  now: number,
  quotaMillis: number = defaultQuotaMillis
): Notice | undefined => {
  // A refusal by one of our own guards further in is not the provider's word.
  if (failure.reason === "Shed" || failure.reason === "CircuitOpen") return undefined
  const millis = failure.reason === "QuotaExhausted"
    ? statedMillis(failure) ?? quotaMillis
    : failure._tag === "Transient"
    ? statedMillis(failure)
    : undefined
  return millis ? { until: now + Math.min(millis, maxHoldMillis), reason: failure.reason } : undefined
}

export const later = (a: Notice | undefined, b: Notice | undefined): Notice | undefined =>
  a === undefined || (b !== undefined && b.until > a.until) ? b : a

export class Hold {
  private heard: Notice | undefined
  private readonly presumed = new Set<Notice>()
  private readonly quotaMillis: number

  constructor(options: HoldOptions) {
    this.quotaMillis = check.delay("hold.quota", check.known("hold", options, ["quota"]).quota ?? defaultQuotaMillis)
  }

  get notice(): Notice | undefined {
    return this.presumed.size === 0 ? this.heard : [...this.presumed].reduce(later, this.heard)
  }

  hear(failure: Failure, now: number): void {
    this.heard = later(this.heard, noticeOf(failure, now, this.quotaMillis))
  }

  /**
   * Holds callers on the word of an error's headers. Its body may yet show that the fault was one request's own, so
   * say in the end whether that word stands.
   */
  presume(failure: Failure, now: number): (stands: boolean) => void {
    const notice = noticeOf(failure, now, this.quotaMillis)
    if (notice === undefined) return () => {}
    this.presumed.add(notice)
    return (stands) => {
      this.presumed.delete(notice)
      if (stands) this.heard = later(this.heard, notice)
    }
  }
}
