/** A guard that applies what other processes have learned, and collects what this one learns. It only touches memory. */
import * as Duration from "effect/Duration"
import type { Cooldown, Guard, Permit, Rejected, Request } from "../../policy/engine/guard.js"
import { notSent, unavailable } from "../../policy/engine/rejection.js"
import { unnamed } from "../../policy/engine/settings.js"
import type { BreakerChanged } from "../../policy/events/types.js"
import { CooldownGuard, type Hold, holdOf, later } from "../../policy/guards/cooldown.js"
import type { Timers } from "../../runtime/Timers.js"
import { keepRecent } from "../../util/recent.js"
import { roughly } from "../../util/words.js"
import { type Notice, subjectOf } from "./notice.js"

/** A change to publish: a notice, or the end of an open breaker or of a cooldown. */
export type News = Notice | "BreakerClosed" | "CooldownOver"

interface Heard {
  readonly notice: Notice
  /** The notice by this process's own clock. */
  readonly hold: Hold
  /** A cooldown for each `hold.quota` that a policy here has asked with, since each policy keeps its own setting. */
  readonly cooldowns: Map<number | undefined, CooldownGuard>
}

/** A breaker that was tripped with no end must not outlive its process for ever. */
const maxBreakMillis = 60 * 60 * 1000

const maxUnpublished = 10_000

/** A notice that goes this near its end was removed by a process whose clock is ahead. */
const skewMillis = 2000

/** Whether news ends a notice. */
export const ends = (news: News | undefined, { reason }: Notice): boolean =>
  news === (reason === "CircuitOpen" ? "BreakerClosed" : "CooldownOver")

export class FleetGuard implements Guard {
  /** By subject. */
  readonly outbox = new Map<string, News>()
  /** The key and model that each provider last throttled. A breaker that this opens is news about them alone. */
  private readonly throttled = new Map<string, string | undefined>()
  /** The guards that have met a failure here, with their subjects. They may hold calls back by what they learned. */
  private readonly failed = new Map<ReadonlyArray<Guard>, { readonly whole: string; readonly own: string }>()
  private heard = new Map<string, Heard>()
  private readonly timers: Timers
  private readonly onNews: () => void

  constructor(timers: Timers, onNews: () => void) {
    this.timers = timers
    this.onNews = onNews
  }

  /** Takes all that the store holds now. */
  hear(notices: ReadonlyArray<Notice>): void {
    const offset = this.timers.now() - this.timers.wallNow()
    const before = this.heard
    this.heard = new Map()
    for (const notice of notices) {
      const { provider, reason, since = this.timers.wallNow(), tokens = 0, until } = notice
      if (ends(this.outbox.get(provider), notice)) continue
      const known = before.get(provider)
      const hold: Hold = { reason, since: since + offset, until: until + offset, tokens }
      const isSame = known?.notice.until === until && known.notice.reason === reason
      const cooldowns = known?.cooldowns ?? new Map<number | undefined, CooldownGuard>()
      if (!isSame) { for (const [quotaMillis, cooldown] of cooldowns) cooldown.hear(capped(hold, quotaMillis)) }
      this.heard.set(provider, isSame ? known : { notice, hold, cooldowns })
    }
    for (const [subject, { hold }] of before) {
      if (!this.heard.has(subject) && !this.outbox.has(subject)) this.onRemoved(subject, hold)
    }
  }

  check(request: Request, now: number): Rejected | Cooldown | undefined {
    if (this.heard.size === 0) return undefined
    let cooldown: Cooldown | undefined
    for (const heard of this.about(request)) {
      const verdict = heard.hold.reason === "CircuitOpen"
        ? breakerVerdict(heard, request, now)
        : cooldownOf(heard, request)?.check(request, now)
      if (verdict?._tag === "Rejected") return verdict
      cooldown = later(cooldown, verdict)
    }
    return cooldown
  }

