/**
 * * Work that failed, kept with what it takes to understand it and to do it again. A letter leaves the queue only when
 * its task succeeds or someone discards it.
 *
 * @since 0.1.0
 */
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { patientStore } from "../store/Patience.js"
import * as Records from "../store/records.js"
import { Store, type StoreError } from "../store/Store.js"
import * as check from "../util/check.js"
import { at } from "../util/read.js"
import { diagnose, diagnoseCause } from "./internal/diagnosis.js"
import { broadcast, dueWork } from "./internal/Host.js"
import * as Json from "./internal/json.js"
import * as Lease from "./internal/lease.js"
import type { Handler } from "./letters/delivery.js"
import { logTrouble } from "./letters/lanes.js"
import * as Letters from "./letters/letters.js"
import { type Group, Letter } from "./letters/letters.js"
import * as Queue from "./letters/queue.js"
import { sweep as sweepOnce, type Swept } from "./letters/sweep.js"
import { work } from "./letters/worker.js"
import { beat } from "./letters/workers.js"
import { discard as discardRun } from "./runs/cancel.js"
import * as Inputs from "./runs/inputs.js"

export { Diagnosis } from "./internal/diagnosis.js"
export type { Handler } from "./letters/delivery.js"
export { type Group, Letter } from "./letters/letters.js"
export { postMortem } from "./letters/postMortem.js"
export type { Swept } from "./letters/sweep.js"

/**
 * Makes a handler whose payload is decoded first. One that does not fit is parked.
 *
 * @since 0.1.0
 * @category constructors
 */
export const handler = <A, I, R>(
  name: string,
  payload: Schema.Schema<A, I>,
  run: (payload: A) => Effect.Effect<unknown, unknown, R>
): Handler<R> => ({
  name: check.text("name", name),
  redrive: (letter) => Effect.flatMap(Schema.decodeUnknown(payload)(letter.payload), run)
})

/**
 * A failed task.
 *
 * @since 0.1.0
 * @category models
 */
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

/**
 * Files a failed task, and yields its letter. A failure that cannot pass parks it and opens an incident.
 *
 * @since 0.1.0
 * @category filing
 */
export const send = ({ error, key, payload, task }: Draft): Effect.Effect<Letter, StoreError, Store> =>
  Effect.gen(function*() {
    const store = yield* patientStore
    const flaw = Json.whyNotJson(payload)
    if (flaw !== undefined) throw new RangeError(`The payload of a dead letter cannot be stored: ${flaw}`)
    const inputHash = Json.hash(payload)
    const id = Letters.idOf("task", task ?? "", key ?? inputHash)
    const changed = yield* Queue.change(store, id, (letter, now) => {
      const failure = Cause.isCause(error)
        ? diagnoseCause(error, now, { inputHash })
        : diagnose(error, now, { inputHash })
      return Effect.succeed(Letters.file(letter, { id, task, payload, failure }))
    })
    yield* Queue.announce(store, changed)
    return changed.after!
  })

/** A run's large input is stored once, with the run, and put back into the payload for whoever reads the letter. */
const withInput = (letter: Letter): Effect.Effect<Letter, StoreError, Store> =>
  Effect.gen(function*() {
    const runId = Letters.runIdOf(letter)
    if (runId === undefined || letter.task === undefined || at(letter.payload, "input") !== undefined) return letter
    const input = yield* Inputs.readApart(yield* patientStore, runId)
    return input === undefined ? letter : { ...letter, payload: { runId, input } }
  })

const visit = (each: (letter: Letter) => void): Effect.Effect<unknown, StoreError, Store> =>
  Effect.flatMap(
    Effect.zip(patientStore, Clock.currentTimeMillis),
    ([store, now]) =>
      Records.forEach(store, Letter, Letters.space, (opened) => Effect.sync(() => each(Letters.from(opened, now))))
  )

/**
 * Which letters to list.
 *
 * @since 0.1.0
 * @category options
 */
export interface Filter {
  readonly state?: Letter["state"] | undefined
  readonly fingerprint?: string | undefined
  readonly task?: string | undefined
  /** The oldest this many. Default: 1000. */
  readonly limit?: number | undefined
}

/**
 * Letters, the oldest first.
 *
 * @since 0.1.0
 * @category operating
 */
export const list = (
  { fingerprint, limit = 1000, state, task }: Filter = {}
): Effect.Effect<ReadonlyArray<Letter>, StoreError, Store> =>
  Effect.suspend(() => {
    check.between("limit", limit, 1, Infinity)
    let kept: Array<Letter> = []
    const trim = (): Array<Letter> => kept = kept.sort((a, b) => a.createdAt - b.createdAt).slice(0, limit)
    return Effect.flatMap(
      visit((letter) => {
        if (
          (state ?? letter.state) !== letter.state || (task ?? letter.task) !== letter.task ||
          (fingerprint ?? letter.failure.fingerprint) !== letter.failure.fingerprint
        ) return
        if (kept.push(letter) > 2 * limit) trim()
      }),
      () => Effect.forEach(trim(), withInput)
    )
  })

