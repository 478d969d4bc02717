/** Work in a fiber of its own, for a caller that must be able to stop waiting even where it cannot be interrupted. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type * as Fiber from "effect/Fiber"
import { interruptNow, type RunningFiber, startNow, withFiber } from "./fiber.js"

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

type Start<A, E> = (caller: RunningFiber, onExit: (exit: Exit.Exit<A, E>) => void) => void

const StartKey = Symbol.for("effect-resilience/detached")

/** Uninterruptible work that goes on outside its caller's fiber, such as a request in a batch. */
export const detached = <A, E>(start: Start<A, E>): Effect.Effect<A, E> =>
  Object.assign(
    Effect.uninterruptible(withFiber((fiber) => Effect.async<A, E>((resume) => start(fiber, resume)))),
    { [StartKey]: start }
  )

/** As `abandonable` over `catchAll`. Work that is `detached` needs no daemon unless it fails, which spares a fork. */
export const abandonableOrElse = <A, E>(
  work: Effect.Effect<A, E>,
  recover: (error: E) => Effect.Effect<A, E>,
  watch: (abandon: (error: E) => void) => () => void
): Effect.Effect<A, E> => {
  const start = (work as { readonly [StartKey]?: Start<A, E> })[StartKey]
  return start === undefined ?
    abandonable(Effect.catchAll(work, recover), watch) :
    withFiber((caller) =>
      Effect.async<A, E>((resume) => {
        let isOver = false
        let recovery: RunningFiber<A, E> | undefined
        const leave = (): void => {
          isOver = true
          unwatch()
          if (recovery !== undefined) interruptNow(recovery)
        }
        const end = (exit: Exit.Exit<A, E>): void => {
          if (isOver) return
          leave()
          resume(exit)
        }
        const unwatch = watch((error) => end(Exit.fail(error)))
        start(caller, (exit) => {
          if (isOver || Exit.isSuccess(exit)) return end(exit)
          recovery = startNow(caller, Effect.catchAll(exit, recover))
          recovery.addObserver(end)
        })
        return Effect.sync(leave)
      })
    )
}
