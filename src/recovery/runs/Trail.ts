/**
 * The steps that earlier executions took and this one has not come to. A faithful replay reaches them all before it
 * begins anything. Where it may not be faithful, one that is left over is a stray: the run has gone another way.
 */
import { partsOf } from "./batches.js"
import type { Journal } from "./Journal.js"
import type { Sleeps } from "./Sleeps.js"
import { isUndo, type StepRecord } from "./steps.js"

/** A call that is about to begin. */
export interface Beginning {
  readonly name: string
  /** The step that it is inside. */
  readonly outer: string | undefined
  /** Whether it is under a timeout, a race or any other concurrency. */
  readonly isForked: boolean
}

interface Left {
  readonly record: StepRecord
  readonly item: string
  /** It failed, but is a child or has saved steps inside it. Only a lost class makes a replay suspect for passing it by. */
  readonly isPartlyDone: boolean
}

export class Trail {
  private readonly left = new Map<string, Left>()
  private readonly reached = new Set<string>()
  /** The steps whose outcome was replayed, so that the steps inside them were not called. */
  private readonly skipped = new Set<string>()
  private readonly kinds = new Set<string>()
  private readonly savedKinds = new Set<string>()
  /** The steps that have a saved step or a child somewhere inside them. */
  private readonly outers: ReadonlySet<string>
  /** The steps from this index on came after an error that was not replayed as it first was. */
  private lossyFrom = Infinity
  /** Those from this index on came after a failure that is no longer replayed. They are reached once it has run again. */
  private retriedFrom = Infinity
  private readonly journal: Journal
  private readonly sleeps: Sleeps

  constructor(journal: Journal, sleeps: Sleeps) {
    this.journal = journal
    this.sleeps = sleeps
    const records = journal.records()
    this.outers = journal.outersOf(records.filter(({ kind, state }) => state === "Done" || kind === "Child"))
    for (const { name, retriedFrom = Infinity, state } of records) {
      if (name === undefined) continue
      const { kind } = partsOf(name)
      this.kinds.add(kind)
      if (state === "Done") this.savedKinds.add(kind)
      this.retry(retriedFrom)
      this.expect(name)
    }
  }

  /** Notes a step that the run's code should come to, if it has done work or may still be under way. */
  expect(name: string): void {
    const record = this.journal.get(name)
    if (record === undefined || record.dismissed || isUndo(name)) return
    const isOpen = (record.state === "Started" || record.kind !== undefined) && record.endedAt === undefined
    const isOwed = record.state === "Done" || (isOpen && !record.pinned)
    const isPartlyDone = !isOwed && (record.kind === "Child" || (record.state === "Started" && this.outers.has(name)))
    if (isOwed || isPartlyDone) this.left.set(name, { record, item: partsOf(name).item, isPartlyDone })
  }

  reach(name: string): void {
    this.reached.add(name)
    this.left.delete(name)
  }

  /** Notes that a step's saved outcome stands in for its work. A lossy one may send the run's code another way. */
  skip(name: string, lossyFrom: number = Infinity): void {
    this.skipped.add(name)
    this.lossyFrom = Math.min(this.lossyFrom, lossyFrom)
  }

  retry(from: number): void {
    this.retriedFrom = Math.min(this.retriedFrom, from)
  }

  get isRetrying(): boolean {
    return this.retriedFrom < Infinity
  }

  get isLossy(): boolean {
    return this.lossyFrom < Infinity
  }

  /** The stray that must keep a call from beginning. */
  strayBefore({ isForked, name, outer }: Beginning): StepRecord | undefined {
    if (this.left.size === 0) return undefined
    const record = this.journal.get(name)
    const { item, kind } = partsOf(name)
    if (!this.isRetrying) {
      // The sleeps inside a step are not saved, and a loop that goes by the clock lasts longer in a replay.
      const goesOn = record === undefined ? this.kinds.has(kind) : record.pinned !== undefined
      const isTimed = outer === undefined ? goesOn && this.sleeps.hasReplayed : isForked
      return this.stray(outer, isTimed ? 0 : this.unsureFrom)
    }
    if (record?.retriedFrom !== undefined) return undefined
    // The rest of a retried item is like what the other items did. Anything else comes after the batch.
    const isPastBatch = record === undefined ? !this.kinds.has(kind) : !isForked && !this.savedKinds.has(kind)
    const mayDiffer = this.isLossy || (outer !== undefined && isForked)
    const isSuspect = (left: Left): boolean =>
      left.record.kind !== "Wait" &&
      (left.record.state === "Done" ? isPastBatch || (isForked && left.item === item) : isPastBatch && mayDiffer)
    return isPastBatch || record === undefined ? this.stray(outer, this.retriedFrom, isSuspect) : undefined
  }

  /** The stray that makes a failure suspect. A batch that fails again may well not reach every item, so there only a lost class counts. */
  strayBeforeFailure(): StepRecord | undefined {
    return this.stray(undefined, this.isRetrying ? this.lossyFrom : this.unsureFrom)
  }

  /** The stray that must keep the run from counting as a success. */
  strayBeforeSuccess(): StepRecord | undefined {
    const from = Math.min(this.unsureFrom, this.retriedFrom)
    const isStray = ({ record }: Left): boolean =>
      record.state === "Done" && record.kind !== "Wait" && record.index >= from && !this.accountsFor(record)
    return this.strayBeforeFailure() ?? [...this.left.values()].find(isStray)?.record
  }

  /** How long the steps beside this one took, from the first to the last. */
  spanOf({ parent }: StepRecord): number {
    const times = this.journal.records().flatMap((each) => each.parent === parent ? each.startedAt ?? [] : [])
    return times.reduce((a, b) => Math.max(a, b), 0) - times.reduce((a, b) => Math.min(a, b), times[0] ?? 0)
  }

  private get unsureFrom(): number {
    return Math.min(this.lossyFrom, this.sleeps.missedFrom)
  }

  private stray(
    outer: string | undefined,
    from: number,
    isSuspect: (left: Left) => boolean = () => true
  ): StepRecord | undefined {
    if (from === Infinity) return undefined
    for (const left of this.left.values()) {
      const { isPartlyDone, record } = left
      if (isPartlyDone && !this.isLossy) continue
      if (record.parent === outer && (record.state !== "Done" || record.index >= from) && isSuspect(left)) return record
    }
    return undefined
  }

  private accountsFor({ name = "", parent }: StepRecord): boolean {
    const outer = parent === undefined || this.reached.has(parent) ? undefined : this.journal.get(parent)
    return this.reached.has(name) || (parent !== undefined && this.skipped.has(parent)) ||
      (outer !== undefined && this.accountsFor(outer))
  }
}