/**
 * Letters by task and fingerprint, the largest group first.
 *
 * @since 0.1.0
 * @category operating
 */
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
      patientStore,
      (store) => Queue.change(store, id, (letter, now) => Effect.succeed(letter && decide(letter, now)))
    )
    : Effect.succeed<Queue.Changed>({ before: undefined, after: undefined, written: false })

/**
 * One letter.
 *
 * @since 0.1.0
 * @category operating
 */
export const get = (id: string): Effect.Effect<Option.Option<Letter>, StoreError, Store> =>
  Effect.flatMap(
    change(id, () => undefined),
    ({ before }) => before ? Effect.asSome(withInput(before)) : Effect.succeedNone
  )

/**
 * Makes a letter due, with its deliveries counted afresh. False if there is none, it has no task, or a worker has it.
 *
 * @since 0.1.0
 * @category operating
 */
export const retry = (id: string): Effect.Effect<boolean, StoreError, Store> =>
  Effect.gen(function*() {
    const { written } = yield* change(id, Letters.retried)
    if (written) broadcast(yield* patientStore, dueWork)
    return written
  })

/**
 * Drops a letter for good. If a run left it, no worker resumes that run, and it can be pruned. False if there is none.
 *
 * @since 0.1.0
 * @category operating
 */
export const discard = (id: string): Effect.Effect<boolean, StoreError, Store> =>
  Effect.gen(function*() {
    const { before } = yield* change(id, () => undefined)
    if (before !== undefined) yield* discardRun(yield* patientStore, before)
    return (yield* change(id, () => null)).written
  })

/**
 * How letters are delivered and watched.
 *
 * @since 0.1.0
 * @category options
 */
export interface Options {
  /** Deliveries with no progress after which a letter is parked. Those during an outage do not count. Default: 5. */
  readonly maxDeliveries?: number | undefined
  /** How long a letter stays taken after its worker stops responding. Default: 30 seconds. */
  readonly lease?: Duration.DurationInput | undefined
  /** How many letters of each task are handled at once, and how many of its runs are resumed. Default: 1 letter and 64 runs. */
  readonly concurrency?: number | undefined
  /** Default: 15 minutes. */
  readonly sweepEvery?: Duration.DurationInput | undefined
  /** How often a worker looks for due letters and runs. Default: 5 seconds. */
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
    letterLanes: check.integer("concurrency", options.concurrency ?? 1),
    runLanes: options.concurrency ?? 64,
    sweepMillis: check.limit("sweepEvery", options.sweepEvery ?? "15 minutes"),
    pollMillis: check.limit("pollEvery", options.pollEvery ?? "5 seconds"),
    maxDepth: check.integer("maxDepth", options.maxDepth ?? 100, 0),
    maxAgeMillis: check.limit("maxAge", options.maxAge ?? "1 day")
  }
}

/**
 * Makes due what can succeed, parks the rest, files runs whose process died, and raises or clears the alarms.
 *
 * @since 0.1.0
 * @category working
 */
export const sweep = (options: Options = {}): Effect.Effect<Swept, StoreError, Store> =>
  Effect.flatMap(patientStore, (store) => sweepOnce(store, settingsOf(options), new Set()))

type Needs<H> = H extends Handler<infer R> ? R : never

/**
 * Hands each due letter or run to its handler, until none is left.
 *
 * @since 0.1.0
 * @category working
 */
export const drain = <H extends Handler<any>>(
  handlers: ReadonlyArray<H>,
  options: Options = {}
): Effect.Effect<{ readonly succeeded: number; readonly failed: number }, StoreError, Needs<H> | Store> =>
  Effect.gen(function*() {
    const settings = settingsOf(options)
    const all = yield* Effect.forEach(handlers, (each) => work<Needs<H>>(each, settings, "Empty"), {
      concurrency: "unbounded"
    })
    return all.flat().reduce(
      (sum, { failed, succeeded }) => ({ succeeded: sum.succeeded + succeeded, failed: sum.failed + failed }),
      {
        succeeded: 0,
        failed: 0
      }
    )
  })

/**
 * Sweeps and drains in the background, starting at once. It logs a store that is down, and carries on.
 *
 * @since 0.1.0
 * @category layers
 */
export const layerWorker = <H extends Handler<any>>(
  handlers: ReadonlyArray<H>,
  options: Options = {}
): Layer.Layer<never, never, Needs<H> | Store> =>
  Layer.scopedDiscard(Effect.gen(function*() {
    const settings = settingsOf(options)
    const tasks = new Set(handlers.map(({ name }) => name))
    const sweepNow = Effect.flatMap(patientStore, (store) => sweepOnce(store, settings, tasks))
    // A sweep that fails is not left until the next one, since it is the sweep that makes waiting letters due.
    const sweeps = Effect.matchCauseEffect(sweepNow, {
      onSuccess: () => Effect.sleep(settings.sweepMillis),
      onFailure: (cause) => Effect.zipRight(logTrouble(cause), Effect.sleep(Math.min(settings.sweepMillis, 60_000)))
    })
    const jobs = [
      Effect.flatMap(Store, (store) => beat(store, [...tasks])),
      Effect.forever(sweeps),
      ...handlers.map((each) => work<Needs<H>>(each, settings, "Interrupted"))
    ]
    yield* Effect.forkScoped(Effect.interruptible(Effect.all(jobs, { concurrency: "unbounded" })))
  }))
