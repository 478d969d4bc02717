/** The store's operations as SQL. Those that many fibers make at once go out as one statement. */
import type { SqlClient } from "@effect/sql/SqlClient"
import type { Statement } from "@effect/sql/Statement"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { timeDigits } from "../labels.js"
import type { Address, Change, Entry, LabelCount, LabelIndex, Page, Service, StoreError } from "../Store.js"
import { batched } from "./batch.js"

export type Run = <A>(statement: Statement<A>) => Effect.Effect<ReadonlyArray<A>, StoreError>

const nameOf = ({ key, space }: Address): string => `${space} ${key}`

const byName = (a: Address, b: Address): number => (a.space === b.space ? a.key < b.key : a.space < b.space) ? -1 : 1

const maxBatchLength = 1024 * 1024

/** The changes of one statement must not depend on each other. One that only tests its conditions goes alone. */
const independentChanges = (): (change: Change) => boolean => {
  const [targets, guards] = [new Set<string>(), new Set<string>()]
  let length = 0
  return (change) => {
    const { expected, guard, value } = change
    const isTest = expected === undefined && value === undefined
    const size = isTest ? Infinity : (expected?.length ?? 0) + (value?.length ?? 0) + (guard?.value.length ?? 0)
    const name = nameOf(change)
    const clashes = targets.has(name) || guards.has(name) || (guard !== undefined && targets.has(nameOf(guard)))
    if (targets.size > 0 && (clashes || length + size > maxBatchLength)) return false
    length += size
    targets.add(name)
    if (guard !== undefined) guards.add(nameOf(guard))
    return true
  }
}

