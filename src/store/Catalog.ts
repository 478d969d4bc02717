/** A labelled space as groups and pages. Records with no label, such as those of release 0.1.0, are opened to find theirs. */
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import { monotonicNow } from "../runtime/Timers.js"
import * as Labels from "./labels.js"
import * as Records from "./records.js"
import type { Entry, LabelCount, Service, StoreError } from "./Store.js"

type Names = ReadonlyArray<string | undefined>

export interface Kind<A, I> {
  readonly space: string
  readonly schema: Schema.Schema<A, I>
  /** The label that a record would have. */
  readonly labelOf: (opened: Records.Opened<A>) => Labels.Label
}

export interface Tally extends LabelCount {
  readonly names: Names
}

export interface Query {
  readonly where: (names: Names) => boolean
  readonly order: "Oldest" | "Newest"
  readonly after?: string | undefined
  readonly limit: number
}

export interface Page<A> {
  readonly records: ReadonlyArray<Records.Opened<A>>
  /** The `after` of the next page, if there may be one. */
  readonly next: string | undefined
}

/** The space's groups at one moment. */
export interface View<A> {
  readonly tallies: ReadonlyArray<Tally>
  readonly page: (query: Query) => Effect.Effect<Page<A>, StoreError>
}

interface Row {
  readonly rank: string
  readonly names: Names
}

const unlessNewer = <A>(self: Effect.Effect<A, StoreError>): Effect.Effect<A | undefined, StoreError> =>
  Effect.catchAll(self, (error) => Records.isNewerFormat(error) ? Effect.succeed(undefined) : Effect.fail(error))

export const make = <A, I>(
  store: Service,
  { labelOf, schema, space }: Kind<A, I>
): Effect.Effect<View<A>, StoreError> => {
  const index = Labels.indexOf(store)
  let cached: { readonly of: string; readonly until: number; readonly rows: ReadonlyArray<Row> } | undefined

  /** Opening many records is slow, so the rows are kept for twenty times as long as they took to read. */
  const rowsOf = (counts: ReadonlyArray<LabelCount>): Effect.Effect<ReadonlyArray<Row>, StoreError> =>
    Effect.gen(function*() {
      if (counts.length === 0) return []
      const [of, startedAt] = [JSON.stringify(counts), yield* monotonicNow]
      if (cached?.of === of && startedAt < cached.until) return cached.rows
      const limit = counts.reduce((sum, { count }) => sum + count, 0)
      const rows: Array<Row> = []
      for (
        const entry of yield* index.list(space, { groups: counts.map(({ group }) => group), order: "Oldest", limit })
      ) {
        const opened = yield* unlessNewer(Records.open(schema, entry))
        const label = opened && labelOf(opened)
        if (label) rows.push({ rank: Labels.stamp(label.time) + entry.key, names: label.names })
      }
      const now = yield* monotonicNow
      cached = { of, rows, until: now + 20 * (now - startedAt) }
      return rows
    })

  return Effect.gen(function*() {
    const counts = yield* index.count(space)
    const named = counts.flatMap((count) => {
      const names = Labels.namesOf(count.group)
      return names === undefined ? [] : [{ ...count, names }]
    })
    const rows = yield* rowsOf(counts.filter(({ group }) => Labels.namesOf(group) === undefined))
    const tallies = new Map<string, Tally>(named.map((tally) => [tally.group, tally]))
    for (const { names, rank } of rows) {
      const group = Labels.groupOf(names)
      tallies.set(group, { ...Labels.tally(tallies.get(group), group, rank), names })
    }

    const page = ({ after, limit, order, where }: Query): Effect.Effect<Page<A>, StoreError> =>
      Effect.gen(function*() {
        const groups = named.flatMap(({ group, names }) => where(names) ? [group] : [])
        const entries = groups.length === 0 ? [] : yield* index.list(space, { after, groups, order, limit: limit + 1 })
        const found: Array<{ readonly rank: string; readonly entry?: Entry }> = [
          ...entries.map((entry) => ({ rank: Labels.rankOf(entry), entry })),
          ...rows.filter(({ names, rank }) => where(names) && Labels.isPast(rank, after, order))
        ].sort(Labels.byRank(order))
        const records = yield* Effect.forEach(found.slice(0, limit), ({ entry, rank }) =>
          unlessNewer(
            entry
              ? Records.open(schema, entry)
              : Records.read(store, schema, { space, key: Labels.partsOfRank(rank).key })
          ), { concurrency: 8 })
        return {
          records: records.flatMap((each) => each ?? []),
          next: found.length > limit ? found[limit - 1]!.rank : undefined
        }
      })
    return { tallies: [...tallies.values()], page }
  })
}
