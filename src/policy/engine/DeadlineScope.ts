/** One `Deadline.within`: it stops the work inside it on time, and lets a model call there report its own failure. */
import * as Cause from "effect/Cause"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import { type Failure, Transient } from "../../failure/Failure.js"
import { type RunningFiber, withFiber } from "../../runtime/fiber.js"
import { readLocal, withLocal } from "../../runtime/fiberLocal.js"
import { Timers } from "../../runtime/Timers.js"
import { type Limit, Watchdog } from "../../runtime/Watchdog.js"
import * as check from "../../util/check.js"
import { seconds } from "../../util/words.js"
import { currentFrame, type Deadline, type Frame } from "./frame.js"

/** A call that has taken the deadline over is stopped after all if it has not ended this long after it. */
const graceMillis = 100

export class DeadlineScope {
  private readonly timers: Timers
  private readonly frame: Frame
  private watchdog: Watchdog<Limit> | undefined
  /** Calls in progress that will end themselves at the deadline. */
  private calls = 0
  /** What the first of them failed with at the deadline. */
  private reported: Transient | undefined
  private hasRunLate = false

  constructor(fiber: RunningFiber, duration: Duration.DurationInput) {
    const outer = readLocal(fiber, currentFrame)
    const millis = check.timeLeft("deadline", duration)
    this.timers = new Timers(fiber)
    const at = this.timers.now() + millis
    const own = at < outer.deadline.at ? { at, millis } : outer.deadline
    const takeOver: Deadline["takeOver"] = () => {
      const [mine, outers] = [this.takeOver(), own === outer.deadline ? outer.deadline.takeOver?.() : undefined]
      return (failure) => (mine(failure), outers?.(failure))
    }
    this.frame = { deadline: { ...own, takeOver }, exhaust: (error) => outer.exhaust(error) }
  }

  /** Runs the work, or one pull of a stream. */
  run<A, E, R, E2>(self: Effect.Effect<A, E, R>, wrap: (failure: Transient) => E2): Effect.Effect<A, E | E2, R> {
    return Effect.uninterruptibleMask((restore) => {
      const { frame, timers } = this
      const isLate = frame.deadline.at <= timers.now()
      // A slow reader still gets what a failed call had sent, since the failure's `partial` includes it.
      if (isLate && (this.hasRunLate || (this.reported === undefined && this.calls === 0))) {
        return Effect.fail(wrap(this.failure()))
      }
      const watchdog = this.watchdog = new Watchdog<Limit>(timers)
      this.hasRunLate = isLate
      watchdog.set(0, isLate ? { at: timers.now() + graceMillis } : this.limit())
      return Effect.flatMap(
        watchdog.run(() => withLocal(self, currentFrame, frame), restore, { inherit: true }),
        (exit): Effect.Effect<A, E | E2> =>
          Exit.isFailure(exit) && watchdog.caused(exit.cause) ? Effect.fail(wrap(this.failure())) : exit
      )
    })
  }

  private limit(): Limit {
    return { at: this.frame.deadline.at + (this.calls > 0 ? graceMillis : 0) }
  }

  private takeOver(): (failure: Failure | undefined) => void {
    this.calls++
    this.watchdog?.set(0, this.limit())
    return (failure) => {
      const isLate = this.frame.deadline.at <= this.timers.now()
      if (isLate && failure?._tag === "Transient") this.reported ??= failure
      if (--this.calls > 0 || this.hasRunLate) return
      if (isLate && failure !== undefined) this.watchdog?.expire(this.limit())
      else this.watchdog?.set(0, this.limit())
    }
  }

  private failure(): Transient {
    return this.reported ?? new Transient({
      reason: "Timeout",
      phase: "deadline",
      message: `Timed out: the ${seconds(this.frame.deadline.millis)} deadline passed. To wait longer, raise it.`
    })
  }
}

/** Lets a call that ends itself at any deadline report its own failure in place of the Timeout of `Deadline.within`. */
export const takingOverDeadline = <A, R>(call: Effect.Effect<A, Failure, R>): Effect.Effect<A, Failure, R> =>
  withFiber((fiber) => {
    const { takeOver } = readLocal(fiber, currentFrame).deadline
    return takeOver === undefined ? call : Effect.acquireUseRelease(
      Effect.sync(takeOver),
      () => call,
      (end, exit) =>
        Effect.sync(() =>
          end(Exit.isFailure(exit) ? Option.getOrUndefined(Cause.failureOption(exit.cause)) : undefined)
        )
    )
  })
