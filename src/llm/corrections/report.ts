/** Tells the listeners of a request that differs from what its caller asked for. */
import * as Effect from "effect/Effect"
import type { AttemptContext } from "../../policy/engine/AttemptContext.js"
import type { Settings } from "../../policy/engine/settings.js"
import { emit } from "../../policy/events/publish.js"

export const reportChanges = <A, E, R>(
  send: Effect.Effect<A, E, R>,
  changes: ReadonlyArray<string>,
  source: { readonly settings: Settings<never>; readonly tenant: string | undefined; readonly attempt: AttemptContext }
): Effect.Effect<A, E, R> => {
  if (changes.length === 0) return send
  const { attempt, settings: { log, name }, tenant } = source
  const event = { _tag: "Corrected", provider: name, changes } as const
  return Effect.zipRight(emit(event, { log, tenant, waitUntil: attempt.deadline.at }), send)
}
