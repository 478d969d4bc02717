/** Where an agent's work is kept: in the steps of the run around it, in the tool's call around it, or nowhere. */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type * as Schema from "effect/Schema"
import * as Run from "../../recovery/Run.js"
import { Current, CurrentStep } from "../../recovery/runs/context.js"
import { Trace } from "../../recovery/runs/Trace.js"
import { asTry } from "../../recovery/runs/tries.js"
import { fiberLocal, getLocal, withLocal } from "../../runtime/fiberLocal.js"
import { digest } from "../../store/records.js"
import { nameIn, nameInRun, uniqueId } from "../naming.js"
import type { ToolContext } from "../Tool.js"

export interface Steps {
  /** Begins the name of each step. */
  readonly prefix: string
  readonly run: Current | undefined
  /** Does the work, unless its result was saved. */
  readonly step: <A, I, E, R>(
    name: string,
    schema: Schema.Schema<A, I>,
    work: (context: ToolContext) => Effect.Effect<A, E, R>,
    options?: { readonly repeatable: boolean }
  ) => Effect.Effect<A, E, R>
  /** Marks work that a step may try again. An agent inside it then goes on where it was, under the keys that it had. */
  readonly retriable: <A, E, R>(work: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>
  /** Whether the step has begun before, and its outcome is unknown. A run stops for review by itself. */
  readonly isInDoubt: (name: string) => boolean
}

const inRun = (run: Current, prefix: string): Steps => ({
  prefix,
  run,
  step: (name, schema, work, options) => Effect.provideService(Run.step(name, schema, work, options), Current, run),
  retriable: (work) =>
    Effect.flatMap(CurrentStep, (step) => asTry(work, run.session, { ...step!, trace: new Trace() }, step!.trace)),
  isInDoubt: () => false
})

/** The results of the steps inside one outermost step. `None` has begun and not ended. */
type Saved = Map<string, Option.Option<unknown>>

/** One try of a step outside a run. */
interface Place {
  readonly name: string
  readonly salt: string
  readonly saved: Saved
}

const currentPlace = fiberLocal<Place | undefined>("currentAgentPlace", undefined)

const inMemory = (prefix: string, salt: string, outer: Saved | undefined): Steps => ({
  prefix,
  run: undefined,
  step: <A, I, E, R>(name: string, _: Schema.Schema<A, I>, work: (context: ToolContext) => Effect.Effect<A, E, R>) =>
    Effect.suspend(() => {
      const saved: Saved = outer ?? new Map()
      const known = (): Option.Option<A> => (saved.get(name) ?? Option.none()) as Option.Option<A>
      const before = known()
      if (Option.isSome(before)) return Effect.succeed(before.value)
      saved.set(name, before)
      const worked = Effect.suspend(() => work({ idempotencyKey: digest("step", salt, name).slice(0, 32) }))
      // Of hedged tries, the first result counts for both.
      return Effect.map(withLocal(worked, currentPlace, { name, salt, saved }), (own) => {
        const result = Option.getOrElse(known(), () => own)
        saved.set(name, Option.some(result))
        return result
      })
    }),
  retriable: (work) => Effect.flatMap(getLocal(currentPlace), (place) => withLocal(work, currentPlace, { ...place! })),
  isInDoubt: (name) => outer?.get(name)?._tag === "None"
})

export const makeSteps = (name: string = "agent"): Effect.Effect<Steps> =>
  Effect.gen(function*() {
    const run = yield* Effect.serviceOption(Current)
    if (Option.isSome(run)) return inRun(run.value, yield* nameInRun(run.value, name))
    const place = yield* getLocal(currentPlace)
    return place === undefined
      ? inMemory(name, yield* uniqueId, undefined)
      : inMemory(nameIn(place, place.name, name), place.salt, place.saved)
  })
