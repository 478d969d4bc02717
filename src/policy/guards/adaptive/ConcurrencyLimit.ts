/** The learned concurrency limit as a guard. A call with a fallback goes there when the provider is full. Others queue. */
import type { Failure } from "../../../failure/Failure.js"
import { count, roughly } from "../../../util/words.js"
import { statedMillis } from "../../engine/backoff.js"
import type { Condition, Guard, Outcome, Permit, Rejected, Request, Wait } from "../../engine/guard.js"
import { notSent, unavailable } from "../../engine/rejection.js"
import { FairQueue, type Waiter } from "../FairQueue.js"
import { Capacity } from "./Capacity.js"
import type { Sent } from "./FailureRate.js"
import { briefWaitMillis, type QueueBounds } from "./options.js"
import { QueueOrder } from "./QueueOrder.js"

/** Whether a failure is how a provider that is full answers. A 500 is a bug, in the server or set off by the request. */
export const isRefusal = ({ phase, reason, status }: Failure): boolean =>
  reason === "RateLimited" || reason === "Overloaded" || (reason === "Timeout" && phase !== "deadline") ||
  ((reason === "ServerError" || reason === "BadGateway") && status !== undefined && status > 500)

/** Calls come back from a cooldown oldest first. In overload they get this long to line up, so the newest can go first. */
const gatherMillis = 10

/** So many more calls than have ended show that they come at their own pace, and not as a batch's do. */
const pressingSurplus = 3

export class ConcurrencyLimit implements Guard {
  readonly capacity = new Capacity()
  readonly queue: FairQueue<Waiter>
  private readonly order = new QueueOrder()
  /** Slots given out, to requests in flight and to those that a later guard holds up. */
  private granted = 0
  /** How many more calls have come than have ended, since there has been a limit. */
  private surplus = 0
  private gathersUntil = -Infinity
  private readonly bounds: QueueBounds
  private readonly owns: (failure: Failure, request: Request, now: number) => boolean

  /** `owns` says whether a refusal is this limit's to learn from. */
  constructor(bounds: QueueBounds, owns: ConcurrencyLimit["owns"]) {
    this.bounds = bounds
    this.owns = owns
    this.queue = new FairQueue(bounds.maxQueue)
  }

  acquire(request: Request, since: number): Permit {
    const waiter: Waiter = { request, order: request.callId, state: "Idle" }
    let sent: Sent | undefined
    let sentAt = since
    if (request.attemptsMade === 0 && request.isPatient) this.onArrival(since)
    return {
      poll: (now) => this.poll(waiter, since, now),
      onSend: (now) => {
        sent = this.capacity.onSend(now)
        sentAt = now
        return undefined
      },
      release: (outcome, now) => {
        const { growsAt } = this.capacity
        if (sent !== undefined) this.learn(sent, request, outcome, now - sentAt, now)
        else if (outcome._tag === "Unsent" && outcome.abandoned && waiter.state === "Queued") {
          this.order.onAbandon(now - request.callStartedAt, now)
          this.capacity.onPressure(now)
        }
        const hasLeft = outcome._tag === "Unsent"
          ? outcome.abandoned || request.attemptsMade === 0
          : outcome._tag !== "Failed" || request.attemptsLeft <= 0
        if (hasLeft && request.isPatient) this.surplus = Math.max(-2 * this.capacity.limit, this.surplus - 1)
        if (waiter.state === "Granted") this.granted--
        this.queue.remove(waiter)
        this.advance(now)
        if (this.capacity.growsAt < growsAt) this.queue.wakeTimekeeper()
      }
    }
  }

  condition(): Condition | undefined {
    return this.queue.size > 0 || this.granted >= this.capacity.limit ? { state: "Throttled" } : undefined
  }

  private onArrival(now: number): void {
    this.surplus = this.capacity.limit === Infinity ? 0 : this.surplus + 1
    if (this.surplus < pressingSurplus) return
    this.surplus = 0
    this.capacity.onPressure(now)
    this.queue.wakeTimekeeper()
  }

  private poll(waiter: Waiter, since: number, now: number): Rejected | Wait | undefined {
    const { bounds, capacity, queue } = this
    const { request } = waiter
    if (waiter.state === "Granted") {
      if (capacity.inFlight < capacity.limit) return undefined
      // The limit has fallen since.
      this.granted--
      waiter.state = "Idle"
    }
    if (waiter.state === "Idle") {
      if (queue.size === 0) capacity.forgetIfUnneeded(now)
      if (queue.size === 0 && this.granted >= capacity.limit) capacity.grow(now)
      const isStale = capacity.limit < Infinity && this.order.isOverloaded(now - request.callStartedAt, now)
      if (queue.size === 0 && request.isPatient && isStale) this.gathersUntil = now + gatherMillis
      else if (queue.size === 0 && this.granted < capacity.limit) {
        this.granted++
        waiter.state = "Granted"
        return undefined
      }
      if (!request.isPatient && (request.isHedge || !capacity.isSlowStart)) return this.shed(request, "it is full")
      queue.add(waiter)
      this.order.onJoin(queue.size, now)
    }
    this.advance(now)
    const maxWaitMillis = request.isPatient ? bounds.maxWaitMillis : Math.min(bounds.maxWaitMillis, briefWaitMillis)
    return this.verdictOn(waiter, Math.min(since + maxWaitMillis, request.deadlineAt), since, now)
  }

  private verdictOn(waiter: Waiter, giveUpAt: number, since: number, now: number): Rejected | Wait | undefined {
    const { request, state } = waiter
    if (state === "Granted") return undefined
    if (state === "Evicted") return this.shed(request, `${count(this.bounds.maxQueue, "call")} wait already`)
    if (now >= giveUpAt) return this.shed(request, `no slot came free within ${roughly(now - since)}`)
    const movesAt = now < this.gathersUntil ? this.gathersUntil : this.capacity.growsAt
    const until = this.queue.keepsTime(waiter) ? Math.min(giveUpAt, movesAt) : giveUpAt
    return { _tag: "Wait", until, why: "Capacity" }
  }

  private advance(now: number): void {
    const { capacity, queue } = this
    while (queue.size > 0 && now >= this.gathersUntil) {
      if (this.granted >= capacity.limit) capacity.grow(now)
      if (this.granted >= capacity.limit) return
      queue.grant(this.order.pick(queue.turn, ++this.granted > capacity.proven ? "Probe" : "Slot", now))
    }
  }

  private learn(sent: Sent, request: Request, outcome: Outcome, tookMillis: number, now: number): void {
    const { capacity } = this
    if (outcome._tag === "Succeeded") {
      this.order.onAnswer(tookMillis)
      return capacity.onAnswer(sent, now)
    }
    const failure = outcome._tag === "Failed" && !outcome.excused ? outcome.failure : undefined
    if (failure === undefined || !isRefusal(failure) || !this.owns(failure, request, now)) {
      return capacity.onOther(sent, now)
    }
    const isThrottle = failure.reason === "RateLimited"
    capacity.onRefusal(sent, { isThrottle, statedMillis: statedMillis(failure), tookMillis }, now)
  }

  private shed(request: Request, why: string): Rejected {
    const calls = count(this.capacity.limit, "call")
    return unavailable(() =>
      notSent(request, "Shed", `it takes about ${calls} at once, and ${why}. Send less, or add a provider.`)
    )
  }
}
