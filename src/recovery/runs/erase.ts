import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Records from "../../store/records.js"
import type { Entry, Service, StoreError } from "../../store/Store.js"

/**
 * Removes a run that is marked `Pruning` or is damaged, its own record last, so that a crash leaves the job to be
 * finished. All that a run stores is named by the key of that record.
 */
export const erase = (store: Service, head: Entry): Effect.Effect<void, StoreError> =>
  Effect.gen(function*() {
    for (const space of ["steps", "signals", "spend"].map((kind) => `${kind}-${head.key}`)) {
      yield* Records.forEachEntry(store, space, (entry) => Records.remove(store, entry, head))
    }
    const address = { space: "inputs", key: head.key }
    const input = yield* store.get(address)
    if (Option.isSome(input)) yield* Records.remove(store, { ...address, value: input.value }, head)
    yield* Records.remove(store, head)
  })
