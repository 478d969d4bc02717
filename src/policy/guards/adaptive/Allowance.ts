import { keepRecent } from "../../../util/recent.js"
import type { RateLimit } from "../../../wire/rateLimits.js"
import type { Demand } from "../Pacer.js"

/** What one response said of an allowance, as of when its request was sent. */
export interface Reading {
  /** The request's position in sending order. */
  readonly place: number
  readonly sentAt: number
  readonly demand: Demand
  /** All that had been sent up to and including this request. */
  readonly sentSoFar: Demand
  readonly wasRefused: boolean
  readonly limit: number
  readonly remaining: number
  /** From `sentAt` until the allowance is full again. */
  readonly resetMillis: number | undefined
}

/** Kept free, for the error in our estimates. */
const margin = 0.02

const togetherMillis = 50

/** Our picture of one of a provider's allowances: its level, how fast it refills, and what a request takes from it. */
export class Allowance {
  private newest: Reading
  private level = 0
  private levelSetAt = 0
  private perMillis: number
  /** Whether it refills all at once at its reset, and not evenly. */
  private isWindow = false
  /** Fading sums of what requests took and of what they were estimated at. Vendors count in different ways. */
  private taken = 0
  private estimated = 0
  private readonly recent = new Map<number, Reading>()
  private readonly unit: RateLimit["unit"]

  constructor(unit: RateLimit["unit"], first: Reading) {
    this.unit = unit
    this.newest = first
    this.perMillis = first.limit / 60_000
  }

  /** `sent` is all that has been sent by `now`. */
  update(reading: Reading, sent: Demand, now: number): void {
    const { limit, place, remaining, resetMillis } = reading
    const { newest } = this
    // A reset is rounded, so one that is near says little about the rate.
    if (resetMillis && remaining < limit && (remaining < 0.9 * limit || this.recent.size === 0)) {
      if (place >= newest.place) this.perMillis = (limit - remaining) / resetMillis
    }
    if (place > newest.place) {
      const expected = this.perMillis * (reading.sentAt - newest.sentAt)
      const stoodStill = place === newest.place + 1 && remaining === newest.remaining && expected >= 1
      if (!this.isWindow && reading.wasRefused && stoodStill && this.explains(reading) && resetMillis !== undefined) {
        this.isWindow = true
        // What was measured so far counted a refill that never came.
        this.taken = this.estimated = 0
      }
      this.newest = reading
    }
    keepRecent(this.recent, place, reading, 256)
    this.measure(this.recent.get(place - 1), reading)
    this.measure(reading, this.recent.get(place + 1))
    this.resync(sent, now)
  }

  /** Whether too little was left for the request. */
  explains({ demand, limit, remaining }: Reading): boolean {
    return remaining < Math.max(this.costOf(demand), this.unit === "requests" ? 1 : 0.05 * limit)
  }

  /** Whether it is known what a request takes, so that pacing alone can keep requests within it. */
  get isMeasured(): boolean {
    return this.unit === "requests" || this.estimated > 0
  }

  /** Takes from it what a request that is being sent is expected to cost. */
  spend(demand: Demand, now: number): void {
    this.level = this.levelAt(now) - this.costOf(demand)
    this.levelSetAt = now
  }

  /** How long until it covers `own`, after what is `ahead`. */
  waitMillis(own: Demand, ahead: Demand, now: number): number {
    const { limit } = this.newest
    const spare = this.unit === "requests" ? Math.floor(margin * limit) : margin * limit
    const missing = this.costOf(ahead) + Math.min(limit, this.costOf(own) + spare) - this.levelAt(now)
    if (missing <= 1e-6) return 0
    return this.isWindow && this.resetsAt > now ? this.resetsAt - now : Math.ceil(missing / this.perMillis - 1e-6)
  }

  /** The level is what the newest reading left, plus the refill and less the requests since. */
  private resync(sent: Demand, now: number): void {
    const { limit, remaining, sentAt, sentSoFar } = this.newest
    const since = this.costOf({ requests: sent.requests - sentSoFar.requests, tokens: sent.tokens - sentSoFar.tokens })
    const refill = this.isWindow ? now < this.resetsAt ? 0 : limit - remaining : this.perMillis * (now - sentAt)
    this.level = Math.min(limit, remaining + refill - since)
    this.levelSetAt = now
  }

  private get resetsAt(): number {
    return this.newest.sentAt + (this.newest.resetMillis ?? 0)
  }

  private levelAt(now: number): number {
    const { level, levelSetAt, newest: { limit }, resetsAt } = this
    if (this.isWindow && levelSetAt < resetsAt) return now < resetsAt ? level : limit
    return Math.min(limit, level + this.perMillis * (now - levelSetAt))
  }

  private unitsOf({ requests, tokens }: Demand): number {
    return this.unit === "tokens" ? tokens : requests
  }

  private costOf(demand: Demand): number {
    const scale = this.estimated === 0 ? 1 : this.taken / this.estimated
    return this.unitsOf(demand) * Math.max(this.unit === "requests" ? 1 : 0, scale)
  }

  /**
   * The drop between two requests in a row is what the second took, with whatever other clients took meanwhile. So
   * clients that share an allowance each come to pace themselves by their part of it.
   */
  private measure(before: Reading | undefined, after: Reading | undefined): void {
    if (before === undefined || after === undefined || after.wasRefused) return
    const refill = this.isWindow ? 0 : this.perMillis * (after.sentAt - before.sentAt)
    // After a long gap, the drop is mostly other clients' doing.
    if (refill > Math.max(0.05 * after.limit, 2 * this.costOf(after.demand))) return
    if (this.isWindow && after.sentAt >= before.sentAt + (before.resetMillis ?? 0)) return
    const drop = Math.min(after.limit, before.remaining + refill) - after.remaining
    // Requests that are sent together can arrive in any order. Leaving out the rises errs on the safe side.
    if (drop <= 0 && after.sentAt - before.sentAt < togetherMillis) return
    this.taken = 0.95 * this.taken + drop
    this.estimated = 0.95 * this.estimated + this.unitsOf(after.demand)
  }
}
