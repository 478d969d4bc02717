/**
 * Work that failed, kept with what it takes to understand it and to do it again. A letter leaves the queue only when
 * its task succeeds or someone discards it.
 */
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Schedule from "effect/Schedule"
import * as Schema from "effect/Schema"
import * as Records from "../store/records.js"
import { Store, type StoreError } from "../store/Store.js"
import * as check from "../util/check.js"
import { diagnose, diagnoseCause } from "./internal/diagnosis.js"
import * as Json from "./internal/json.js"
import * as Lease from "./internal/lease.js"
import * as Letters from "./letters/letters.js"
import { type Group, Letter } from "./letters/letters.js"
import * as Queue from "./letters/queue.js"
import { redriveNext } from "./letters/redrive.js"
import { sweep as sweepOnce, type Swept } from "./letters/sweep.js"

export { Diagnosis } from "./internal/diagnosis.js"
export { type Group, Letter } from "./letters/letters.js"
export { postMortem } from "./letters/postMortem.js"
export type { Swept } from "./letters/sweep.js"

/** Does one kind of task again. `Run.define` makes one too. */
export interface Handler<R = never> {
  readonly name: string
  /** A worker can die after the task and before it says so, so this must be safe to repeat. */
  readonly redrive: (letter: Letter) => Effect.Effect<unknown, unknown, R>
}

/** Makes a handler whose payload is decoded first. One that does not fit is parked. */
export const handler = <A, I, R>(
  name: string,
  payload: Schema.Schema<A, I>,
  run: (payload: A) => Effect.Effect<unknown, unknown, R>
): Handler<R> => ({
  name: check.text("name", name),
  redrive: (letter) => Effect.flatMap(Schema.decodeUnknown(payload)(letter.payload), run)
})

/** A failed task. */
export interface Draft {
  /** The name of the handler that can do it again. With none, the letter is parked. */
  readonly task?: string | undefined
  /** JSON of 8 MiB at most. */
  readonly payload?: unknown
  /** The error, or its Cause. */
  readonly error: unknown
  /** Failures with the same task and key share one letter. Default: the payload. */
  readonly key?: string | undefined
}

/** Files a failed task, and yields its letter. A failure that cannot pass parks it and opens an incident. */
export const send = ({ error, key, payload, task }: Draft): Effect.Effect<Letter, StoreError, Store> =>
  Effect.gen(function*() {
    const store = yield* Store
    const flaw = Json.whyNotJson(payload)
    if (flaw !== undefined) throw new RangeError(`The payload of a dead letter cannot be stored: ${flaw}`)
    const inputHash = Json.hash(payload)
    const id = Queue.idOf("task", task ?? "", key ?? inputHash)
    const changed = yield* Queue.change(store, id, (letter, now) => {
      const failure = Cause.isCause(error)
        ? diagnoseCause(error, now, { inputHash })
        : diagnose(error, now, { inputHash })
      return Effect.succeed(Letters.file(letter, { id, task, payload, failure }))
    })
    yield* Queue.announce(store, changed)
    return changed.after!
  })

const visit = (each: (letter: Letter) => void): Effect.Effect<void, StoreError, Store> =>
  Effect.flatMap(
    Effect.zip(Store, Clock.currentTimeMillis),
    ([store, now]) =>
      Records.forEach(store, Letter, Letters.space, (opened) => Effect.sync(() => each(Letters.from(opened, now))))
  )

/** Which letters to list. */
export interface Filter {
  readonly state?: Letter["state"] | undefined
  readonly fingerprint?: string | undefined
  /** The oldest this many. Default: 1000. */
  readonly limit?: number | undefined
}

/** Letters, the oldest first. */
export const list = (
  { fingerprint, limit = 1000, state }: Filter = {}
): Effect.Effect<ReadonlyArray<Letter>, StoreError, Store> =>
  Effect.suspend(() => {
    check.between("limit", limit, 1, Infinity)
    let kept: Array<Letter> = []
    const trim = (): Array<Letter> => kept = kept.sort((a, b) => a.createdAt - b.createdAt).slice(0, limit)
    return Effect.map(
      visit((letter) => {
        if (
          (state ?? letter.state) !== letter.state ||
          (fingerprint ?? letter.failure.fingerprint) !== letter.failure.fingerprint
        ) return
        if (kept.push(letter) > 2 * limit) trim()
      }),
      trim
    )
  })

/** Letters by fingerprint, the largest group first. */
export const groups: Effect.Effect<ReadonlyArray<Group>, StoreError, Store> = Effect.suspend(() => {
  const found = new Map<string, Group>()
  return Effect.map(
    visit((letter) => Letters.addToGroup(found, letter)),
    () => [...found.values()].sort((a, b) => b.count - a.count)
  )
})

