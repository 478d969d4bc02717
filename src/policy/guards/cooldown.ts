/**
 * The cooldown as a guard: a wait that a provider states to one caller, or an exhausted quota, holds back all of them.
 * The refusal may have been one request's own, so a long cooldown is tested by other requests.
 */
import type * as Duration from "effect/Duration"
import type { Failure, Reason } from "../../failure/Failure.js"
import type { Cancel } from "../../runtime/Timers.js"
import * as check from "../../util/check.js"
import { roughly } from "../../util/words.js"
import { statedMillis } from "../engine/backoff.js"
import { isOverspend, isRejection } from "../engine/blame.js"
import type { Condition, Cooldown, Guard, HoldSettings, Permit, Rejected, Request } from "../engine/guard.js"
import { notSent, refused } from "../engine/rejection.js"
import { probePauseMillis } from "./probing.js"

/**
 * How long a provider's word holds back its callers.
 *
 * @since 0.1.0
 * @category options
 */
export interface HoldOptions {
  /** How long to send a provider nothing once its quota is exhausted. Default: 60 seconds, in a chain with probes. */
  readonly quota?: Duration.DurationInput | undefined
}

/** What a model provider refuses is often one request's size, so its word is tested sooner than another API's. */
export const makeHoldSettings = (options: HoldOptions, kind: "Policy" | "Provider"): HoldSettings => {
  const { quota } = check.known("hold", options, ["quota"])
  const usual = kind === "Provider" ? { stated: 60_000, quota: 0 } : { stated: 600_000, quota: 600_000 }
  return quota === undefined
    ? { quotaMillis: undefined, trustedMillis: usual }
    : { quotaMillis: check.delay("hold.quota", quota), trustedMillis: { ...usual, quota: Infinity } }
}

/** A cooldown that a failure calls for. */
export interface Hold {
  readonly reason: Reason
  readonly since: number
  readonly until: number
  /** The estimated size of the request that was refused. */
  readonly tokens: number
}

/** A server's mistake must not lock a provider out for good. */
const maxHoldMillis = 24 * 60 * 60 * 1000

const defaultQuotaMillis = 60_000

/** A smaller request sits out a shorter wait than this, if it can, and tests a longer one. */
const longHoldMillis = 60_000

/**
 * A hold that begins this soon after an answer is in doubt for a while. A call that it would refuse, and that has nowhere
 * else to go, then waits for one probe. Otherwise a batch would be refused to its end before the first probe was due.
 */
const doubt = { afterAnswerMillis: 10_000, forMillis: 30_000, pauseMillis: 1500 } as const

/** How long a failure holds back other callers, if at all. */
export const holdMillis = (failure: Failure, quotaMillis: number = defaultQuotaMillis): number | undefined => {
  const millis = failure.reason === "QuotaExhausted" && !isOverspend(failure)
    ? statedMillis(failure) ?? quotaMillis
    : failure._tag === "Transient" && !isRejection(failure)
    ? statedMillis(failure)
    : undefined
  return millis ? Math.min(millis, maxHoldMillis) : undefined
}

export const holdOf = (failure: Failure, request: Request, now: number): Hold | undefined => {
  const millis = request.hold && holdMillis(failure, request.hold.quotaMillis)
  return millis ? { reason: failure.reason, since: now, until: now + millis, tokens: request.tokens } : undefined
}

export const later = <H extends { readonly until: number }>(a: H | undefined, b: H | undefined): H | undefined =>
  a === undefined || (b !== undefined && b.until > a.until) ? b : a

export class CooldownGuard implements Guard {
  private hold: Hold | undefined
  /** Holds that rest on an error's headers, while its body is read. */
  private readonly provisional = new Set<Hold>()
  /** The smallest request that was refused during this hold. */
  private smallestTokens = Infinity
  private probes = 0
  private probesOut = 0
  private probeAt = 0
  private probedAt = -Infinity
  private answeredAt = -Infinity
  private doubtedUntil = -Infinity
  private readonly watchers = new Set<() => void>()

