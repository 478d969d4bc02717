/**
 * A run is work that survives a crash. Each step's result is saved, and running the same id again replays the saved
 * steps and goes on from the first that is not. Keep everything that is slow, random or has an effect inside a step.
 */
import * as Clock from "effect/Clock"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as ParseResult from "effect/ParseResult"
import type * as Schema from "effect/Schema"
import type { Transient } from "../failure/Failure.js"
import type { Policy } from "../policy/Policy.js"
import * as Records from "../store/records.js"
import { Store, type StoreError } from "../store/Store.js"
import * as check from "../util/check.js"
import { at } from "../util/read.js"
import type { Handler } from "./DeadLetters.js"
import type { RunError } from "./internal/errors.js"
import * as Json from "./internal/json.js"
import * as Lease from "./internal/lease.js"
import type { Current } from "./runs/context.js"
import { execute as start, restore } from "./runs/execute.js"
import * as Heads from "./runs/heads.js"
import { Journal, StepRecord } from "./runs/Journal.js"
import { runError, take } from "./runs/Ownership.js"
import { explain, step as runStep } from "./runs/step.js"
import { summarize, type Summary } from "./runs/summary.js"

export { Corruption, RunError } from "./internal/errors.js"
export type { Current } from "./runs/context.js"
export type { Summary } from "./runs/summary.js"

/** How a run is held. */
export interface Options {
  /** How long a run stays taken after its owner stops responding. A dead one on this machine holds nothing. Default: 30 seconds. */
  readonly lease?: Duration.DurationInput | undefined
  /** Crashes in a row at the same place that park the run. Default: 5. */
  readonly maxCrashes?: number | undefined
}

/** What a step does. The key is the same for every attempt and restart, so hand it to the service that you call. */
export type Work<A, E, R> =
  | Effect.Effect<A, E, R>
  | ((step: { readonly idempotencyKey: string }) => Effect.Effect<A, E, R>)

/** How a step is run. */
export interface StepOptions<E> {
  /** Guards the step. With none it is tried once in each execution. */
  readonly policy?: Policy<E> | undefined
  /** Set it to false if doing the step twice would do harm. One whose outcome is unknown then goes to review. Default: true. */
  readonly repeatable?: boolean | undefined
  /** Hashed into the step's failures, so that equal inputs can be told from different ones. It is not stored. */
  readonly input?: unknown
}

/**
 * Runs or resumes the run with this id. If it fails, it also leaves a dead letter, which can only be parked: to have a
 * worker start it again, use `define`.
 */
export const execute = <A, E, R>(
  runId: string,
  body: Effect.Effect<A, E, R>,
  options: Options = {}
): Effect.Effect<A, E | RunError | StoreError, Exclude<R, Current> | Store> =>
  Effect.suspend(() => start({ ...check.known("Run", options, ["lease", "maxCrashes"]), runId }, body))

/**
 * Does some work once and saves its result, which must encode to JSON of 8 MiB at most. The name must be unique in the
 * run. A failure is not saved. If the result cannot be, the whole run stops with an error that its code cannot catch.
 */
export const step: {
  <A, I, RS, E, R>(
    name: string,
    schema: Schema.Schema<A, I, RS>,
    work: Work<NoInfer<A>, E, R>,
    options?: StepOptions<never> & { readonly policy?: undefined }
  ): Effect.Effect<A, E, R | RS | Current>
  <A, I, RS, E, R>(
    name: string,
    schema: Schema.Schema<A, I, RS>,
    work: Work<NoInfer<A>, E, R>,
    options: StepOptions<NoInfer<E>>
  ): Effect.Effect<A, E | Transient, R | RS | Current>
} = <A, I, RS, E, R>(
  name: string,
  schema: Schema.Schema<A, I, RS>,
  work: Work<A, E, R>,
  options: StepOptions<any> = {}
) =>
  Effect.suspend(() =>
    runStep(name, schema, work, check.known("Run.step", options, ["policy", "repeatable", "input"]))
  ) as Effect.Effect<A, any, R | RS | Current>

/** A kind of run. Give it to `DeadLetters.layerWorker`, and its failed and abandoned runs are started again. */
export interface Definition<Input, A, E, R> extends Handler<R | Store> {
  readonly execute: (runId: string, input: Input) => Effect.Effect<A, E | RunError | StoreError, R | Store>
}

