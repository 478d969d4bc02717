/**
 * Dead letters in a store. The letter is the only truth; each task also has a space of markers, in the order that
 * its letters fell due, so that taking one never reads the parked ones. A marker is written after its letter and
 * removed after it, so a crash leaves either a spare marker, which `take` removes, or a missing one, which the sweep
 * puts back.
 */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { globalValue } from "effect/GlobalValue"
import * as Option from "effect/Option"
import * as Records from "../../store/records.js"
import type { Address, Entry, Service, StoreError } from "../../store/Store.js"
import { diagnose } from "../internal/diagnosis.js"
import * as Evidence from "../internal/evidence.js"
import * as Incidents from "../internal/incidents.js"
import * as Lease from "../internal/lease.js"
import * as Letters from "./letters.js"
import { Letter } from "./letters.js"

export const idOf = (...names: ReadonlyArray<string>): string => Records.digest(...names).slice(0, 20)
export const isId = (id: string): boolean => /^[a-z0-9_-]{1,100}$/.test(id)
export const addressOf = (id: string): Address => ({ space: Letters.space, key: id })

const markerSpace = (task: string): string => `due-${Records.keyOf(task)}`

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

export const alertParked = (store: Service, { failure }: Pick<Letter, "failure">): Effect.Effect<void, StoreError> =>
  Incidents.observe(
    store,
    { kind: "LettersParked", subject: failure.fingerprint },
    {
      severity: "Ticket",
      message: `Dead letters of group ${failure.fingerprint} are parked for review. ` +
        `${failure.category}/${failure.reason}: ${failure.message}`
    }
  )

export interface Changed {
  readonly before: Letter | undefined
  readonly after: Letter | undefined
  readonly written: boolean
}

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
        return { write, result: { before, after, written: write !== undefined } }
      }))
    const [was, is] = [markerOf(changed.before), markerOf(changed.after)]
    if (was?.key === is?.key && was?.space === is?.space) return changed
    if (is) yield* store.swap({ ...is, expected: undefined })
    if (was) yield* unmark(store, was, changed.after && { ...address, value: Records.seal(address, changed.after) })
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

/** A page of markers that is not used up yet. It is only a hint, and spares each take a listing of its own. */
interface Cursor {
  after: string | undefined
  markers: Array<Entry>
}

const cursors = globalValue("effect-resilience/letterCursors", () => new WeakMap<Service, Map<string, Cursor>>())
const pageSize = 256

const cursorOf = (store: Service, space: string): Cursor => {
  const ofStore = cursors.get(store) ?? new Map<string, Cursor>()
  const cursor = ofStore.get(space) ?? { after: undefined, markers: [] }
  cursors.set(store, ofStore.set(space, cursor))
  return cursor
}

const claim = (store: Service, marker: Entry, terms: Terms): Effect.Effect<Letter | undefined, StoreError> =>
  Effect.gen(function*() {
    const id = marker.key.slice(16)
    if (!isId(id)) return undefined
    const isMarked = (letter: Letter | undefined): letter is Letter =>
      markerOf(letter)?.key === marker.key && markerOf(letter)?.space === marker.space
    const changed = yield* change(store, id, (letter, now) =>
      Effect.gen(function*() {
        if (!isMarked(letter)) return undefined
        if (letter.state === "Leased" && letter.lease) {
          if (yield* Lease.isLive(store, id, letter.lease, now)) return undefined
          if (letter.deliveries >= terms.maxDeliveries) {
            const message = `The worker died or stalled while it held the letter, on delivery ${letter.deliveries}.`
            const failure = { ...diagnose(message, now), category: "Permanent" as const, reason: "CrashLoop", message }
            return Letters.file({ ...letter, state: "Parked" }, { id, failure })
          }
        }
        const lease = Lease.make(store, (letter.lease?.number ?? 0) + 1, now, terms.leaseMillis)
        return { ...letter, state: "Leased" as const, deliveries: letter.deliveries + 1, lease }
      }))
    if (changed.written && changed.after?.state === "Leased") return changed.after
    if (changed.written) yield* announce(store, changed)
    else if (!isMarked(changed.after) && Option.isSome(yield* store.get(marker))) {
      const opened = yield* Records.read(store, Letter, addressOf(id))
      if (!isMarked(Records.intact(opened))) yield* unmark(store, marker, opened)
    }
    return undefined
  })

/** Leases the next due letter of a task, or one whose worker is gone. */
export const take = (store: Service, task: string, terms: Terms): Effect.Effect<Letter | undefined, StoreError> =>
  Effect.gen(function*() {
    const space = markerSpace(task)
    const cursor = cursorOf(store, space)
    // Only a pass that began at the first marker shows that there is nothing to take.
    for (let fromStart = false;;) {
      const marker = cursor.markers.pop()
      if (marker !== undefined) {
        const letter = yield* claim(store, marker, terms)
        if (letter !== undefined) return letter
        continue
      }
      if (cursor.after === undefined && fromStart) return undefined
      fromStart ||= cursor.after === undefined
      const page = yield* store.list(space, { after: cursor.after, limit: pageSize })
      cursor.after = page.length === pageSize ? page.at(-1)!.key : undefined
      cursor.markers = page.toReversed()
    }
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
