/**
 * The quotas that a provider states in its headers, as a guard that paces requests to them. Headers can be wrong, so no
 * call is lost to them until a 429 has borne them out.
 */
import { count, roughly } from "../../../util/words.js"
import { type RateLimit, rateLimitsOf } from "../../../wire/rateLimits.js"
import type { Condition, Guard, Permit, Rejected, Request, ResponseHead } from "../../engine/guard.js"
import { notSent, unavailable } from "../../engine/rejection.js"
import { type Demand, Pacer, type Place } from "../Pacer.js"
import { Allowance, type Reading } from "./Allowance.js"
import { briefWaitMillis, type QueueBounds } from "./options.js"

/** A server's `Date` is rounded to the second, so our own clock serves better unless the two are further apart. */
const maxSkewMillis = 2000

const resetMillisOf = ({ reset }: RateLimit, { headers, wallNow }: ResponseHead, tookMillis: number) => {
  if (reset === undefined || "inMillis" in reset) return reset?.inMillis || undefined
  const date = Date.parse(headers.date ?? "")
  const millis = reset.atMillis - (Math.abs(date - wallNow) > maxSkewMillis ? date : wallNow) + tookMillis
  return millis > 0 ? millis : undefined
}

/** How long a 429 bears the headers out. */
const confirmedMillis = 5 * 60_000

const firstProbes = 4

type SentRequest = Pick<Reading, "place" | "sentAt" | "demand" | "sentSoFar">

export class Quota implements Guard {
  readonly pacer: Pacer
  private readonly allowances = new Map<string, Allowance>()
  private readonly sent: Demand = { requests: 0, tokens: 0 }
  private readonly explained = new WeakSet<Request>()
  private readonly bounds: QueueBounds
  private confirmedUntil = -Infinity
  /** How many requests may yet be sent beyond the quota. Each one that is answered earns two more. */
  private probes = firstProbes
  /** Whether the headers have cost a caller its answer, or have been wrong, since the last 429. */
  private isDoubted = false
  private readonly waiting = new Set<Request>()

  constructor(bounds: QueueBounds) {
    this.bounds = bounds
    this.pacer = new Pacer(bounds.maxQueue, (own, ahead, now) => {
      let millis = 0
      for (const allowance of this.allowances.values()) millis = Math.max(millis, allowance.waitMillis(own, ahead, now))
      return millis
    })
  }

  /** Whether this request was refused for want of quota, and so says nothing about capacity. */
  explains(request: Request): boolean {
    return this.explained.has(request)
  }

  acquire(request: Request, since: number): Permit {
    const { bounds, pacer, waiting } = this
    const demand: Demand = { requests: 1, tokens: Math.max(1, request.tokens) }
    const giveUpAt = Math.min(
      request.deadlineAt,
      since + (request.isPatient ? bounds.maxWaitMillis : 2 * briefWaitMillis)
    )
    let place: Place | undefined
    let sent: SentRequest | undefined
    let isProbe = false
    let probesAt = (since + giveUpAt) / 2
    const leave = (now: number): undefined => {
      if (place === undefined) return
      waiting.delete(request)
      pacer.leave(place, now)
    }
    return {
      poll: (now) => {
        if (this.allowances.size === 0 || isProbe) return undefined
        if (place === undefined) {
          const millis = pacer.estimateMillis(request, demand.tokens, now)
          if (!request.isPatient && millis > briefWaitMillis) return this.shed(request, millis)
          if (now + millis >= giveUpAt) probesAt = now
          place = pacer.join(request, demand.tokens, now)
        }
        const until = Math.min(giveUpAt, pacer.poll(place, now))
        if (place.state === "Granted") return undefined
        const lastChanceAt = this.isDoubted ? since : probesAt
        if (request.isPatient && this.probes > 0 && now >= Math.max(lastChanceAt, this.confirmedUntil)) {
          this.probes--
          isProbe = true
          return leave(now)
        }
        if (place.state !== "Queued" || now >= giveUpAt) {
          return this.shed(request, pacer.estimateMillis(request, demand.tokens, now))
        }
        waiting.add(request)
        return { _tag: "Wait", until: now < lastChanceAt ? Math.min(until, lastChanceAt) : until, why: "Quota" }
      },
      onSend: (now) => {
        this.sent.tokens += demand.tokens
        sent = { place: this.sent.requests++, sentAt: now, demand, sentSoFar: { ...this.sent } }
        for (const allowance of this.allowances.values()) allowance.spend(demand, now)
        return leave(now)
      },
      onHeaders: (head, now) => this.read(request, sent!, head, now),
      release: (outcome, now) => {
        const isLost = outcome._tag === "Unsent" && outcome.abandoned && request.isPatient && place?.state === "Queued"
        leave(now)
        if (isProbe) {
          this.probes = now < this.confirmedUntil ? firstProbes : this.probes + (outcome._tag === "Succeeded" ? 2 : 1)
        }
        if (isProbe || isLost) this.callForProbes(now)
      }
    }
  }

  /** Wakes as many waiting calls as may test the quota: the newest, which are the least likely to give up meanwhile. */
  private callForProbes(now: number): void {
    this.isDoubted = now >= this.confirmedUntil
    if (!this.isDoubted || this.probes === 0) return
    for (const request of [...this.waiting].slice(-this.probes)) request.wake()
  }

  condition(now: number): Condition | undefined {
    const one = { requests: 1, tokens: 1 }
    const none = { requests: 0, tokens: 0 }
    const isSpent = [...this.allowances.values()].some((allowance) => allowance.waitMillis(one, none, now) > 0)
    return isSpent || this.pacer.size > 0 ? { state: "Throttled", reason: "RateLimited" } : undefined
  }

  private read(request: Request, sent: SentRequest, head: ResponseHead, now: number): void {
    const wasRefused = head.status >= 400
    if (head.status === 429) {
      this.confirmedUntil = now + confirmedMillis
      this.isDoubted = false
      this.probes = Math.min(firstProbes, this.probes)
    }
    for (const stated of rateLimitsOf(head.headers)) {
      const { limit, name, remaining, unit } = stated
      const resetMillis = resetMillisOf(stated, head, now - sent.sentAt)
      const reading: Reading = { ...sent, wasRefused, limit, remaining, resetMillis }
      const allowance = this.allowances.get(name) ?? new Allowance(unit, reading)
      this.allowances.set(name, allowance)
      allowance.update(reading, this.sent, now)
      if (head.status === 429 && allowance.isMeasured && allowance.explains(reading)) this.explained.add(request)
    }
    this.pacer.advance(now)
  }

  private shed(request: Request, millis: number): Rejected {
    const why = `its quota has no room for ${roughly(millis)}, with ${count(this.pacer.size, "call")} waiting.`
    return unavailable(() => notSent(request, "Shed", `${why} Send less, or add a provider.`, millis))
  }
}