  check(request: Request, now: number): Rejected | Cooldown | undefined {
    const hold = this.current(now)
    if (hold === undefined || request.hold === undefined) return undefined
    const { reason, since, until } = hold
    const isQuota = reason === "QuotaExhausted"
    const isWaitable = !isQuota && until - now <= request.maxRetryAfterMillis && until < request.deadlineAt
    const isTested = hold === this.hold && !(isQuota && request.hold.quotaMillis !== undefined)
    const isSmaller = request.tokens < 0.8 * this.smallestTokens && (!isWaitable || until - since >= longHoldMillis)
    const isDue = now >= this.probeAt && until - since > request.hold.trustedMillis[isQuota ? "quota" : "stated"]
    if (isTested && (isDue || (isSmaller && this.probesOut === 0))) return undefined
    const failure = (): Failure => {
      const why = isQuota ? "its quota is exhausted" : "it asked callers to wait"
      return notSent(request, reason, `${why}. Try again in ${roughly(until - now)}.`, until - now)
    }
    if (isWaitable) return { _tag: "Cooldown", until, why: "Held", expectedAt: until, failure }
    if (isTested && request.awaitsRecovery && now < this.doubtedUntil && request.callStartedAt >= this.probedAt) {
      const dueAt = Math.min(until, this.probedAt === -Infinity ? this.probeAt : this.probedAt + doubt.pauseMillis)
      if (dueAt <= now) return undefined
      if (dueAt < request.deadlineAt) return { _tag: "Cooldown", until: dueAt, why: "Quota", failure }
    }
    // The probe that is out may end the hold at any moment.
    return request.isPatient && this.probesOut > 0 && now < request.deadlineAt
      ? { _tag: "Cooldown", until: this.probeAt > now ? Math.min(until, this.probeAt) : until, why: "Quota", failure }
      : refused(failure)
  }

  acquire(request: Request): Permit {
    let isProbe = false
    let provisional: Hold | undefined
    const endProbe = (verdict: "Answered" | "Unanswered"): undefined => {
      if (!isProbe) return
      isProbe = false
      this.probesOut--
      if (verdict === "Answered") this.clear()
      else this.notify()
    }
    return {
      onSend: (now) => {
        isProbe = request.hold !== undefined && this.hold !== undefined && now < this.hold.until
        if (!isProbe) return undefined
        this.probesOut++
        this.probedAt = now
        this.probeAt = now + probePauseMillis(now >= this.probeAt ? ++this.probes : this.probes)
        return undefined
      },
      onHeaders: (head, now) => {
        provisional = head.provisional && holdOf(head.provisional, request, now)
        if (provisional !== undefined) this.provisional.add(provisional)
      },
      onContent: () => endProbe("Answered"),
      release: (outcome, now) => {
        // The headers' word stands if the body was never judged.
        const failed = outcome._tag === "Failed" ? outcome : undefined
        if (outcome._tag === "Cancelled" || failed?.failure.phase === "deadline") this.hear(provisional)
        else if (failed?.excused === false) this.hear(holdOf(failed.failure, request, now))
        if (provisional !== undefined && this.provisional.delete(provisional) && this.current(now) === undefined) {
          this.notify()
        }
        if (outcome._tag === "Succeeded") this.answeredAt = now
        endProbe(outcome._tag === "Succeeded" ? "Answered" : "Unanswered")
      }
    }
  }

  watch(wake: () => void): Cancel {
    this.watchers.add(wake)
    return () => this.watchers.delete(wake)
  }

  condition(now: number): Condition | undefined {
    const hold = this.current(now)
    if (hold === undefined) return undefined
    const { reason, until } = hold
    return reason === "QuotaExhausted"
      ? { state: "Rejected", reason }
      : { state: reason === "RateLimited" ? "Throttled" : "Down", reason, until }
  }

  lift(what: "Break" | "Cooldown"): void {
    if (what === "Cooldown") this.clear()
  }

  /** Starts a hold, or extends the one that is running. */
  hear(hold: Hold | undefined): void {
    if (hold === undefined) return
    if (this.hold === undefined || this.hold.until <= hold.since) {
      this.smallestTokens = Infinity
      this.probes = 0
      this.probedAt = -Infinity
      this.doubtedUntil = hold.since - this.answeredAt < doubt.afterAnswerMillis
        ? hold.since + doubt.forMillis
        : -Infinity
      this.probeAt = hold.since + probePauseMillis(0)
    }
    this.hold = later(this.hold, hold)
    this.smallestTokens = Math.min(this.smallestTokens, hold.tokens)
  }

  clear(): void {
    this.hold = undefined
    this.notify()
  }

  private current(now: number): Hold | undefined {
    const hold = this.provisional.size === 0 ? this.hold : [...this.provisional].reduce(later, this.hold)
    return hold !== undefined && hold.until > now ? hold : undefined
  }

  private notify(): void {
    for (const wake of this.watchers) wake()
  }
}
