/** The breaker as a guard: a circuit, its requests in flight, and the calls that wait for it to close. */
import * as Duration from "effect/Duration"
import type { Failure } from "../../../failure/Failure.js"
import type { Cancel } from "../../../runtime/Timers.js"
import * as check from "../../../util/check.js"
import { roughly } from "../../../util/words.js"
import { isOutage } from "../../engine/blame.js"
import type { Condition, Cooldown, Guard, Outcome, Permit, Rejected, Request } from "../../engine/guard.js"
import { notSent, unavailable } from "../../engine/rejection.js"
import type { BreakerChanged } from "../../events/types.js"
import * as Circuit from "./circuit.js"
import { makeSettings, type Options, type Profile, type Settings } from "./options.js"
import { callerOf, type FailedRequest, Outage } from "./Outage.js"

/** A request that was sent. Its result is void once the state has changed, since a model call can outlast a break. */
interface Ticket {
  readonly generation: number
  readonly place: number
  /** The outage that it probes. */
  readonly outage: Outage | undefined
}

/** How often a waiting call looks again while another is about to probe. */
const carrierPollMillis = 1000

export interface Placement {
  /** The name to use if the options give none. */
  readonly name: string
  readonly profile: Profile
  /** Set for a breaker that guards one key and model. */
  readonly partition?: string | undefined
}

export class CircuitBreaker implements Guard {
  circuit: Circuit.Circuit = Circuit.closed
  readonly name: string
  readonly patienceMillis: number | undefined
  readonly classify: Options["classify"]
  private readonly settings: Settings
  private readonly partition: string | undefined
  private readonly watchers = new Set<() => void>()
  private outage: Outage | undefined
  private lastFailure: FailedRequest | undefined
  private generation = 0
  private sent = 0
  private inFlight = 0
  /** The places of the requests in flight that have shown no content, the oldest first. */
  private readonly unanswered = new Set<number>()
  private firstProbeAt = 0
  private lastProbeAt = 0

  constructor(options: Options, { name, partition, profile }: Placement) {
    this.settings = makeSettings(options, profile)
    this.name = check.text("breaker.name", options.name ?? name)
    this.patienceMillis = options.patience === undefined ? undefined : check.delay("breaker.patience", options.patience)
    this.classify = check.optionalFunction("breaker.classify", options.classify)
    this.partition = partition
  }

  /** The failure that opened it. */
  get cause(): Failure | undefined {
    return this.outage?.cause
  }

  /** A patient call is left to its permit, which waits. */
  check(request: Request, now: number): Rejected | undefined {
    return this.circuit._tag === "Closed" || request.awaitsRecovery || this.nextProbeAt() <= now
      ? undefined
      : unavailable(this.refusal(request, now))
  }

  acquire(request: Request): Permit {
    let ticket: Ticket | undefined
    let waitsIn: Outage | undefined
    let halfwayAt: number | undefined
    const stopWaiting = (): void => {
      waitsIn?.leave(request)
      waitsIn = undefined
    }
    return {
      poll: (now) => {
        if (waitsIn !== this.outage) stopWaiting()
        if (this.outage === undefined || !request.awaitsRecovery) return undefined
        waitsIn = this.outage
        waitsIn.join(request)
        return this.awaitProbe(waitsIn, request, halfwayAt ??= (now + request.deadlineAt) / 2, now)
      },
      onSend: (now) => {
        stopWaiting()
        this.outage?.onProbe(callerOf(request))
        const change = this.beginProbing(now)
        ticket = this.admit(now)
        return change
      },
      onContent: (now) => {
        if (ticket?.outage === undefined) return void this.unanswered.delete(ticket!.place)
        const probe = ticket
        ticket = undefined
        return this.record(probe, "Success", now)
      },
      release: (outcome, now) => {
        stopWaiting()
        return ticket && this.settle(ticket, request, outcome, now)
      }
    }
  }

