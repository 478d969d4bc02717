import type { Sent } from "./FailureRate.js"

/** The refusals that prove a wall, at first and at most. */
const needed = { least: 8, most: 48 } as const

/** A request is taken as accepted once it has lasted twice as long as a refusal does, and at least this long. */
const leastAcceptedMillis = 20

interface Refused {
  readonly held: number
  readonly inFlight: number
  readonly tookMillis: number
  readonly statedMillis: number | undefined
}

/**
 * Tests whether refusals mark a limit on concurrency. A provider that is full never holds more requests than it held
 * when it refused one. One that fails at random soon does.
 */
export class Wall {
  /** The refusals since the provider last held more, and the least that it held at any of them. */
  private refusals = 0
  private height = Infinity
  /** A moving average of how many refusals the walls had that proved false. */
  private falseRefusals = 0
  private refusalMillis = 0
  /** When each request was sent that may yet be refused, the oldest first. */
  private readonly undecided = new Map<Sent, number>()

  get isProven(): boolean {
    return Math.round(this.refusals) >= Math.min(needed.most, needed.least + 6 * this.falseRefusals)
  }

  onSend(sent: Sent, now: number): void {
    if (this.refusalMillis > 0) this.undecided.set(sent, now)
  }

  /** Call it whenever a request ends. `inFlight` includes that request. */
  onEnd(sent: Sent, inFlight: number, now: number): void {
    if (this.refusalMillis === 0) return
    for (const [other, sentAt] of this.undecided) {
      if (now - sentAt < Math.max(leastAcceptedMillis, 2 * this.refusalMillis)) break
      this.undecided.delete(other)
    }
    if (inFlight - this.undecided.size > this.height) {
      this.falseRefusals += 0.3 * (Math.min(this.refusals, needed.least) - this.falseRefusals)
      this.refusals = 0
      this.height = Infinity
    }
    this.undecided.delete(sent)
  }

  /** Call it in place of `onEnd`. `held` is the most that the provider can have been working on. */
  onRefusal(sent: Sent, { held, inFlight, statedMillis, tookMillis }: Refused, now: number): void {
    this.refusalMillis = Math.max(1, tookMillis, 0.9 * this.refusalMillis)
    this.onEnd(sent, inFlight, now)
    // Each stated wait holds every caller, so six of those prove as much as eight others.
    this.refusals += statedMillis === undefined ? 1 : 4 / 3
    this.height = Math.min(this.height, held)
  }
}
