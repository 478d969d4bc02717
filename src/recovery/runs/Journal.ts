/**
 * A run's steps: one record each, read once when the run starts, so that a step costs the same however many came before.
 * A change takes effect in memory at once, and `flush` writes the changes in the order that they were made.
 */
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Records from "../../store/records.js"
import { sha256 } from "../../store/sha256.js"
import type { Service, StoreError } from "../../store/Store.js"
import type { RunError } from "../internal/errors.js"
import * as Evidence from "../internal/evidence.js"
import * as Json from "../internal/json.js"
import type { Progress } from "../letters/letters.js"
import * as Heads from "./heads.js"
import type { Ownership } from "./Ownership.js"
import { type Details, type Done, StepRecord } from "./steps.js"

export const noProgress: Progress = { steps: 0, recent: [], stateHash: `sha256:${sha256("")}` }

const advance = ({ recent, stateHash, steps }: Progress, { name, result }: Done): Progress => ({
  steps: steps + 1,
  recent: [...recent.slice(-99), name],
  stateHash: Json.hash([stateHash, name, result])
})

/** What a load found wrong. */
export interface Damage {
  /** Whether a record is gone without a trace. */
  readonly lost: boolean
  readonly damaged: ReadonlyArray<Records.Opened<StepRecord>>
  /** The saved steps that follow a damaged or missing one, the last first. */
  readonly adrift: ReadonlyArray<Records.Opened<StepRecord>>
}

interface Slot {
  readonly key: string
  /** As it is in the store. */
  value: string | undefined
  record: StepRecord | undefined
}

export class Journal {
  /** What has been written. */
  progress: Progress = noProgress
  /** The number of saved steps, counting those that are yet to be written. */
  size = 0
  private readonly slots = new Map<string, Slot>()
  private readonly byName = new Map<string, Slot>()
  private readonly changes = new Map<number, readonly [Slot, StepRecord]>()
  private made = 0
  private written = 0
  private readonly space: string
  private readonly onProgress: (() => void) | undefined

  constructor(runId: string, onProgress?: () => void) {
    this.onProgress = onProgress
    this.space = Heads.stepSpace(runId)
  }

  get(name: string): StepRecord | undefined {
    return this.slot(name).record
  }

  records(): Array<StepRecord> {
    return [...this.slots.values()].flatMap(({ record }) => record ?? [])
  }

  /** The steps that have one of these somewhere inside them. */
  outersOf(records: ReadonlyArray<StepRecord>): ReadonlySet<string> {
    const outers = new Set<string>()
    for (const { parent } of records) {
      for (let outer = parent; outer !== undefined && !outers.has(outer); outer = this.get(outer)?.parent) {
        outers.add(outer)
      }
    }
    return outers
  }

  mark(name: string, state: "Started" | "Cleared", details?: Details): void {
    this.set(this.slot(name), { state, name, ...this.detailsOf(name), ...details })
  }

  save(name: string, result: unknown, details?: Details): void {
    this.set(this.slot(name), { state: "Done", name, index: this.size++, result, ...this.detailsOf(name), ...details })
  }

  /** Changes a step's details and keeps its state. A step with no record has had no effect. */
  amend(name: string, details: Details): void {
    this.set(this.slot(name), { ...this.get(name) ?? { state: "Cleared", name }, ...details })
  }

  /** Gives a saved step another result. */
  replace(record: Done): void {
    this.set(this.slot(record.name), record)
  }

  /** Takes back the last saved step, as one that had no effect. */
  withdraw({ index: _index, result: _result, ...record }: Done): void {
    this.set(this.slot(record.name), { ...record, state: "Cleared", endedAt: undefined })
    this.size--
  }

  /** Writes the changes made so far. */
  flush(ownership: Ownership): Effect.Effect<void, StoreError | RunError> {
    return Effect.suspend(() => {
      const upTo = this.made
      return this.written >= upTo ? Effect.void : ownership.write(() => {
        if (this.written >= upTo) return undefined
        const [slot, record] = this.changes.get(this.written)!
        const entry = Records.entryOf({ space: this.space, key: slot.key }, record)
        const done = (): void => {
          this.changes.delete(this.written++)
          slot.value = entry.value
          if (record.state === "Done" && record.index === this.progress.steps) {
            this.progress = advance(this.progress, record)
            this.onProgress?.()
          }
        }
        return { change: { ...entry, expected: slot.value }, done }
      })
    })
  }

  /** Steps count only as far as their indexes run unbroken, since a later one may rest on the result that is gone. */
  load(store: Service, head: Heads.Head): Effect.Effect<Damage | undefined, StoreError> {
    return Effect.map(Records.readWhole(store, StepRecord, this.space), (all) => {
      const done: Array<readonly [Records.Opened<StepRecord>, Done]> = []
      for (const opened of all) {
        const record = Records.intact(opened)
        this.slots.set(opened.key, { key: opened.key, value: opened.value, record })
        if (record?.state === "Done") done.push([opened, record])
      }
      done.sort(([, a], [, b]) => a.index - b.index)
      for (const [, record] of done) {
        if (record.index === this.progress.steps) this.progress = advance(this.progress, record)
      }
      this.size = this.progress.steps
      const damaged = all.filter(({ record }) => Either.isLeft(record))
      const adrift = done.slice(this.size).toReversed().map(([opened]) => opened)
      const lost = Math.max(head.progress.steps, (done.at(-1)?.[1].index ?? -1) + 1) > done.length + damaged.length
      return lost || damaged.length + adrift.length > 0 ? { lost, damaged, adrift } : undefined
    })
  }

  /**
   * Keeps a copy of each record that cannot be trusted, and marks its step as begun with an unknown outcome. The damaged
   * ones go last, so that a crash during the flush leaves them to be found again. Yields what was wrong.
   */
  repair(store: Service, { adrift, damaged, lost }: Damage): Effect.Effect<Array<string>, StoreError> {
    return Effect.gen(this, function*() {
      const problems: Array<string> = lost ? ["the record of a step is missing"] : []
      for (const opened of [...adrift, ...damaged]) {
        const record = Records.intact(opened)
        const problem = Either.isLeft(opened.record) ? opened.record.left : "it follows a damaged or missing step"
        const kept = yield* Evidence.keep(store, opened, problem)
        if (record === undefined) problems.push(`${opened.key}: ${problem} (kept in ${kept})`)
        this.set(this.slots.get(opened.key)!, {
          state: "Started",
          name: record?.name,
          key: record?.key,
          tries: record?.tries
        })
      }
      return problems
    })
  }

  private detailsOf(name: string): Details {
    const { name: _name, state: _state, ...details } = this.get(name) ?? {}
    return details
  }

  private slot(name: string): Slot {
    let slot = this.byName.get(name)
    if (slot === undefined) {
      const key = Records.keyOf(name)
      slot = this.slots.get(key) ?? { key, value: undefined, record: undefined }
      this.slots.set(key, slot)
      this.byName.set(name, slot)
    }
    return slot
  }

  private set(slot: Slot, record: StepRecord): void {
    slot.record = record
    this.changes.set(this.made++, [slot, record])
  }
}
