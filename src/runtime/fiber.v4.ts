/** Access to fibers from code that runs between effects, such as a timer or a socket's callback. */
import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type * as Fiber from "effect/Fiber"
import { constVoid } from "effect/Function"
import type * as Latch from "effect/Latch"
import type { Scheduler } from "effect/Scheduler"
import { later, nextTask } from "./later.js"

export type RunningFiber<A = unknown, E = unknown> = Fiber.Fiber<A, E>

/** Makes an effect interruptible again, inside `Effect.uninterruptibleMask`. */
export type Restore = <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>

/** Gives `use` the current fiber, so that it can read several of its locals in one step. */
export const withFiber = <A, E = never, R = never>(
  use: (fiber: RunningFiber) => Effect.Effect<A, E, R>
): Effect.Effect<A, E, R> => Effect.withFiber<A, E, R>(use)

/** Interrupts a fiber without waiting for it to end. */
export const interruptNow = (fiber: RunningFiber): void => fiber.interruptUnsafe()

/** Whether a fiber has been told to stop. Effect offers no public way to ask. */
export const wasInterrupted = (fiber: RunningFiber): boolean => Reflect.get(fiber, "_interruptedCause") !== undefined

/** The fiber's exit, or undefined while it runs. */
export const pollNow = <A, E>(fiber: RunningFiber<A, E>): Exit.Exit<A, E> | undefined => fiber.pollUnsafe()

/** Calls `observer` when the fiber ends. Returns the way to cancel that. */
export const observe = (fiber: RunningFiber, observer: () => void): () => void => fiber.addObserver(observer)

/**
 * Waits for a fiber's exit. After a success the waiter goes on at once. Any other exit may come from inside
 * `interruptNow`, whose caller must finish first.
 */
export const exitOf = <A, E>(fiber: RunningFiber<A, E>): Effect.Effect<Exit.Exit<A, E>> => {
  const exit = fiber.pollUnsafe()
  return exit !== undefined ?
    Effect.succeed(exit) :
    Effect.callback((resume) =>
      void fiber.addObserver((exit) =>
        Exit.isSuccess(exit) ? resume(Effect.succeed(exit)) : later(fiber, () => resume(Effect.succeed(exit)))
      )
    )
}

/** Starts an effect at once, in a daemon that has the context and the locals of `parent`. */
export const startNow = <A, E>(parent: RunningFiber, effect: Effect.Effect<A, E>): RunningFiber<A, E> =>
  Effect.runForkWith(parent.context)(effect)

/** Makes a daemon like `startNow`, which starts in a later task. */
export const startLater = <A, E, R>(parent: RunningFiber, effect: Effect.Effect<A, E, R>): RunningFiber<A, E> =>
  startNow(parent, Effect.andThen(nextTask, effect as Effect.Effect<A, E>))

/**
 * Starts an interruptible daemon, and gives it to `next`. It starts at once, because TestClock does not wait for a fiber
 * that has yet to start. There is nothing to `discard`, since Effect empties an ended fiber.
 */
export const withDaemon = <A, E, R, B>(
  effect: Effect.Effect<A, E, R>,
  next: (child: RunningFiber<A, E>, discard: () => void) => Effect.Effect<B>
): Effect.Effect<B, never, R> =>
  Effect.flatMap(Effect.forkDetach(effect, { startImmediately: true }), (child) => next(child, constVoid))

export const schedulerOf = (fiber: RunningFiber): Scheduler => fiber.cache.scheduler

export const openNow = (latch: Latch.Latch): void => void latch.openUnsafe()

/** Yields a function that starts effects at once, in daemons that have the context and the locals of this moment. */
export const starter: Effect.Effect<<A, E>(effect: Effect.Effect<A, E>) => RunningFiber<A, E>> = Effect.map(
  Effect.context<never>(),
  (context) => Effect.runForkWith(context)
)

/** The fiber's services. */
export const contextOf = (fiber: RunningFiber): Context.Context<never> => fiber.context

/** The fiber, for reading its clock, locals and metric tags after it has ended. Effect empties an ended one's Context. */
export const lasting = (fiber: RunningFiber): RunningFiber =>
  Object.assign(Object.create(fiber), { context: fiber.context, cache: fiber.cache })
