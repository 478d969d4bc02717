import * as Effect from "effect/Effect"

/** Runs effects one at a time. */
export type Lock = <A, E, R>(self: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>

interface Waiter {
  readonly wake: () => void
  next?: Waiter
}

/**
 * A lock that serves its waiters in order and wakes only the next one. Effect's semaphore wakes them all at each release,
 * and loses its permit to a fiber that is interrupted just as it gets one. The wait is uninterruptible, and an
 * interrupted fiber skips its effect when its turn comes.
 */
export const makeLock = (): Lock => {
  let last: Waiter | undefined
  return (self) =>
    Effect.uninterruptibleMask((restore) => {
      let own: Waiter
      const acquire = Effect.async<void>((resume) => {
        own = { wake: () => resume(Effect.void) }
        if (last === undefined) own.wake()
        else last.next = own
        last = own
      })
      const release = Effect.sync(() => {
        if (own.next === undefined) last = undefined
        else own.next.wake()
      })
      return Effect.zipRight(acquire, Effect.ensuring(restore(self), release))
    })
}
