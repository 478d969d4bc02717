/** Waits at several targets at once, and takes the first whose guards admit the request. */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { Restore } from "../../runtime/fiber.js"
import type { Event } from "../events/types.js"
import { Admission } from "./Admission.js"
import type { Rejected, Wait } from "./guard.js"
import { GuardRequest } from "./GuardRequest.js"
import type { Lane } from "./Race.js"
import type { Failed, TargetState } from "./target.js"

export interface Candidates<A, E, R> {
  /** The preferred one first. */
  readonly targets: ReadonlyArray<TargetState<A, E, R>>
  readonly purpose: "Attempt" | "Hedge"
  readonly lane: Lane | undefined
}

type Step<A, E, R> =
  | { readonly _tag: "Admitted"; readonly admission: Admission<A, E, R>; readonly now: number }
  | { readonly _tag: "Pending"; readonly wait: Effect.Effect<unknown, never, R> }
  | Failed<E>

const eventOf = (provider: string, { expectedAt, until, why }: Wait, now: number): Event | undefined =>
  why === undefined
    ? undefined
    : why === "Held" || why === "RateLimit"
    ? { _tag: "Waiting", provider, why, delay: Duration.millis((expectedAt ?? until) - now) }
    : { _tag: "Queued", provider, why }

export class Admissions<A, E, R> {
  private readonly pending: Array<Admission<A, E, R>>
  private readonly rejections: Array<readonly [TargetState<A, E, R>, Rejected]> = []
  private announced: Wait | undefined
  private woken = false
  private onWake: (() => void) | undefined
  private stopWatching: (() => void) | undefined
  private readonly lane: Lane | undefined
  private readonly restore: Restore

  /** Use it inside the uninterruptible region that `restore` belongs to. */
  constructor({ lane, purpose, targets }: Candidates<A, E, R>, restore: Restore) {
    this.lane = lane
    this.restore = restore
    this.pending = targets.map((target) => new Admission(target, new GuardRequest(target, purpose, this.wake)))
  }

  /** After `Pending`, run its wait and ask again, or `abandon`. After any other step it holds nothing. */
  next(): Step<A, E, R> {
    const { pending, rejections } = this
    const now = pending[0]!.target.call.timers.now()
    let soonest: readonly [Admission<A, E, R>, Wait] | undefined
    this.stopWatching?.()
    this.stopWatching = undefined
    this.woken = false
    for (let index = 0; index < pending.length; index++) {
      const admission = pending[index]!
      const verdict = admission.poll(now)
      switch (verdict._tag) {
        case "Admitted":
          pending.splice(index, 1)
          this.release(false, now)
          return { _tag: "Admitted", admission, now }
        case "FindPartition":
          return { _tag: "Pending", wait: this.restore(admission.findPartition()) }
        case "Rejected":
          pending.splice(index--, 1)
          rejections.push([admission.target, verdict])
          if (verdict.kind === "Final") return this.giveUp(now)
          break
        case "Wait":
          if (soonest === undefined || verdict.until < soonest[1].until) soonest = [admission, verdict]
      }
    }
    // With a fallback to go to, waiting for some members of a pool would miss the others' return.
    const movesOn = rejections.some(([target, { kind }]) => kind === "Unavailable" && target.hasAlternative)
    return soonest === undefined || movesOn
      ? this.giveUp(now)
      : { _tag: "Pending", wait: this.restore(this.sleep(soonest[0].target, soonest[1], now)) }
  }

  abandon(): void {
    const [first] = this.pending
    this.stopWatching?.()
    if (first !== undefined) this.release(this.lane?.isLost !== true, first.target.call.timers.now())
  }

  private readonly wake = (): void => {
    this.woken = true
    this.onWake?.()
  }

  private release(abandoned: boolean, now: number): void {
    for (const admission of this.pending.splice(0)) admission.release({ _tag: "Unsent", abandoned }, now)
  }

  /** Returns one rejection, and leaves the others on their targets for the retry loop. */
  private giveUp(now: number): Failed<E> {
    for (const { target } of this.pending) target.defer()
    this.release(false, now)
    const [first, ...others] = this.rejections.map(([target, { failure, kind }]): Failed<E> => (
      { _tag: "Failed", target, failure: failure(), rejection: kind }
    ))
    for (const other of others) other.target.undecided = other
    return first!
  }

  private sleep(target: TargetState<A, E, R>, wait: Wait, now: number): Effect.Effect<unknown> {
    const { announced, pending } = this
    const { timers } = target.call
    const until = pending.reduce((soonest, { target }) => Math.min(soonest, target.deadline.at), wait.until)
    const isNews = wait.why !== announced?.why || wait.expectedAt !== announced?.expectedAt
    this.announced = wait
    if (wait.expectedAt !== undefined) this.lane?.onWait(wait.expectedAt)
    // A guard may change before the fiber is asleep, so the watching starts now and `woken` remembers.
    const watches = pending.flatMap(({ guards }) => guards.map((guard) => guard.watch?.(this.wake)))
    const asleep = Effect.suspend(() =>
      this.woken ? Effect.void : timers.sleep(until - timers.now(), (wake) => {
        this.onWake = wake
        if (this.woken) wake()
        return () => this.onWake = undefined
      })
    )
    this.stopWatching = () => watches.forEach((stop) => stop?.())
    return isNews ? Effect.zipRight(target.emit(eventOf(target.settings.name, wait, now)), asleep) : asleep
  }
}
