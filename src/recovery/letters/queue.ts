/**
 * Dead letters in a store. The letter is the only truth; each task also has a space of markers, in the order that
 * its letters fell due, so that taking one never reads the parked ones. A marker is written after its letter and
 * removed after it, so a crash leaves either a spare marker, which `claim` removes, or a missing one, which the sweep
 * puts back.
 */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import { withTimers } from "../../runtime/Timers.js"
import { labelled } from "../../store/labels.js"
import * as Records from "../../store/records.js"
import type { Address, Entry, Service, StoreError } from "../../store/Store.js"
import { diagnose } from "../internal/diagnosis.js"
import * as Evidence from "../internal/evidence.js"
import { hostOf, isSuspect } from "../internal/Host.js"
import * as Incidents from "../internal/incidents.js"
import { Keeper } from "../internal/Keeper.js"
import * as Lease from "../internal/lease.js"
import * as Telemetry from "../internal/telemetry.js"
import * as Letters from "./letters.js"
import { Letter } from "./letters.js"

export const isId = (id: string): boolean => /^[a-z0-9_-]{1,100}$/.test(id)
export const addressOf = (id: string): Address => ({ space: Letters.space, key: id })

export const markerSpace = (task: string): string => `due-${Records.keyOf(task)}`

const markerOf = (letter: Letter | undefined): Entry | undefined => {
  if (letter?.task === undefined || !Letters.isQueued(letter)) return undefined
  const key = `${String(Math.floor(letter.dueAt ?? 0)).padStart(15, "0")}-${letter.id}`
  const address = { space: markerSpace(letter.task), key }
  return { ...address, value: Records.seal(address, { id: letter.id }) }
}

/** Makes sure that a queued letter has its marker. */
export const mark = (store: Service, letter: Letter): Effect.Effect<void, StoreError> =>
  Effect.gen(function*() {
    const marker = markerOf(letter)
    if (marker && Option.isNone(yield* store.get(marker))) yield* store.swap({ ...marker, expected: undefined })
  })

/** Removes a marker, unless its letter has changed again and may want it. */
const unmark = (store: Service, marker: Entry, letter: Entry | undefined): Effect.Effect<unknown, StoreError> =>
  store.swap({ space: marker.space, key: marker.key, expected: marker.value, value: undefined, guard: letter })

export const alertParked = (
  store: Service,
  { failure, task }: Pick<Letter, "failure" | "task">
): Effect.Effect<void, StoreError> =>
  Incidents.observe(
    store,
    { kind: "LettersParked", subject: failure.fingerprint },
    {
      severity: "Ticket",
      message:
        `Dead letters of group ${failure.fingerprint}${
          task === undefined ? "" : ` (${task})`
        } are parked for review. ` +
        `${failure.category}/${failure.reason}: ${failure.message}`
    }
  )

export interface Changed {
  readonly before: Letter | undefined
  readonly after: Letter | undefined
  readonly written: boolean
}

const stored = (letter: Letter): Letter => labelled(letter, Letters.labelOf(letter))

const measure = ({ after, before, written }: Changed): Effect.Effect<void> =>
  !written || after === undefined ? Effect.void : Effect.all([
    before === undefined ? Telemetry.countLetter(after, "Filed") : Effect.void,
    after.state === "Parked" && before?.state !== "Parked" ? Telemetry.countLetter(after, "Parked") : Effect.void
  ], { discard: true })

/** Changes a letter atomically, then its marker. `null` removes the letter and `undefined` leaves it. */
export const change = <E = never>(
  store: Service,
  id: string,
  decide: (letter: Letter | undefined, now: number) => Effect.Effect<Letter | null | undefined, E>
): Effect.Effect<Changed, StoreError | E> =>
  Effect.gen(function*() {
    const address = addressOf(id)
    const changed = yield* Records.modify(store, Letter, address, (current) =>
      Effect.gen(function*() {
        const now = yield* Clock.currentTimeMillis
        const before = current && Letters.from(current, now)
        const write = yield* decide(before, now)
        if (write) yield* Evidence.salvage(store, current)
        const after = write === undefined ? before : write ?? undefined
        return { write: write && stored(write), result: { before, after, written: write !== undefined } }
      }))
    yield* measure(changed)
    const [was, is] = [markerOf(changed.before), markerOf(changed.after)]
    if (was?.key === is?.key && was?.space === is?.space) return changed
    if (is) yield* store.swap({ ...is, expected: undefined })
    if (was) {
      yield* unmark(store, was, changed.after && { ...address, value: Records.seal(address, stored(changed.after)) })
    }
    return changed
  })

