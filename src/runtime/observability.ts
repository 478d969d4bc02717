/** A fiber's span and log level, read without a further step of the fiber. */
import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import type * as LogLevel from "effect/LogLevel"
import * as Tracer from "effect/Tracer"
import type { RunningFiber } from "./fiber.js"
import { Timers } from "./Timers.js"

export const isLogged = (fiber: RunningFiber, level: LogLevel.LogLevel): boolean =>
  level.ordinal >= fiber.getFiberRef(FiberRef.currentMinimumLogLevel).ordinal

export const currentSpan = (fiber: RunningFiber): Tracer.Span | undefined =>
  fiber.currentSpan?._tag === "Span" ? fiber.currentSpan : undefined

/** The time to put on a span or on one of its events. */
export const spanTime = (fiber: RunningFiber): bigint =>
  fiber.getFiberRef(FiberRef.currentTracerTimingEnabled) ? new Timers(fiber).nanos() : 0n

/** Makes a span the parent of all that this fiber does from now on. It costs less than `Effect.withParentSpan`. */
export const setParentSpan = (fiber: RunningFiber, span: Tracer.Span): Effect.Effect<void> =>
  FiberRef.set(FiberRef.currentContext, Context.add(fiber.currentContext, Tracer.ParentSpan, span))
