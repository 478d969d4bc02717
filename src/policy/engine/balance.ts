/** The choice among the members of a pool, as a pure function of their loads. */

export interface Measured {
  readonly inFlight: number
  readonly latencyMillis: number | undefined
  readonly unansweredMillis: number
  readonly failures: number
  readonly passedOver: number
}

/** What a member is taken to need until its first answer. */
const unknownLatencyMillis = 1000

/** A member's latency counts a little less each time it is passed over, so that a slow one is tried again. */
const fading = 0.98

/** Each failure in a row after the first doubles a member's cost, up to this many times. Quick errors must not attract calls. */
const maxDoublings = 8

/** How long a member would take if its requests ran one after another. An idle member that is not yet known costs nothing. */
const cost = ({ failures, inFlight, latencyMillis, passedOver, unansweredMillis }: Measured): number => {
  if (latencyMillis === undefined && unansweredMillis === 0 && failures === 0) return inFlight * unknownLatencyMillis
  const usualMillis = latencyMillis ?? (failures > 0 ? unknownLatencyMillis : 0)
  const penalty = 2 ** Math.min(maxDoublings, Math.max(0, failures - 1))
  return (inFlight + 1) * Math.max(1, usualMillis * penalty, 2 * unansweredMillis) * fading ** passedOver
}

/** Sorts the better member first. Of two that cost the same, that is the one that has waited longer for a request. */
export const byLoad = (a: Measured, b: Measured): number => cost(a) - cost(b) || b.passedOver - a.passedOver
