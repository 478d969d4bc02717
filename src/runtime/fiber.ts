/** Access to fibers from code that runs between effects, such as a timer or a socket's callback. */
import * as Effect from "effect/Effect"
import type * as Exit from "effect/Exit"
import type * as Fiber from "effect/Fiber"
import * as FiberId from "effect/FiberId"
import * as Runtime from "effect/Runtime"

export type RunningFiber<A = unknown, E = unknown> = Fiber.RuntimeFiber<A, E>

/** Makes an effect interruptible again, inside `Effect.uninterruptibleMask`. */
export type Restore = <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>

/** Gives `use` the current fiber, so that it can read several of its locals in one step. */
export const withFiber = <A, E = never, R = never>(
  use: (fiber: RunningFiber) => Effect.Effect<A, E, R>
): Effect.Effect<A, E, R> => Effect.withFiberRuntime<A, E, R>(use)

/** Interrupts a fiber without waiting for it to end. */
export const interruptNow = (fiber: RunningFiber): void => fiber.unsafeInterruptAsFork(FiberId.none)

/** The fiber's exit, or undefined while it runs. */
export const pollNow = <A, E>(fiber: RunningFiber<A, E>): Exit.Exit<A, E> | undefined => fiber.unsafePoll() ?? undefined

/** Starts an effect at once, in a daemon that has the context and the locals of `parent`. */
export const startNow = <A, E>(parent: RunningFiber, effect: Effect.Effect<A, E>): RunningFiber<A, E> =>
  Runtime.runFork(
    Runtime.make({
      context: parent.currentContext,
      fiberRefs: parent.getFiberRefs(),
      runtimeFlags: Runtime.defaultRuntimeFlags
    }),
    effect
  )

export const openNow = (latch: Effect.Latch): void => latch.unsafeOpen()
