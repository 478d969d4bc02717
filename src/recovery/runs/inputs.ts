/** A run's input. A small one is part of the run's own record, and a large one is written once, beside it. */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Records from "../../store/records.js"
import type { Address, Service, StoreError } from "../../store/Store.js"
import * as Json from "../internal/json.js"
import type { Head } from "./heads.js"

const maxInlineLength = 1024

export const Input = Schema.Struct({ input: Schema.Unknown })

export const addressOf = (runId: string): Address => ({ space: "inputs", key: Records.keyOf(runId) })

/** The fields of a new run's record that stand for its input. */
export const fieldsOf = (input: unknown): Pick<Head, "input" | "inputHash"> =>
  (JSON.stringify(input)?.length ?? 0) > maxInlineLength ? { inputHash: Json.hash(input) } : { input }

export const hashOf = ({ input, inputHash }: Head): string => inputHash ?? Json.hash(input)

/** The input that has a record of its own, or undefined if that is missing or damaged. */
export const readApart = (store: Service, runId: string): Effect.Effect<unknown, StoreError> =>
  Effect.map(Records.read(store, Input, addressOf(runId)), (opened) => Records.intact(opened)?.input)

export const read = (store: Service, head: Head): Effect.Effect<unknown, StoreError> =>
  head.inputHash === undefined ? Effect.succeed(head.input) : readApart(store, head.runId)
