/** Counts what a search has reached, since a clean search proves nothing about what it never touched. */
import type { Event } from "../../policy/Events.js"
import * as Fault from "../Fault.js"
import type { Planned } from "../plan.js"
import type { World } from "./World.js"

const faultName = (planned: Planned): string => {
  if (planned._tag === "Order") return "order"
  if (planned._tag === "Store") return planned.forMillis === undefined ? `store: ${planned.how}` : "store: outage"
  if (planned._tag === "Crash") return planned.how === "machine" ? "crash: machine" : planned.how ?? "crash"
  if (planned.slots !== undefined) return "overload"
  if (planned.quota !== undefined) return "quota"
  if (planned.tenant !== undefined) return "tenant"
  if (planned.forMillis !== undefined) return "outage"
  const { delayMillis: _, ...fault } = planned.fault
  return fault._tag === "Reply" ? "latency" : "retryAfterMillis" in fault ? "Retry-After" : Fault.describe(fault)
}

const pathName = (event: Event): string | undefined => {
  switch (event._tag) {
    case "Attempted":
      return event.next === "Nothing" || event.next === "FallBack" ? undefined : event.next
    case "Waiting":
    case "Queued":
      return `${event._tag}: ${event.why}`
    case "TimedOut":
      return `TimedOut: ${event.phase}`
    case "Refused":
      return `Refused: ${event.failure.reason}`
    case "BreakerChanged":
      return `Breaker: ${event.state}`
    default:
      return event._tag
  }
}

const sorted = (counts: ReadonlyMap<string, number>): Record<string, number> =>
  Object.fromEntries([...counts].toSorted(([a], [b]) => a < b ? -1 : 1))

export class Coverage {
  private readonly faults = new Map<string, number>()
  private readonly recoveries = new Map<string, number>()

  add({ events, faults, restarts }: World): void {
    const count = (counts: Map<string, number>, names: ReadonlyArray<string | undefined>): void => {
      for (const name of new Set(names)) if (name !== undefined) counts.set(name, (counts.get(name) ?? 0) + 1)
    }
    count(this.faults, faults.map(faultName))
    count(this.recoveries, [...events.map(pathName), restarts > 0 ? "Restart" : undefined])
  }

  read(): { readonly faults: Record<string, number>; readonly recoveries: Record<string, number> } {
    return { faults: sorted(this.faults), recoveries: sorted(this.recoveries) }
  }
}
