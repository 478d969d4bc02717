/** The bulkhead as a guard: slots, and a queue for them. */
import type * as Duration from "effect/Duration"
import * as check from "../../util/check.js"
import { count, roughly } from "../../util/words.js"
import type { Guard, Permit, Rejected, Request } from "../engine/guard.js"
import { notSent, refused } from "../engine/rejection.js"
import { FairQueue, type Waiter } from "./FairQueue.js"

/**
 * How many calls may run and wait.
 *
 * @since 0.1.0
 * @category options
 */
export interface Options {
  /** Calls in flight at once. */
  readonly maxConcurrent: number
  /** Calls that may wait for a slot. Tenants take turns, and each tenant's calls keep their order. Default: 100. */
  readonly maxQueue?: number | undefined
  /** The longest wait for a slot. Default: 30 seconds. */
  readonly maxWait?: Duration.DurationInput | undefined
  /** The dependency, as messages and events name it when the bulkhead is used on its own. */
  readonly name?: string | undefined
}

export class BulkheadGuard implements Guard {
  running = 0
  readonly queue: FairQueue<Waiter>
  readonly maxQueue: number
  readonly maxWaitMillis: number
  private readonly maxConcurrent: number
  private arrivals = 0

  constructor(options: Options) {
    check.known("bulkhead", options, ["maxConcurrent", "maxQueue", "maxWait", "name"])
    this.maxConcurrent = check.integer("bulkhead.maxConcurrent", options.maxConcurrent)
    this.maxQueue = check.integer("bulkhead.maxQueue", options.maxQueue ?? 100, 0)
    this.maxWaitMillis = check.delay("bulkhead.maxWait", options.maxWait ?? "30 seconds")
    this.queue = new FairQueue(this.maxQueue)
  }

  acquire(request: Request, since: number): Permit {
    const waiter: Waiter = { request, order: this.arrivals++, state: "Granted" }
    const until = Math.min(since + this.maxWaitMillis, request.deadlineAt)
    if (this.running < this.maxConcurrent) this.running++
    else this.queue.add(waiter)
    return {
      poll: (now) =>
        waiter.state === "Granted"
          ? undefined
          : waiter.state === "Evicted"
          ? this.shed(request, `its queue of ${this.maxQueue} is full`)
          : now < until
          ? { _tag: "Wait", until }
          : this.shed(request, `none ended within ${roughly(until - since)}`),
      release: () => {
        if (waiter.state !== "Granted") return this.queue.remove(waiter)
        const [next] = this.queue.turn
        if (next === undefined) this.running--
        else this.queue.grant(next)
      }
    }
  }

  private shed(request: Request, why: string): Rejected {
    const calls = count(this.maxConcurrent, "call")
    return refused(() =>
      notSent(request, "Shed", `the bulkhead has ${calls} in flight, and ${why}. Send less, or raise its limits.`)
    )
  }
}
