/**
 * Counts and sorts the records of a large space without opening them. A record whose first field is a label says there
 * which group it is in and its time. A back end may do the work itself, and otherwise the space is read through.
 */
import * as Effect from "effect/Effect"
import { forEachEntry } from "./records.js"
import type { Entry, LabelCount, LabelIndex, Service } from "./Store.js"

export interface Label {
  readonly time: number
  readonly names: ReadonlyArray<string | undefined>
}

export const timeDigits = 15

/** The time as it starts a label. */
export const stamp = (time: number): string => String(Math.max(0, Math.floor(time))).padStart(timeDigits, "0")

/** A group is a list of names, in characters that JSON does not escape. */
export const groupOf = (names: ReadonlyArray<string | undefined>): string => encodeURIComponent(JSON.stringify(names))

/** Undefined for the group of the records with no label, and for one that is damaged. */
export const namesOf = (group: string): Array<string | undefined> | undefined => {
  try {
    return JSON.parse(decodeURIComponent(group)).map((name: unknown) => name === null ? undefined : String(name))
  } catch {
    return undefined
  }
}

/** Puts a label first among a record's fields. Schemas leave it out when they decode the record. */
export const labelled = <A extends object>(data: A, { names, time }: Label): A => {
  const label = stamp(time) + groupOf(names)
  return Object.assign({ label }, data, { label })
}

const labelOf = ({ value }: Entry): string => {
  const parts = value.split("\"", 12)
  return parts[9] === "label" ? parts[11] ?? "" : ""
}

/** An entry's place in the order: its time and then its key. */
export const rankOf = (entry: Entry): string => labelOf(entry).slice(0, timeDigits) + entry.key

export const partsOfRank = (rank: string): { readonly time: number; readonly key: string } => ({
  time: Number(rank.slice(0, timeDigits)),
  key: rank.slice(timeDigits)
})

/** The sort order of ranks. */
export const byRank =
  (order: "Oldest" | "Newest") => (a: { readonly rank: string }, b: { readonly rank: string }): number =>
    (a.rank < b.rank) === (order === "Oldest") ? -1 : 1

export const isPast = (rank: string, after: string | undefined, order: "Oldest" | "Newest"): boolean =>
  after === undefined || (order === "Oldest" ? rank > after : rank < after)

/**
 * Adds one record to a group's count.
 *
 * @internal
 */
export const tally = (was: LabelCount | undefined, group: string, rank: string): LabelCount => {
  const { count = 0, first = rank, last = rank } = was ?? {}
  return { group, count: count + 1, first: rank < first ? rank : first, last: rank > last ? rank : last }
}

const byReading = (store: Service): LabelIndex => ({
  count: (space) =>
    Effect.suspend(() => {
      const counts = new Map<string, LabelCount>()
      const add = (entry: Entry): void => {
        const group = labelOf(entry).slice(timeDigits)
        counts.set(group, tally(counts.get(group), group, rankOf(entry)))
      }
      return Effect.map(forEachEntry(store, space, (entry) => Effect.succeed(add(entry))), () => [...counts.values()])
    }),
  list: (space, { after, groups, limit, order }) =>
    Effect.suspend(() => {
      const wanted = new Set(groups)
      let kept: Array<{ readonly rank: string; readonly entry: Entry }> = []
      const trim = () => kept = kept.sort(byRank(order)).slice(0, limit)
      const add = (entry: Entry): void => {
        const rank = rankOf(entry)
        if (!wanted.has(labelOf(entry).slice(timeDigits)) || !isPast(rank, after, order)) return
        if (kept.push({ rank, entry }) > 2 * limit) trim()
      }
      return Effect.map(
        forEachEntry(store, space, (entry) => Effect.succeed(add(entry))),
        () => trim().map(({ entry }) => entry)
      )
    })
})

/** @internal */
export const indexOf = (store: Service): LabelIndex => store.labels ?? byReading(store)
