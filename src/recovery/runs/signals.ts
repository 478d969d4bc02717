/** The values sent to a run's waits. They are kept in the order that they came, and the first that fits is taken. */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Records from "../../store/records.js"
import type { Address, Service, StoreError } from "../../store/Store.js"
import * as Evidence from "../internal/evidence.js"
import * as Json from "../internal/json.js"

const Signal = Schema.Struct({ at: Schema.Number, value: Schema.optional(Schema.Unknown) })
export type Signal = typeof Signal.Type

const Signals = Schema.Struct({ name: Schema.String, sent: Schema.Array(Signal) })

/** Different values under one name. */
export const maxSignals = 16

export const spaceOf = (runId: string): string => `signals-${Records.keyOf(runId)}`

const addressOf = (runId: string, name: string): Address => ({ space: spaceOf(runId), key: Records.keyOf(name) })

export const read = (store: Service, runId: string, name: string): Effect.Effect<ReadonlyArray<Signal>, StoreError> =>
  Effect.map(Records.read(store, Signals, addressOf(runId, name)), (opened) => Records.intact(opened)?.sent ?? [])

/** Sending a value again changes nothing. Yields false if the name has had too many different values. */
export const add = (store: Service, runId: string, name: string, signal: Signal): Effect.Effect<boolean, StoreError> =>
  Records.modify(
    store,
    Signals,
    addressOf(runId, name),
    (current) =>
      Effect.map(Evidence.salvage(store, current), (was) => {
        const sent = was?.sent ?? []
        if (sent.some(({ value }) => Json.hash(value) === Json.hash(signal.value))) return { result: true }
        return sent.length >= maxSignals
          ? { result: false }
          : { result: true, write: { name, sent: [...sent, signal] } }
      })
  )
