/** The retry loop: everything that a call does with one provider. */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { step } from "../../runtime/schedule.js"
import { emit } from "../events/telemetry.js"
import { circuitOpen } from "./admission.js"
import { statedMillis, waitMillis } from "./backoff.js"
import { type Miss, type Outcome, refusal, type Turn } from "./call.js"
import { hedged } from "./hedge.js"
import { report } from "./report.js"

/** After a timeout longer than this, another provider is a better bet than another wait. */
export const longTimeoutMillis = 60_000

interface Again {
  readonly next: "Retry" | "Repair" | "Correct"
  readonly waitMillis: number
  readonly jitterMillis: number
}

export const movesOn = <A, E, R>(turn: Turn<A, E, R>, miss: Miss<E>): boolean =>
  turn.next !== undefined && !miss.delivered && turn.call.movesOn(miss.failure)

/** A policy that does not retry is left alone, since its request may not be safe to repeat. */
const isGranted = <A, E, R>(turn: Turn<A, E, R>, miss: Miss<E>): boolean => {
  const { maxAttempts } = turn.leg.guards.plan
  const spent = { failure: miss.failure, extra: turn.made - maxAttempts, canFallBack: movesOn(turn, miss) }
  return maxAttempts > 1 && turn.call.advisors.some((advisor) => advisor(spent))
}

const isHopeless = <A, E, R>(turn: Turn<A, E, R>, miss: Miss<E>): boolean => {
  const { attempt, failure } = miss
  const { guards: { breaker, plan }, repeatable } = turn.leg
  return attempt === undefined || miss.delivered || miss.exhausted ||
    repeatable?.(failure) === false ||
    breaker?.refusesFor(turn.call.timers.now()) !== undefined ||
    (failure.reason === "Timeout" && Duration.toMillis(attempt.duration) > longTimeoutMillis && movesOn(turn, miss)) ||
    (turn.made >= plan.maxAttempts && !isGranted(turn, miss))
}

/** How to try this provider again, or undefined to leave it. */
const decide = <A, E, R>(turn: Turn<A, E, R>, miss: Miss<E>): Effect.Effect<Again | undefined, never, R> => {
  const { failure } = miss
  const { correct, guards: { plan } } = turn.leg
  if (isHopeless(turn, miss)) return Effect.succeed(undefined)
  if (failure._tag === "Permanent") {
    if (correct === undefined || turn.corrected) return Effect.succeed(undefined)
    turn.corrected = true
    return Effect.map(
      correct(failure),
      (changed) => changed ? { next: "Correct", waitMillis: 0, jitterMillis: 0 } : undefined
    )
  }
  const now = turn.call.timers.now()
  return Effect.map(step(plan.delays, now, failure, turn.step), (next) => {
    const wait = next && waitMillis(plan, failure, next.delayMillis, turn.deadline.at - now)
    if (next === undefined || wait === undefined) return undefined
    turn.step = next
    if (failure._tag === "Stochastic") return { next: "Repair", waitMillis: wait, jitterMillis: next.out }
    // A retry that the server asked for is no burden that the budget must guard it from.
    if (statedMillis(failure) !== undefined) return { next: "Retry", waitMillis: wait, jitterMillis: 0 }
    return turn.withdraw() ? { next: "Retry", waitMillis: wait, jitterMillis: next.out } : undefined
  })
}

/** A refusal says less than the request that failed before it. */
const leave = <A, E, R>(turn: Turn<A, E, R>, miss: Miss<E>): Effect.Effect<Miss<E>> =>
  report(turn, miss, { next: movesOn(turn, miss) ? "FallBack" : "GiveUp" }).pipe(
    Effect.flatMap(() => emit(turn.counted ? turn.leg.guards.breaker?.conclude(turn.call.timers.now()) : undefined)),
    Effect.as(miss.attempt === undefined && !turn.corrected ? turn.last ?? miss : miss)
  )

/** Sleeps until `until`, or until the breaker opens. */
const backOff = <A, E, R>(turn: Turn<A, E, R>, until: number): Effect.Effect<Outcome<A, E>, never, R> => {
  const { call: { timers }, leg: { guards } } = turn
  const { breaker } = guards
  const givenUp = (): Effect.Effect<Miss<E>> =>
    leave(turn, refusal(circuitOpen(guards, breaker?.refusesFor(timers.now()) ?? 0)))
  if (breaker?.refusesFor(timers.now()) !== undefined) return givenUp()
  return Effect.flatMap(
    timers.sleep(until - timers.now(), breaker && ((wake) => breaker.watch(({ _tag }) => _tag === "Open" && wake()))),
    (opened) => opened ? givenUp() : persist(turn)
  )
}

/** Goes on from a failure. */
export const recover = <A, E, R>(turn: Turn<A, E, R>, miss: Miss<E>): Effect.Effect<Outcome<A, E>, never, R> =>
  Effect.flatMap(decide(turn, miss), (again) => {
    if (again === undefined) return leave(turn, miss)
    const until = turn.call.timers.now() + again.waitMillis
    const delay = Duration.millis(again.waitMillis)
    const why = statedMillis(miss.failure) === undefined ? "Backoff" : "RetryAfter"
    return report(turn, miss, { next: again.next, delay, jitter: Duration.millis(again.jitterMillis) }).pipe(
      Effect.zipRight(
        emit(again.waitMillis > 0 ? { _tag: "Waiting", provider: turn.leg.guards.name, why, delay } : undefined)
      ),
      Effect.flatMap(() => backOff(turn, until))
    )
  })

/** Tries a provider until it answers or is not worth trying again. */
export const persist = <A, E, R>(turn: Turn<A, E, R>): Effect.Effect<Outcome<A, E>, never, R> =>
  Effect.flatMap(hedged(turn), (outcome) => outcome._tag === "Hit" ? Effect.succeed(outcome) : recover(turn, outcome))