  onGiveUp(now: number): BreakerChanged | undefined {
    return this.move(Circuit.conclude(this.settings, this.circuit, this.oldestPlace(), now), now)
  }

  watch(watcher: () => void): Cancel {
    // One function may watch twice, for two targets that share this breaker.
    const own = (): void => watcher()
    this.watchers.add(own)
    return () => this.watchers.delete(own)
  }

  condition(): Condition | undefined {
    if (this.circuit._tag === "Closed") return undefined
    const reason = this.cause?.reason
    return { state: reason === "RateLimited" ? "Throttled" : "Down", reason, until: this.circuit.until }
  }

  /** The next request is a probe. A breaker that was tripped by hand stays open until it is reset. */
  lift(what: "Break" | "Cooldown", now: number): void {
    if (what !== "Break" || this.circuit._tag === "Closed" || this.cause === undefined) return
    this.circuit = { ...this.circuit, until: Math.min(this.circuit.until, now) }
    this.notify()
  }

  /** Sets the state by hand, which voids every ticket. */
  force(circuit: Circuit.Circuit, now: number): BreakerChanged {
    this.outage = this.lastFailure = undefined
    return this.enter(circuit, now)
  }

  /** When a call that is not patient may next be sent as a probe. */
  private nextProbeAt(): number {
    const { circuit, inFlight, settings } = this
    if (circuit._tag === "Closed") return -Infinity
    if (circuit._tag === "Open") return circuit.until
    if (inFlight < settings.probes) return -Infinity
    return settings.joinsProbes
      ? Math.max(circuit.until, this.lastProbeAt + Circuit.breakMillis(settings, circuit.breaks + inFlight - 1))
      : Infinity
  }

  /** Holds a patient call until the breaker closes, the call is to probe, or its patience ends. */
  private awaitProbe(
    outage: Outage,
    request: Request,
    halfwayAt: number,
    now: number
  ): Rejected | Cooldown | undefined {
    const { circuit, inFlight, settings } = this
    if (settings.probesEarly && settings.joinsProbes && outage.spares(request)) return undefined
    const endsAt = request.patienceEndsAt(outage.startedAt)
    const isEarly = settings.probesEarly && outage.cause !== undefined
    const dueAt = circuit._tag === "Open"
      ? isEarly ? outage.earlyProbeAt(request, Math.min(endsAt, halfwayAt)) : circuit.until
      : inFlight >= settings.probes && settings.joinsProbes
      ? this.firstProbeAt + outage.joinAfterMillis(inFlight)
      : this.nextProbeAt()
    if (dueAt <= now && outage.carrier === undefined) outage.chooseCarrier()?.wake()
    if (outage.carrier === request) return undefined
    const failure = this.refusal(request, now)
    if (now >= endsAt || (circuit._tag === "Open" && !isEarly && dueAt > endsAt)) return unavailable(failure)
    const until = Math.min(endsAt, dueAt > now ? dueAt : now + carrierPollMillis)
    return { _tag: "Cooldown", until, why: "Outage", failure }
  }

  private refusal(request: Request, now: number): () => Failure {
    const { cause, circuit } = this
    return () => {
      const millis = circuit._tag === "Open" ? Math.max(1, circuit.until - now) : 0
      const why = cause === undefined ? "" : ` after ${cause.reason}${cause.status ? ` (${cause.status})` : ""}`
      const next = millis === 0
        ? "A probe is testing it"
        : millis === Infinity
        ? "Reset it"
        : `Try again in ${roughly(millis)}`
      return notSent(request, "CircuitOpen", `its breaker is open${why}. ${next}.`, millis)
    }
  }

  private beginProbing(now: number): BreakerChanged | undefined {
    const { circuit } = this
    if (circuit._tag !== "Open") return undefined
    return this.enter({ _tag: "HalfOpen", successes: 0, breaks: circuit.breaks, until: circuit.until }, now)
  }

