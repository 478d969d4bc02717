/** Slots, and a first-come queue for them. */
import * as check from "../../util/check.js"
import type * as Bulkhead from "../Bulkhead.js"

/** A slot, or a place in the queue. */
export interface Seat {
  granted: boolean
  onGrant?: (() => void) | undefined
}

export class BulkheadCore {
  readonly running = new Set<Seat>()
  readonly queued = new Set<Seat>()
  readonly maxConcurrent: number
  readonly maxQueue: number
  readonly maxWaitMillis: number

  constructor(options: Bulkhead.Options) {
    check.known("bulkhead", options, ["maxConcurrent", "maxQueue", "maxWait"])
    this.maxConcurrent = check.integer("bulkhead.maxConcurrent", options.maxConcurrent)
    this.maxQueue = check.integer("bulkhead.maxQueue", options.maxQueue ?? 100, 0)
    this.maxWaitMillis = check.delay("bulkhead.maxWait", options.maxWait ?? "30 seconds")
  }

  /** Undefined when the queue is full too. */
  enter(): Seat | undefined {
    const seat: Seat = { granted: this.running.size < this.maxConcurrent }
    if (!seat.granted && this.queued.size >= this.maxQueue) return undefined
    const place = seat.granted ? this.running : this.queued
    place.add(seat)
    return seat
  }

  /** Safe to call twice. */
  leave(seat: Seat): void {
    if (this.queued.delete(seat) || !this.running.delete(seat)) return
    const [next] = this.queued
    if (next === undefined) return
    this.queued.delete(next)
    this.running.add(next)
    next.granted = true
    next.onGrant?.()
  }
}
