/** A fiber's span and log level, read without a further step of the fiber. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as FiberRef from "effect/FiberRef"
import type * as LogLevel from "effect/LogLevel"
import * as Tracer from "effect/Tracer"
import { type RunningFiber, withFiber, type Writable } from "./fiber.js"
import { initLocal } from "./fiberLocal.js"
import { Timers } from "./Timers.js"

export const isLogged = (fiber: RunningFiber, level: LogLevel.LogLevel): boolean =>
  level.ordinal >= fiber.getFiberRef(FiberRef.currentMinimumLogLevel).ordinal

export const currentSpan = (fiber: RunningFiber): Tracer.Span | undefined =>
  fiber.currentSpan?._tag === "Span" ? fiber.currentSpan : undefined

/** The time to put on a span or on one of its events. */
export const spanTime = (fiber: RunningFiber): bigint =>
  fiber.getFiberRef(FiberRef.currentTracerTimingEnabled) ? new Timers(fiber).nanos() : 0n

/**
 * Makes a span the parent of all that an attempt's own fiber does from now on. It is set in place, since
 * `Effect.withParentSpan` would copy the fiber's FiberRefs and hash its Context.
 */
export const setParentSpan = (fiber: RunningFiber, span: Tracer.Span): Effect.Effect<void> => {
  const context = Context.add(fiber.currentContext, Tracer.ParentSpan, span)
  initLocal(fiber, FiberRef.currentContext, context)
  Object.assign(fiber, { currentContext: context, currentSpan: span })
  return Effect.void
}

/** As `Effect.withSpan` with no stack trace, in a quarter of the steps. */
export const inSpan = <A, E, R>(name: string, effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.uninterruptibleMask((restore) =>
    Effect.flatMap(Effect.makeSpan(name, { captureStackTrace: false }), (span) =>
      withFiber((fiber) => {
        const outer = fiber.currentContext
        const enter = (context: Context.Context<never>): void =>
          (fiber as unknown as Writable).setFiberRef(FiberRef.currentContext, context)
        const end = (exit: Exit.Exit<A, E>): Exit.Exit<A, E> => {
          enter(outer)
          if (span.status._tag !== "Ended") span.end(spanTime(fiber), exit)
          return exit
        }
        enter(Context.add(outer, Tracer.ParentSpan, span))
        return Effect.matchCauseEffect(restore(effect), {
          onSuccess: (value) => end(Exit.succeed(value)),
          onFailure: (cause) => end(Exit.failCause(cause))
        })
      }))
  )
