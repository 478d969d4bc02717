/** Where an agent's work is kept: in the steps of the run around it, or nowhere. */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type * as Schema from "effect/Schema"
import * as Run from "../../recovery/Run.js"
import { Current } from "../../recovery/runs/context.js"
import { digest } from "../../store/records.js"
import { nameInRun, uniqueId } from "../naming.js"
import type { ToolContext } from "../Tool.js"

export interface Steps {
  /** Begins the name of each step. */
  readonly prefix: string
  readonly run: Current | undefined
  /** Does the work, unless a run has saved its result. */
  readonly step: <A, I, E, R>(
    name: string,
    schema: Schema.Schema<A, I>,
    work: (context: ToolContext) => Effect.Effect<A, E, R>,
    options?: { readonly repeatable: boolean }
  ) => Effect.Effect<A, E, R>
}

const inRun = (run: Current, prefix: string): Steps => ({
  prefix,
  run,
  step: (name, schema, work, options) => Effect.provideService(Run.step(name, schema, work, options), Current, run)
})

const inMemory = (salt: string, prefix: string): Steps => ({
  prefix,
  run: undefined,
  step: (name, _, work) => Effect.suspend(() => work({ idempotencyKey: digest("step", salt, name).slice(0, 32) }))
})

export const makeSteps = (name: string = "agent"): Effect.Effect<Steps> =>
  Effect.flatMap(
    Effect.serviceOption(Current),
    Option.match({
      onNone: () => Effect.map(uniqueId, (salt) => inMemory(salt, name)),
      onSome: (run) => Effect.map(nameInRun(run, name), (prefix) => inRun(run, prefix))
    })
  )
