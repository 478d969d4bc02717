import { keepRecent } from "../../../util/recent.js"

/** A request that was sent. */
export interface Sent {
  /** Its position in sending order. */
  readonly place: number
  /** The requests in flight once it was sent, itself included. */
  readonly level: number
  /** The refusals that had come back by then. */
  readonly refusalsBefore: number
}

const maxRemembered = 1000

/**
 * Estimates how often a provider fails at random, whatever its load. Only requests that were sent well below a level
 * that it has served count, or overload would pass for chance.
 */
export class FailureRate {
  private average = 0
  private ceiling = 0.6
  /** The highest level at which a request was answered. It sinks slowly. */
  private served = 0
  /** The level of each refused request, by place, until the request after it is answered. */
  private readonly refused = new Map<number, number>()

  get rate(): number {
    return Math.min(this.ceiling, this.average)
  }

  onRefusal({ level, place }: Sent, isThrottle: boolean): void {
    this.ceiling = isThrottle ? 0.1 : 0.6
    keepRecent(this.refused, place, level, maxRemembered)
  }

  /** Errors come back before answers do, so failures are counted in sending order, once an answer follows them. */
  onAnswer({ level, place }: Sent): void {
    this.served = Math.max(this.served - 0.02, level)
    const run: Array<number> = []
    for (let before = place - 1; this.refused.has(before); before--) {
      run.push(this.refused.get(before)!)
      this.refused.delete(before)
    }
    // So long a run is no chance. The provider was down, or can take less than it did.
    if (run.length > 3 + 20 * this.rate) this.served = level
    else for (const refusedLevel of run) if (this.isLow(refusedLevel)) this.average += 0.1 * (1 - this.average)
    this.average *= this.isLow(level) ? 0.9 : 0.999
  }

  private isLow(level: number): boolean {
    return level === 1 || level <= 0.75 * this.served
  }
}
