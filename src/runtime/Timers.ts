import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import * as FiberId from "effect/FiberId"
import type { Scheduler } from "effect/Scheduler"

export type Cancel = () => void

/** A longer timer overflows, in the platform and in `Clock`. */
const maxTimerMillis = 2 ** 31 - 1

/** A clock can offer its timers under this key of its `sleep`. On any other clock an alarm costs a fiber. */
export const AlarmId = Symbol("effect-resilience/Alarm")

type Alarm = (millis: number, ring: () => void) => Cancel

const liveSleep = Clock.make().sleep

const liveAlarm: Alarm = (millis, ring) => {
  const timer = setTimeout(ring, Math.ceil(millis))
  return () => clearTimeout(timer)
}

/** A fiber's `Clock`, for code that sets and clears alarms between effects. */
export class Timers {
  private readonly clock: Clock.Clock
  private readonly scheduler: Scheduler

  constructor(fiber: Fiber.RuntimeFiber<unknown, unknown>) {
    this.clock = Context.get(fiber.currentDefaultServices, Clock.Clock)
    this.scheduler = fiber.currentScheduler
  }

  now(): number {
    return this.clock.unsafeCurrentTimeMillis()
  }

  alarm(millis: number, ring: () => void): Cancel {
    if (millis > maxTimerMillis) {
      let cancel = this.alarm(maxTimerMillis, () => cancel = this.alarm(millis - maxTimerMillis, ring))
      return () => cancel()
    }
    const own: Alarm | undefined = this.clock.sleep === liveSleep ? liveAlarm : Reflect.get(this.clock.sleep, AlarmId)
    if (own !== undefined) return own(millis, ring)
    let set = true
    const sleeper = Effect.runFork(
      Effect.map(this.clock.sleep(Duration.millis(millis)), () => set && ring()),
      { scheduler: this.scheduler }
    )
    return () => {
      set = false
      sleeper.unsafeInterruptAsFork(FiberId.none)
    }
  }

  /** Sleeps for `millis` at least, unless woken. Yields whether it was woken. */
  sleep(millis: number, onWake?: (wake: () => void) => Cancel): Effect.Effect<boolean> {
    return millis <= 0 ? Effect.as(Effect.yieldNow(), false) : Effect.async((resume) => {
      const until = this.now() + millis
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
      let cancel = this.alarm(millis, ring)
      const unsubscribe = onWake?.(() => end(true))
      const clear = (): void => {
        cancel()
        unsubscribe?.()
      }
      return Effect.sync(clear)
    })
  }
}

export const withTimers = <A, E, R>(use: (timers: Timers) => Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.withFiberRuntime<A, E, R>((fiber) => use(new Timers(fiber)))