  acquire(request: Request): Permit | undefined {
    if (request.name === unnamed) return undefined
    const held = request.hold === undefined
      ? []
      : this.about(request).filter(({ hold }) => hold.reason !== "CircuitOpen")
    const probes = held.map((heard) => cooldownOf(heard, request)!.acquire(request))
    return {
      onSend: (now) => void probes.forEach((probe) => probe.onSend?.(now)),
      onContent: (now) => void probes.forEach((probe) => probe.onContent?.(now)),
      release: (outcome, now) => {
        for (const probe of probes) probe.release(outcome, now)
        if (outcome._tag === "Succeeded") {
          for (const { hold, notice } of held) if (now < hold.until) this.publish(notice.provider, "CooldownOver")
        }
        if (outcome._tag === "Failed") {
          const subjects = { whole: request.name, own: subjectOf(request.name, request.partition) }
          keepRecent(this.failed, request.guards, subjects, maxUnpublished)
        }
        if (outcome._tag === "Failed" && outcome.failure.reason === "RateLimited") {
          keepRecent(this.throttled, request.name, request.partition, maxUnpublished)
        }
        const hold = outcome._tag === "Failed" && !outcome.excused ? holdOf(outcome.failure, request, now) : undefined
        if (hold === undefined) return
        const [provider, since] = [subjectOf(request.name, request.partition), this.timers.wallNow()]
        const reason = hold.reason as Notice["reason"]
        this.publish(provider, { provider, reason, since, until: since + hold.until - now, tokens: hold.tokens })
      }
    }
  }

  onBreakerChanged({ delay, partition, provider: name, reason: cause, state }: BreakerChanged): void {
    if (name === unnamed) return
    const [whole, throttled] = [subjectOf(name, partition), subjectOf(name, partition ?? this.throttled.get(name))]
    if (state === "Closed") {
      return new Set([whole, throttled]).forEach((subject) => this.publish(subject, "BreakerClosed"))
    }
    const provider = cause === "RateLimited" ? throttled : whole
    if (delay === undefined) return
    const until = this.timers.wallNow() + Math.min(maxBreakMillis, Duration.toMillis(delay))
    this.publish(provider, { provider, until, reason: "CircuitOpen", ...cause && { cause } })
  }

  /** A notice that was taken out of the store early also ends what the guards here learned for themselves. */
  private onRemoved(subject: string, { reason, until }: Hold): void {
    const now = this.timers.now()
    if (until - now <= skewMillis) return
    const what = reason === "CircuitOpen" ? "Break" : "Cooldown"
    for (const [guards, { own, whole }] of this.failed) {
      if (own !== subject && (what === "Cooldown" || whole !== subject)) continue
      for (const guard of guards) guard.lift?.(what, now)
    }
  }

  /** What is known of the request's provider as a whole, and of its key and model. */
  private about({ name, partition }: Request): Array<Heard> {
    if (name === unnamed) return []
    const subjects = partition === undefined ? [name] : [name, subjectOf(name, partition)]
    return subjects.flatMap((subject) => this.heard.get(subject) ?? [])
  }

  private publish(subject: string, news: News): void {
    if (this.outbox.size >= maxUnpublished && !this.outbox.has(subject)) return
    const [known, waiting] = [this.heard.get(subject), this.outbox.get(subject)]
    if (known !== undefined && ends(news, known.notice)) this.heard.delete(subject)
    this.outbox.set(subject, typeof news === "string" || typeof waiting === "string" ? news : later(waiting, news)!)
    this.onNews()
  }
}

const capped = (hold: Hold, quotaMillis: number | undefined): Hold =>
  hold.reason === "QuotaExhausted" && quotaMillis !== undefined
    ? { ...hold, until: Math.min(hold.until, hold.since + quotaMillis) }
    : hold

const cooldownOf = ({ cooldowns, hold }: Heard, request: Request): CooldownGuard | undefined => {
  if (request.hold === undefined) return undefined
  const { quotaMillis } = request.hold
  let cooldown = cooldowns.get(quotaMillis)
  if (cooldown === undefined) {
    cooldowns.set(quotaMillis, cooldown = new CooldownGuard())
    cooldown.hear(capped(hold, quotaMillis))
  }
  return cooldown
}

/** A patient call is left to its own process's breaker, which makes it wait and probe, unless a person tripped one. */
const breakerVerdict = ({ hold, notice }: Heard, request: Request, now: number): Rejected | undefined => {
  const millis = hold.until - now
  if (millis <= 0 || (request.awaitsRecovery && notice.cause !== undefined)) return undefined
  const why = `its breaker was opened elsewhere. Try again in ${roughly(millis)}.`
  return unavailable(() => notSent(request, "CircuitOpen", why, millis))
}
