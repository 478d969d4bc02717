/** Races an attempt against a second one that starts if the first is slow. */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as FiberId from "effect/FiberId"
import { emit } from "../events/telemetry.js"
import { attempt } from "./attempt.js"
import type { Outcome, Turn } from "./call.js"
import { report } from "./report.js"

const hasAttemptsLeft = <A, E, R>(turn: Turn<A, E, R>): boolean =>
  turn.made < turn.leg.guards.plan.maxAttempts && turn.last?.failure._tag !== "Permanent" &&
  turn.leg.guards.breaker?.refusesFor(turn.call.timers.now()) === undefined

/** A provider's first request is no extra load on it, so only later ones draw on its budget. */
const mayHedge = <A, E, R>(target: Turn<A, E, R>): boolean =>
  hasAttemptsLeft(target) && (target.made === 0 || target.withdraw())

const race = <A, E, R>(
  turn: Turn<A, E, R>,
  target: Turn<A, E, R>,
  millis: number
): Effect.Effect<Outcome<A, E>, never, R> =>
  Effect.gen(function*() {
    const sent = yield* Effect.makeLatch()
    const fibers: Array<Fiber.RuntimeFiber<Outcome<A, E> | undefined>> = []
    const running = [true, false]
    const before = turn.last
    let winner: number | undefined

    const win = (lane: number): boolean => {
      if (winner !== undefined) return winner === lane
      winner = lane
      fibers[1 - lane]?.unsafeInterruptAsFork(FiberId.none)
      return true
    }
    const run = (lane: number, own: Turn<A, E, R>) =>
      attempt(own, { sent: () => sent.unsafeOpen(), win: () => win(lane) }).pipe(
        Effect.onExit((exit) => {
          running[lane] = false
          const miss = Exit.isSuccess(exit) && exit.value._tag === "Miss" ? exit.value : undefined
          // A failure leaves the other lane running. The one that is left to decide on is reported with its decision.
          if (miss !== undefined && winner !== lane && (running[1 - lane] || own !== turn)) return report(own, miss)
          return Effect.sync(() => own === turn || miss === undefined ? win(lane) : undefined)
        })
      )
    const backup = Effect.gen(function*() {
      yield* sent.await
      yield* turn.call.timers.sleep(millis)
      if (!mayHedge(target)) return undefined
      running[1] = true
      const [provider, to] = [turn.leg.guards.name, target.leg.guards.name]
      yield* emit({ _tag: "Hedged", provider, to, after: Duration.millis(millis) })
      return yield* run(1, target)
    })

    const start = (lane: number, effect: typeof backup) =>
      Effect.map(Effect.forkDaemon(Effect.interruptible(effect)), (fiber) => fibers[lane] = fiber)
    const exits = yield* Effect.acquireUseRelease(
      // The backup starts first, so that it is there to be cancelled however soon the first attempt ends.
      Effect.zipRight(start(1, backup), start(0, run(0, turn))),
      () => Effect.forEach(fibers, Fiber.await),
      () => Fiber.interruptAll(fibers)
    )
    const outcome = yield* exits[winner ?? 0]!
    // A hedge that was refused says less than the request that failed beside it. An earlier one is dealt with already.
    return outcome?._tag === "Hit" || outcome?.attempt !== undefined || turn.last === before ? outcome! : turn.last!
  })

/** One attempt, hedged if the policy says so. */
export const hedged = <A, E, R>(turn: Turn<A, E, R>): Effect.Effect<Outcome<A, E>, never, R> => {
  const { guards: { hedge }, repeatable } = turn.leg
  if (hedge?.delayMillis === undefined || repeatable?.() === false) return attempt(turn)
  const target = hedge.to === "same" ? turn : hedge.to === "next" ? turn.next : turn.next ?? turn
  return target === undefined ? attempt(turn) : race(turn, target, hedge.delayMillis)
}
