/** Waits for a run that some other fiber or process executes. */
import * as Effect from "effect/Effect"
import { withTimers } from "../../runtime/Timers.js"
import { patientStore } from "../../store/Patience.js"
import * as Records from "../../store/records.js"
import type { Store, StoreError } from "../../store/Store.js"
import { cancelledError, notInStore, type RunError, runError } from "../internal/errors.js"
import { hostOf } from "../internal/Host.js"
import * as Letters from "../letters/letters.js"
import * as Queue from "../letters/queue.js"
import type { Current } from "./context.js"
import { checkId, execute } from "./execute.js"
import * as Heads from "./heads.js"
import * as Inputs from "./inputs.js"
import type { Plan } from "./plan.js"

const minPollMillis = 25
const maxPollMillis = 15_000

/** It looks less often the longer it has waited, and at once when this process ends the run. */
const untilEnded = (runId: string): Effect.Effect<Heads.Head, RunError | StoreError, Store> =>
  withTimers((timers) =>
    Effect.gen(function*() {
      const store = yield* patientStore
      for (const since = timers.now();;) {
        const head = Records.intact(yield* Heads.read(store, runId))
        if (head === undefined || head.status === "Pruning") return yield* notInStore(runId)
        if (Heads.hasEnded(head)) return head
        if (head.discarded) return yield* cancelledError(runId, "was given up when its dead letter was discarded.")
        const letter = head.status === "Running" ? undefined : yield* Queue.read(store, Letters.runLetterId(runId))
        if (letter?.state === "Parked") {
          const { failure, id } = letter
          const problem = `is parked, with the dead letter ${id}. ${failure.message}`
          return yield* runError("NeedsReview", runId, failure.step, problem, failure.try)
        }
        const pollMillis = Math.min(maxPollMillis, Math.max(minPollMillis, (timers.now() - since) / 5))
        yield* timers.sleep(pollMillis, (wake) => hostOf(store).listen(runId, wake))
      }
    })
  )

export const result = <A, E, R>(
  plan: Plan<A, E, R>
): Effect.Effect<A, E | RunError | StoreError, Exclude<R, Current> | Store> =>
  Effect.gen(function*() {
    checkId(plan.runId)
    const head = yield* untilEnded(plan.runId)
    return yield* execute({ ...plan, input: yield* Inputs.read(yield* patientStore, head) })
  })
