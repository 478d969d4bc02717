/** What a person, or another program, can tell a run from outside. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Records from "../../store/records.js"
import type { Service, StoreError } from "../../store/Store.js"
import { notInStore, type RunError, runError } from "../internal/errors.js"
import { broadcast, dueWork } from "../internal/Host.js"
import * as Json from "../internal/json.js"
import * as Lease from "../internal/lease.js"
import * as Heads from "./heads.js"
import { Journal, noProgress } from "./Journal.js"
import { restore } from "./open.js"
import { find, requireFree, take, untilTaken } from "./Ownership.js"
import * as Signals from "./signals.js"
import { type Done, latestTry, StepRecord } from "./steps.js"
import * as Unfinished from "./unfinished.js"

export type Finding =
  & ({ readonly happened: true; readonly result: unknown } | { readonly happened: false })
  & { readonly try?: number | undefined }

/** A saved result can be replaced if the run could not read it, or if it came from a review and is not used yet. */
const isAmendable = ({ failure, reviewed = [] }: Heads.Head, { name }: Done): boolean =>
  (failure?.reason === "BadResult" && failure.step === name) || reviewed.includes(name)

/** Why a review does not answer the question that is open now. */
const objectionTo = (
  finding: Finding,
  head: Heads.Head,
  name: string,
  record: StepRecord | undefined
): string | undefined => {
  if (record === undefined && !head.suspect) {
    return "has no record in this run. Check its name, and give a child's step with the child's id."
  }
  if (finding.try === undefined) return undefined
  if (finding.try !== latestTry(record)) {
    return `is at try ${latestTry(record)}, and this review is of try ${finding.try}, so it is not recorded. ` +
      "Look at the run again."
  }
  if (record?.state !== "Done") return undefined
  if (!isAmendable(head, record)) {
    return "has its result already, so no try of it is in question. If the run now asks whether it may go on without the step, answer with no try."
  }
  return head.reviewed?.includes(name) && !finding.happened
    ? "has been reviewed as having happened. If that was wrong, and it should run again, review it without its try."
    : undefined
}

/** Returns false if the step is not waiting for a review. */
const apply = (journal: Journal, head: Heads.Head, name: string, finding: Finding): boolean => {
  const { failure, reviewed = [], suspect } = head
  const record = journal.get(name)
  if (record?.state === "Done" && record.kind === undefined && isAmendable(head, record)) {
    if (finding.happened) journal.replace({ ...record, result: finding.result })
    else journal.withdraw(record)
    return true
  }
  const isNamed = failure?.reason === "NeedsReview" && failure.step === name
  if (isNamed && record?.kind !== undefined && record.pinned === undefined) {
    journal.amend(name, { dismissed: true })
    return true
  }
  if (record?.state === "Done") {
    if (isNamed) journal.amend(name, { dismissed: true, pinned: undefined })
    return isNamed
  }
  const isOpen = record === undefined
    ? suspect
    : record.state === "Started" || record.pinned !== undefined || reviewed.includes(name)
  if (!isOpen) return false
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
      const { head } = ownership
      const record = journal.get(name)
      const objection = objectionTo(finding, head, name, record)
      if (objection !== undefined) return yield* runError("NotFound", runId, name, objection)
      if (record?.state === "Done" && !finding.happened && isAmendable(head, record)) {
        if (record.index < journal.size - 1) {
          const problem = "has steps saved after it, so it cannot run again. Give its result, or withdraw those first."
          return yield* runError("BadResult", runId, name, problem)
        }
        // The count goes down first, or the next execution would take the step for lost.
        yield* ownership.update({ progress: noProgress })
      }
      if (!apply(journal, head, name, finding)) return yield* notWaiting
      // The note goes first, or a review that is repeated after a crash would be read as dismissing a saved step.
      if (record?.kind === undefined && journal.get(name)?.dismissed !== true && !head.reviewed?.includes(name)) {
        yield* ownership.update({ reviewed: [...head.reviewed ?? [], name] })
      }
      yield* journal.flush(ownership)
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
    broadcast(store, runId)
    if (head?.waiting !== undefined) broadcast(store, dueWork)
    if (head?.parent !== undefined) yield* wake(store, head.parent, now)
  })

/** Whether a signal comes after its wait's timeout, and is no repeat of one that came in time. */
const isLate = (
  store: Service,
  runId: string,
  name: string,
  { at, value }: Signals.Signal
): Effect.Effect<boolean, StoreError> =>
  Effect.gen(function*() {
    const address = { space: Heads.stepSpace(runId), key: Records.keyOf(name) }
    const { until = Infinity } = Records.intact(yield* Records.read(store, StepRecord, address)) ?? {}
    return at > until &&
      !(yield* Signals.read(store, runId, name)).some((sent) => Json.hash(sent.value) === Json.hash(value))
  })

export const signal = (
  store: Service,
  runId: string,
  name: string,
  value: unknown
): Effect.Effect<boolean, RunError | StoreError> =>
  Effect.gen(function*() {
    const refusal = (problem: string) =>
      runError("BadInput", runId, undefined, `cannot take the signal ${JSON.stringify(name.slice(0, 80))}: ${problem}.`)
    const flaw = Json.whyNotJson(value)
    if (flaw !== undefined) return yield* refusal(flaw)
    const head = Records.intact(yield* find(store, runId))
    if (head === undefined) return yield* notInStore(runId)
    const at = yield* Clock.currentTimeMillis
    if (yield* isLate(store, runId, name, { at, value })) {
      yield* Effect.logWarning(
        `Run ${JSON.stringify(runId)} ignores a signal ${JSON.stringify(name)} that came after its timeout.`
      )
      return false
    }
    if (Heads.hasEnded(head)) return false
    if (!(yield* Signals.add(store, runId, name, { at, value }))) {
      return yield* refusal(`it has had ${Signals.maxSignals} different values under that name`)
    }
    yield* wake(store, runId, at)
    return true
  })