/** Alerts if a change parked its letter. The letter is safe by now and the sweep alerts again, so this never fails. */
export const announce = (store: Service, { after, written }: Changed): Effect.Effect<void> =>
  written && after?.state === "Parked"
    ? Effect.catchAll(alertParked(store, after), (error) => Effect.logError(error.message))
    : Effect.void

export interface Terms {
  readonly leaseMillis: number
  readonly maxDeliveries: number
}

export const read = (store: Service, id: string): Effect.Effect<Letter | undefined, StoreError> =>
  Effect.map(change(store, id, () => Effect.succeed(undefined)), ({ before }) => before)

export interface Held {
  readonly letter: Letter
  readonly keeper: Keeper
  /** Lets the next suspect run, if this letter is one. */
  readonly endTurn: (() => void) | undefined
}

const parkedAfterCrashes = (letter: Letter, now: number): Letter => {
  const message = `The worker died or stalled while it held the letter, on delivery ${letter.deliveries}.`
  const failure = { ...diagnose(message, now), category: "Permanent" as const, reason: "CrashLoop", message }
  return Letters.file({ ...letter, state: "Parked" }, { id: letter.id, failure })
}

/** Leases a marker's letter if it is due, or if its worker is gone. A marker with no such letter is removed. */
export const claim = (store: Service, marker: Entry, terms: Terms): Effect.Effect<Held | undefined, StoreError> =>
  withTimers((timers) => {
    const id = marker.key.slice(16)
    const keeper = new Keeper(timers, terms.leaseMillis)
    let endTurn: (() => void) | undefined
    const isMarked = (letter: Letter | undefined): letter is Letter =>
      markerOf(letter)?.key === marker.key && markerOf(letter)?.space === marker.space

    const lease = (letter: Letter | undefined, now: number): Effect.Effect<Letter | undefined> =>
      Effect.gen(function*() {
        if (!isMarked(letter)) return undefined
        const hasCrashed = letter.state === "Leased" && letter.lease !== undefined
        if (hasCrashed && (yield* Lease.isLive(store, id, letter.lease, now))) return undefined
        // A run counts its own crashes, and knows whether it has advanced between them.
        const counts = !hasCrashed || Letters.runIdOf(letter) === undefined
        if (hasCrashed && counts) {
          if (letter.deliveries >= terms.maxDeliveries) return parkedAfterCrashes(letter, now)
          if (isSuspect(letter.deliveries, terms.maxDeliveries) && !(endTurn ??= hostOf(store).admitSuspect())) {
            return undefined
          }
        }
        return {
          ...letter,
          state: "Leased",
          deliveries: letter.deliveries + (counts ? 1 : 0),
          lease: Lease.make(store, (letter.lease?.number ?? 0) + 1, now, terms.leaseMillis)
        }
      })

    return Effect.gen(function*() {
      if (!isId(id)) return undefined
      const changed = yield* change(store, id, lease)
      if (changed.written && changed.after?.state === "Leased") return { letter: changed.after, keeper, endTurn }
      if (changed.written) yield* announce(store, changed)
      else if (!isMarked(changed.after) && Option.isSome(yield* store.get(marker))) {
        const opened = yield* Records.read(store, Letter, addressOf(id))
        if (!isMarked(Records.intact(opened))) yield* unmark(store, marker, opened)
      }
      return undefined
    }).pipe(Effect.onExit((exit) => Effect.sync(() => Exit.isSuccess(exit) && exit.value ? undefined : endTurn?.())))
  })

/** Changes a letter only while `held` is still its lease. */
export const whileHeld = (
  store: Service,
  held: Letter,
  decide: (letter: Letter, now: number) => Letter | null
): Effect.Effect<Changed, StoreError> =>
  change(
    store,
    held.id,
    (letter, now) =>
      Effect.succeed(
        letter?.state === "Leased" && Lease.isSame(letter.lease, held.lease!) ? decide(letter, now) : undefined
      )
  )
