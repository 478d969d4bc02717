/** The metrics that events feed. Effect keeps each series for good, so their number is bounded. */
import * as Duration from "effect/Duration"
import type { RunningFiber } from "../../runtime/fiber.js"
import { counter, histogram, secondsBuckets, type Series } from "../../runtime/metrics.js"
import type { Event } from "./types.js"

const events = counter("resilience.events", "Events of the guards")
const durations = histogram("resilience.attempt.duration", "Seconds per attempt", secondsBuckets)

/** Lets the first `most` values of a label through, and turns the rest into "other". */
const bounded = (most: number): (value: string) => string => {
  const seen = new Set<string>()
  return (value) => seen.has(value) || (seen.size < most && seen.add(value)) ? value : "other"
}

/** Providers' names can come from URLs. */
const providerLabel = bounded(1000)
const tenantLabel = bounded(100)

const tenantEvents = counter("resilience.tenant.events", "Events of the guards, by tenant")

interface Meters {
  readonly events: Series
  readonly duration: Series
  readonly byTenant: Map<string, Series>
}

const meters = new Map<string, Map<string, Meters>>()

const metersOf = (provider: string, event: string, detail: string): Meters => {
  let own = meters.get(provider)
  if (own === undefined) meters.set(provider, own = new Map())
  const key = event === "Attempted" ? detail : `${event} ${detail}`
  let found = own.get(key)
  if (found === undefined) {
    const labels = { provider, detail }
    own.set(key, found = { events: events({ ...labels, event }), duration: durations(labels), byTenant: new Map() })
  }
  return found
}

/** The one word that tells events of a kind apart. */
export const detailOf = (event: Event): string => {
  switch (event._tag) {
    case "Attempted":
      return event.reason ?? event.outcome
    case "Waiting":
    case "Queued":
      return event.why
    case "TimedOut":
      return event.phase
    case "BreakerChanged":
      return event.state
    case "Corrected":
      return "request"
    case "Hedged":
      return event.to === event.provider ? "same" : "next"
    default:
      return event.failure.reason
  }
}

export const measure = (fiber: RunningFiber, event: Event): void => {
  const [provider, detail] = [providerLabel(event.provider), detailOf(event)]
  const { byTenant, duration, events } = metersOf(provider, event._tag, detail)
  events(1, fiber)
  if (event._tag === "Attempted") duration(Duration.toMillis(event.duration) / 1000, fiber)
  if (event.tenant === undefined) return
  const tenant = tenantLabel(event.tenant)
  let series = byTenant.get(tenant)
  if (series === undefined) byTenant.set(tenant, series = tenantEvents({ provider, detail, event: event._tag, tenant }))
  series(1, fiber)
}