export const operations = (sql: SqlClient, name: string, run: Run): Pick<Service, "get" | "swap" | "list"> => {
  const table = sql(name)

  /** An array tells the planner how many rows there are, which JSON would not. */
  const column = <Row>(all: ReadonlyArray<Row>, field: keyof Row) =>
    sql`${all.map((row) => row[field] ?? null) as never}::text[]`

  const one = ({ expected, guard, key, space, value }: Change) => {
    const here = sql`space = ${space} AND key = ${key}`
    // The lock holds the guard still until this statement commits.
    const guarded = guard === undefined
      ? sql`TRUE`
      : sql`EXISTS (SELECT FROM ${table} WHERE space = ${guard.space} AND key = ${guard.key} AND value = ${guard.value} FOR SHARE)`
    if (expected === undefined) {
      return value === undefined
        ? sql`SELECT 1 WHERE ${guarded} AND NOT EXISTS (SELECT FROM ${table} WHERE ${here})`
        : sql`INSERT INTO ${table} SELECT ${space}, ${key}, ${value} WHERE ${guarded} ON CONFLICT DO NOTHING RETURNING 1`
    }
    return value === undefined
      ? sql`DELETE FROM ${table} WHERE ${here} AND value = ${expected} AND ${guarded} RETURNING 1`
      : sql`UPDATE ${table} SET value = ${value} WHERE ${here} AND value = ${expected} AND ${guarded} RETURNING 1`
  }

  /** Every row is locked first, and rows are locked and inserted in one order, so that two batches do not deadlock. */
  const many = (changes: ReadonlyArray<Change>) => {
    const addresses = changes.flatMap((change): Array<Address> => change.guard ? [change, change.guard] : [change])
    const locks = [...new Map(addresses.map(({ key, space }) => [nameOf({ key, space }), { key, space }])).values()]
    const rows = changes.toSorted(byName).map(({ expected, guard, key, space, value }) => ({
      space,
      key,
      expected,
      value,
      guard_space: guard?.space,
      guard_key: guard?.key,
      guard_value: guard?.value
    }))
    return sql<Address>`
      WITH locked AS MATERIALIZED (
        SELECT found.* FROM unnest(${column(locks.sort(byName), "space")}, ${
          column(locks, "key")
        }) AS wanted (space, key),
        LATERAL (SELECT space, key, value FROM ${table} WHERE space = wanted.space AND key = wanted.key FOR UPDATE) AS found
      ), allowed AS MATERIALIZED (
        SELECT space, key, expected, value
        FROM unnest(
          ${column(rows, "space")}, ${column(rows, "key")}, ${column(rows, "expected")}, ${column(rows, "value")},
          ${column(rows, "guard_space")}, ${column(rows, "guard_key")}, ${column(rows, "guard_value")}
        ) AS change (space, key, expected, value, guard_space, guard_key, guard_value)
        WHERE (SELECT count(*) FROM locked) >= 0
          AND (guard_key IS NULL OR (guard_space, guard_key, guard_value) IN (SELECT * FROM locked))
      ), inserted AS (
        INSERT INTO ${table} SELECT space, key, value FROM allowed WHERE expected IS NULL
        ON CONFLICT DO NOTHING RETURNING space, key
      ), updated AS (
        UPDATE ${table} AS t SET value = a.value FROM allowed AS a
        WHERE t.space = a.space AND t.key = a.key AND t.value = a.expected AND a.value IS NOT NULL RETURNING t.space, t.key
      ), deleted AS (
        DELETE FROM ${table} AS t USING allowed AS a
        WHERE t.space = a.space AND t.key = a.key AND t.value = a.expected AND a.value IS NULL RETURNING t.space, t.key
      )
      SELECT * FROM inserted UNION ALL SELECT * FROM updated UNION ALL SELECT * FROM deleted`
  }

  const get = batched({
    send: (addresses: ReadonlyArray<Address>) =>
      Effect.map(
        run(sql<{ readonly value: string | null }>`
          SELECT (SELECT value FROM ${table} WHERE space = wanted.space AND key = wanted.key)
          FROM unnest(${column(addresses, "space")}, ${
            column(addresses, "key")
          }) WITH ORDINALITY AS wanted (space, key, n)
          ORDER BY n`),
        (rows) => rows.map(({ value }) => Option.fromNullable(value))
      )
  })

  const list = batched({
    send: (pages: ReadonlyArray<Page & { readonly space: string }>) =>
      Effect.map(
        run(sql<Entry & { readonly n: number }>`
          SELECT n::int, found.* FROM unnest(
            ${column(pages, "space")}, ${column(pages, "after")}, ${column(pages, "limit")}
          ) WITH ORDINALITY AS wanted (space, after, most, n),
          LATERAL (
            SELECT space, key, value FROM ${table} WHERE space = wanted.space AND key > after
            ORDER BY key LIMIT most::bigint
          ) AS found`),
        (rows) => {
          const found = pages.map((): Array<Entry> => [])
          for (const { key, n, space, value } of rows) found[n - 1]!.push({ space, key, value })
          return found
        }
      )
  })

  return {
    get,
    list: (space, { after = "", limit }) => list({ space, after, limit }),
    swap: batched({
      admission: independentChanges,
      send: (changes: ReadonlyArray<Change>) =>
        changes.length === 1
          ? Effect.map(run(one(changes[0]!)), (rows) => [rows.length > 0])
          : Effect.map(run(many(changes)), (rows) => {
            const made = new Set(rows.map(nameOf))
            return changes.map((change) => made.has(nameOf(change)))
          })
    })
  }
}

export const labelIndex = (sql: SqlClient, name: string, run: Run): LabelIndex => {
  const digits = sql.literal(String(timeDigits))
  /** The offset keeps the planner from cutting the label out again for each use of it. */
  const labelled = (space: string) => sql`(
      SELECT key, substr(label, ${digits} + 1) AS grp, left(label, ${digits}) || key AS rank FROM (
        SELECT key, CASE WHEN split_part(value, '"', 10) = 'label'
          THEN split_part(value, '"', 12) ELSE '' END COLLATE "C" AS label
        FROM ${sql(name)} WHERE space = ${space} OFFSET 0
      ) AS cut
    ) AS labelled`
  return {
    count: (space) =>
      run(sql<LabelCount>`
        SELECT grp AS "group", count(*)::int AS count, min(rank) AS first, max(rank) AS last
        FROM ${labelled(space)} GROUP BY grp ORDER BY grp`),
    list: (space, { after, groups, limit, order }) => {
      const direction = sql.literal(order === "Oldest" ? "ASC" : "DESC")
      const isPast = after === undefined ? sql`TRUE` : order === "Oldest" ? sql`rank > ${after}` : sql`rank < ${after}`
      return run(sql<Entry>`
        SELECT space, key, value FROM (
          SELECT key, rank FROM ${labelled(space)} WHERE grp = ANY (${groups as never}::text[]) AND ${isPast}
          ORDER BY rank ${direction} LIMIT ${limit}
        ) AS page JOIN ${sql(name)} USING (key) WHERE space = ${space} ORDER BY rank ${direction}`)
    }
  }
}
