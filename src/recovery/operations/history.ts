/** Who did what. The latest 1,000 actions are kept. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Random from "effect/Random"
import * as Schema from "effect/Schema"
import { stamp } from "../../store/labels.js"
import * as Records from "../../store/records.js"
import type { Service, StoreError } from "../../store/Store.js"
import type { Action, Outcome } from "./action.js"
import { preview } from "./sources.js"

export const space = "history"

const maxEntries = 1000
const maxTargets = 20

const Entry = Schema.Struct({
  at: Schema.Number,
  by: Schema.String,
  action: Schema.String,
  /** The action's other fields, as JSON of 2,000 characters at most. */
  details: Schema.optional(Schema.String),
  count: Schema.Number,
  /** The first 20 things that it changed. */
  targets: Schema.Array(Schema.String)
})

/**
 * One action that changed something.
 *
 * @since 0.2.0
 * @category models
 */
export type HistoryEntry = typeof Entry.Type

/** Keys count down from here, so that the newest entry is listed first. */
const endOfTime = 999_999_999_999_999

let written = 0

export const record = (
  store: Service,
  by: string,
  action: Action,
  { changed }: Outcome
): Effect.Effect<void, StoreError> =>
  Effect.gen(function*() {
    const at = yield* Clock.currentTimeMillis
    const key = `${stamp(endOfTime - at)}-${stamp(endOfTime - written++)}-${(yield* Random.next).toString(36).slice(2)}`
    const { _tag, ids: _ids, ...rest } = { ids: undefined, ...action }
    const details = preview(rest)
    const targets = changed.slice(0, maxTargets).map((id) => id.slice(0, 200))
    const entry: HistoryEntry = {
      at,
      by,
      action: _tag,
      details: details === "{}" ? undefined : details,
      count: changed.length,
      targets
    }
    yield* store.swap({ ...Records.entryOf({ space, key }, entry), expected: undefined })
    for (const old of (yield* store.list(space, { limit: maxEntries + 100 })).slice(maxEntries)) {
      yield* Records.remove(store, old)
    }
  })

export const latest = (store: Service, limit: number): Effect.Effect<Array<HistoryEntry>, StoreError> =>
  store.list(space, { limit }).pipe(
    Effect.flatMap(Effect.forEach((entry) => Records.open(Entry, entry))),
    Effect.map((all) => all.flatMap((opened) => Records.intact(opened) ?? []))
  )
