/** Delivers one leased letter to its handler, and files the result. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import type { Restore } from "../../runtime/Watchdog.js"
import type { Service, StoreError } from "../../store/Store.js"
import type { Handler } from "../DeadLetters.js"
import { diagnoseCause } from "../internal/diagnosis.js"
import * as Lease from "../internal/lease.js"
import * as Letters from "./letters.js"
import * as Queue from "./queue.js"

const settle =
  (held: Letters.Letter, exit: Exit.Exit<unknown, unknown>, terms: Queue.Terms) =>
  (letter: Letters.Letter, now: number): Letters.Letter | null => {
    if (Exit.isSuccess(exit)) return null
    // A worker that is shut down hands the letter back, and the delivery does not count.
    if (Cause.isInterruptedOnly(exit.cause)) return { ...Letters.due(letter, now), deliveries: letter.deliveries - 1 }
    // A run files its own failure, with its step and its checkpoint.
    const filed = letter.failures > held.failures
      ? letter
      : Letters.file(letter, { id: letter.id, failure: diagnoseCause(exit.cause, now) })
    return { ...filed, state: filed.deliveries >= terms.maxDeliveries ? "Parked" : Letters.restingState(filed) }
  }

const deliver = <R>(
  store: Service,
  handler: Handler<R>,
  held: Letters.Letter,
  terms: Queue.Terms,
  restore: Restore
) =>
  Effect.gen(function*() {
    const renew = (expiresAt: number) =>
      Effect.map(
        Queue.whileHeld(store, held, (letter) => ({ ...letter, lease: { ...letter.lease!, expiresAt } })),
        ({ written }) => written
      )
    // A child would hear of its parent's interruption, and the lease must last as long as the work does.
    const worker = yield* Effect.forkDaemon(Effect.interruptible(Effect.suspend(() => handler.redrive(held))))
    const keeper = yield* Effect.forkDaemon(
      Effect.interruptible(
        Effect.zipRight(Effect.ignore(Lease.keep(terms.leaseMillis, renew)), Fiber.interruptFork(worker))
      )
    )
    yield* Effect.exit(restore(worker.await))
    const exit = yield* Fiber.interrupt(worker)
    yield* Fiber.interrupt(keeper)
    yield* Queue.announce(store, yield* Queue.whileHeld(store, held, settle(held, exit, terms)))
    // Taking the letter that was just handed back could spin.
    return Exit.isSuccess(exit)
      ? "succeeded" as const
      : Cause.isInterruptedOnly(exit.cause)
      ? undefined
      : "failed" as const
  }).pipe(Effect.tapError(() => Effect.sync(() => Lease.abandon(store, held.id, held.lease!))))

/** Yields undefined when nothing is due, or the handler was interrupted. */
export const redriveNext = <R>(
  store: Service,
  handler: Handler<R>,
  terms: Queue.Terms
): Effect.Effect<"succeeded" | "failed" | undefined, StoreError, R> =>
  Effect.uninterruptibleMask((restore) =>
    Effect.flatMap(
      Queue.take(store, handler.name, terms),
      (held) => held === undefined ? Effect.succeed(undefined) : deliver<R>(store, handler, held, terms, restore)
    )
  )
