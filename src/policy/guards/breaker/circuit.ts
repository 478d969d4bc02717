/**
 * The breaker's transitions, as pure functions.
 *
 * Errors come back at once and answers take seconds, so the order of results exaggerates failure. Both rules therefore
 * treat a request in flight as one that may yet succeed.
 */

export interface Settings {
  /** Undefined lets the streak grow when the provider has been flaky. */
  readonly streak: number | undefined
  readonly failureRate: number
  readonly minimumRequests: number
  readonly breakMillis: number
  readonly maxBreakMillis: number
  readonly probes: number
  readonly successes: number
}

/** The failures since the last success. */
interface Streak {
  readonly calls: number
  /** Requests that ended in failure or counted for nothing. */
  readonly ended: number
  /** The places in sending order that those requests span. */
  readonly from: number
  readonly to: number
  /** How many calls make an outage, judged before the streak began. */
  readonly needed: number
}

interface Bucket {
  readonly since: number
  readonly results: number
  readonly failures: number
}

export interface Closed {
  readonly _tag: "Closed"
  readonly streak: Streak | undefined
  readonly current: Bucket
  readonly previous: Bucket
}

export interface Open {
  readonly _tag: "Open"
  readonly until: number
  readonly breaks: number
}

export interface HalfOpen {
  readonly _tag: "HalfOpen"
  readonly successes: number
  readonly breaks: number
}

export type Circuit = Closed | Open | HalfOpen

/** `Repeat` is a failure of a call that has failed here before. */
export type Result = "Success" | "Failure" | "Repeat" | "Ignored"

const bucketResults = 50
const bucketMillis = 5 * 60 * 1000

const bucket = (since: number): Bucket => ({ since, results: 0, failures: 0 })

export const closed: Closed = { _tag: "Closed", streak: undefined, current: bucket(0), previous: bucket(0) }

export const open = (settings: Settings, breaks: number, now: number): Open => ({
  _tag: "Open",
  until: now + Math.min(settings.maxBreakMillis, settings.breakMillis * 2 ** breaks),
  breaks: breaks + 1
})

/** At least 5, and long enough that chance alone gives it to one call in a million at the recent failure rate. */
const neededStreak = ({ current, previous }: Closed): number => {
  const rate = (current.failures + previous.failures) / Math.max(1, current.results + previous.results)
  return Math.max(5, Math.ceil(Math.log(1e-6) / Math.log(Math.min(0.5, rate))))
}

/** The window grows with the requests in flight, or they would outweigh it. */
const roll = (circuit: Closed, inFlight: number, now: number): Closed => {
  const age = now - circuit.current.since
  return age < bucketMillis && circuit.current.results < Math.max(bucketResults, 4 * inFlight)
    ? circuit
    : { ...circuit, current: bucket(now), previous: age < 2 * bucketMillis ? circuit.current : bucket(now) }
}

const extend = (streak: Streak, place: number, calls: number): Streak => ({
  ...streak,
  calls: streak.calls + calls,
  ended: streak.ended + 1,
  from: Math.min(streak.from, place),
  to: Math.max(streak.to, place)
})

const count = (settings: Settings, circuit: Closed, result: Result, place: number): Closed => {
  const { current, streak } = circuit
  if (result === "Ignored") {
    return streak !== undefined && place > streak.from ? { ...circuit, streak: extend(streak, place, 0) } : circuit
  }
  const failed = result !== "Success"
  const start = (): Streak => ({
    calls: 0,
    ended: 0,
    from: place,
    to: place,
    needed: settings.streak ?? neededStreak(circuit)
  })
  return {
    _tag: "Closed",
    streak: failed ? extend(streak ?? start(), place, result === "Failure" ? 1 : 0) : undefined,
    current: { since: current.since, results: current.results + 1, failures: current.failures + (failed ? 1 : 0) },
    previous: circuit.previous
  }
}

const isStreak = ({ streak }: Closed): boolean =>
  streak !== undefined && streak.calls >= streak.needed && streak.ended > streak.to - streak.from

const isRate = (settings: Settings, { current, previous }: Closed, inFlight: number): boolean => {
  const results = current.results + previous.results
  return results >= settings.minimumRequests &&
    (current.failures + previous.failures) / (results + inFlight) >= settings.failureRate
}

/** The state after a request ends. `place` is its position in sending order, and `inFlight` counts the others. */
export const record = (
  settings: Settings,
  circuit: Circuit,
  { inFlight, now, place, result }: { result: Result; place: number; inFlight: number; now: number }
): Circuit => {
  switch (circuit._tag) {
    case "Open":
      return circuit
    case "HalfOpen":
      if (result === "Ignored") return circuit
      if (result !== "Success") return open(settings, circuit.breaks, now)
      return circuit.successes + 1 >= settings.successes ? closed : { ...circuit, successes: circuit.successes + 1 }
    case "Closed": {
      const next = count(settings, roll(circuit, inFlight, now), result, place)
      // One call's own failures never open it under that call: see `conclude`.
      const alone = next.streak?.calls === 1 && next.current.results + next.previous.results === 1
      const trips = result === "Failure" && !alone && (isStreak(next) || isRate(settings, next, inFlight))
      return trips ? open(settings, 0, now) : next
    }
  }
}

/** The state after a call gives up, when its failures can no longer cost it an attempt. */
export const conclude = (settings: Settings, circuit: Circuit, now: number): Circuit =>
  circuit._tag === "Closed" && isStreak(circuit) ? open(settings, 0, now) : circuit
