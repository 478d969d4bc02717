/** A circuit with its requests in flight and its watchers. */
import * as Duration from "effect/Duration"
import type { Failure } from "../../../failure/Failure.js"
import type { Cancel } from "../../../runtime/Timers.js"
import * as check from "../../../util/check.js"
import type * as Breaker from "../../Breaker.js"
import { statedMillis } from "../../engine/backoff.js"
import type { BreakerChanged } from "../../Events.js"
import * as Circuit from "./circuit.js"

/** Leave to send one request. It is void once the state changes, since an LLM call can outlast a break. */
export interface Ticket {
  readonly generation: number
  readonly place: number
}

/** Whether a failure says that the provider is unwell. A throttle with a stated wait is handled by that wait. */
export const isOutage = (failure: Failure): boolean =>
  failure._tag === "Transient" && failure.reason !== "Shed" && failure.reason !== "CircuitOpen" &&
  !(failure.reason === "RateLimited" && statedMillis(failure) !== undefined)

export const makeSettings = (options: Breaker.Options): Circuit.Settings => {
  check.known("breaker", options, [
    "name",
    "consecutiveFailures",
    "failureRate",
    "minimumRequests",
    "breakFor",
    "maxBreak",
    "probes",
    "successThreshold"
  ])
  const { consecutiveFailures: streak } = options
  const breakMillis = check.limit("breaker.breakFor", check.delay("breaker.breakFor", options.breakFor ?? "1 second"))
  return {
    streak: streak === undefined ? undefined : check.integer("breaker.consecutiveFailures", streak),
    failureRate: check.between("breaker.failureRate", options.failureRate ?? 0.6, 0.01, 1),
    minimumRequests: check.between("breaker.minimumRequests", options.minimumRequests ?? 20, 2, 50),
    breakMillis,
    maxBreakMillis: check.limit("breaker.maxBreak", options.maxBreak ?? Math.max(60_000, breakMillis)),
    probes: check.integer("breaker.probes", options.probes ?? 1),
    successes: check.integer("breaker.successThreshold", options.successThreshold ?? 1)
  }
}

export class BreakerCore {
  circuit: Circuit.Circuit = Circuit.closed
  /** The failure that opened it. */
  cause: Failure | undefined
  readonly name: string
  private readonly settings: Circuit.Settings
  private readonly watchers = new Set<(circuit: Circuit.Circuit) => void>()
  private generation = 0
  private sent = 0
  private inFlight = 0

  constructor(options: Breaker.Options, name: string) {
    this.settings = makeSettings(options)
    this.name = check.text("breaker.name", options.name ?? name)
  }

  /** How long a request would be refused for: 0 while probes are out, and undefined if it would be admitted. */
  refusesFor(now: number): number | undefined {
    const { circuit } = this
    if (circuit._tag === "Open") return circuit.until > now ? circuit.until - now : undefined
    return circuit._tag === "HalfOpen" && this.inFlight >= this.settings.probes ? 0 : undefined
  }

  /** Ends a break that is over. Call it only when `refusesFor` is undefined, and `admit` straight after. */
  awake(): BreakerChanged | undefined {
    const { circuit } = this
    return circuit._tag === "Open"
      ? this.move({ _tag: "HalfOpen", successes: 0, breaks: circuit.breaks }, 0)
      : undefined
  }

  admit(): Ticket {
    this.inFlight++
    return { generation: this.generation, place: this.sent++ }
  }

  record(ticket: Ticket, result: Circuit.Result, now: number, failure?: Failure): BreakerChanged | undefined {
    if (ticket.generation !== this.generation) return undefined
    const inFlight = --this.inFlight
    if (result === "Failure" || result === "Repeat") this.cause = failure
    return this.move(Circuit.record(this.settings, this.circuit, { result, place: ticket.place, inFlight, now }), now)
  }

  conclude(now: number): BreakerChanged | undefined {
    return this.move(Circuit.conclude(this.settings, this.circuit, now), now)
  }

  /** Sets the state by hand, which voids every ticket. */
  force(circuit: Circuit.Circuit, now: number): BreakerChanged {
    this.cause = undefined
    return this.enter(circuit, now)
  }

  watch(watcher: (circuit: Circuit.Circuit) => void): Cancel {
    this.watchers.add(watcher)
    return () => this.watchers.delete(watcher)
  }

  private move(next: Circuit.Circuit, now: number): BreakerChanged | undefined {
    if (next._tag !== this.circuit._tag) return this.enter(next, now)
    this.circuit = next
    return undefined
  }

  private enter(circuit: Circuit.Circuit, now: number): BreakerChanged {
    this.circuit = circuit
    this.generation++
    this.inFlight = 0
    for (const watcher of this.watchers) watcher(circuit)
    const delay = circuit._tag === "Open" ? Duration.millis(circuit.until - now) : undefined
    return { _tag: "BreakerChanged", provider: this.name, state: circuit._tag, delay }
  }
}
