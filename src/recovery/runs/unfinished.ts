/**
 * The index of the runs that must go on and have no dead letter: those that are running, handed over or waiting. An
 * entry says when to look at its run again, and sorts by task and then by that time. The run's own record is the only
 * truth, so a spare entry does no harm, and whoever finds one moves or removes it.
 */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Records from "../../store/records.js"
import type { Entry, Service, StoreError } from "../../store/Store.js"
import { hostOf } from "../internal/Host.js"
import * as Lease from "../internal/lease.js"
import * as Heads from "./heads.js"
import { Head } from "./heads.js"
import * as Signals from "./signals.js"

export const space = "unfinished"

export const Reminder = Schema.Struct({ runId: Schema.String, at: Schema.Number })
export type Reminder = typeof Reminder.Type

/** The time of a wait that has no timeout. It has the 15 digits that a key has room for. */
const never = 999_999_999_999_999

/** A child is listed with the runs that have no task, since only its parent may resume it. */
export const prefixOf = (task: string | undefined): string =>
  task === undefined ? "none-" : `${Records.digestOfName(task).slice(0, 16)}-`

const timeOf = (at: number): string => String(at).padStart(15, "0")

/** A key above those of the task's entries that are due by `now`, and below the rest. */
export const keyAfter = (task: string, now: number): string => prefixOf(task) + timeOf(Math.floor(now) + 1)

/** The key of the run's own record, which a damaged entry still tells. */
export const runKeyOf = ({ key }: Entry): string => key.replace(/^[^-]+-\d+-/, "")

export const entryOf = ({ parent, runId, task }: Head, time: number): Entry => {
  const at = Math.min(never, Math.max(0, Math.floor(time)))
  const key = `${prefixOf(parent === undefined ? task : undefined)}${timeOf(at)}-${Records.keyOf(runId)}`
  return Records.entryOf({ space, key }, { runId, at })
}

export const add = (store: Service, entry: Entry): Effect.Effect<unknown, StoreError> =>
  store.swap({ ...entry, expected: undefined })

/** A submitted run is due from this long before, so that a worker whose clock is behind takes it when told of it. */
const skewMillis = 2000

/** When a run that nobody owns should resume if no signal comes, or undefined if it should not. */
export const resumesAt = ({ handedOver, lease, status, updatedAt, waiting }: Head): number | undefined =>
  status !== "Interrupted"
    ? undefined
    : handedOver
    ? updatedAt - (lease.number === 0 ? skewMillis : 0)
    : waiting?.reduce((soonest, { until = never }) => Math.min(soonest, until), never)

export const isSignalled = (store: Service, { waiting = [] }: Head): Effect.Effect<boolean, StoreError> =>
  Effect.exists(waiting, ({ name, runId, signals }) =>
    signals === undefined
      ? Effect.succeed(false)
      : Effect.map(Signals.read(store, runId, name), (sent) => sent.length > signals))

/** When a worker could take the run, or undefined if no worker should. */
export const dueAt = (store: Service, head: Head, now: number): Effect.Effect<number | undefined, StoreError> =>
  Effect.gen(function*() {
    if (head.status === "Running") {
      return (yield* Lease.isLive(store, head.runId, head.lease, now)) ? head.lease.expiresAt : now
    }
    const at = resumesAt(head)
    return at !== undefined && at > now && (yield* isSignalled(store, head)) ? now : at
  })

/** The entry's time, if its run waits and a worker could take it now. It writes nothing. */
export const waitEndedAt = (store: Service, entry: Entry, now: number): Effect.Effect<number | undefined, StoreError> =>
  Effect.gen(function*() {
    const head = Records.intact(yield* Records.read(store, Head, { space: Heads.space, key: runKeyOf(entry) }))
    const due = head?.waiting && (yield* dueAt(store, head, now))
    return due !== undefined && due <= now ? Records.intact(yield* Records.open(Reminder, entry))?.at : undefined
  })

/** An entry may be written before its run's record, but never further ahead than the longest lease. */
const mayBeEarly = (at: number, now: number): boolean => at > now && at <= now + Lease.maxMillis

/** A submitted run's entry is due from the start, and is kept this long for its run's record to follow. */
export const submitMillis = 60_000

/** Yields the entry's run if a worker could take it now. Otherwise the entry is left, moved or removed. */
export const inspect = (
  store: Service,
  entry: Records.Opened<Reminder>
): Effect.Effect<Records.Opened<Head> | undefined, StoreError> =>
  Effect.gen(function*() {
    const now = yield* Clock.currentTimeMillis
    const reminder = Records.intact(entry)
    const address = { space: Heads.space, key: runKeyOf(entry) }
    const opened = yield* Records.read(store, Head, address)
    const head = Records.intact(opened)
    const due = head && (yield* dueAt(store, head, now))
    if (due !== undefined && due <= now) return opened
    const at = reminder?.at ?? 0
    if (opened === undefined && at <= now && now - at < submitMillis) return undefined
    if (due === undefined ? mayBeEarly(at, now) : at > now) return undefined
    const next = due === undefined ? undefined : entryOf(head!, due)
    if (next?.key === entry.key) return undefined
    if (next !== undefined) yield* add(store, next)
    yield* Records.remove(store, entry, opened)
    // No guard can say that a record is still absent.
    if (opened === undefined && (yield* Records.read(store, Head, address)) !== undefined) {
      yield* add(store, { space, key: entry.key, value: entry.value })
    }
    return undefined
  })

/** Says that the index is complete, or when to look again for runs of release 0.1.0, which does not index them. */
const Coverage = Schema.Struct({ scannedAt: Schema.Number, scanAgainAt: Schema.optional(Schema.Number) })
const coverageAddress = { space: "meta", key: "unfinished" }
const rescanMillis = 3_600_000

/** Marks an empty store as indexed, so that no sweep ever reads all its runs. */
export const markIfNew = (store: Service): Effect.Effect<void, StoreError> =>
  Effect.gen(function*() {
    const host = hostOf(store)
    if (host.hasCheckedIndex) return
    if ((yield* store.list(Heads.space, { limit: 1 })).length === 0) {
      yield* add(store, Records.entryOf(coverageAddress, { scannedAt: yield* Clock.currentTimeMillis }))
    }
    host.hasCheckedIndex = true
  })

/** Indexes the running runs of release 0.1.0. It reads every run once, and again hourly while that release still writes. */
export const backfill = (store: Service): Effect.Effect<void, StoreError> =>
  Effect.gen(function*() {
    const now = yield* Clock.currentTimeMillis
    const opened = yield* Records.read(store, Coverage, coverageAddress)
    const was = Records.intact(opened)
    if (was !== undefined && (was.scanAgainAt ?? Infinity) > now) return
    let isInUse = false
    yield* Records.forEach(store, Head, Heads.space, (each) => {
      const head = Records.intact(each)
      isInUse ||= head !== undefined && head.lease.serial === undefined && head.updatedAt > (was?.scannedAt ?? -1)
      return head?.status === "Running" ? add(store, entryOf(head, head.lease.expiresAt)) : Effect.void
    })
    const coverage = { scannedAt: now, scanAgainAt: isInUse ? now + rescanMillis : undefined }
    yield* store.swap({ ...Records.entryOf(coverageAddress, coverage), expected: opened?.value })
  })
