/** Time-limited ownership, of a run or of a dead letter. */
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { globalValue } from "effect/GlobalValue"
import * as Schema from "effect/Schema"
import type { Presence, Service } from "../../store/Store.js"
import * as check from "../../util/check.js"
import { keepRecent } from "../../util/recent.js"

export const Lease = Schema.Struct({
  process: Schema.String,
  /** Counts the leases on this record. */
  number: Schema.Number,
  /** Tells apart two takers in one process, when one reads back a write whose acknowledgement was lost. */
  serial: Schema.optional(Schema.Number),
  takenAt: Schema.Number,
  expiresAt: Schema.Number
})

export type Lease = typeof Lease.Type

export const maxMillis = 86_400_000

export const millis = (input: Duration.DurationInput | undefined): number =>
  check.between("lease (in milliseconds)", check.limit("lease", input ?? "30 seconds"), 100, maxMillis)

let made = 0

export const make = (store: Service, number: number, now: number, leaseMillis: number): Lease => ({
  process: store.presence.self,
  number,
  serial: made++,
  takenAt: now,
  expiresAt: now + leaseMillis
})

const nameOf = (subject: string, lease: Lease): string =>
  [subject, lease.number, lease.takenAt, lease.process, lease.serial].join()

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
