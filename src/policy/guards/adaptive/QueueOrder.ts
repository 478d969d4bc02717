import type { Waiter } from "../FairQueue.js"

/** A call that has waited this long, and longer than callers lately gave up after, goes first whatever the order. */
const overdueMillis = 30_000

/** How far into the queue to look for a call that can afford a probe. */
const probeCandidates = 64

/**
 * Picks the next waiter. Oldest first is fair, but in overload it serves only calls that are about to give up. So the
 * newest goes first while the queue is old and either keeps growing or loses callers.
 */
export class QueueOrder {
  /** A moving average of how long an answered request holds its slot. */
  private answerMillis: number | undefined
  private longest = 0
  private grewAt = -Infinity
  private abandonedAt = -Infinity
  private abandonedMillis = 0

  onAnswer(millis: number): void {
    this.answerMillis = this.answerMillis === undefined ? millis : 0.9 * this.answerMillis + 0.1 * millis
  }

  onJoin(size: number, now: number): void {
    if (size === 1) this.longest = 0
    if (size <= this.longest) return
    this.longest = size
    this.grewAt = now
  }

  onAbandon(waitedMillis: number, now: number): void {
    if (now + waitedMillis < this.abandonedAt + this.abandonedMillis) return
    this.abandonedAt = now
    this.abandonedMillis = waitedMillis
  }

  /** `waiters` are the oldest first. A probe may be refused, so it goes to a call that has spent few attempts. */
  pick<W extends Waiter>(waiters: ReadonlyArray<W>, purpose: "Slot" | "Probe", now: number): W {
    const [start, step] = this.isOverloaded(now - waiters[0]!.request.callStartedAt, now)
      ? [waiters.length - 1, -1]
      : [0, 1]
    let best = waiters[start]!
    for (let seen = 1; purpose === "Probe" && seen < Math.min(waiters.length, probeCandidates); seen++) {
      const waiter = waiters[start + step * seen]!
      if (waiter.request.attemptsMade < best.request.attemptsMade) best = waiter
    }
    return best
  }

  /** Whether the newest should go first, given how long the oldest has waited. */
  isOverloaded(oldestMillis: number, now: number): boolean {
    const { abandonedMillis, answerMillis = 1000 } = this
    const isLosingCallers = now - this.abandonedAt <= abandonedMillis
    if (oldestMillis > Math.max(overdueMillis, isLosingCallers ? 1.5 * abandonedMillis : 0)) return false
    return oldestMillis >= Math.min(1000, 2 * answerMillis) &&
      (isLosingCallers || now - this.grewAt <= Math.max(2000, answerMillis))
  }
}
