/** Takes one request to one target through that target's guards. */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { runUntil } from "../../runtime/Watchdog.js"
import { keyTimedOut, timedOut } from "./expiry.js"
import type { Cooldown, Guard, Outcome, Permit, Rejected, Wait } from "./guard.js"
import type { GuardRequest } from "./GuardRequest.js"
import { refused } from "./rejection.js"
import type { TargetState } from "./target.js"
import { attemptLimit } from "./timeouts.js"

/** Stated waits that one attempt sits out, when each is followed by another. A patient call is bound by time instead. */
const maxCooldowns = 4
const maxCooldownMillis = 10 * 60_000

export type Verdict = { readonly _tag: "Admitted" } | { readonly _tag: "FindPartition" } | Rejected | Wait

const admitted: Verdict = { _tag: "Admitted" }

export class Admission<A, E, R> {
  readonly request: GuardRequest
  readonly target: TargetState<A, E, R>
  guards: ReadonlyArray<Guard>
  /** The permit of each guard that was asked so far. */
  private readonly permits: Array<Permit | undefined> = []
  private hasPartition: boolean
  private waitingSince: number | undefined
  private cooldowns = 0
  private cooldownEndsAt: number | undefined
  private lookup: Rejected | undefined

  constructor(target: TargetState<A, E, R>, request: GuardRequest) {
    this.target = target
    this.request = request
    this.guards = target.guards
    this.hasPartition = target.target.findPartition === undefined
  }

  /** Asks the guards again. A rejection leaves it holding nothing. */
  poll(now: number): Verdict {
    const { deadline, notBefore, settings } = this.target
    const late = now >= deadline.at ? refused(() => timedOut(settings, "deadline", deadline.millis)) : undefined
    // A guard that has kept the request waiting says better than the deadline why it was not sent.
    if (late !== undefined && this.waitingSince === undefined) return late
    if (this.lookup !== undefined) return this.lookup
    if (now < notBefore) {
      return this.request.unavailability(now) ?? { _tag: "Wait", until: notBefore, expectedAt: notBefore }
    }
    if (!this.hasPartition) return { _tag: "FindPartition" }
    const asked = this.ask(now)
    const verdict = asked?._tag === "Rejected" ? asked : late ?? asked
    if (verdict === undefined) return admitted
    if (verdict._tag === "Rejected") this.release({ _tag: "Unsent", abandoned: late !== undefined }, now)
    else this.waitingSince ??= now
    return verdict
  }

  /** Reads the key, under the limits that the attempt itself would have. */
  findPartition(): Effect.Effect<void, never, R> {
    const { target } = this
    const { attemptsMade, call: { timers }, deadline, settings } = target
    const millis = Math.min(settings.timeouts.firstByte, attemptLimit(settings.timeouts, attemptsMade + 1))
    const found = runUntil(target.target.findPartition!, timers, Math.min(deadline.at, timers.now() + millis))
    return Effect.map(found, (partition) => {
      this.hasPartition = true
      if (Option.isNone(partition)) this.lookup = refused(() => keyTimedOut(settings))
      else target.partition = partition.value
      this.guards = target.guards
    })
  }

  /** Hands the permits over to the request that is being sent. */
  takePermits(): Array<Permit> {
    return this.permits.splice(0).filter((permit) => permit !== undefined)
  }

  /** Gives back the permits of the guards from position `from` on. */
  release(outcome: Outcome, now: number, from: number = 0): void {
    while (this.permits.length > from) this.permits.pop()?.release(outcome, now)
  }

  private ask(now: number): Rejected | Wait | undefined {
    const { guards, permits, request } = this
    const checked = request.check(guards, now)
    if (checked !== undefined) return checked._tag === "Rejected" ? checked : this.awaitCooldown(checked, 0, now)
    for (let index = 0; index < guards.length; index++) {
      if (index === permits.length) permits.push(guards[index]!.acquire?.(request, now))
      const verdict = permits[index]?.poll?.(now)
      if (verdict?._tag === "Cooldown") return this.awaitCooldown(verdict, index + 1, now)
      if (verdict !== undefined) return verdict
    }
    return undefined
  }

  private awaitCooldown(cooldown: Cooldown, keep: number, now: number): Rejected | Wait {
    this.release({ _tag: "Unsent", abandoned: false }, now, keep)
    if (cooldown.expectedAt !== this.cooldownEndsAt) {
      this.cooldownEndsAt = cooldown.expectedAt
      const hasWaitedEnough = this.request.isPatient
        ? now - (this.waitingSince ?? now) > maxCooldownMillis
        : ++this.cooldowns > maxCooldowns
      if (hasWaitedEnough) return { _tag: "Rejected", kind: "Unavailable", failure: cooldown.failure }
    }
    return { _tag: "Wait", until: cooldown.until, why: cooldown.why, expectedAt: cooldown.expectedAt }
  }
}
