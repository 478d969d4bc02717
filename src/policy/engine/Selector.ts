/**
 * Chooses where one call goes next. Its targets stand in tiers: the members of a tier are equally good, and a later
 * tier is a fallback.
 */
import { byLoad } from "./balance.js"
import { isRequestFailure } from "./blame.js"
import { type Deadline, shorten } from "./frame.js"
import type { Condition } from "./guard.js"
import type { Lane } from "./Race.js"
import { type Route, shareOf } from "./route.js"
import type { Hedging } from "./settings.js"
import { type Call, type Failed, type Target, TargetState } from "./target.js"

/** Where one lane of a call stands. It works on `tier`, and may come back to the tiers from `floor` on. */
export interface Position {
  readonly tier: number
  readonly floor: number
  readonly lane: Lane | undefined
}

const isFree = ({ running, status }: TargetState<unknown, any, unknown>): boolean => status !== "Left" && running === 0

/** Whether a guard finds the target in this state, and it is not yet due another try. */
const isResting = (
  { partition }: TargetState<unknown, any, unknown>,
  state: Condition["state"],
  now: number
): boolean =>
  partition.guards.some((guard) => {
    const condition = guard.condition?.(now)
    return condition?.state === state && (condition.until ?? now) > now
  })

export class Selector<A, E, R> {
  readonly call: Call
  readonly route: Route
  readonly tiers: ReadonlyArray<ReadonlyArray<TargetState<A, E, R>>>
  /** The tiers from this one on are closed to the call. */
  private end: number
  /** How many tiers the call has turned to. */
  private begun = 0

  constructor(call: Call, tiers: ReadonlyArray<ReadonlyArray<Target<A, E, R>>>, route: Route) {
    this.call = call
    this.route = route
    this.tiers = tiers.map((targets, tier) => targets.map((target) => new TargetState(call, target, tier)))
    this.end = tiers.length
  }

  hasNext(tier: number): boolean {
    return tier + 1 < this.end
  }

  /** Turns to a tier, and returns its share of the deadline. */
  begin(tier: number): Deadline {
    const { deadline, timers } = this.call
    const hasNext = this.hasNext(tier)
    const share = hasNext
      ? { millis: deadline.millis, at: timers.now() + shareOf(deadline.at - timers.now()) }
      : deadline
    this.begun = tier + 1
    for (const target of this.tiers[tier]!) {
      target.settings.load.passedOver++
      const own = this.startDeadline(target)
      target.hasAlternative = hasNext && target.status === "Open"
      target.share = share
      target.deadline = this.route.overlaps || own.at <= share.at ? own : share
    }
    return share
  }

  /**
   * The targets that may take the next attempt, the best first. In the last tier, those that were deferred on the way
   * there follow its own.
   */
  candidates({ floor, tier }: Position): ReadonlyArray<TargetState<A, E, R>> {
    if (this.hasNext(tier)) return this.rank(this.tiers[tier]!.filter((t) => t.status === "Open" && isFree(t)))
    const own = tier < this.end ? this.rank(this.tiers[tier]!.filter(isFree)) : []
    if (floor === tier) return own
    const earlier = this.tiers.slice(floor, Math.min(tier, this.end))
    return [...own, ...earlier.flatMap((targets) => this.rank(targets.filter(isFree)))]
  }

  /** Where a hedge for a request to `from` may go, the best first. */
  hedgeTargets(from: TargetState<A, E, R>, to: Hedging["to"]): ReadonlyArray<TargetState<A, E, R>> {
    if (to === "same") return [from]
    const next = this.hasNext(from.tier) && this.begun <= from.tier + 1 ? this.tiers[from.tier + 1]! : []
    const earlier = this.hasNext(from.tier) ? [] : this.tiers.slice(0, from.tier).flat()
    const others = [this.tiers[from.tier]!, next, earlier].flatMap((targets) => this.rank(targets.filter(isFree)))
    return to === "next" || next.length > 0 ? others : [...others, from]
  }

  /** Starts a target's own deadline, if the call has not turned to it before. */
  startDeadline(target: TargetState<A, E, R>): Deadline {
    const { deadline, timers } = this.call
    const { deadlineMillis } = target.settings
    return target.ownDeadline ??= target.deadline = deadlineMillis === Infinity
      ? deadline
      : shorten(deadline, timers.now(), deadlineMillis)
  }

  /** Whether this failure would send the call on to the next tier. */
  fallsBack({ delivered, failure, target }: Failed<E>): boolean {
    return target.hasAlternative && !delivered && this.route.movesOn(failure)
  }

  /** Takes the call away from a target, for good or for now, and closes whatever else its failure rules out. */
  leave(ending: Failed<E>, how: "Leave" | "Defer"): void {
    const { delivered, failure, rejection, target } = ending
    const peers = this.tiers[target.tier]!
    target.ending = ending
    if (how === "Defer") target.defer()
    else target.status = "Left"
    if (delivered || rejection === "Final") return this.close(0)
    // What is wrong with the request or its answer would be wrong on any member of a pool.
    const isRequests = isRequestFailure(failure)
    if (isRequests) { for (const peer of peers) peer.status = "Left" }
    if (!this.hasNext(target.tier) || peers.some(({ status }) => status === "Open")) return
    const endings = isRequests ? [ending] : peers.flatMap((peer) => peer.ending ?? [])
    if (!target.mustMoveOn && !endings.some(({ failure }) => this.route.movesOn(failure))) this.close(target.tier + 1)
  }

  private close(tier: number): void {
    this.end = Math.min(this.end, tier)
    for (const target of this.tiers[this.end - 1] ?? []) target.hasAlternative = false
  }

  /** Orders the members of a pool, and leaves out those that are set aside while any other remains. */
  private rank(targets: ReadonlyArray<TargetState<A, E, R>>): ReadonlyArray<TargetState<A, E, R>> {
    if (targets.length < 2) return targets
    const now = this.call.timers.now()
    const usable = targets.filter((target) => target.isAmending || !isResting(target, "Rejected", now))
    const isDown = (target: TargetState<A, E, R>): number => Number(isResting(target, "Down", now))
    return (usable.length > 0 ? usable : targets).toSorted((a, b) =>
      Number(b.isAmending) - Number(a.isAmending) || isDown(a) - isDown(b) || a.attemptsMade - b.attemptsMade ||
      byLoad(a.settings.load, b.settings.load)
    )
  }
}
