/** The result of a step that ended after its process had lost the run. It cannot be saved, but a reviewer needs it. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Records from "../../store/records.js"
import type { Address, Service, StoreError } from "../../store/Store.js"
import * as Evidence from "../internal/evidence.js"
import type { Head } from "./heads.js"

const LateResult = Schema.Struct({
  at: Schema.Number,
  runId: Schema.String,
  step: Schema.String,
  result: Schema.optional(Schema.Unknown)
})

export type LateResult = typeof LateResult.Type

const addressOf = ({ createdAt, runId }: Head, step: string): Address => ({
  space: Evidence.space,
  key: `late-${Records.digest(runId, String(createdAt), step).slice(0, 32)}`
})

export const keep = (store: Service, head: Head, step: string, result: unknown): Effect.Effect<void> =>
  Effect.gen(function*() {
    const { runId } = head
    const entry = Records.entryOf(addressOf(head, step), { at: yield* Clock.currentTimeMillis, runId, step, result })
    const said = `Step ${JSON.stringify(step)} of run ${JSON.stringify(runId)} succeeded after the run was lost.`
    yield* Effect.matchEffect(store.swap({ ...entry, expected: undefined }), {
      onSuccess: () => Effect.logWarning(`${said} Its result is in ${entry.space}/${entry.key}.`),
      onFailure: (error) => Effect.logError(`${said} Its result could not be kept. ${error.message}`)
    })
  })

export const read = (store: Service, head: Head, step: string): Effect.Effect<LateResult | undefined, StoreError> =>
  Effect.map(Records.read(store, LateResult, addressOf(head, step)), Records.intact)
