import type * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { Scheduler } from "effect/Scheduler"
import { alarmOf, type Cancel, clockOf, isLive, monotonicMillis, wallMillis, wallNanos } from "./clock.js"
import { interruptNow, type RunningFiber, schedulerOf, withFiber } from "./fiber.js"

export type { Cancel }

/** A longer timer overflows, in the platform and in `Clock`. */
const maxTimerMillis = 2 ** 31 - 1

/** A fiber's `Clock`, for code that reads the time and sets alarms between effects. */
export class Timers {
  private readonly clock: Clock.Clock
  private readonly scheduler: Scheduler

  constructor(fiber: RunningFiber) {
    this.clock = clockOf(fiber)
    this.scheduler = schedulerOf(fiber)
  }

  /** Milliseconds on a clock that never steps. Use it for lengths of time, and never store it. */
  now(): number {
    return monotonicMillis(this.clock)
  }

  /** Milliseconds since the epoch. Use it for dates. It steps when the machine's clock is set. */
  wallNow(): number {
    return wallMillis(this.clock)
  }

  nanos(): bigint {
    return wallNanos(this.clock)
  }

  alarm(millis: number, ring: () => void): Cancel {
    if (millis > maxTimerMillis) {
      let cancel = this.alarm(maxTimerMillis, () => cancel = this.alarm(millis - maxTimerMillis, ring))
      return () => cancel()
    }
    const own = alarmOf(this.clock)
    if (own !== undefined) return own(millis, ring)
    let set = true
    const sleeper = Effect.runFork(
      Effect.map(this.clock.sleep(Duration.millis(millis)), () => set && ring()),
      { scheduler: this.scheduler }
    )
    return () => {
      set = false
      interruptNow(sleeper)
    }
  }

  /**
   * Rings after `millis`, counted from when the event loop has next read its sockets. Timers run before that, so after
   * a blocked loop they would not see what arrived meanwhile. A virtual clock has no sockets, and rings at once.
   */
  afterInput(millis: number, ring: () => void): Cancel {
    if (!isLive(this.clock)) {
      ring()
      return () => {}
    }
    let cancel: Cancel
    // A timer that is set from a timer can run in the same turn of Node's loop, and an immediate cannot.
    if (typeof setImmediate === "function") {
      const turn = setImmediate(() => cancel = this.alarm(millis, ring))
      cancel = () => clearImmediate(turn)
    } else cancel = this.alarm(millis, ring)
    return () => cancel()
  }

  /** Sleeps for `millis` at least, unless woken. Yields whether it was woken. `onWake` may wake it at once. */
  sleep(millis: number, onWake?: (wake: () => void) => Cancel): Effect.Effect<boolean> {
    return millis <= 0 ? Effect.as(Effect.yieldNow(), false) : Effect.async((resume) => {
      const until = this.now() + millis
      let unsubscribe: Cancel = () => {}
      let ended = false
      const clear = (): void => {
        ended = true
        cancel?.()
        unsubscribe()
      }
      const end = (woken: boolean): void => {
        clear()
        resume(Effect.succeed(woken))
      }
      // A platform timer can ring a millisecond early, and a stated wait must be kept.
      const ring = (): void => {
        const left = until - this.now()
        if (left >= 1 && left <= 2) cancel = this.alarm(left, ring)
        else end(false)
      }
      let cancel = millis === Infinity ? undefined : this.alarm(millis, ring)
      if (onWake !== undefined) unsubscribe = onWake(() => end(true))
      if (ended) unsubscribe()
      return Effect.sync(clear)
    })
  }
}

export const withTimers = <A, E, R>(use: (timers: Timers) => Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  withFiber((fiber) => use(new Timers(fiber)))

/** `Timers.now` as an effect. */
export const monotonicNow: Effect.Effect<number> = withTimers((timers) => Effect.succeed(timers.now()))
