/** Time-limited ownership, of a run or of a dead letter. */
import * as Clock from "effect/Clock"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { globalValue } from "effect/GlobalValue"
import * as Schema from "effect/Schema"
import type { Presence, Service, StoreError } from "../../store/Store.js"
import * as check from "../../util/check.js"
import { keepRecent } from "../../util/recent.js"

export const Lease = Schema.Struct({
  process: Schema.String,
  /** Counts the leases on this record. The store's conditional write makes it unique, so chance plays no part. */
  number: Schema.Number,
  takenAt: Schema.Number,
  expiresAt: Schema.Number
})

export type Lease = typeof Lease.Type

export const millis = (input: Duration.DurationInput | undefined): number =>
  check.between("lease (in milliseconds)", check.limit("lease", input ?? "30 seconds"), 100, 86_400_000)

export const make = (store: Service, number: number, now: number, leaseMillis: number): Lease => ({
  process: store.presence.self,
  number,
  takenAt: now,
  expiresAt: now + leaseMillis
})

const nameOf = (subject: string, lease: Lease): string => [subject, lease.number, lease.takenAt, lease.process].join()

export const isSame = (a: Lease | undefined, b: Lease): boolean => a !== undefined && nameOf("", a) === nameOf("", b)

const abandoned = globalValue("effect-resilience/abandonedLeases", () => new WeakMap<Presence, Map<string, Lease>>())

/** Notes a lease that this process could not hand back, so that it need not wait for itself once the store is back. */
export const abandon = (store: Service, subject: string, lease: Lease): void => {
  const names = abandoned.get(store.presence) ?? new Map()
  keepRecent(names, nameOf(subject, lease), lease, 1000)
  abandoned.set(store.presence, names)
}

export const isLive = (store: Service, subject: string, lease: Lease, now: number): Effect.Effect<boolean> =>
  now >= lease.expiresAt || abandoned.get(store.presence)?.has(nameOf(subject, lease))
    ? Effect.succeed(false)
    : Effect.map(store.presence.isGone(lease.process), (gone) => !gone)

/**
 * Renews a lease three times in each of its terms, and returns when `renew` answers that it is lost. One failed
 * renewal is ridden out. A second ends this while the lease still holds, so the work stops before another takes it.
 */
export const keep = (
  leaseMillis: number,
  renew: (expiresAt: number) => Effect.Effect<boolean, StoreError>
): Effect.Effect<void, StoreError> =>
  Effect.gen(function*() {
    for (let failed = false;;) {
      yield* Effect.sleep(Math.floor(leaseMillis / 3))
      const renewed = yield* Effect.either(renew((yield* Clock.currentTimeMillis) + leaseMillis))
      if (renewed._tag === "Right" && !renewed.right) return
      if (renewed._tag === "Left" && failed) return yield* renewed.left
      failed = renewed._tag === "Left"
    }
  })
