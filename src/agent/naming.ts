/** Names the agents and limits of a run, so that each finds its own records again after a restart. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { globalValue } from "effect/GlobalValue"
import * as Random from "effect/Random"
import { type Current, CurrentStep } from "../recovery/runs/context.js"

/** How often each name has been taken, in one execution of a run or in one attempt of a step. */
const taken = globalValue("effect-resilience/takenNames", () => new WeakMap<object, Map<string, number>>())

/** The second "agent" in a place is "agent 2". Inside a step, a name begins with that step's. */
export const nameIn = (place: object, step: string | undefined, base: string): string => {
  const counts = taken.get(place) ?? new Map<string, number>()
  const number = (counts.get(base) ?? 0) + 1
  taken.set(place, counts.set(base, number))
  return `${step === undefined ? "" : `${step}: `}${base}${number === 1 ? "" : ` ${number}`}`
}

export const nameInRun = ({ session }: Current, base: string): Effect.Effect<string> =>
  Effect.map(CurrentStep, (step) => nameIn(step?.trace ?? session.trace, step?.name, base))

/** An id that no other process will make. */
export const uniqueId: Effect.Effect<string> = Effect.zipWith(
  Clock.currentTimeMillis,
  Random.next,
  (now, chance) => `${now.toString(36)}.${chance.toString(36).slice(2)}`
)
