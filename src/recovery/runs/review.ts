/** What a person, or another program, can tell a run from outside. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Records from "../../store/records.js"
import type { Service, StoreError } from "../../store/Store.js"
import { type RunError, runError } from "../internal/errors.js"
import { dueWork, hostOf } from "../internal/Host.js"
import * as Json from "../internal/json.js"
import * as Lease from "../internal/lease.js"
import * as Heads from "./heads.js"
import { Journal } from "./Journal.js"
import { restore } from "./open.js"
import { find, requireFree, take, untilTaken } from "./Ownership.js"
import * as Signals from "./signals.js"
import * as Unfinished from "./unfinished.js"

export type Finding = { readonly happened: true; readonly result: unknown } | { readonly happened: false }

const notInStore = (runId: string): RunError => runError("NotFound", runId, undefined, "is not in the store.")

/** Returns false if the step is not waiting for a review. */
const apply = (journal: Journal, { failure, suspect }: Heads.Head, name: string, finding: Finding): boolean => {
  const record = journal.get(name)
  if (record?.state === "Done") {
    const isNamed = failure?.reason === "NeedsReview" && failure.step === name
    if (isNamed) journal.amend(name, { dismissed: true, pinned: undefined })
    return isNamed
  }
  if (record === undefined ? !suspect : record.state !== "Started" && record.pinned === undefined) return false
  if (finding.happened && record?.kind !== undefined) return false
  if (finding.happened) journal.save(name, finding.result, { pinned: undefined })
  else journal.mark(name, "Cleared", { pinned: undefined })
  return true
}

export const review = (
  store: Service,
  runId: string,
  name: string,
  finding: Finding
): Effect.Effect<void, RunError | StoreError> =>
  Effect.gen(function*() {
    const flaw = finding.happened ? Json.whyNotJson(finding.result) : undefined
    if (flaw !== undefined) return yield* runError("BadResult", runId, name, `cannot have that result: ${flaw}.`)
    const notWaiting = runError("NotFound", runId, name, "is not waiting for review.")
    const ownership = yield* untilTaken(
      runId,
      Effect.gen(function*() {
        const found = yield* find(store, runId)
        const head = Records.intact(found)
        if (head === undefined) return yield* notInStore(runId)
        if (Heads.hasEnded(head)) return yield* notWaiting
        yield* requireFree(store, head)
        return yield* take(store, found, head, Lease.millis(undefined))
      })
    )
    const journal = new Journal(runId)
    const decided = yield* Effect.exit(Effect.gen(function*() {
      yield* restore(ownership, journal)
      yield* apply(journal, ownership.head, name, finding) ? journal.flush(ownership) : notWaiting
    }))
    const { status } = Records.intact(ownership.found)!
    yield* ownership.release({ status, lease: { ...ownership.head.lease, expiresAt: 0 } })
    return yield* decided
  }).pipe(Effect.uninterruptible)

/** A signal to a child wakes the outermost run. One that has an owner is left to that owner to notice. */
const wake = (store: Service, runId: string, now: number): Effect.Effect<void, StoreError> =>
  Effect.gen(function*() {
    const head = Records.intact(yield* Heads.read(store, runId))
    if (head?.waiting !== undefined) yield* Unfinished.add(store, Unfinished.entryOf(head, now))
    hostOf(store).tell(runId)
    if (head?.waiting !== undefined) hostOf(store).tell(dueWork)
    if (head?.parent !== undefined) yield* wake(store, head.parent, now)
  })

export const signal = (
  store: Service,
  runId: string,
  name: string,
  value: unknown
): Effect.Effect<void, RunError | StoreError> =>
  Effect.gen(function*() {
    const refusal = (problem: string) =>
      runError("BadInput", runId, undefined, `cannot take the signal ${JSON.stringify(name.slice(0, 80))}: ${problem}.`)
    const flaw = Json.whyNotJson(value)
    if (flaw !== undefined) return yield* refusal(flaw)
    const head = Records.intact(yield* find(store, runId))
    if (head === undefined) return yield* notInStore(runId)
    if (Heads.hasEnded(head)) return
    const at = yield* Clock.currentTimeMillis
    if (!(yield* Signals.add(store, runId, name, { at, value }))) {
      return yield* refusal(`it has had ${Signals.maxSignals} different values under that name`)
    }
    yield* wake(store, runId, at)
  })
