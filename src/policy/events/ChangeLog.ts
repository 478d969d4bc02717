import { count } from "../../util/words.js"
import { summary } from "./summary.js"
import type { Event } from "./types.js"

/** A line that a person should see. */
export interface News {
  readonly level: "Info" | "Warning"
  readonly message: string
}

interface Topic {
  quietUntil: number
  quietMillis: number
  unreported: number
  /** The answers that the dependency had given by its last line. */
  readonly answers: number
}

/** After a line, others like it are only counted for this long. It grows fourfold while they keep coming. */
const firstQuietMillis = 60_000
const maxQuietMillis = 6 * 3_600_000

/** Picks, from the events of one dependency, those that tell of a change. The rest are logged at the Debug level. */
export class ChangeLog {
  private readonly topics = new Map<string, Topic>()
  private hasWarned = false
  private answers = 0
  private readonly reportsFailures: boolean

  /** A chain reports the calls that fail. A plain policy leaves that to its caller, who gets the error. */
  constructor({ reportsFailures }: { readonly reportsFailures: boolean } = { reportsFailures: false }) {
    this.reportsFailures = reportsFailures
  }

  newsOf(event: Event, now: () => number): News | undefined {
    if (event._tag === "Attempted" && event.outcome === "Success") {
      this.answers++
      if (!this.hasWarned) return undefined
      this.hasWarned = false
      return { level: "Info", message: "answering again" }
    }
    const topic = this.topicOf(event)
    const unreported = topic === undefined ? undefined : this.admit(topic, now())
    if (unreported === undefined) return undefined
    this.hasWarned = this.reportsFailures
    const more = unreported === 0 ? "" : ` (and ${count(unreported, "time")} since this was last logged)`
    return { level: "Warning", message: summary(event) + more }
  }

  private topicOf(event: Event): string | undefined {
    switch (event._tag) {
      case "FellBack":
      case "ServedStale":
        return `${event._tag} ${event.failure.reason}`
      case "BreakerChanged":
        return event.state === "Open" ? event._tag : undefined
      case "Attempted":
        return this.reportsFailures && event.next === "GiveUp" ? `${event._tag} ${event.reason}` : undefined
      case "Refused":
        return this.reportsFailures && event.failure.reason !== "CircuitOpen" ? event._tag : undefined
      default:
        return undefined
    }
  }

  /** How many lines on this topic were held back, or undefined if this one is too. */
  private admit(name: string, now: number): number | undefined {
    const topic = this.topics.get(name)
    if (topic !== undefined && now < topic.quietUntil) return (topic.unreported++, undefined)
    const isOngoing = topic !== undefined &&
      (topic.answers === this.answers || now < topic.quietUntil + topic.quietMillis)
    const quietMillis = isOngoing ? Math.min(maxQuietMillis, 4 * topic.quietMillis) : firstQuietMillis
    this.topics.set(name, { quietUntil: now + quietMillis, quietMillis, unreported: 0, answers: this.answers })
    return topic?.unreported ?? 0
  }
}
