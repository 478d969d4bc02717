import type { Failure } from "../../../failure/Failure.js"
import { keepRecent } from "../../../util/recent.js"
import type { Request } from "../../engine/guard.js"

/** The pause after a failed probe doubles from the first to the longest, while calls wait for the outage to end. */
const firstPauseMillis = 200
const longestPauseMillis = 2000
/** Once the patience is over a call waits about 1.4 s, so probes must come more often than that. */
const latePauseMillis = 1000

/** A probe that outlasts the failures before it is a good sign, and is joined no sooner or later than this. */
const joinMillis = { least: 100, most: 2000 } as const

const maxCallers = 1000

/** An outage is surely the host's once this many callers have met it. */
const hostsCallers = 3

/** Tenants, and keys with no tenant, take turns to probe. */
export const callerOf = ({ partition, tenant }: Request): string => `${tenant} ${partition}`

export interface FailedRequest {
  readonly caller: string
  readonly failure: Failure
  readonly tookMillis: number
}

/** One outage, from the breaker's opening to its closing: the calls that wait for it to end, and which of them probes. */
export class Outage {
  /** The waiting call that is to send the next probe. */
  carrier: Request | undefined
  /** The last failure. Undefined for a breaker that was tripped by hand. */
  cause: Failure | undefined
  startedAt: number
  private failedAt: number
  private failureMillis = 0
  private failedProbes = -1
  private readonly failuresByCaller = new Map<string, number>()
  /** The first few callers that have failed or probed. */
  private readonly callers = new Set<string>()
  /** The attempts that each waiting call has left. */
  private readonly waiting = new Map<Request, number>()
  private attemptsLeft = 0

  constructor(now: number) {
    this.startedAt = this.failedAt = now
  }

  onFailure({ caller, failure, tookMillis }: FailedRequest, now: number): void {
    // After minutes with no request, nothing shows that this is still the same outage.
    if (now - tookMillis - this.failedAt > 5 * 60_000) this.startedAt = now
    this.cause = failure
    this.failedAt = now
    this.failureMillis = tookMillis
    this.failedProbes++
    this.onProbe(caller)
    keepRecent(this.failuresByCaller, caller, (this.failuresByCaller.get(caller) ?? 0) + 1, maxCallers)
  }

  /** Whether the failures so far may be other callers' own, so that this one should not wait for them. */
  spares(request: Request): boolean {
    return this.cause !== undefined && this.callers.size < hostsCallers && !this.callers.has(callerOf(request))
  }

  onProbe(caller: string): void {
    if (this.callers.size < hostsCallers) this.callers.add(caller)
  }

  join(request: Request): void {
    if (this.waiting.has(request)) return
    const left = Math.min(100, Math.max(1, request.attemptsLeft))
    this.waiting.set(request, left)
    this.attemptsLeft += left
  }

  leave(request: Request): void {
    this.attemptsLeft -= this.waiting.get(request) ?? 0
    this.waiting.delete(request)
    if (this.carrier === request) this.carrier = undefined
  }

  /**
   * When a waiting call would have a probe sent, before the break is over. A probe costs its call an attempt, so when
   * the waiting calls have few left, those are spread over the time until `lastChanceAt`.
   */
  earlyProbeAt(request: Request, lastChanceAt: number): number {
    const isLate = lastChanceAt - this.failedAt < 2 * longestPauseMillis
    const pause = Math.min(isLate ? latePauseMillis : longestPauseMillis, firstPauseMillis * 2 ** this.failedProbes)
    if (request.attemptsMade === 0 && this.failedAt <= request.callStartedAt) {
      // A call that has seen no probe fail does not give up without one. While such calls keep coming, the end of an
      // outage is noticed within a small part of its length.
      const soon = Math.max(firstPauseMillis, Math.floor((this.failedAt - this.startedAt) / 10))
      return Math.min(this.failedAt + Math.min(pause, soon), lastChanceAt)
    }
    // A 500 may be the request's own doing, and such a call should not hold its worker for the whole patience.
    const isSpread = request.attemptsMade > 0 && this.cause?.status !== 500
    const spread = isSpread ? (lastChanceAt - this.failedAt) / this.attemptsLeft ** 3 : 0
    return this.failedAt + Math.floor(Math.max(pause, spread))
  }

  /** How long after the first probe one more may be sent. After quick failures their number doubles each time. */
  joinAfterMillis(probesOut: number): number {
    const millis = Math.max(joinMillis.least, 2 * this.failureMillis)
    return millis <= joinMillis.most ? millis * Math.ceil(Math.log2(probesOut + 1)) : joinMillis.most * probesOut
  }

  /** Picks the call that is least likely to fail for reasons of its own, and can best afford to: of equals, the newest. */
  chooseCarrier(): Request | undefined {
    let least = Infinity
    for (const request of this.waiting.keys()) {
      const rank = (this.failuresByCaller.get(callerOf(request)) ?? 0) * 1000 + request.attemptsMade
      if (rank < least || (rank === least && request.callId > this.carrier!.callId)) {
        ;[least, this.carrier] = [rank, request]
      }
    }
    return this.carrier
  }
}
