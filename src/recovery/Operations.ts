/**
 * What an operator sees and does: the status of a store, its runs and letters, and the actions on them. The commands and
 * the console are both built on this service, and a page or bot of your own can be too.
 *
 * @since 0.2.0
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Option from "effect/Option"
import { Store, type StoreError } from "../store/Store.js"
import * as check from "../util/check.js"
import type { Action, Outcome } from "./operations/action.js"
import * as History from "./operations/history.js"
import { inbox } from "./operations/inbox.js"
import * as Letters from "./operations/letters.js"
import type * as Models from "./operations/models.js"
import { perform } from "./operations/perform.js"
import * as Runs from "./operations/runs.js"
import { fits, pagingOf, sourcesOf } from "./operations/sources.js"
import { holds, status } from "./operations/status.js"

export { Action, type Outcome } from "./operations/action.js"
export type { HistoryEntry } from "./operations/history.js"
export * from "./operations/models.js"

/**
 * The operations on one store. Only `perform` writes to it.
 *
 * @since 0.2.0
 * @category models
 */
export interface Service {
  readonly status: Effect.Effect<Models.Status, StoreError>
  /** The most recently updated first. */
  readonly runs: (filter?: Models.RunFilter) => Effect.Effect<Models.Page<Models.RunRow>, StoreError>
  readonly run: (runId: string) => Effect.Effect<Option.Option<Models.RunDetails>, StoreError>
  readonly inbox: (
    filter?: { readonly task?: string | undefined; readonly limit?: number | undefined }
  ) => Effect.Effect<Models.Inbox, StoreError>
  /** The oldest first. */
  readonly letters: (filter?: Models.LetterFilter) => Effect.Effect<Models.Page<Models.LetterRow>, StoreError>
  /** The 200 largest groups of dead letters. */
  readonly groups: (
    filter?: { readonly task?: string | undefined }
  ) => Effect.Effect<ReadonlyArray<Models.LetterGroup>, StoreError>
  readonly holds: Effect.Effect<ReadonlyArray<Models.Hold>, StoreError>
  /** The latest actions, the newest first. Default: 50. */
  readonly history: (limit?: number) => Effect.Effect<ReadonlyArray<History.HistoryEntry>, StoreError>
  /** Carries out an action, and records it in the history under the name `by`. A dry run changes nothing. */
  readonly perform: (
    action: Action,
    options: { readonly by: string; readonly dryRun?: boolean | undefined }
  ) => Effect.Effect<Outcome, StoreError>
}

/**
 * The operations as a service.
 *
 * @since 0.2.0
 * @category services
 */
export class Operations extends Context.Tag("effect-resilience/Operations")<Operations, Service>() {}

/**
 * The operations on the program's store. They do not wait out an outage of the store, since an operator should hear of it.
 *
 * @since 0.2.0
 * @category layers
 */
export const layer: Layer.Layer<Operations, never, Store> = Layer.effect(
  Operations,
  Effect.map(Store, (store): Service => {
    const sources = sourcesOf(store)
    return {
      status: status(sources),
      runs: (filter = {}) => Runs.list(sources, filter),
      run: (runId) => Runs.get(sources, runId),
      inbox: (filter = {}) => inbox(sources, filter),
      letters: (filter = {}) => Letters.list(sources, filter),
      groups: ({ task } = {}) =>
        Effect.flatMap(sources.letters, (view) => Letters.groups(store, view, (names) => fits(task, names[1]))),
      holds: holds(store),
      history: (limit) => Effect.suspend(() => History.latest(store, pagingOf({ limit }).limit)),
      perform: (action, options) =>
        Effect.suspend(() => {
          const { by, dryRun = false } = check.known("Operations.perform", options, ["by", "dryRun"])
          const operator = check.text("by", by).slice(0, 200)
          const outcome = { changed: [], skipped: [] }
          const record = Effect.suspend(() =>
            dryRun || outcome.changed.length === 0 ? Effect.void : History.record(store, operator, action, outcome)
          ).pipe(Effect.catchAll((error) => Effect.logError(`The action was made, but not recorded. ${error.message}`)))
          return Effect.as(
            Effect.ensuring(perform(sources, action, { by: operator, dryRun }, outcome), record),
            outcome
          )
        })
    }
  })
)