/** Defines a run whose input is stored with it. */
export const define = <Input, I, A, E, R>(
  { input: schema, name, ...options }: Options & { readonly name: string; readonly input: Schema.Schema<Input, I> },
  body: (input: Input) => Effect.Effect<A, E, R>
): Definition<Input, A, E, Exclude<R, Current>> => {
  check.known("Run.define", options, ["lease", "maxCrashes"])
  const task = check.text("name", name)
  const misfit = (runId: string) => (issue: ParseResult.ParseIssue) =>
    runError("BadInput", runId, undefined, `has an input that does not fit its schema (${explain(issue)}).`)
  const fromJson = (runId: string, input: unknown) =>
    Effect.flatMap(
      Effect.mapError(ParseResult.decodeUnknown(schema)(Json.copy(input)), misfit(runId)),
      (decoded) => start({ ...options, runId, task, input }, Effect.suspend(() => body(decoded)))
    )
  return {
    name,
    execute: (runId, input) =>
      Effect.gen(function*() {
        const json = yield* Effect.mapError(ParseResult.encode(schema)(input), misfit(runId))
        const flaw = Json.whyNotJson(json)
        return yield* flaw === undefined
          ? fromJson(runId, json)
          : runError("BadInput", runId, undefined, `has an input that cannot be saved: ${flaw}.`)
      }),
    redrive: ({ payload }) => fromJson(String(at(payload, "runId")), at(payload, "input"))
  }
}

/** How one run stands, with its steps read in full. */
export const get = (
  runId: string
): Effect.Effect<Option.Option<Summary & { readonly unfinished: ReadonlyArray<string> }>, StoreError, Store> =>
  Effect.gen(function*() {
    const store = yield* Store
    const opened = yield* Records.read(store, Heads.Head, Heads.addressOf(runId))
    if (opened === undefined) return Option.none()
    const steps = (yield* Records.readAll(store, StepRecord, Heads.stepSpace(runId))).flatMap((each) =>
      Records.intact(each) ?? []
    )
    const unfinished = steps.flatMap(({ name, state }) => state === "Started" ? name ?? [] : [])
    return Option.some({
      ...yield* summarize(store, opened),
      steps: steps.filter(({ state }) => state === "Done").length,
      unfinished
    })
  })

/** Every run, the newest first. The step count of one that is running may lag. */
export const list: Effect.Effect<ReadonlyArray<Summary>, StoreError, Store> = Effect.gen(function*() {
  const store = yield* Store
  const all: Array<Summary> = []
  yield* Records.forEach(
    store,
    Heads.Head,
    Heads.space,
    (opened) => Effect.map(summarize(store, opened), (summary) => all.push(summary))
  )
  return all.sort((a, b) => b.updatedAt - a.updatedAt)
})

/** Says what became of a step whose outcome was unknown: it gave this result, in its encoded form, or it had no effect. */
export const review = (
  runId: string,
  name: string,
  outcome: { readonly happened: true; readonly result: unknown } | { readonly happened: false }
): Effect.Effect<void, RunError | StoreError, Store> =>
  Effect.uninterruptible(Effect.gen(function*() {
    const store = yield* Store
    const flaw = outcome.happened ? Json.whyNotJson(outcome.result) : undefined
    if (flaw !== undefined) return yield* runError("BadResult", runId, name, `cannot have that result: ${flaw}.`)
    const taken = yield* take(store, runId, Lease.millis(undefined), (found) => {
      const head = Records.intact(found)
      return head
        ? Effect.succeed({ ...head, status: "Running" as const })
        : runError("NotFound", runId, undefined, "is not in the store.")
    })
    const { found, ownership } = taken
    const journal = new Journal(ownership)
    const decide = Effect.suspend(() => {
      const state = journal.get(name)?.state ?? (ownership.head.suspect ? "Started" : undefined)
      if (state !== "Started") return runError("NotFound", runId, name, "is not waiting for review.")
      return outcome.happened ? journal.save(name, outcome.result) : journal.mark(name, "Cleared")
    })
    const decided = yield* Effect.exit(Effect.zipRight(restore(store, taken, journal), decide))
    yield* ownership.update({ status: Records.intact(found)!.status, lease: { ...ownership.head.lease, expiresAt: 0 } })
    return yield* decided
  }))

/** Removes the runs that finished at least this long ago, and yields how many. Their ids can then run afresh. */
export const prune = (olderThan: Duration.DurationInput): Effect.Effect<number, StoreError, Store> =>
  Effect.gen(function*() {
    const store = yield* Store
    const before = (yield* Clock.currentTimeMillis) - check.delay("olderThan", olderThan)
    let pruned = 0
    yield* Records.forEach(store, Heads.Head, Heads.space, (opened) =>
      Effect.gen(function*() {
        const head = Records.intact(opened)
        if (
          head === undefined || !(head.status === "Pruning" || (head.status === "Finished" && head.updatedAt <= before))
        ) return
        const marked = Heads.entryOf({ ...head, status: "Pruning" })
        if (!(yield* store.swap({ ...marked, expected: opened.value }))) return
        yield* Heads.erase(store, head.runId, marked)
        pruned++
      }))
    return pruned
  })
