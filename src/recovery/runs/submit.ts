/** Records a run for a worker to take. It is stored as a run that was handed over before its first step. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Records from "../../store/records.js"
import type { Service, StoreError } from "../../store/Store.js"
import { type RunError, runError } from "../internal/errors.js"
import * as Evidence from "../internal/evidence.js"
import { broadcast, dueWork } from "../internal/Host.js"
import * as Json from "../internal/json.js"
import * as Lease from "../internal/lease.js"
import * as Telemetry from "../internal/telemetry.js"
import * as Heads from "./heads.js"
import * as Inputs from "./inputs.js"
import { firstFields, inputOf } from "./open.js"
import { find, untilTaken } from "./Ownership.js"
import type { Plan } from "./plan.js"
import * as Unfinished from "./unfinished.js"

/** A large input is written before its run's record, so that no worker finds the run without it. */
const saveInput = (store: Service, { inputHash, runId }: Heads.Head, input: unknown) =>
  inputHash === undefined ? Effect.succeed(true) : Records.modify(
    store,
    Inputs.Input,
    Inputs.addressOf(runId),
    (current) =>
      Effect.map(
        Evidence.salvage(store, current),
        (was) => was === undefined ? { result: true, write: { input } } : { result: Json.hash(was.input) === inputHash }
      )
  )

/** Yields false if the run was there already. */
export const submit = <A, E, R>(store: Service, plan: Plan<A, E, R>): Effect.Effect<boolean, RunError | StoreError> =>
  untilTaken(
    plan.runId,
    Effect.gen(function*() {
      const { input, runId } = plan
      const found = yield* find(store, runId)
      if (found !== undefined) {
        const was = Records.intact(found)
        // The code that will run it need not be this process's, so the version is not compared.
        if (was !== undefined) yield* inputOf(store, plan, { ...was, version: undefined })
        if (was?.handedOver) yield* Unfinished.add(store, Unfinished.entryOf(was, Unfinished.resumesAt(was)!))
        return false
      }
      yield* Unfinished.markIfNew(store)
      const now = yield* Clock.currentTimeMillis
      const head: Heads.Head = {
        ...yield* firstFields(plan, input),
        status: "Interrupted",
        handedOver: true,
        lease: Lease.make(store, 0, now, 0),
        updatedAt: now,
        submitted: true,
        trace: yield* Telemetry.currentTrace
      }
      if (!(yield* saveInput(store, head, input))) {
        return yield* runError(
          "BadInput",
          runId,
          undefined,
          "was submitted with another input. Give this one a new id."
        )
      }
      const entry = Unfinished.entryOf(head, Unfinished.resumesAt(head)!)
      yield* Unfinished.add(store, entry)
      if (!(yield* store.swap({ ...Heads.entryOf(head), expected: undefined }))) return undefined
      if ((yield* Clock.currentTimeMillis) - now > Unfinished.submitMillis / 2) yield* Unfinished.add(store, entry)
      broadcast(store, dueWork)
      yield* Telemetry.countRun(plan.task, "Submitted")
      return true
    })
  )
