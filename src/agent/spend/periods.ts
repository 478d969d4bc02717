/** The periods that an allowance is counted over. They are the same in every process, whatever its time zone. */
import type * as Duration from "effect/Duration"
import * as check from "../../util/check.js"

/**
 * A period of the calendar in UTC, where a week starts on Monday, or any length of time, counted from the epoch.
 *
 * @since 0.2.0
 * @category models
 */
export type Per = "hour" | "day" | "week" | "month" | Duration.DurationInput

export interface Period {
  /** Equal periods have the same one. */
  readonly id: string
  readonly startOf: (now: number) => number
  readonly endOf: (now: number) => number
}

const dayMillis = 86_400_000

const every = (millis: number, offset: number = 0): Period => {
  const startOf = (now: number): number => Math.floor((now - offset) / millis) * millis + offset
  return { id: `${millis}+${offset}`, startOf, endOf: (now) => startOf(now) + millis }
}

const monthAfter = (months: number) => (now: number): number =>
  Date.UTC(new Date(now).getUTCFullYear(), new Date(now).getUTCMonth() + months)

export const periodOf = (per: Per): Period => {
  switch (per) {
    case "hour":
      return every(dayMillis / 24)
    case "day":
      return every(dayMillis)
    case "week":
      // The epoch was a Thursday.
      return every(7 * dayMillis, 4 * dayMillis)
    case "month":
      return { id: "month", startOf: monthAfter(0), endOf: monthAfter(1) }
    default:
      return every(check.limit("per", check.delay("per", per)))
  }
}
