import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Records from "../../store/records.js"
import type { Entry, Service, StoreError } from "../../store/Store.js"
import * as Heads from "./heads.js"
import * as Inputs from "./inputs.js"
import * as Signals from "./signals.js"

/** Removes a run that is marked `Pruning`, its own record last, so that a crash leaves the job to be finished. */
export const erase = (store: Service, runId: string, head: Entry): Effect.Effect<void, StoreError> =>
  Effect.gen(function*() {
    for (const space of [Heads.stepSpace(runId), Signals.spaceOf(runId), Heads.spendSpace(runId)]) {
      yield* Records.forEachEntry(store, space, (entry) => Records.remove(store, entry, head))
    }
    const address = Inputs.addressOf(runId)
    const input = yield* store.get(address)
    if (Option.isSome(input)) yield* Records.remove(store, { ...address, value: input.value }, head)
    yield* Records.remove(store, head)
  })
