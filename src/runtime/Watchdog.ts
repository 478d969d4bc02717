import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as FiberId from "effect/FiberId"
import * as FiberRef from "effect/FiberRef"
import type { Phase } from "../failure/Failure.js"
import { currentFrame } from "../policy/engine/frame.js"
import type { Cancel, Timers } from "./Timers.js"

/** A limit that is running. */
export interface Wait {
  readonly phase: Phase
  readonly millis: number
  readonly at: number
}

export type Restore = <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>

/** The waits that can run at the same time. */
type Slot = "whole" | "wire" | "content"

const sooner = (a: Wait | undefined, b: Wait | undefined): Wait | undefined =>
  a === undefined || (b !== undefined && b.at < a.at) ? b : a

/** Whether a fiber set any FiberRef of the caller's. Inheriting nothing would cost a fifth of an attempt. */
const hasBequest = (fiber: Fiber.RuntimeFiber<unknown, unknown>): boolean => {
  for (const [ref, [[setBy]]] of fiber.getFiberRefs().locals) {
    if (setBy === fiber.id() && ref !== currentFrame && ref !== FiberRef.currentRuntimeFlags) return true
  }
  return false
}

/**
 * Runs one effect in a fiber of its own and interrupts it when any of its waits runs out. It keeps a single alarm, set
 * again only if it rings too soon, so a stream that renews its limits on every chunk pays for no timer.
 *
 * The fiber is a daemon, because a child hears of its parent's interruption even while the parent is uninterruptible.
 */
export class Watchdog {
  /** The wait that ran out, if one did. */
  stopped: Wait | undefined
  private whole: Wait | undefined
  private wire: Wait | undefined
  private content: Wait | undefined
  private child: Fiber.RuntimeFiber<unknown, unknown> | undefined
  private alarmAt = Infinity
  private cancelAlarm: Cancel | undefined
  private readonly timers: Timers

  constructor(timers: Timers) {
    this.timers = timers
  }

  set(slot: Slot, wait: Wait | undefined): void {
    this[slot] = wait
    if (wait !== undefined && wait.at < this.alarmAt) this.arm()
  }

  /**
   * Yields the effect's exit once its finalizers have run, so a stopped attempt holds nothing. Call it inside the
   * uninterruptible region that `restore` belongs to. With `inherit`, a success hands its FiberRefs to the caller.
   */
  run<A, E, R>(
    effect: Effect.Effect<A, E, R>,
    restore: Restore,
    inherit: boolean = true
  ): Effect.Effect<Exit.Exit<A, E>, never, R> {
    return Effect.flatMap(Effect.forkDaemon(Effect.interruptible(effect)), (child) => {
      this.child = child
      this.arm()
      // `child.await` would double the cost of an attempt.
      const ended = Effect.async<Exit.Exit<A, E>>(
        (resume) => child.addObserver((exit) => resume(Exit.succeed(exit))),
        child.id()
      )
      return Effect.matchCauseEffect(restore(ended), {
        onSuccess: (exit): Effect.Effect<Exit.Exit<A, E>> => {
          this.release()
          return inherit && Exit.isSuccess(exit) && hasBequest(child)
            ? Effect.as(child.inheritAll, exit)
            : Effect.succeed(exit)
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
    return this.stopped !== undefined && Cause.isInterrupted(cause) && !Cause.isDie(cause)
  }

  private stop(why: Wait): void {
    this.stopped ??= why
    this.child?.unsafeInterruptAsFork(FiberId.none)
  }

  private release(): void {
    this.cancelAlarm?.()
    this.child = undefined
  }

  private next(): Wait | undefined {
    return sooner(sooner(this.wire, this.content), this.whole)
  }

  private arm(): void {
    if (this.child === undefined) return
    this.cancelAlarm?.()
    this.alarmAt = this.next()?.at ?? Infinity
    this.cancelAlarm = this.alarmAt === Infinity ?
      undefined :
      this.timers.alarm(this.alarmAt - this.timers.now(), () => {
        const wait = this.next()
        if (wait !== undefined && wait.at - this.timers.now() < 0.001) this.stop(wait)
        else this.arm()
      })
  }
}
