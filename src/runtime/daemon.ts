/** Work in a fiber of its own, for a caller that must be able to stop waiting even where it cannot be interrupted. */
import * as Effect from "effect/Effect"
import type * as Exit from "effect/Exit"
import type * as Fiber from "effect/Fiber"
import { interruptNow } from "./fiber.js"

/** Starts an interruptible daemon, and calls `onExit` when it ends, even if it is interrupted before it starts. */
export const startDaemon = <A, E, R>(
  work: Effect.Effect<A, E, R>,
  onExit: (exit: Exit.Exit<A, E>) => void
): Effect.Effect<Fiber.RuntimeFiber<A, E>, never, R> =>
  Effect.map(Effect.forkDaemon(Effect.interruptible(work)), (fiber) => {
    fiber.addObserver(onExit)
    return fiber
  })

/**
 * Runs `work`, unless the function given to `watch` is called first: then this fails at once, and the work is
 * interrupted without being awaited. `watch` returns its own clean-up.
 */
export const abandonable = <A, E, R>(
  work: Effect.Effect<A, E, R>,
  watch: (abandon: (error: E) => void) => () => void
): Effect.Effect<A, E, R> =>
  Effect.flatMap(Effect.forkDaemon(Effect.interruptible(work)), (fiber) =>
    Effect.async<A, E>((resume) => {
      const leave = (): void => {
        unwatch()
        interruptNow(fiber)
      }
      const unwatch = watch((error) => {
        resume(Effect.fail(error))
        leave()
      })
      fiber.addObserver((exit) => {
        unwatch()
        resume(exit)
      })
      return Effect.sync(leave)
    }))
