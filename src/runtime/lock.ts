import * as Effect from "effect/Effect"

/** Runs effects one at a time. */
export type Lock = <A, E, R>(self: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>

/**
 * The wait is uninterruptible, since a semaphore loses its permit to a fiber that is interrupted just as it gets one.
 * An interrupted fiber skips its effect when its turn comes.
 */
export const makeLock = (): Lock => {
  const inTurn = Effect.unsafeMakeSemaphore(1).withPermits(1)
  return (self) => Effect.uninterruptibleMask((restore) => inTurn(restore(self)))
}
