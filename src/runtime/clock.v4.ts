/** Cheap readings of a `Clock` and cheap alarms on it, for the live clock and for the toolkit's own virtual one. */
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { RunningFiber } from "./fiber.js"

export type Cancel = () => void

export type Alarm = (millis: number, ring: () => void) => Cancel

/** The shortcuts hang on a clock's own functions, so a clock that replaces a function loses its shortcut. */
const AlarmId = Symbol.for("effect-resilience/Alarm")
const MillisId = Symbol.for("effect-resilience/Millis")

const live = Clock.Clock.defaultValue()

const liveAlarm: Alarm = (millis, ring) => {
  const timer = setTimeout(ring, Math.ceil(millis))
  return () => clearTimeout(timer)
}

export const clockOf = (fiber: RunningFiber): Clock.Clock => fiber.getRef(Clock.Clock)

export const wallMillis = (clock: Clock.Clock): number => clock.currentTimeMillisUnsafe()

export const wallNanos = (clock: Clock.Clock): bigint => clock.currentTimeNanosUnsafe()

export const isLive = (clock: Clock.Clock): boolean => clock.sleep === live.sleep

/** Undefined for a clock on which an alarm needs a fiber. */
export const alarmOf = (clock: Clock.Clock): Alarm | undefined =>
  isLive(clock) ? liveAlarm : Reflect.get(clock.sleep, AlarmId)

const origin = performance.timeOrigin

/** Milliseconds on a clock that never steps. */
export const monotonicMillis = (clock: Clock.Clock): number => {
  if (clock.monotonicTimeNanosUnsafe === live.monotonicTimeNanosUnsafe) return Math.floor(origin + performance.now())
  const own: (() => number) | undefined = Reflect.get(clock.monotonicTimeNanosUnsafe, MillisId)
  return own?.() ?? Number((clock.monotonicTimeNanosUnsafe() + 500n) / 1000n) / 1000
}

/** A `Clock` over a virtual event loop. */
export const virtualClock = (loop: {
  readonly now: () => number
  readonly alarm: Alarm
  readonly sleep: (millis: number) => Effect.Effect<void>
}): Clock.Clock => {
  const nanos = (): bigint => BigInt(Math.round(loop.now() * 1000)) * 1000n
  return {
    currentTimeNanosUnsafe: nanos,
    monotonicTimeNanos: Effect.sync(nanos),
    currentTimeMillisUnsafe: loop.now,
    monotonicTimeNanosUnsafe: Object.assign(nanos, { [MillisId]: loop.now }),
    currentTimeMillis: Effect.sync(loop.now),
    currentTimeNanos: Effect.sync(nanos),
    sleep: Object.assign((duration: Duration.Duration) => loop.sleep(Duration.toMillis(duration)), {
      [AlarmId]: loop.alarm
    })
  }
}