const change = (id: string, decide: (letter: Letter, now: number) => Letter | null | undefined) =>
  Queue.isId(id)
    ? Effect.flatMap(
      Store,
      (store) => Queue.change(store, id, (letter, now) => Effect.succeed(letter && decide(letter, now)))
    )
    : Effect.succeed<Queue.Changed>({ before: undefined, after: undefined, written: false })

/** One letter. */
export const get = (id: string): Effect.Effect<Option.Option<Letter>, StoreError, Store> =>
  Effect.map(change(id, () => undefined), ({ before }) => Option.fromNullable(before))

/** Makes a letter due, with its deliveries counted afresh. False if there is none, it has no task, or a worker has it. */
export const retry = (id: string): Effect.Effect<boolean, StoreError, Store> =>
  Effect.map(
    change(id, (letter, now) =>
      letter.task === undefined || letter.state === "Leased"
        ? undefined
        : { ...Letters.due(letter, now), deliveries: 0 }),
    ({ written }) => written
  )

/** Drops a letter for good. False if there is none. */
export const discard = (id: string): Effect.Effect<boolean, StoreError, Store> =>
  Effect.map(change(id, () => null), ({ written }) => written)

/** How letters are delivered and watched. */
export interface Options {
  /** Deliveries after which a letter is parked. Default: 5. */
  readonly maxDeliveries?: number | undefined
  /** How long a letter stays taken after its worker stops responding. Default: 30 seconds. */
  readonly lease?: Duration.DurationInput | undefined
  /** Letters of each task handled at once. Default: 1. */
  readonly concurrency?: number | undefined
  /** Default: 15 minutes. */
  readonly sweepEvery?: Duration.DurationInput | undefined
  /** How often a worker looks for due letters. Default: 5 seconds. */
  readonly pollEvery?: Duration.DurationInput | undefined
  /** More letters than this open an incident. Default: 100. */
  readonly maxDepth?: number | undefined
  /** A letter older than this opens an incident. Default: 1 day. */
  readonly maxAge?: Duration.DurationInput | undefined
}

const settingsOf = (options: Options) => {
  check.known("DeadLetters", options, [
    "maxDeliveries",
    "lease",
    "concurrency",
    "sweepEvery",
    "pollEvery",
    "maxDepth",
    "maxAge"
  ])
  return {
    maxDeliveries: check.integer("maxDeliveries", options.maxDeliveries ?? 5),
    leaseMillis: Lease.millis(options.lease),
    concurrency: check.integer("concurrency", options.concurrency ?? 1),
    sweepMillis: check.limit("sweepEvery", options.sweepEvery ?? "15 minutes"),
    pollMillis: check.limit("pollEvery", options.pollEvery ?? "5 seconds"),
    maxDepth: check.integer("maxDepth", options.maxDepth ?? 100, 0),
    maxAgeMillis: check.limit("maxAge", options.maxAge ?? "1 day")
  }
}

/** Makes due what can succeed, parks the rest, files runs whose process died, and raises or clears the alarms. */
export const sweep = (options: Options = {}): Effect.Effect<Swept, StoreError, Store> =>
  Effect.flatMap(Store, (store) => sweepOnce(store, settingsOf(options)))

type Needs<H> = H extends Handler<infer R> ? R : never

/** Hands each due letter to its handler, until none is left. */
export const drain = <H extends Handler<any>>(
  handlers: ReadonlyArray<H>,
  options: Options = {}
): Effect.Effect<{ readonly succeeded: number; readonly failed: number }, StoreError, Needs<H> | Store> =>
  Effect.gen(function*() {
    const store = yield* Store
    const settings = settingsOf(options)
    const totals = { succeeded: 0, failed: 0 }
    const lane = (each: Handler<Needs<H>>) =>
      Effect.gen(function*() {
        for (let outcome; (outcome = yield* redriveNext(store, each, settings));) totals[outcome]++
      })
    yield* Effect.forEach(handlers.flatMap((each) => Array.from({ length: settings.concurrency }, () => each)), lane, {
      concurrency: "unbounded"
    })
    return totals
  })

/** Sweeps and drains in the background, starting at once. It logs a store that is down, and carries on. */
export const layerWorker = <H extends Handler<any>>(
  handlers: ReadonlyArray<H>,
  options: Options = {}
): Layer.Layer<never, never, Needs<H> | Store> =>
  Layer.scopedDiscard(Effect.gen(function*() {
    const { pollMillis, sweepMillis } = settingsOf(options)
    const every = <R>(millis: number, job: Effect.Effect<unknown, StoreError, R>) =>
      job.pipe(
        Effect.catchAll((error) => Effect.logError(`The dead-letter worker will try again. ${error.message}`)),
        Effect.catchAllDefect((defect) => Effect.logError("The dead-letter worker will try again.", Cause.die(defect))),
        Effect.repeat(Schedule.spaced(millis)),
        Effect.interruptible,
        Effect.forkScoped
      )
    yield* every(sweepMillis, sweep(options))
    for (const each of handlers) yield* every(pollMillis, drain([each], options))
  }))
