/**
 * Between fibers and the AI SDK's promises. The SDK's code always runs in a microtask of its own, and never inside a
 * fiber's step. Virtual time then gives it a turn of the event loop, and does not take its waits for real work.
 */
import * as Effect from "effect/Effect"

export const outsideFiber = (run: () => void): void => queueMicrotask(run)

export const awaiting = <A>(start: () => PromiseLike<A>): Effect.Effect<A, unknown> =>
  Effect.async<A, unknown>((resume) =>
    outsideFiber(async () => {
      try {
        resume(Effect.succeed(await start()))
      } catch (error) {
        resume(Effect.fail(error))
      }
    })
  )
