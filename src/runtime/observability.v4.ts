/** A fiber's span and log level, read without a further step of the fiber. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as LogLevel from "effect/LogLevel"
import * as References from "effect/References"
import * as Tracer from "effect/Tracer"
import type { RunningFiber } from "./fiber.js"
import { Timers } from "./Timers.js"

export const isLogged = (fiber: RunningFiber, level: LogLevel.LogLevel): boolean =>
  LogLevel.isGreaterThanOrEqualTo(level, fiber.cache.minimumLogLevel)

export const currentSpan = ({ cache: { span } }: RunningFiber): Tracer.Span | undefined =>
  span?._tag === "Span" ? span : undefined

/** The time to put on a span or on one of its events. */
export const spanTime = (fiber: RunningFiber): bigint =>
  fiber.getRef(References.TracerTimingEnabled) ? new Timers(fiber).nanos() : 0n

/** Makes a span the parent of all that this fiber does from now on. It costs less than `Effect.withParentSpan`. */
export const setParentSpan = (fiber: RunningFiber, span: Tracer.Span): Effect.Effect<void> =>
  Effect.sync(() => fiber.setContext(Context.add(fiber.context, Tracer.ParentSpan, span)))

/** Runs an effect in a span of its own. */
export const inSpan = <A, E, R>(name: string, effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.withSpan(effect, name)
