/**
 * * The storage contract under runs, dead letters and error budgets: text under a key in a space, changed only by an
 * atomic compare-and-swap. A back end knows nothing of what the text means; versions and checksums are added above it.
 *
 * @since 0.1.0
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type { Scope } from "effect/Scope"
import { Closing } from "./Closing.js"

/**
 * The store could not be used. After a failed `swap` the change has been made either wholly or not at all.
 * `NewerFormat` means that a later release wrote the record, which is left as it is.
 *
 * @since 0.1.0
 * @category errors
 */
export class StoreError extends Schema.TaggedError<StoreError>("effect-resilience/StoreError")("StoreError", {
  reason: Schema.Literal("Unavailable", "Full", "NewerFormat"),
  message: Schema.String,
  /** False when trying again cannot help, as with a missing permission. Otherwise `Unavailable` is retried. */
  retryable: Schema.optional(Schema.Boolean)
}) {}

/**
 * Where a value lives. Both parts are 1 to 128 characters from `a-z`, `0-9`, `_` and `-`.
 *
 * @since 0.1.0
 * @category models
 */
export interface Address {
  readonly space: string
  readonly key: string
}

/**
 * A value and its address. A value is well-formed Unicode with no NUL, as `JSON.stringify` writes.
 *
 * @since 0.1.0
 * @category models
 */
export interface Entry extends Address {
  readonly value: string
}

/**
 * One conditional write.
 *
 * @since 0.1.0
 * @category models
 */
export interface Change extends Address {
  /** The value that must be there now, or `undefined` if there must be none. */
  readonly expected: string | undefined
  /** The value to leave there, or `undefined` to remove it. */
  readonly value: string | undefined
  /** Another entry that must be unchanged at the moment of the write. This is what fences off a stale owner. */
  readonly guard?: Entry | undefined
}

/**
 * A part of a space, in the byte order of its keys.
 *
 * @since 0.1.0
 * @category models
 */
export interface Page {
  /** Only keys greater than this one. */
  readonly after?: string | undefined
  /** The most entries to return. Fewer means that the space has no more. */
  readonly limit: number
}

/**
 * Tells whether the process that holds a lease has died, so that nobody need wait for the lease to end.
 *
 * @since 0.1.0
 * @category models
 */
export interface Presence {
  /** Names this process in the leases that it takes. */
  readonly self: string
  /** True only if the named process is known to be dead. */
  readonly isGone: (process: string) => Effect.Effect<boolean>
  /** True once this process has been told to shut down. A run that is interrupted after that is handed over. */
  readonly isStopping?: (() => boolean) | undefined
}

/** @internal */
export interface LabelCount {
  readonly group: string
  readonly count: number
  /** The lowest and the highest rank in the group. */
  readonly first: string
  readonly last: string
}

/**
 * Counts and sorts a space by its records' labels, which `labels.ts` defines.
 *
 * @internal
 */
export interface LabelIndex {
  readonly count: (space: string) => Effect.Effect<ReadonlyArray<LabelCount>, StoreError>
  readonly list: (
    space: string,
    page: Page & { readonly groups: ReadonlyArray<string>; readonly order: "Oldest" | "Newest" }
  ) => Effect.Effect<ReadonlyArray<Entry>, StoreError>
}

/**
 * Tells the other processes on a store that a topic has news, which spares them the time until their next poll. A
 * message may be lost.
 *
 * @internal
 */
export interface Channel {
  readonly publish: (topic: string) => void
  /** Lasts as long as the store. */
  readonly subscribe: (hear: (topic: string) => void) => void
}

/**
 * What a back end implements. Each operation sees every change that was acknowledged before it began.
 *
 * @since 0.1.0
 * @category models
 */
export interface Service {
  readonly get: (address: Address) => Effect.Effect<Option.Option<string>, StoreError>
  /** Makes the change durably and answers true, or answers false and changes nothing if a condition does not hold. */
  readonly swap: (change: Change) => Effect.Effect<boolean, StoreError>
  readonly list: (space: string, page: Page) => Effect.Effect<ReadonlyArray<Entry>, StoreError>
  readonly presence: Presence
  /** @internal */
  readonly closing?: Closing | undefined
  /** @internal */
  readonly labels?: LabelIndex | undefined
  /** @internal */
  readonly channel?: Channel | undefined
}

