/** A run's steps: one record each, read once when the run starts, so that a step costs the same however many came before. */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Records from "../../store/records.js"
import { sha256 } from "../../store/sha256.js"
import type { Service, StoreError } from "../../store/Store.js"
import type { RunError } from "../internal/errors.js"
import * as Evidence from "../internal/evidence.js"
import * as Json from "../internal/json.js"
import type { Progress } from "../letters/letters.js"
import * as Heads from "./heads.js"
import type { Ownership } from "./Ownership.js"

/** `Started` may or may not have had its effect. `Cleared` is known not to have. */
export const StepRecord = Schema.Union(
  Schema.Struct({ state: Schema.Literal("Started", "Cleared"), name: Schema.optional(Schema.String) }),
  Schema.Struct({
    state: Schema.Literal("Done"),
    name: Schema.String,
    index: Schema.Number,
    result: Schema.optional(Schema.Unknown)
  })
)

export type StepRecord = typeof StepRecord.Type
type Done = Extract<StepRecord, { state: "Done" }>

export const noProgress: Progress = { steps: 0, recent: [], stateHash: `sha256:${sha256("")}` }

const advance = ({ recent, stateHash, steps }: Progress, { name, result }: Done): Progress => ({
  steps: steps + 1,
  recent: [...recent.slice(-99), name],
  stateHash: Json.hash([stateHash, name, result])
})

/** What a load found wrong. */
export interface Damage {
  readonly problems: ReadonlyArray<string>
  /** Whether a record is gone without a trace. */
  readonly lost: boolean
  /** Marks what cannot be trusted as begun with an unknown outcome. */
  readonly repair: Effect.Effect<void, StoreError | RunError>
}

export class Journal {
  progress: Progress = noProgress
  private readonly steps = new Map<string, { readonly value: string; readonly record: StepRecord | undefined }>()
  private readonly space: string
  private readonly ownership: Ownership

  constructor(ownership: Ownership) {
    this.ownership = ownership
    this.space = Heads.stepSpace(ownership.head.runId)
  }

  get(name: string): StepRecord | undefined {
    return this.steps.get(Records.keyOf(name))?.record
  }

  /** The name of a step that began and did not end. */
  unfinished(): string | undefined {
    return [...this.steps.values()].find(({ record }) => record?.state === "Started")?.record?.name
  }

  mark(name: string, state: "Started" | "Cleared"): Effect.Effect<void, StoreError | RunError> {
    return this.put(Records.keyOf(name), () => ({ state, name }))
  }

  save(name: string, result: unknown): Effect.Effect<void, StoreError | RunError> {
    return this.put(Records.keyOf(name), () => ({ state: "Done", name, index: this.progress.steps, result }))
  }

  /** Steps count only as far as their indexes run unbroken, since a later one may rest on the result that is gone. */
  load(store: Service): Effect.Effect<Damage | undefined, StoreError> {
    return Effect.gen(this, function*() {
      const all = yield* Records.readAll(store, StepRecord, this.space)
      const done: Array<readonly [Records.Opened<StepRecord>, Done]> = []
      for (const opened of all) {
        const record = Records.intact(opened)
        this.steps.set(opened.key, { value: opened.value, record })
        if (record?.state === "Done") done.push([opened, record])
      }
      done.sort(([, a], [, b]) => a.index - b.index)
      for (const [, record] of done) {
        if (record.index === this.progress.steps) this.progress = advance(this.progress, record)
      }

      const damaged = all.flatMap((opened) =>
        opened.record._tag === "Left" ? [[opened, opened.record.left] as const] : []
      )
      const adrift = done.slice(this.progress.steps).toReversed().map(([opened]) =>
        [opened, "it follows a damaged or missing step"] as const
      )
      const lost =
        Math.max(this.ownership.head.progress.steps, (done.at(-1)?.[1].index ?? -1) + 1) > done.length + damaged.length
      if (!lost && damaged.length + adrift.length === 0) return undefined
      const problems: Array<string> = lost ? ["the record of a step is missing"] : []
      for (const [opened, problem] of damaged) {
        problems.push(`${opened.key}: ${problem} (kept in ${yield* Evidence.keep(store, opened, problem)})`)
      }
      for (const [opened, problem] of adrift) yield* Evidence.keep(store, opened, problem)
      // The damaged records go last, so that a crash in here leaves them to be found again.
      const repair = Effect.forEach(
        [...adrift, ...damaged],
        ([opened]) => this.put(opened.key, () => ({ state: "Started", name: Records.intact(opened)?.name })),
        { discard: true }
      )
      return { problems, lost, repair }
    })
  }

  private put(key: string, make: () => StepRecord): Effect.Effect<void, StoreError | RunError> {
    const address = { space: this.space, key }
    return this.ownership.write(() => {
      const record = make()
      return { ...address, record, expected: this.steps.get(key)?.value, value: Records.seal(address, record) }
    }, ({ record, value }) => {
      this.steps.set(key, { value, record })
      if (record.state === "Done") this.progress = advance(this.progress, record)
    })
  }
}
