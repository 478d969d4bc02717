/** What a request waits for, or is refused by, before it is sent: holds, the breaker, the rate limit, the bulkhead. */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Failure from "../../failure/Failure.js"
import { count, roughly } from "../../util/words.js"
import { emit } from "../events/telemetry.js"
import type { BulkheadCore, Seat } from "../guards/bulkhead.js"
import { later, type Notice } from "../guards/cooldown.js"
import type { RateLimitCore } from "../guards/rateLimit.js"
import type { Guards } from "../settings.js"
import type { Gate } from "./ambient.js"
import type { Turn } from "./call.js"

/** Stated waits that one attempt sits out, when each is followed by another. */
const maxHolds = 4

const refuse = (guards: Guards<never>, reason: Failure.Reason, message: string, millis: number = 0): Failure.Failure =>
  Failure.make(reason, {
    provider: guards.name,
    message: `No request sent to ${guards.name}: ${message}`,
    retryAfter: millis > 0 ? Duration.millis(millis) : undefined
  })

export const circuitOpen = (guards: Guards<never>, millis: number): Failure.Failure => {
  const cause = guards.breaker?.cause
  const why = cause === undefined ? "" : ` after ${cause.reason}${cause.status ? ` (${cause.status})` : ""}`
  const next = millis === 0
    ? "A probe is testing it"
    : millis === Infinity
    ? "Reset it"
    : `Try again in ${roughly(millis)}`
  return refuse(guards, "CircuitOpen", `its breaker is open${why}. ${next}.`, millis === Infinity ? 0 : millis)
}

const held = (guards: Guards<never>, { reason }: Notice, millis: number): Failure.Failure => {
  const why = reason === "QuotaExhausted"
    ? "its quota is exhausted"
    : reason === "CircuitOpen"
    ? "its breaker was opened elsewhere"
    : "it asked callers to wait"
  return refuse(guards, reason, `${why}. Try again in ${roughly(millis)}.`, millis)
}

/** What one attempt holds. `release` gives it back, whatever the attempt's end. */
export class Admission {
  private readonly turn: Turn<unknown, any, unknown>
  private readonly gates: ReadonlyArray<Gate>
  private seat: Seat | undefined
  private booked = false
  private holds = 0

  constructor(turn: Turn<unknown, any, unknown>, gates: ReadonlyArray<Gate>) {
    this.turn = turn
    this.gates = gates
  }

  /**
   * Undefined if the request may be sent this instant, a failure if it may not be sent, or else a wait. Ask again after
   * the wait, since anything may have changed during it.
   */
  check(now: number): Failure.Failure | Effect.Effect<Failure.Failure | void> | undefined {
    const { guards } = this.turn.leg
    const open = guards.breaker?.refusesFor(now)
    if (open !== undefined) return circuitOpen(guards, open)
    let notice = guards.hold?.notice
    for (const gate of this.gates) notice = later(notice, gate(guards.name, now))
    if (notice !== undefined && notice.until > now) return this.sitOut(notice, now)
    if (guards.rateLimit !== undefined && !this.booked) return this.book(guards.rateLimit, now)
    if (guards.bulkhead !== undefined && !this.seat?.granted) return this.queue(guards.bulkhead, now)
    return undefined
  }

  /** Makes the booking final. */
  send(): void {
    this.booked = false
  }

  release(): void {
    const { guards, tokens = 0 } = this.turn.leg
    if (this.seat !== undefined) guards.bulkhead?.leave(this.seat)
    if (this.booked) guards.rateLimit?.take(-1, -tokens, this.turn.call.timers.now())
    this.seat = undefined
    this.booked = false
  }

  private pause(why: "Held" | "RateLimit", millis: number): Effect.Effect<void> {
    const { call: { timers }, leg: { guards } } = this.turn
    const until = timers.now() + millis
    return emit({ _tag: "Waiting", provider: guards.name, why, delay: Duration.millis(millis) }).pipe(
      Effect.flatMap(() => timers.sleep(until - timers.now())),
      Effect.asVoid
    )
  }

  private sitOut(notice: Notice, now: number): Failure.Failure | Effect.Effect<void> {
    const { guards } = this.turn.leg
    const millis = notice.until - now
    const waitable = notice.reason !== "QuotaExhausted" && notice.reason !== "CircuitOpen" &&
      millis <= guards.plan.maxRetryAfterMillis && notice.until < this.turn.deadline.at && this.holds++ < maxHolds
    this.release()
    return waitable ? this.pause("Held", millis) : held(guards, notice, millis)
  }

  private book(limit: RateLimitCore, now: number): ReturnType<Admission["check"]> {
    const { guards, tokens = 0 } = this.turn.leg
    const millis = limit.waitMillis(tokens, now)
    if (millis > limit.maxWaitMillis || now + millis >= this.turn.deadline.at) {
      const message = `the rate limit has no room for ${roughly(millis)}. Send less, or raise \`rateLimit.maxWait\`.`
      return refuse(guards, "Shed", message, millis)
    }
    limit.take(1, tokens, now)
    this.booked = true
    return millis === 0 ? this.check(now) : this.pause("RateLimit", millis)
  }

  private queue(bulkhead: BulkheadCore, now: number): ReturnType<Admission["check"]> {
    const shed = (why: string): Failure.Failure =>
      refuse(
        this.turn.leg.guards,
        "Shed",
        `the bulkhead has ${
          count(bulkhead.maxConcurrent, "call")
        } in flight, and ${why}. Send less, or raise its limits.`
      )
    const seat = this.seat = bulkhead.enter()
    if (seat === undefined) return shed(`its queue of ${bulkhead.maxQueue} is full`)
    if (seat.granted) return undefined
    const millis = Math.min(bulkhead.maxWaitMillis, this.turn.deadline.at - now)
    return Effect.suspend(() =>
      seat.granted ? Effect.void : Effect.map(
        this.turn.call.timers.sleep(millis, (wake) => {
          seat.onGrant = wake
          return () => seat.onGrant = undefined
        }),
        () => seat.granted ? undefined : shed(`none ended within ${roughly(millis)}`)
      )
    )
  }
}
