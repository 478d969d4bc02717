/** Runs a relayed call behind a promise, which settles when the response is handed over and not when the call ends. */
import * as Cause from "effect/Cause"
import type * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { interruptNow, type RunningFiber } from "../../runtime/fiber.js"
import { onAbort } from "./abort.js"

export type Fork = <E>(effect: Effect.Effect<void, E>) => RunningFiber<void, E>

/** It rejects with the call's failure, or with the reason of an abort, which also interrupts the call. */
export const untilHandedOver = <A, E>(
  fork: Fork,
  run: (handOver: (value: A) => void) => Effect.Effect<void, E>,
  signal: AbortSignal | undefined
): Promise<A> => {
  // The call must not hold on to the promise, or a response that is dropped would never be collected.
  let pending: { resolve(value: A): void; reject(error: unknown): void } | undefined
  let stopListening: (() => void) | undefined
  const settle = (): typeof pending => {
    const taken = pending
    pending = undefined
    stopListening?.()
    return taken
  }
  const promise = new Promise<A>((resolve, reject) => pending = { resolve, reject })
  const fiber = fork(run((value) => settle()?.resolve(value)))
  fiber.addObserver((exit) => Exit.isFailure(exit) && settle()?.reject(Cause.squash(exit.cause)))
  if (pending !== undefined) {
    stopListening = onAbort(signal, () => {
      settle()?.reject(signal?.reason)
      interruptNow(fiber)
    })
  }
  return promise
}
