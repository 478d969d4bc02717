/** The fallback loop: a call's way through its providers. */
import * as Effect from "effect/Effect"
import type { Attempt, Failure } from "../../failure/Failure.js"
import { Timers } from "../../runtime/Timers.js"
import { emit } from "../events/telemetry.js"
import { currentAdvisors } from "./ambient.js"
import { type Call, type Leg, type Miss, Turn } from "./call.js"
import { currentFrame, shorten } from "./frame.js"
import { movesOn, persist, recover } from "./retryLoop.js"

export interface Route {
  readonly deadlineMillis: number
  readonly movesOn: (failure: Failure) => boolean
}

export interface Won<A> {
  readonly _tag: "Won"
  readonly value: A
  readonly index: number
  readonly attempts: ReadonlyArray<Attempt>
}

/** How a provider's turn ended. */
export interface Ending<E> {
  readonly turn: Turn<unknown, E, unknown>
  readonly miss: Miss<E>
}

export interface Lost<E> {
  readonly _tag: "Lost"
  readonly call: Call
  readonly endings: ReadonlyArray<Ending<E>>
  /** The ending that the call fails with. */
  readonly chosen: Ending<E>
}

/** A provider that others follow gets half of the time left. */
export const share = (leftMillis: number, isLast: boolean): number => isLast ? leftMillis : leftMillis / 2

const begin = <A, E, R>(turn: Turn<A, E, R>): void => {
  const { deadline, timers } = turn.call
  const now = timers.now()
  const own = turn.next === undefined ? deadline : { ...deadline, at: now + share(deadline.at - now, false) }
  turn.deadline = shorten(own, now, turn.leg.guards.deadlineMillis)
}

/** If any provider may work later then so may the call, unless part of an answer is out. */
const lost = <E>(call: Call, endings: ReadonlyArray<Ending<E>>, last: Ending<E>): Lost<E> => ({
  _tag: "Lost",
  call,
  endings,
  chosen: last.miss.delivered ? last : endings.findLast(({ miss }) => miss.failure._tag === "Transient") ?? last
})

const follow = <A, E, R>(
  turn: Turn<A, E, R>,
  before: ReadonlyArray<Ending<E>>
): Effect.Effect<Won<A> | Lost<E>, never, R> => {
  begin(turn)
  // A hedge may have started this provider's turn already.
  return Effect.flatMap(turn.last === undefined ? persist(turn) : recover(turn, turn.last), (outcome) => {
    const { call, next } = turn
    if (outcome._tag === "Hit") {
      return Effect.succeed<Won<A>>({
        _tag: "Won",
        value: outcome.value,
        index: outcome.index,
        attempts: call.attempts
      })
    }
    const ending = { turn, miss: outcome }
    const endings = [...before, ending]
    if (next === undefined || !movesOn(turn, outcome)) return Effect.succeed(lost(call, endings, ending))
    const [provider, to] = [turn.leg.guards.name, next.leg.guards.name]
    return Effect.flatMap(
      emit({ _tag: "FellBack", provider, to, failure: outcome.failure }),
      () => follow(next, endings)
    )
  })
}

let calls = 0

/** Runs one call. Only a defect or an interruption fails it. */
export const chain = <A, E, R>(
  legs: readonly [Leg<A, E, R>, ...Array<Leg<A, E, R>>],
  route: Route
): Effect.Effect<Won<A> | Lost<E>, never, R> =>
  Effect.withFiberRuntime<Won<A> | Lost<E>, never, R>((fiber) => {
    const timers = new Timers(fiber)
    const outer = fiber.getFiberRef(currentFrame)
    const startedAt = timers.now()
    const deadline = shorten(outer.deadline, startedAt, route.deadlineMillis)
    const advisors = fiber.getFiberRef(currentAdvisors)
    const call: Call = {
      id: ++calls,
      advisors,
      timers,
      outer,
      deadline,
      startedAt,
      attempts: [],
      movesOn: route.movesOn
    }
    const first = legs.reduceRight<Turn<A, E, R> | undefined>(
      (next, leg, index) => new Turn(call, leg, index, next),
      undefined
    )
    return follow(first!, [])
  })
