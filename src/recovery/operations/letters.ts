/** Dead letters by task and group. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { View } from "../../store/Catalog.js"
import { partsOfRank } from "../../store/labels.js"
import type { Service, StoreError } from "../../store/Store.js"
import * as check from "../../util/check.js"
import * as Letters from "../letters/letters.js"
import * as Queue from "../letters/queue.js"
import type { LetterFilter, LetterGroup, LetterRow, Page } from "./models.js"
import { fits, pagingOf, preview, type Sources } from "./sources.js"

export const list = ({ letters }: Sources, filter: LetterFilter): Effect.Effect<Page<LetterRow>, StoreError> =>
  Effect.gen(function*() {
    const { fingerprint, state, task } = check.known("The filter", filter, [
      "state",
      "task",
      "fingerprint",
      "limit",
      "after"
    ])
    const now = yield* Clock.currentTimeMillis
    const { next, records } = yield* (yield* letters).page({
      ...pagingOf(filter),
      order: "Oldest",
      where: (names) => fits<string>(state, names[0]) && fits(task, names[1]) && fits(fingerprint, names[2])
    })
    const items = records.map((opened): LetterRow => {
      const letter = Letters.from(opened, now)
      const { createdAt, failure, failures, id, payload, state, task } = letter
      return {
        id,
        task,
        state,
        failure,
        failures,
        createdAt,
        runId: Letters.runIdOf(letter),
        payload: preview(payload)
      }
    })
    return { items, next }
  })

const maxGroups = 200

/** The largest groups, the largest first. */
export const groups = (
  store: Service,
  { tallies }: View<Letters.Letter>,
  where: (names: ReadonlyArray<string | undefined>) => boolean
): Effect.Effect<Array<LetterGroup>, StoreError> =>
  Effect.suspend(() => {
    const merged = new Map<string, Omit<LetterGroup, "failure"> & { readonly last: string }>()
    for (const { count, first, last, names } of tallies.filter(({ names }) => where(names))) {
      const [state, task, fingerprint = ""] = names
      const key = JSON.stringify([task, fingerprint])
      const was = merged.get(key)
      merged.set(key, {
        task,
        fingerprint,
        count: (was?.count ?? 0) + count,
        parked: (was?.parked ?? 0) + (state === "Parked" ? count : 0),
        firstAt: Math.min(was?.firstAt ?? Infinity, partsOfRank(first).time),
        last: was !== undefined && was.last > last ? was.last : last
      })
    }
    const largest = [...merged.values()].sort((a, b) => b.count - a.count || a.firstAt - b.firstAt).slice(0, maxGroups)
    const described = Effect.forEach(
      largest,
      ({ last, ...group }) =>
        Effect.map(
          Queue.read(store, partsOfRank(last).key),
          (letter) => letter ? [{ ...group, failure: letter.failure }] : []
        ),
      { concurrency: 8 }
    )
    return Effect.map(described, (found) => found.flat())
  })
