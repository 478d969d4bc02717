/**
 * A queue in front of an allowance that refills. The allowance is spent when a request is sent, and not when it is let
 * through, so requests that a later guard holds up cannot leave together. Effect's `RateLimiter` cannot say how long a
 * wait would be, bound its queue or take a refund, and a chain needs all three.
 */
import type { Request } from "../engine/guard.js"
import { FairQueue, type Waiter } from "./FairQueue.js"

export interface Demand {
  requests: number
  tokens: number
}

/** How long until the allowance covers `own`, after what is `ahead` of it. */
export type WaitFor = (own: Demand, ahead: Demand, now: number) => number

export interface Place extends Waiter, Demand {}

/** While requests that were let through have yet to be sent, the queue is looked at no more often than this. */
const blockedPollMillis = 50

const add = (sum: Demand, { requests, tokens }: Demand, sign: 1 | -1): void => {
  sum.requests += sign * requests
  sum.tokens += sign * tokens
}

export class Pacer {
  private readonly queue: FairQueue<Place>
  private readonly queued: Demand = { requests: 0, tokens: 0 }
  /** What was let through and has yet to be sent. */
  private readonly reserved: Demand = { requests: 0, tokens: 0 }
  private readonly waitFor: WaitFor
  private movesAt = Infinity

  constructor(maxQueue: number, waitFor: WaitFor) {
    this.queue = new FairQueue(maxQueue)
    this.waitFor = waitFor
  }

  get size(): number {
    return this.queue.size
  }

  /** About how long a request would wait if it joined now. */
  estimateMillis(request: Request, tokens: number, now: number): number {
    const { queue, queued, reserved } = this
    const share = queue.size === 0 ? 0 : queue.aheadOf(request) / queue.size
    const ahead = {
      requests: reserved.requests + share * queued.requests,
      tokens: reserved.tokens + share * queued.tokens
    }
    return this.waitFor({ requests: 1, tokens }, ahead, now)
  }

  join(request: Request, tokens: number, now: number): Place {
    const place: Place = { request, order: request.callId, state: "Idle", requests: 1, tokens }
    if (this.queue.size === 0 && this.waitFor(place, this.reserved, now) <= 0) {
      place.state = "Granted"
      add(this.reserved, place, 1)
      return place
    }
    add(this.queued, place, 1)
    const evicted = this.queue.add(place)
    if (evicted !== undefined) add(this.queued, evicted, -1)
    return place
  }

  /** When a place that is still queued should look again, unless it is woken. */
  poll(place: Place, now: number): number {
    if (place.state !== "Queued") return now
    this.advance(now)
    return this.queue.size > 0 && place.state === "Queued" && this.queue.keepsTime(place) ? this.movesAt : Infinity
  }

  /** Call it when the request is sent, once the allowance is spent, or when it gives up. Safe to call twice. */
  leave(place: Place, now: number): void {
    if (place.state === "Granted") add(this.reserved, place, -1)
    if (place.state === "Queued") add(this.queued, place, -1)
    this.queue.remove(place)
    place.state = "Idle"
    this.advance(now)
  }

  /** Lets through whatever the allowance now covers. Call it whenever the allowance has changed. */
  advance(now: number): void {
    const { queue, queued, reserved } = this
    for (let [next] = queue.turn; next !== undefined; [next] = queue.turn) {
      const millis = this.waitFor(next, reserved, now)
      if (millis > 0) {
        const movesAt = now + (reserved.requests > 0 ? Math.max(millis, blockedPollMillis) : millis)
        if (movesAt < this.movesAt) queue.wakeTimekeeper()
        this.movesAt = movesAt
        return
      }
      add(queued, next, -1)
      add(reserved, next, 1)
      queue.grant(next)
    }
  }
}
