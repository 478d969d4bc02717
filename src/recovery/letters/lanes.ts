/** Runs jobs in a fixed number of lanes, and keeps looking for more while any lane is free. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import { Flag } from "../../runtime/Flag.js"
import { withTimers } from "../../runtime/Timers.js"
import type { StoreError } from "../../store/Store.js"
import type { Delivered } from "./redrive.js"

export type Job<R> = Effect.Effect<Delivered | "Skipped", StoreError, R>

/** One pass over what is due. `lane` waits for a free lane, runs `take`, and starts the job that it yields. */
export type Pass<R> = (
  lane: (take: Effect.Effect<Job<R> | undefined, StoreError>) => Effect.Effect<void, StoreError, R>
) => Effect.Effect<void, StoreError, R>

/** `Empty` ends when nothing is due or in flight, and fails with the store. `Interrupted` logs a failure and goes on. */
export type Until = "Empty" | "Interrupted"

export const logTrouble = (cause: Cause.Cause<StoreError>): Effect.Effect<void> =>
  Cause.isInterruptedOnly(cause) ? Effect.void : Option.match(Cause.failureOption(cause), {
    onSome: (error) => Effect.logError(`The dead-letter worker will try again. ${error.message}`),
    onNone: () => Effect.logError("The dead-letter worker will try again.", cause)
  })

export interface Pace {
  readonly until: Until
  readonly pollMillis: number
  /** The wait between polls starts here after any work, and grows to `pollMillis` while there is none. */
  readonly minPollMillis?: number
  /** Subscribes to word that something has fallen due, and returns the function that unsubscribes. */
  readonly onNews: (wake: () => void) => () => void
}

/** The jobs are children of one fiber, so they are all told to stop at the same moment. */
export const runLanes = <R>(
  pass: Pass<R>,
  size: number,
  { onNews, pollMillis, minPollMillis = pollMillis, until }: Pace
): Effect.Effect<{ readonly succeeded: number; readonly failed: number }, StoreError, R> =>
  withTimers((timers) => {
    const totals = { succeeded: 0, failed: 0 }
    const freed = new Flag()
    const woken = new Flag()
    let running = 0
    /** Whether more may have fallen due since the last pass began. */
    let hasNews = true
    /** Set when a drain must take no more. Taking a letter that was just handed back could spin. */
    let ending: Exit.Exit<void, StoreError> | undefined

    let busyAt = -Infinity

    const tell = (): void => {
      hasNews = true
      woken.raise()
    }

    const onEnd = (exit: Exit.Exit<Delivered | "Skipped", StoreError>): Effect.Effect<void> =>
      Effect.suspend(() => {
        const delivered = Exit.getOrElse(exit, () => undefined)
        if (delivered === "Succeeded" || delivered === "Failed") {
          totals[delivered === "Failed" ? "failed" : "succeeded"]++
          busyAt = timers.now()
          hasNews = true
        } else if (until === "Empty" && delivered !== "Skipped") ending ??= Exit.asVoid(exit)
        freed.raise()
        if (--running === 0) woken.raise()
        return until === "Interrupted" && Exit.isFailure(exit) ? logTrouble(exit.cause) : Effect.void
      })

    const lane = (take: Effect.Effect<Job<R> | undefined, StoreError>): Effect.Effect<void, StoreError, R> =>
      Effect.gen(function*() {
        while (running >= size) {
          freed.lower()
          yield* freed.raised
        }
        // An interruption during `take` may leave a lease behind, which then runs out as after a crash.
        const job = ending === undefined ? yield* take : undefined
        if (job === undefined) return
        running++
        yield* Effect.uninterruptibleMask((restore) => Effect.fork(Effect.onExit(restore(job), onEnd)))
      })

    let cancelPoll = (): void => {}
    const loop = Effect.gen(function*() {
      for (;;) {
        woken.lower()
        if (hasNews && ending === undefined) {
          hasNews = false
          cancelPoll()
          yield* until === "Empty" ? pass(lane) : Effect.catchAllCause(pass(lane), logTrouble)
          cancelPoll = timers.alarm(Math.min(pollMillis, Math.max(minPollMillis, (timers.now() - busyAt) / 2)), tell)
        } else if (until === "Empty" && running === 0) return yield* Effect.as(ending ?? Exit.void, totals)
        else yield* woken.raised
      }
    })
    return Effect.uninterruptibleMask((restore) =>
      Effect.flatMap(Effect.fork(restore(loop)), (fiber) => {
        const unsubscribe = onNews(tell)
        const stop = Effect.map(Fiber.interrupt(fiber), () => [unsubscribe(), cancelPoll()])
        return Effect.ensuring(restore(Fiber.join(fiber)), stop)
      })
    )
  })
