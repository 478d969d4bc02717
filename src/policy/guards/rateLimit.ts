/**
 * Token buckets that are booked ahead. Effect's `RateLimiter` cannot say how long a wait would be, bound its queue or
 * take a refund, and a chain needs all three to choose between waiting and moving on.
 */
import * as check from "../../util/check.js"
import type * as RateLimit from "../RateLimit.js"

class Bucket {
  readonly size: number
  private readonly perMillis: number
  private level: number
  private filledAt = 0

  constructor(size: number, windowMillis: number) {
    this.size = size
    this.perMillis = size / windowMillis
    this.level = size
  }

  /** A negative amount is a refund. */
  take(amount: number, now: number): void {
    this.level = Math.min(this.size, this.levelAt(now) - amount)
    this.filledAt = now
  }

  /** A request larger than the bucket waits for a full one, and leaves a debt. */
  waitMillis(amount: number, now: number): number {
    return Math.max(0, Math.ceil((Math.min(amount, this.size) - this.levelAt(now)) / this.perMillis - 1e-6))
  }

  private levelAt(now: number): number {
    return Math.min(this.size, this.level + Math.max(0, now - this.filledAt) * this.perMillis)
  }
}

export class RateLimitCore {
  readonly maxWaitMillis: number
  private readonly requests: Bucket | undefined
  private readonly tokens: Bucket | undefined

  constructor(options: RateLimit.Options) {
    const { requests, tokens } = check.known("rateLimit", options, ["requests", "tokens", "per", "maxWait"])
    if (requests === undefined && tokens === undefined) check.reject("rateLimit", "given requests or tokens", options)
    const per = check.limit("rateLimit.per", check.delay("rateLimit.per", options.per ?? "1 minute"))
    this.requests = requests === undefined ? undefined : new Bucket(check.integer("rateLimit.requests", requests), per)
    this.tokens = tokens === undefined ? undefined : new Bucket(check.integer("rateLimit.tokens", tokens), per)
    this.maxWaitMillis = check.delay("rateLimit.maxWait", options.maxWait ?? "60 seconds")
  }

  waitMillis(tokens: number, now: number): number {
    return Math.max(this.requests?.waitMillis(1, now) ?? 0, this.tokens?.waitMillis(tokens, now) ?? 0)
  }

  take(requests: number, tokens: number, now: number): void {
    this.requests?.take(requests, now)
    this.tokens?.take(tokens, now)
  }
}
