import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import { exitOf, interruptNow, type Restore, type RunningFiber, withDaemon, withFiber } from "./fiber.js"
import { inheritanceFrom } from "./fiberLocal.js"
import type { Cancel, Timers } from "./Timers.js"

export type { Restore }

/** A time limit that is running. */
export interface Limit {
  /** When it runs out, by `Timers.now`. */
  readonly at: number
  /** Whether it waits for input, which is then read before the limit fires. */
  readonly awaitsInput?: boolean | undefined
}

/** The most time that a limit is given back after the event loop was blocked. */
const maxGraceMillis = 1000

/**
 * Runs one effect in a fiber of its own and interrupts it when any of its limits runs out. It keeps a single alarm, set
 * again only if it rings too soon, so a stream that renews its limits on every chunk pays for no timer.
 *
 * The fiber is a daemon, because a child hears of its parent's interruption even while the parent is uninterruptible.
 */
export class Watchdog<L extends Limit> {
  /** The limit that ran out, if one did. */
  expired: L | undefined
  private readonly limits: Array<L | undefined> = []
  private child: RunningFiber | undefined
  private hasStarted = false
  private alarmAt = Infinity
  private cancelAlarm: Cancel | undefined
  private readonly timers: Timers

  constructor(timers: Timers) {
    this.timers = timers
  }

  /** Replaces the limit in a slot. Slots count from 0, and of two limits that end together the higher slot's fires. */
  set(slot: number, limit: L | undefined): void {
    this.limits[slot] = limit
    if (limit !== undefined && limit.at < this.alarmAt) this.arm()
  }

  /**
   * Yields the exit of the effect that `start` gives, once its finalizers have run, so a stopped attempt holds nothing.
   * Call it inside the uninterruptible region that `restore` belongs to. With `inherit`, a success hands its FiberRefs to
   * the caller.
   */
  run<A, E, R>(
    start: (child: RunningFiber) => Effect.Effect<A, E, R>,
    restore: Restore,
    { inherit }: { readonly inherit: boolean }
  ): Effect.Effect<Exit.Exit<A, E>, never, R> {
    return withDaemon(withFiber((child) => (this.watch(child), start(child))), (child, discard) => {
      // A scheduler can make the child yield before its first step.
      this.watch(child)
      return Effect.matchCauseEffect(restore(exitOf(child)), {
        onSuccess: (exit): Effect.Effect<Exit.Exit<A, E>> => {
          this.release()
          const inheritance = inherit && Exit.isSuccess(exit) ? inheritanceFrom(child) : undefined
          return inheritance === undefined ? (discard(), Effect.succeed(exit)) : Effect.as(inheritance, exit)
        },
        onFailure: (interruption) => {
          this.release()
          return Effect.zipRight(Fiber.interrupt(child), Effect.failCause(interruption))
        }
      })
    })
  }

  /** Whether a cause is this watchdog's doing. A defect in a finalizer is not. */
  caused(cause: Cause.Cause<unknown>): boolean {
    return this.expired !== undefined && Cause.isInterrupted(cause) && !Cause.isDie(cause)
  }

  /** Stops the effect now, as if this limit had run out. */
  expire(limit: L): void {
    this.expired ??= limit
    if (this.child !== undefined) interruptNow(this.child)
  }

  private watch(child: RunningFiber): void {
    if (this.hasStarted) return
    this.hasStarted = true
    this.child = child
    this.arm()
  }

  private release(): void {
    this.cancelAlarm?.()
    this.child = undefined
  }

  private next(): L | undefined {
    let soonest: L | undefined
    for (const limit of this.limits) if (limit !== undefined && limit.at <= (soonest?.at ?? Infinity)) soonest = limit
    return soonest
  }

  private arm(): void {
    if (this.child === undefined) return
    this.cancelAlarm?.()
    this.alarmAt = this.next()?.at ?? Infinity
    this.cancelAlarm = this.alarmAt === Infinity
      ? undefined
      : this.timers.alarm(this.alarmAt - this.timers.now(), () => this.ring())
  }

  private ring(): void {
    const limit = this.next()
    const lateMillis = limit === undefined ? -Infinity : this.timers.now() - limit.at
    if (limit === undefined || lateMillis <= -0.001) return this.arm()
    if (!limit.awaitsInput) return this.expire(limit)
    this.cancelAlarm = this.timers.afterInput(
      Math.min(lateMillis, maxGraceMillis),
      () => this.limits.includes(limit) ? this.expire(limit) : this.arm()
    )
  }
}

/** Runs an effect until `at`, by `Timers.now`, and yields None if it had to be stopped. */
export const runUntil = <A, E, R>(
  effect: Effect.Effect<A, E, R>,
  timers: Timers,
  at: number
): Effect.Effect<Option.Option<A>, E, R> =>
  Effect.uninterruptibleMask((restore) => {
    const watchdog = new Watchdog<Limit>(timers)
    watchdog.set(0, { at })
    return Effect.flatMap(
      watchdog.run(() => effect, restore, { inherit: true }),
      (exit): Effect.Effect<Option.Option<A>, E> =>
        Exit.isFailure(exit) && watchdog.caused(exit.cause) ? Effect.succeedNone : Exit.map(exit, Option.some)
    )
  })
