import * as Effect from "effect/Effect"
import type { Attempted } from "../Events.js"
import { emit } from "../events/telemetry.js"
import { attempted } from "./attempt.js"
import type { Miss, Turn } from "./call.js"

/** Sends the event for a failure, once, with what was decided about it. */
export const report = <A, E, R>(
  turn: Turn<A, E, R>,
  miss: Miss<E>,
  decision?: Pick<Attempted, "next" | "delay" | "jitter">
): Effect.Effect<void> => {
  if (miss.reported) return Effect.void
  miss.reported = true
  const { attempt, failure } = miss
  return emit(
    attempt === undefined
      ? { _tag: "Refused", provider: turn.leg.guards.name, failure }
      : Object.assign(attempted(turn, attempt), { failure }, decision)
  )
}
