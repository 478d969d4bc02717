/** One process's hold on a run. It writes only while the head is still the one that it wrote. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { makeLock } from "../../runtime/lock.js"
import * as Records from "../../store/records.js"
import { type Change, type Entry, type Service, StoreError } from "../../store/Store.js"
import { roughly } from "../../util/words.js"
import { RunError } from "../internal/errors.js"
import * as Lease from "../internal/lease.js"
import * as Heads from "./heads.js"
import { Head } from "./heads.js"

const quoted = (text: string): string => JSON.stringify(text.length > 80 ? `${text.slice(0, 80)}…` : text)

export const runError = (
  reason: RunError["reason"],
  runId: string,
  step: string | undefined,
  problem: string
): RunError =>
  new RunError({
    reason,
    runId,
    step,
    message: `${step === undefined ? "Run" : `Step ${quoted(step)} of run`} ${quoted(runId)} ${problem}`
  })

export class Ownership {
  head: Head
  private fence: Entry
  private readonly store: Service
  private readonly lock = makeLock()

  constructor(store: Service, head: Head) {
    this.store = store
    this.head = head
    this.fence = Heads.entryOf(head)
  }

  /** Changes the head. */
  update(changes: Partial<Head>): Effect.Effect<void, StoreError | RunError> {
    return this.inTurn(Effect.flatMap(Clock.currentTimeMillis, (updatedAt) => {
      const head = { ...this.head, ...changes, updatedAt }
      const entry = Heads.entryOf(head)
      return Effect.tap(this.store.swap({ ...entry, expected: this.fence.value }), (swapped) => {
        if (swapped) [this.head, this.fence] = [head, entry]
      })
    }))
  }

  /** Makes a change that is worked out when its turn comes, and tells `done` before the next one's does. */
  write<C extends Change>(change: () => C, done: (change: C) => void): Effect.Effect<void, StoreError | RunError> {
    return this.inTurn(Effect.suspend(() => {
      const made = change()
      const { expected, key, space, value } = made
      return Effect.tap(
        this.store.swap({ space, key, expected, value, guard: this.fence }),
        (swapped) => swapped && done(made)
      )
    }))
  }

  /** A renewal that was made but reported as failed leaves a newer head that is still ours. */
  private inTurn(swap: Effect.Effect<boolean, StoreError>): Effect.Effect<void, StoreError | RunError> {
    const { lease, runId } = this.head
    return Effect.gen(this, function*() {
      if (yield* swap) return
      const current = yield* Records.read(this.store, Head, Heads.addressOf(runId))
      if (current !== undefined && Lease.isSame(Records.intact(current)?.lease, lease)) {
        this.fence = { space: current.space, key: current.key, value: current.value }
        if (yield* swap) return
      }
      return yield* runError("LostOwnership", runId, undefined, "was changed by another process, so this one stopped.")
    }).pipe(Effect.uninterruptible, this.lock)
  }
}

const maxRaces = 100

export interface Taken {
  readonly ownership: Ownership
  /** What was there before. */
  readonly found: Records.Opened<Head> | undefined
}

/** Takes a run that nobody holds. `prepare` makes its head from the one found, and may refuse. */
export const take = (
  store: Service,
  runId: string,
  leaseMillis: number,
  prepare: (
    found: Records.Opened<Head> | undefined,
    now: number
  ) => Effect.Effect<Omit<Head, "lease" | "updatedAt">, StoreError | RunError>
): Effect.Effect<Taken, StoreError | RunError> =>
  Effect.gen(function*() {
    for (let races = 0; races < maxRaces; races++) {
      const found = yield* Records.read(store, Head, Heads.addressOf(runId))
      const was = Records.intact(found)
      const now = yield* Clock.currentTimeMillis
      if (was?.status === "Pruning") {
        yield* Heads.erase(store, runId, found!)
        continue
      }
      if (was?.status === "Running" && (yield* Lease.isLive(store, runId, was.lease, now))) {
        const problem = `is being run already. If its owner has died, it is free in ${
          roughly(was.lease.expiresAt - now)
        }.`
        return yield* runError("Busy", runId, undefined, problem)
      }
      const lease = Lease.make(store, (was?.lease.number ?? 0) + 1, now, leaseMillis)
      const head: Head = { ...yield* prepare(found, now), lease, updatedAt: now }
      const swapped = yield* store.swap({ ...Heads.entryOf(head), expected: found?.value }).pipe(
        Effect.tapError(() => Effect.sync(() => Lease.abandon(store, runId, lease)))
      )
      if (swapped) return { ownership: new Ownership(store, head), found }
    }
    return yield* new StoreError({
      reason: "Unavailable",
      message: `Other writers kept changing run ${quoted(runId)}. Try again.`
    })
  })