  private admit(now: number): Ticket {
    const { outage } = this
    if (outage !== undefined) {
      if (this.inFlight === 0) this.firstProbeAt = now
      this.lastProbeAt = now
      this.notify()
    }
    this.inFlight++
    if (this.settings.awaitsOlder) this.unanswered.add(this.sent)
    return { generation: this.generation, place: this.sent++, outage }
  }

  private settle(ticket: Ticket, request: Request, outcome: Outcome, now: number): BreakerChanged | undefined {
    if (outcome._tag === "Succeeded") return this.record(ticket, "Success", now)
    if (outcome._tag !== "Failed" || outcome.excused || !isOutage(outcome.failure)) {
      return this.record(ticket, "Ignored", now)
    }
    if (ticket.generation === this.generation) {
      this.lastFailure = { caller: callerOf(request), failure: outcome.failure, tookMillis: outcome.latencyMillis }
    }
    return this.record(ticket, outcome.repeated ? "Repeat" : "Failure", now)
  }

  private record(ticket: Ticket, result: Circuit.Result, now: number): BreakerChanged | undefined {
    const { circuit, settings } = this
    if (ticket.generation !== this.generation) {
      // Answers take longer than errors, so a probe's answer counts even after one that joined it has failed.
      const proves = result === "Success" && ticket.outage !== undefined && ticket.outage === this.outage
      return proves && settings.joinsProbes && settings.successes === 1 ? this.enter(Circuit.closed, now) : undefined
    }
    this.unanswered.delete(ticket.place)
    const ended = { result, place: ticket.place, inFlight: --this.inFlight, oldestPlace: this.oldestPlace(), now }
    const change = this.move(Circuit.record(settings, circuit, ended), now)
    if (change === undefined && ticket.outage !== undefined) this.notify()
    return change
  }

  private oldestPlace(): number {
    return this.unanswered.size === 0 ? Infinity : this.unanswered.values().next().value!
  }

  private move(next: Circuit.Circuit, now: number): BreakerChanged | undefined {
    if (next._tag !== this.circuit._tag) return this.enter(next, now)
    this.circuit = next
    return undefined
  }

  private enter(circuit: Circuit.Circuit, now: number): BreakerChanged {
    const { name: provider, partition } = this
    this.circuit = circuit
    this.generation++
    this.inFlight = 0
    this.unanswered.clear()
    this.outage = circuit._tag === "Closed" ? undefined : this.outage ?? new Outage(now)
    if (circuit._tag === "Open" && this.lastFailure !== undefined) this.outage?.onFailure(this.lastFailure, now)
    this.lastFailure = undefined
    this.notify()
    const isOpen = circuit._tag === "Open"
    return {
      _tag: "BreakerChanged",
      provider,
      state: circuit._tag,
      delay: isOpen ? Duration.millis(circuit.until - now) : undefined,
      ...isOpen && this.cause && { reason: this.cause.reason },
      ...partition !== undefined && { partition }
    }
  }

  private notify(): void {
    for (const watcher of this.watchers) watcher()
  }
}

/** The breaker as a guard against some failures only. It neither counts the others nor holds calls back for them. */
export const breakerFor = (breaker: CircuitBreaker, counts: (failure: Failure) => boolean): Guard => {
  const applies = (): boolean => breaker.cause === undefined || counts(breaker.cause)
  return {
    check: (request, now) => applies() ? breaker.check(request, now) : undefined,
    acquire: (request) => {
      if (!applies()) return undefined
      const permit = breaker.acquire(request)
      return {
        ...permit,
        release: (outcome, now) =>
          permit.release(
            outcome._tag === "Failed" && !counts(outcome.failure) ? { ...outcome, excused: true } : outcome,
            now
          )
      }
    },
    onGiveUp: (now) => breaker.onGiveUp(now),
    watch: (wake) => breaker.watch(wake),
    condition: () => applies() ? breaker.condition() : undefined,
    lift: (what, now) => breaker.lift(what, now)
  }
}
