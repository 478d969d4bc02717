/** The rate limit as a guard: token buckets behind a queue. */
import type * as Duration from "effect/Duration"
import * as check from "../../util/check.js"
import { roughly } from "../../util/words.js"
import type { Guard, Permit, Rejected, Request } from "../engine/guard.js"
import { notSent, refused } from "../engine/rejection.js"
import { Pacer } from "./Pacer.js"

/**
 * The allowance. Give `requests`, `tokens` or both.
 *
 * @since 0.1.0
 * @category options
 */
export interface Options {
  readonly requests?: number | undefined
  /** A model call books an estimate, and settles it against the usage that the provider reports. */
  readonly tokens?: number | undefined
  /** Default: 1 minute. */
  readonly per?: Duration.DurationInput | undefined
  /** A call that would wait longer is refused at once. Default: 60 seconds. */
  readonly maxWait?: Duration.DurationInput | undefined
  /** The dependency, as messages and events name it when the limit is used on its own. */
  readonly name?: string | undefined
}

class Bucket {
  private readonly size: number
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
  waitMillis(own: number, ahead: number, now: number): number {
    return Math.max(0, Math.ceil((ahead + Math.min(own, this.size) - this.levelAt(now)) / this.perMillis - 1e-6))
  }

  private levelAt(now: number): number {
    return Math.min(this.size, this.level + Math.max(0, now - this.filledAt) * this.perMillis)
  }
}

const shed = (request: Request, millis: number): Rejected =>
  refused(() => {
    const why = `the rate limit has no room for ${roughly(millis)}. Send less, or raise \`rateLimit.maxWait\`.`
    return notSent(request, "Shed", why, millis)
  })

export class RateLimitGuard implements Guard {
  readonly maxWaitMillis: number
  private readonly requests: Bucket | undefined
  private readonly tokens: Bucket | undefined
  /** `maxWait` bounds the queue. */
  private readonly pacer = new Pacer(Infinity, (own, ahead, now) =>
    Math.max(
      this.requests?.waitMillis(own.requests, ahead.requests, now) ?? 0,
      this.tokens?.waitMillis(own.tokens, ahead.tokens, now) ?? 0
    ))

  constructor(options: Options) {
    const { requests, tokens } = check.known("rateLimit", options, ["requests", "tokens", "per", "maxWait", "name"])
    if (requests === undefined && tokens === undefined) check.reject("rateLimit", "given requests or tokens", options)
    const per = check.limit("rateLimit.per", check.delay("rateLimit.per", options.per ?? "1 minute"))
    this.requests = requests === undefined ? undefined : new Bucket(check.integer("rateLimit.requests", requests), per)
    this.tokens = tokens === undefined ? undefined : new Bucket(check.integer("rateLimit.tokens", tokens), per)
    this.maxWaitMillis = check.delay("rateLimit.maxWait", options.maxWait ?? "60 seconds")
  }

  acquire(request: Request, since: number): Permit {
    const { pacer } = this
    const tokens = this.tokens === undefined ? 0 : request.tokens
    const millis = pacer.estimateMillis(request, tokens, since)
    const expectedAt = since + millis
    if (millis > this.maxWaitMillis || expectedAt >= request.deadlineAt) {
      return { poll: () => shed(request, millis), release: () => {} }
    }
    const place = pacer.join(request, tokens, since)
    // Timers ring late, and each request waits for the one before, so a wait may run a little past its estimate.
    const giveUpAt = Math.min(request.deadlineAt, since + 2 * this.maxWaitMillis)
    return {
      poll: (now) => {
        const until = Math.min(giveUpAt, pacer.poll(place, now))
        if (place.state === "Granted") return undefined
        return now < giveUpAt
          ? { _tag: "Wait", until, why: "RateLimit", expectedAt }
          : shed(request, pacer.estimateMillis(request, tokens, now))
      },
      onSend: (now) => {
        this.requests?.take(1, now)
        this.tokens?.take(tokens, now)
        return void pacer.leave(place, now)
      },
      release: (outcome, now) => {
        if (outcome._tag !== "Unsent" && outcome.usage) this.tokens?.take(outcome.usage.totalTokens - tokens, now)
        pacer.leave(place, now)
      }
    }
  }
}
