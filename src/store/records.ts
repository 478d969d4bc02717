/** Typed records over a store's text: the envelope with its version and checksum, safe keys, and read-modify-write. */
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { at } from "../util/read.js"
import { keepRecent } from "../util/recent.js"
import { count } from "../util/words.js"
import { sha256 } from "./sha256.js"
import { type Address, type Entry, type Service, StoreError } from "./Store.js"

/** The format that this release writes, and the newest that it reads. */
export const format = 1

/** A digest of any names. JSON keeps them apart, and keeps lone surrogates that UTF-8 would merge. */
export const digest = (...names: ReadonlyArray<string>): string => sha256(JSON.stringify(names))

/** A run's id is hashed for almost every write of the run, so the latest short names keep their digests. */
const digests = new Map<string, string>()

export const digestOfName = (name: string): string =>
  name.length > 256 ? digest(name) : digests.get(name) ?? keepRecent(digests, name, digest(name), 2048)

/** A key for any name: a hint for whoever browses the store, then 128 bits of its digest. */
export const keyOf = (name: string): string => {
  const hint = name.slice(0, 32).replace(/[^A-Za-z0-9]+/g, "-").replace(/^-|-$/g, "").toLowerCase()
  return `${hint || "_"}-${digestOfName(name).slice(0, 32)}`
}

/** The address is covered too, so a record that was copied to another key does not pass for that key's. */
const checksum = ({ key, space }: Address, data: string): string => sha256(`${format}\n${space}\n${key}\n${data}`)

/** The text that stores `data`, which is plain JSON, at an address. */
export const seal = (address: Address, data: unknown): string => {
  const json = JSON.stringify(data)
  return `{"format":${format},"sha256":"${checksum(address, json)}","data":${json}}\n`
}

/** An entry with its record, or on the left with what is wrong with it. */
export interface Opened<A> extends Entry {
  readonly record: Either.Either<A, string>
}

const envelope = /^\{"format":(\d+),"sha256":"([0-9a-f]{64})","data":(.*)\}$/s

export const open = <A, I>(schema: Schema.Schema<A, I>, entry: Entry): Effect.Effect<Opened<A>, StoreError> => {
  const opened = (record: Either.Either<A, string>) => Effect.succeed({ ...entry, record })
  const text = entry.value.trim()
  const [, version, sum, data] = envelope.exec(text) ?? []
  if (data !== undefined && sum === checksum(entry, data)) {
    // The checksum proves which format wrote this, so another version beside it is a flipped bit.
    if (version !== String(format)) return opened(Either.left("its format version was altered"))
    const decoded = Either.flatMap(Either.try(() => JSON.parse(data)), (json) => Schema.decodeEither(schema)(json))
    return opened(Either.mapLeft(decoded, () => "it is not the kind of record that belongs there"))
  }
  const claimed = Number(/^\{\s*"format"\s*:\s*(\d{1,9})\s*[,}]/.exec(text)?.[1])
  if (claimed > format) {
    return Effect.fail(
      new StoreError({
        reason: "NewerFormat",
        message: `The record ${entry.space}/${entry.key} is in format ${claimed}, and this release reads formats ` +
          `up to ${format}. Upgrade effect-resilience. The record was left as it is.`
      })
    )
  }
  return opened(Either.left(data === undefined ? "it is cut short or malformed" : "its checksum does not match"))
}

export const read = <A, I>(
  store: Service,
  schema: Schema.Schema<A, I>,
  { key, space }: Address
): Effect.Effect<Opened<A> | undefined, StoreError> =>
  Effect.flatMap(
    store.get({ space, key }),
    Option.match({ onNone: () => Effect.succeed(undefined), onSome: (value) => open(schema, { space, key, value }) })
  )

/** The record of an entry that is there and whole. */
export const intact = <A>(opened: Opened<A> | undefined): A | undefined =>
  opened === undefined ? undefined : Either.getOrUndefined(opened.record)

const pageSize = 512

