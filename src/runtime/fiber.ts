/** Access to fibers from code that runs between effects, such as a timer or a socket's callback. */
import * as Cause from "effect/Cause"
import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type * as Fiber from "effect/Fiber"
import * as FiberId from "effect/FiberId"
import * as FiberRef from "effect/FiberRef"
import type { FiberRefs } from "effect/FiberRefs"
import * as Runtime from "effect/Runtime"
import * as RuntimeFlags from "effect/RuntimeFlags"
import type { Scheduler } from "effect/Scheduler"

export type RunningFiber<A = unknown, E = unknown> = Fiber.RuntimeFiber<A, E>

/** What a fiber can do beyond its public type. */
export interface Writable {
  setFiberRef<A>(ref: FiberRef.FiberRef<A>, value: A): void
  setFiberRefs(refs: FiberRefs): void
}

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

/** Whether a fiber has been told to stop. */
export const wasInterrupted = (fiber: RunningFiber): boolean =>
  !Cause.isEmpty(fiber.getFiberRef(FiberRef.interruptedCause))

/** Calls `observer` when the fiber ends. Returns the way to cancel that. */
export const observe = (fiber: RunningFiber, observer: () => void): () => void => {
  fiber.addObserver(observer)
  return () => fiber.removeObserver(observer)
}

/** Waits for a fiber's exit. `Fiber.await` would double the cost of an attempt. */
export const exitOf = <A, E>(fiber: RunningFiber<A, E>): Effect.Effect<Exit.Exit<A, E>> =>
  Effect.async((resume) => fiber.addObserver((exit) => resume(Exit.succeed(exit))), fiber.id())

/** A fiber's FiberRefs as they stand. `getFiberRefs` copies them first, which costs a twentieth of an attempt. */
export const refsOf = (fiber: RunningFiber): FiberRefs => Reflect.get(fiber, "_fiberRefs") ?? fiber.getFiberRefs()

const runtimeOf = <R>(fiber: RunningFiber): Runtime.Runtime<R> =>
  Runtime.make({
    context: fiber.currentContext as Runtime.Runtime<R>["context"],
    fiberRefs: fiber.getFiberRefs(),
    runtimeFlags: Runtime.defaultRuntimeFlags
  })

/** Starts an effect at once, in a daemon that has the context and the locals of `parent`. */
export const startNow = <A, E>(parent: RunningFiber, effect: Effect.Effect<A, E>): RunningFiber<A, E> =>
  Runtime.runFork(runtimeOf(parent), effect)

/** Makes a daemon like `startNow`, which starts in a later task. */
export const startLater = <A, E, R>(parent: RunningFiber, effect: Effect.Effect<A, E, R>): RunningFiber<A, E> =>
  Runtime.runFork(runtimeOf<R>(parent), effect, { immediate: false })

/**
 * Starts an interruptible daemon at once, and gives it to `next`. `forkDaemon` would wait for a task of the scheduler,
 * which costs a tenth of an attempt.
 *
 * `discard` drops the locals of a child that has ended. The runtime's own tables keep a fiber until a major collection,
 * and with it all that its locals lead to, which costs a third of an attempt.
 */
export const withDaemon = <A, E, R, B>(
  effect: Effect.Effect<A, E, R>,
  next: (child: RunningFiber<A, E>, discard: () => void) => Effect.Effect<B>
): Effect.Effect<B, never, R> =>
  Effect.withFiberRuntime<B, never, R>((parent, { runtimeFlags }) => {
    const fiberRefs = refsOf(parent)
    const runtime = Runtime.make({
      context: parent.currentContext as Context.Context<R>,
      fiberRefs,
      runtimeFlags: RuntimeFlags.enable(runtimeFlags, RuntimeFlags.Interruption)
    })
    const child = Runtime.runFork(runtime, effect)
    return next(child, () => (child as unknown as Writable).setFiberRefs(fiberRefs))
  })

export const schedulerOf = (fiber: RunningFiber): Scheduler => fiber.currentScheduler

export const openNow = (latch: Effect.Latch): void => latch.unsafeOpen()

/** Yields a function that starts effects at once, in daemons that have the context and the locals of this moment. */
export const starter: Effect.Effect<<A, E>(effect: Effect.Effect<A, E>) => RunningFiber<A, E>> = Effect.map(
  Effect.runtime<never>(),
  (runtime) => Runtime.runFork(runtime)
)

/** The fiber's services. */
export const contextOf = (fiber: RunningFiber): Context.Context<never> => fiber.currentContext

/** The fiber, for reading its clock, locals and metric tags after it has ended. */
export const lasting = (fiber: RunningFiber): RunningFiber => fiber
