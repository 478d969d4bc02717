/** Events in words. */
import * as Duration from "effect/Duration"
import { roughly, seconds } from "../../util/words.js"
import type { Event, Queued, Waiting } from "./types.js"

const waits: Record<(Waiting | Queued)["why"], string> = {
  Backoff: "to back off",
  RetryAfter: "as it asked",
  Held: "as it asked another call",
  RateLimit: "for the rate limit",
  Outage: "for it to come back",
  Capacity: "for a free slot",
  Quota: "for room in its quota"
}

export const summary = (event: Event): string => {
  switch (event._tag) {
    case "Attempted": {
      const of = event.maxAttempts === Infinity ? "" : ` of ${event.maxAttempts}`
      const status = event.status === undefined ? "" : ` (${event.status})`
      const ending = event.failure === undefined
        ? event.outcome === "Success" ? "succeeded" : "was cancelled"
        : `failed with ${event.outcome}/${event.failure.reason}${status}`
      return `attempt ${event.number}${of} ${ending} after ${roughly(Duration.toMillis(event.duration))}`
    }
    case "Waiting":
      return `waiting ${seconds(Duration.toMillis(event.delay))} ${waits[event.why]}`
    case "Queued":
      return `waiting ${waits[event.why]}`
    case "TimedOut":
      return `the ${event.phase} limit of ${seconds(Duration.toMillis(event.limit))} ran out`
    case "Refused":
      return `no request sent (${event.failure.reason})`
    case "FellBack":
      return `falling back to ${event.to} after ${event.failure.reason}`
    case "Hedged":
      return `no answer after ${seconds(Duration.toMillis(event.after))}, also asking ${event.to}`
    case "BreakerChanged":
      return `the breaker is ${event.state}${event.delay ? ` for ${roughly(Duration.toMillis(event.delay))}` : ""}`
    case "Corrected":
      return `changing the request: ${event.changes.join("; ")}`
    case "ServedStale":
      return `serving a value ${roughly(Duration.toMillis(event.age))} old after ${event.failure.reason}`
  }
}
