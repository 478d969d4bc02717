/**
 * The breaker's transitions, as pure functions.
 *
 * Errors come back at once and answers take seconds, so the order of results exaggerates failure. Both rules therefore
 * treat a request in flight as one that may yet succeed.
 */

export interface Settings {
  /** Undefined lets the streak grow when the provider has been flaky. */
  readonly streak: number | undefined
  /** The shortest that such a streak can be. */
  readonly leastStreak: number
  /** Whether it stays closed while a request that is older than the failures may still be answered. */
  readonly awaitsOlder: boolean
  readonly failureRate: number
  readonly minimumRequests: number
  readonly breakMillis: number
  readonly breakFactor: number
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
  /** When the break ends, or ended. A call with nowhere else to go may probe before then. */
  readonly until: number
}

export type Circuit = Closed | Open | HalfOpen

/** `Repeat` is a failure of a call that has failed here before. */
export type Result = "Success" | "Failure" | "Repeat" | "Ignored"

const bucketResults = 50
const bucketMillis = 5 * 60 * 1000

const bucket = (since: number): Bucket => ({ since, results: 0, failures: 0 })

export const closed: Closed = { _tag: "Closed", streak: undefined, current: bucket(0), previous: bucket(0) }

/** The length of a break that follows this many others. */
export const breakMillis = (settings: Settings, breaks: number): number =>
  Math.min(settings.maxBreakMillis, settings.breakMillis * settings.breakFactor ** breaks)

const open = (settings: Settings, breaks: number, now: number): Open => ({
  _tag: "Open",
  until: now + breakMillis(settings, breaks),
  breaks: breaks + 1
})

/** Long enough that chance alone gives it to one call in a million at the recent failure rate. */
const neededStreak = (settings: Settings, { current, previous }: Closed): number => {
  const rate = (current.failures + previous.failures) / Math.max(1, current.results + previous.results)
  return Math.max(settings.leastStreak, Math.ceil(Math.log(1e-6) / Math.log(Math.min(0.5, rate))))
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
  // An answer to a request that was sent before the failures does not show that they are over.
  const isOlder = settings.awaitsOlder && streak !== undefined && place < streak.from
  const start = (): Streak => ({
    calls: 0,
    ended: 0,
    from: place,
    to: place,
    needed: settings.streak ?? neededStreak(settings, circuit)
  })
  return {
    _tag: "Closed",
    streak: failed ? extend(streak ?? start(), place, result === "Failure" ? 1 : 0) : isOlder ? streak : undefined,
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

/** A request that has ended. */
export interface Ended {
  readonly result: Result
  /** Its position in sending order. */
  readonly place: number
  /** The other requests in flight, and the position of the oldest of them that has shown no content. */
  readonly inFlight: number
  readonly oldestPlace: number
  readonly now: number
}

/** The state after a request ends. */
export const record = (settings: Settings, circuit: Circuit, ended: Ended): Circuit => {
  const { inFlight, now, oldestPlace, place, result } = ended
  switch (circuit._tag) {
    case "Open":
      return circuit
    case "HalfOpen":
      if (result === "Ignored") return circuit
      if (result !== "Success") {
        // An early probe does not lengthen the break.
        const { breaks, until } = circuit
        return until > now ? { _tag: "Open", until, breaks } : open(settings, breaks, now)
      }
      return circuit.successes + 1 >= settings.successes ? closed : { ...circuit, successes: circuit.successes + 1 }
    case "Closed": {
      const next = count(settings, roll(circuit, inFlight, now), result, place)
      // A call finishes its retries before its own failures can open the breaker: see `conclude`.
      const alone = next.streak?.calls === 1 && next.current.results + next.previous.results === 1
      // A provider that is merely full refuses new requests while it works on older ones.
      const mayBeFull = settings.awaitsOlder && oldestPlace < place
      const isShared = settings.awaitsOlder && result === "Repeat" && isStreak(next)
      const trips = (result === "Failure" || isShared) && !alone && !mayBeFull &&
        (isStreak(next) || isRate(settings, next, inFlight))
      return trips ? open(settings, 0, now) : next
    }
  }
}

/** The state after a call gives up, when its failures can no longer cost it an attempt. */
export const conclude = (settings: Settings, circuit: Circuit, oldestPlace: number, now: number): Circuit =>
  circuit._tag === "Closed" && isStreak(circuit) && !(settings.awaitsOlder && oldestPlace < circuit.streak!.to)
    ? open(settings, 0, now)
    : circuit