/** Visits every entry of a space in key order, holding one page at a time. */
export const forEachEntry = <E, R>(
  store: Service,
  space: string,
  visit: (entry: Entry) => Effect.Effect<unknown, E, R>
): Effect.Effect<void, E | StoreError, R> =>
  Effect.gen(function*() {
    let page: ReadonlyArray<Entry> = []
    do {
      page = yield* store.list(space, { after: page.at(-1)?.key, limit: pageSize })
      for (const entry of page) yield* visit(entry)
    } while (page.length === pageSize)
  })

export const isNewerFormat = (error: unknown): error is StoreError =>
  at(error, "_tag") === "StoreError" && at(error, "reason") === "NewerFormat"

/**
 * Visits every record of a space. An entry is skipped if it, or a record that its visit reads, is in a newer format.
 * Yields how many were skipped, and logs the first.
 */
export const forEach = <A, I, E, R>(
  store: Service,
  schema: Schema.Schema<A, I>,
  space: string,
  visit: (opened: Opened<A>) => Effect.Effect<unknown, E, R>
): Effect.Effect<number, E | StoreError, R> =>
  Effect.gen(function*() {
    let skipped = 0
    let first: string | undefined
    yield* forEachEntry(
      store,
      space,
      (entry) =>
        Effect.catchAll(Effect.flatMap(open(schema, entry), visit), (error) => {
          if (!isNewerFormat(error)) return Effect.fail(error)
          skipped++
          first ??= error.message
          return Effect.void
        })
    )
    if (first !== undefined) yield* Effect.logWarning(`Skipped ${count(skipped, "record")} in ${space}. ${first}`)
    return skipped
  })

/** Every record of a space, but for those in a newer format. */
export const readAll = <A, I>(
  store: Service,
  schema: Schema.Schema<A, I>,
  space: string
): Effect.Effect<Array<Opened<A>>, StoreError> =>
  Effect.suspend(() => {
    const all: Array<Opened<A>> = []
    return Effect.as(forEach(store, schema, space, (opened) => Effect.sync(() => all.push(opened))), all)
  })

/** Every record of a space whose records mean something only together. It fails on one in a newer format. */
export const readWhole = <A, I>(
  store: Service,
  schema: Schema.Schema<A, I>,
  space: string
): Effect.Effect<Array<Opened<A>>, StoreError> =>
  Effect.suspend(() => {
    const all: Array<Opened<A>> = []
    const add = (entry: Entry) => Effect.map(open(schema, entry), (opened) => all.push(opened))
    return Effect.as(forEachEntry(store, space, add), all)
  })

/** The entry that stores `data` at an address. */
export const entryOf = ({ key, space }: Address, data: unknown): Entry => ({
  space,
  key,
  value: seal({ space, key }, data)
})

/** Removes an entry, unless it or the guard has changed. */
export const remove = (
  store: Service,
  { key, space, value }: Entry,
  guard?: Entry
): Effect.Effect<boolean, StoreError> =>
  store.swap({
    space,
    key,
    expected: value,
    value: undefined,
    guard: guard && { space: guard.space, key: guard.key, value: guard.value }
  })

/** What `modify` does: answer with `result`, having stored `write` if there is one. `null` removes the record. */
export interface Outcome<A, B> {
  readonly result: B
  readonly write?: A | null | undefined
}

const maxConflicts = 1000

/** Reads, decides and writes, starting again whenever another writer came between. */
export const modify = <A, I, B, E, R>(
  store: Service,
  schema: Schema.Schema<A, I>,
  { key, space }: Address,
  decide: (current: Opened<A> | undefined) => Effect.Effect<Outcome<NoInfer<A>, B>, E, R>
): Effect.Effect<B, E | StoreError, R> =>
  Effect.gen(function*() {
    for (let conflicts = 0; conflicts < maxConflicts; conflicts++) {
      const current = yield* read(store, schema, { space, key })
      const { result, write } = yield* decide(current)
      if (write === undefined) return result
      const value = write === null ? undefined : seal({ space, key }, write)
      if (yield* store.swap({ space, key, expected: current?.value, value })) return result
    }
    return yield* new StoreError({
      reason: "Unavailable",
      message: `Other writers changed ${space}/${key} first, ${maxConflicts} times in a row. Try again.`
    })
  })
