/** Damaged records are copied here before anything replaces them. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Records from "../../store/records.js"
import type { Entry, Service, StoreError } from "../../store/Store.js"

export const space = "evidence"

/** Keeping the same entry twice keeps it once. Answers with where it is kept. */
export const keep = (store: Service, entry: Entry, problem: string): Effect.Effect<string, StoreError> =>
  Effect.gen(function*() {
    const address = { space, key: Records.digest(entry.space, entry.key, entry.value).slice(0, 32) }
    const data = { at: yield* Clock.currentTimeMillis, space: entry.space, key: entry.key, problem, text: entry.value }
    yield* store.swap({ ...address, expected: undefined, value: Records.seal(address, data) })
    return `${space}/${address.key}`
  })

/** The record, if it is whole. One that is damaged is kept and logged, so that the caller may write over it. */
export const salvage = <A>(
  store: Service,
  opened: Records.Opened<A> | undefined
): Effect.Effect<A | undefined, StoreError> =>
  opened?.record._tag === "Left"
    ? keep(store, opened, opened.record.left).pipe(
      Effect.flatMap((kept) =>
        Effect.logWarning(
          `The record ${opened.space}/${opened.key} is damaged and starts afresh. A copy is in ${kept}.`
        )
      ),
      Effect.as(undefined)
    )
    : Effect.succeed(Records.intact(opened))
