/** The store as the operations read it. */
import type * as Effect from "effect/Effect"
import * as Catalog from "../../store/Catalog.js"
import * as Records from "../../store/records.js"
import type { Service, StoreError } from "../../store/Store.js"
import * as check from "../../util/check.js"
import * as Letters from "../letters/letters.js"
import * as Heads from "../runs/heads.js"
import type { Paging } from "./models.js"

export interface Sources {
  readonly store: Service
  /** Grouped by state and task. */
  readonly runs: Effect.Effect<Catalog.View<Heads.Head>, StoreError>
  /** Grouped by state, task, fingerprint and reason. */
  readonly letters: Effect.Effect<Catalog.View<Letters.Letter>, StoreError>
}

export const sourcesOf = (store: Service): Sources => ({
  store,
  runs: Catalog.make(store, {
    space: Heads.space,
    schema: Heads.Head,
    labelOf: (opened) => {
      const head = Records.intact(opened)
      return head ? Heads.labelOf(head) : { time: 0, names: ["Damaged", undefined] }
    }
  }),
  letters: Catalog.make(store, {
    space: Letters.space,
    schema: Letters.Letter,
    labelOf: (opened) => Letters.labelOf(Letters.from(opened, 0))
  })
})

/** Stands for no limit, and fits a database's integer. */
export const all = 2 ** 30

export const pagingOf = (
  { after, limit = 50 }: Paging
): { readonly after: string | undefined; readonly limit: number } => ({
  after: after === undefined || /^\d{15}[a-z0-9_-]{1,128}$/.test(after)
    ? after
    : check.reject("after", "the cursor that the previous page gave", after),
  limit: limit === Infinity ? all : Math.min(all, check.integer("limit", limit))
})

/** Whether a value passes a filter that may be absent. */
export const fits = <A>(wanted: A | undefined, value: A | undefined): boolean =>
  wanted === undefined || wanted === value

const maxPreview = 2000

export const preview = (json: unknown): string | undefined => {
  const text: string | undefined = JSON.stringify(json)
  return text !== undefined && text.length > maxPreview ? `${text.slice(0, maxPreview)}…` : text
}