/**
 * The store that runs, dead letters and error budgets are kept in.
 *
 * @since 0.1.0
 * @category services
 */
export class Store extends Context.Tag("effect-resilience/Store")<Store, Service>() {}

const isName = (name: string): boolean => /^[a-z0-9_-]{1,128}$/.test(name)

const withNames = <A, E>(names: ReadonlyArray<string>, run: () => Effect.Effect<A, E>): Effect.Effect<A, E> => {
  const bad = names.find((name) => !isName(name))
  return bad === undefined ? run() : Effect.die(
    new RangeError(`Store: a space or key must be 1 to 128 of a-z, 0-9, _ and -, got ${JSON.stringify(bad)}`)
  )
}

const unknownPresence: Presence = { self: "unknown", isGone: () => Effect.succeed(false) }

/**
 * Makes a store from a back end, which then meets only valid addresses and limits.
 * Without `presence`, the lease of a dead process is held until it ends.
 *
 * @since 0.1.0
 * @category constructors
 */
export const make = (backEnd: Omit<Service, "presence"> & { readonly presence?: Presence | undefined }): Service => ({
  get: (address) => withNames([address.space, address.key], () => backEnd.get(address)),
  swap: (change) =>
    withNames(
      [change.space, change.key, ...(change.guard ? [change.guard.space, change.guard.key] : [])],
      () => backEnd.swap(change)
    ),
  list: (space, page) =>
    Number.isSafeInteger(page.limit) && page.limit > 0
      ? withNames([space], () => backEnd.list(space, page))
      : Effect.die(new RangeError(`Store: limit must be a positive integer, got ${page.limit}`)),
  presence: backEnd.presence ?? { ...unknownPresence }
})

/**
 * A new, empty store in memory. It holds no promise, so it runs under `TestClock` and the simulator.
 *
 * @since 0.1.0
 * @category constructors
 */
export const makeMemory: Effect.Effect<Service> = Effect.sync(() => {
  const spaces = new Map<string, Map<string, string>>()
  const read = ({ key, space }: Address): string | undefined => spaces.get(space)?.get(key)
  return make({
    get: (address) => Effect.sync(() => Option.fromNullable(read(address))),
    swap: (change) =>
      Effect.sync(() => {
        const { expected, guard, key, space, value } = change
        if (read(change) !== expected || (guard !== undefined && read(guard) !== guard.value)) return false
        const entries = spaces.get(space) ?? new Map<string, string>()
        if (value === undefined) entries.delete(key)
        else entries.set(key, value)
        if (entries.size === 0) spaces.delete(space)
        else spaces.set(space, entries)
        return true
      }),
    list: (space, { after = "", limit }) =>
      Effect.sync(() => {
        const entries = spaces.get(space) ?? new Map<string, string>()
        const keys = [...entries.keys()].filter((key) => key > after).sort().slice(0, limit)
        return keys.map((key) => ({ space, key, value: entries.get(key)! }))
      })
  })
})

/**
 * Makes a store's Layer. Before the store's own resources are released, the Layer stops the runs that still use it and
 * hands them over to the workers.
 *
 * @since 0.2.0
 * @category layers
 */
export const layer = <E, R>(acquire: Effect.Effect<Service, E, R>): Layer.Layer<Store, E, Exclude<R, Scope>> =>
  Layer.scoped(
    Store,
    Effect.flatMap(acquire, (store) => {
      const closing = new Closing()
      return Effect.as(Effect.addFinalizer((exit) => closing.run(exit)), { ...store, closing })
    })
  ) as Layer.Layer<Store, E, Exclude<R, Scope>>

/**
 * A store in memory, for tests. What it holds ends with the Layer.
 *
 * @since 0.1.0
 * @category layers
 */
export const layerMemory: Layer.Layer<Store> = layer(makeMemory)
