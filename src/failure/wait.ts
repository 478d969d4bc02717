/** Finds the wait that a server states, in milliseconds. */
import { header } from "../util/read.js"
import type { Report } from "./internal/report.js"

const day = 86_400_000

/** Longer waits are cut to this, so that every wait is a finite Duration that can be stored. */
const maxWait = 366 * day

const unitMillis = (unit: string): number =>
  unit === "ms" || unit.startsWith("milli")
    ? 1
    : ({ s: 1000, m: 60_000, h: 3_600_000, d: day } as Record<string, number>)[unit.charAt(0)] ?? 0

/** Reads the duration that a text starts with: `20s`, `9m38.016s`, `1 hour and 5 minutes`, `a minute`. */
const duration = (value: string): number | undefined => {
  const part =
    /(?:, | and | )?(?:(\d{1,12}(?:\.\d{1,12})?) ?|(?:an?|one) )(milliseconds?|ms|seconds?|secs?|s|minutes?|mins?|m|hours?|hrs?|h|days?|d)(?![a-z])/gy
  const parts = [...value.slice(0, 80).toLowerCase().matchAll(part)]
  return parts.length === 0
    ? undefined
    : parts.reduce((sum, [, count = "1", unit = ""]) => sum + Number(count) * unitMillis(unit), 0)
}

const scaled = (value: string | undefined, unit: number): number | undefined =>
  value !== undefined && /^\d{1,32}(?:\.\d{1,32})?$/.test(value) ? Number(value) * unit : undefined

/** `Date.parse` takes almost anything, such as `-1`, and reads a date without a zone as local time. */
const instant = (value: string | undefined): number | undefined => {
  if (value === undefined || value.length > 64 || !/\d\d:\d\d:\d\d/.test(value)) return undefined
  const time = Date.parse(
    /(?:GMT|UTC|Z|[+-]\d\d:?\d\d)$/.test(value) ? value : `${value}${/\dT\d/.test(value) ? "Z" : " GMT"}`
  )
  return Number.isNaN(time) ? undefined : time
}

/** Two statements of one wait differ by rounding. Further apart than that, only the longer satisfies both. */
const reconcile = (exact: number | undefined, rounded: number | undefined): number | undefined =>
  exact === undefined || rounded === undefined
    ? exact ?? rounded
    : exact > 0 && rounded - exact < 1000
    ? exact
    : Math.max(exact, rounded)

/** The server's own clock comes first, since ours may be minutes away from it. */
const until = (date: number, headers: unknown, now: number | undefined): number =>
  date - (instant(header(headers, "date")) ?? now ?? Date.now())

/** A number too large for a wait is a time since the epoch, in seconds or milliseconds. */
const epoch = (value: string | undefined): number | undefined => {
  const number = scaled(value, 1) ?? 0
  return number > 1e12 ? number : number > 1e9 ? number * 1000 : undefined
}

/** Reads seconds, a duration, a date or an epoch time. */
const waitOf = (value: string | undefined, headers: unknown, now: number | undefined): number | undefined => {
  // A header that was sent twice arrives joined by a comma.
  const first = value?.split(",")[0]
  const date = instant(value) ?? epoch(first)
  return date === undefined ? scaled(first, 1000) ?? duration(value ?? "") : Math.max(0, until(date, headers, now))
}

const fromHeaders = (headers: unknown, now: number | undefined): number | undefined => {
  const millis = scaled(header(headers, "retry-after-ms") ?? header(headers, "x-ms-retry-after-ms"), 1)
  return reconcile(
    millis !== undefined && millis > 1e12 ? Math.max(0, until(millis, headers, now)) : millis,
    waitOf(header(headers, "retry-after"), headers, now)
  )
}

const secondsFields = [
  "retryafterseconds",
  "retryafter",
  "retrydelay",
  "resetsinseconds",
  "resetseconds",
  "resetafter",
  "waitseconds",
  "estimatedtime"
]

const fromFields = ({ fields }: Report, headers: unknown, now: number | undefined): number | undefined =>
  scaled(fields.get("retryafterms"), 1) ??
    secondsFields
      .map((name) => waitOf(fields.get(name), headers, now))
      .find((wait) => wait !== undefined)

const lead =
  /\b(?:(?:try again|retry|resets?|available(?: again)?) (?:in|after)|wait(?: for)?|retry[-_ ]?(?:after|delay)\\?["']?[:=]) ?\\?["']?(?:about |around |approximately |at least |~)?/gi

const fromProse = ({ messages }: Report): number | undefined => {
  for (const message of messages) {
    for (const match of message.matchAll(lead)) {
      const start = match.index + match[0].length
      const wait = duration(message.slice(start, start + 80))
      if (wait !== undefined) return wait
    }
  }
  return undefined
}

const limitHeader = (read: (name: string) => string | undefined, field: string): string | undefined =>
  read(`x-ratelimit-${field}`) ?? read(`x-rate-limit-${field}`) ?? read(`ratelimit-${field}`)

/** How many requests a rate limit has left, in any of the usual spellings. */
export const remainingOf = (read: (name: string) => string | undefined): string | undefined =>
  limitHeader(read, "remaining")

/**
 * The time until a used-up rate limit resets. APIs state it as a date, in seconds or milliseconds since the epoch, or
 * as the time left. A reset that has passed states no wait.
 */
export const waitForReset = (headers: unknown, now: number | undefined): number | undefined => {
  const read = (name: string): string | undefined => header(headers, name)
  if (Number(remainingOf(read)) > 0) return undefined
  const wait = waitOf(limitHeader(read, "reset"), headers, now)
  return wait !== undefined && wait > 0 ? Math.min(Math.round(wait), maxWait) : undefined
}

export const headersStateWait = (headers: unknown): boolean => fromHeaders(headers, 0) !== undefined

/** Headers outrank the body. */
export const statedWait = (headers: unknown, report: Report, now: number | undefined): number | undefined => {
  const wait = fromHeaders(headers, now) ?? reconcile(fromProse(report), fromFields(report, headers, now))
  return wait === undefined || Number.isNaN(wait) ? undefined : Math.min(Math.round(wait), maxWait)
}
