/** The choice among the members of a pool, as a pure function of their loads. */

export interface Measured {
  readonly inFlight: number
  readonly latencyMillis: number | undefined
  readonly overtakenMillis: number
  readonly passedOver: number
}

/** What a member is taken to need until its first answer. */
const unknownLatencyMillis = 1000

/** A member's latency counts a little less each time it is passed over, so that a slow one is tried again. */
const fading = 0.98

/** How long a member would take if its requests ran one after another. An idle member that is not yet known costs nothing. */
const cost = ({ inFlight, latencyMillis, overtakenMillis, passedOver }: Measured): number =>
  latencyMillis === undefined && overtakenMillis === 0
    ? inFlight * unknownLatencyMillis
    : (inFlight + 1) * Math.max(1, latencyMillis ?? 0, 2 * overtakenMillis) * fading ** passedOver

/** Sorts the better member first. Of two that cost the same, that is the one that has waited longer for a request. */
export const byLoad = (a: Measured, b: Measured): number => cost(a) - cost(b) || b.passedOver - a.passedOver
