/**
 * A run is work that survives a crash. Each step's result is saved, and running the same id again replays the saved
 * steps and goes on from the first that is not. Keep everything that is slow, random or has an effect inside a step.
 *
 * @since 0.1.0
 */
import type { TimeoutException } from "effect/Cause"
import * as Clock from "effect/Clock"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Option from "effect/Option"
import * as ParseResult from "effect/ParseResult"
import type { Pipeable } from "effect/Pipeable"
import type * as Schema from "effect/Schema"
import type { Transient } from "../failure/Failure.js"
import { patientStore } from "../store/Patience.js"
import * as Records from "../store/records.js"
import type { Store, StoreError } from "../store/Store.js"
import * as check from "../util/check.js"
import { makeHandle } from "../util/handle.js"
import { at } from "../util/read.js"
import { type RunError, runError } from "./internal/errors.js"
import * as Json from "./internal/json.js"
import { CurrentDelivery, type Delivery, type Handler } from "./letters/delivery.js"
import * as Cancel from "./runs/cancel.js"
import type { Current } from "./runs/context.js"
import { Current as CurrentRun } from "./runs/context.js"
import * as Execution from "./runs/execute.js"
import * as Heads from "./runs/heads.js"
import { checkStep, type Options, settingsOf, type StepOptions, type Work } from "./runs/options.js"
import type { Plan } from "./runs/plan.js"
import { prune as pruneBefore } from "./runs/prune.js"
import { result } from "./runs/result.js"
import * as Review from "./runs/review.js"
import { step as runStep } from "./runs/step.js"
import { submit } from "./runs/submit.js"
import { detail, type Details, summarize, type Summary } from "./runs/summary.js"
import * as Waits from "./runs/wait.js"

export { Corruption, RunError } from "./internal/errors.js"
export type { Current } from "./runs/context.js"
export type { Options, StepOptions, Work } from "./runs/options.js"
export type { Details, Summary } from "./runs/summary.js"

/**
 * Runs or resumes the run with this id. If it fails, it also leaves a dead letter, which can only be parked: to have a
 * worker start it again, use `define`. Inside another run it is a child, whose failure is the parent's to handle.
 *
 * @since 0.1.0
 * @category running
 */
export const execute = <A, E, R>(
  runId: string,
  body: Effect.Effect<A, E, R>,
  options: Options = {}
): Effect.Effect<A, E | RunError | StoreError, Exclude<R, Current> | Store> =>
  Effect.suspend(() =>
    Execution.execute({
      runId,
      task: undefined,
      settings: settingsOf("Run", options),
      input: undefined,
      delivery: undefined,
      refresh: Effect.succeed,
      program: () => Effect.succeed(body)
    })
  )

/**
 * Does some work once and saves its result, which must encode to JSON of 8 MiB at most. The name must be unique in the
 * run. A failure is saved once the run goes on to another step, so that a restart takes the same branch.
 *
 * @example
 * Run.step("book hotel", Booking, book, { undo: (booking) => cancel(booking) })
 *
 * @since 0.1.0
 * @category steps
 */
export const step: {
  <A, I, RS, E, R, RU = never>(
    name: string,
    schema: Schema.Schema<A, I, RS>,
    work: Work<NoInfer<A>, E, R>,
    options?: StepOptions<never, NoInfer<A>, RU> & { readonly policy?: undefined }
  ): Effect.Effect<A, E, R | RS | NoInfer<RU> | Current>
  <A, I, RS, E, R, RU = never>(
    name: string,
    schema: Schema.Schema<A, I, RS>,
    work: Work<NoInfer<A>, E, R>,
    options: StepOptions<NoInfer<E>, NoInfer<A>, RU>
  ): Effect.Effect<A, E | Transient, R | RS | NoInfer<RU> | Current>
} = <A, I, RS, E, R, RU>(
  name: string,
  schema: Schema.Schema<A, I, RS>,
  work: Work<A, E, R>,
  options: StepOptions<any, A, RU> = {}
) =>
  Effect.suspend(() => runStep(name, schema, work, checkStep(options))) as Effect.Effect<A, any, R | RS | RU | Current>

/**
 * Waits for `Run.signal` to send a value under this name, which is unique in the run as a step's is. A run that has
 * nothing else to do gives up its lease, and needs no process until the signal comes or the time is up. `details`
 * is any JSON that tells whoever answers what is being asked. It shows in the run's `waiting`.
 *
 * @since 0.2.0
 * @category steps
 */
export const waitFor: {
  <A, I, R>(
    name: string,
    schema: Schema.Schema<A, I, R>,
    options?: { readonly timeout?: undefined; readonly details?: unknown }
  ): Effect.Effect<A, never, R | Current>
  <A, I, R>(
    name: string,
    schema: Schema.Schema<A, I, R>,
    options: { readonly timeout?: Duration.DurationInput | undefined; readonly details?: unknown }
  ): Effect.Effect<A, TimeoutException, R | Current>
} = <A, I, R>(
  name: string,
  schema: Schema.Schema<A, I, R>,
  options: { readonly timeout?: Duration.DurationInput | undefined; readonly details?: unknown } = {}
) =>
  Effect.suspend(() => {
    const { details, timeout = Infinity } = check.known("Run.waitFor", options, ["timeout", "details"])
    const flaw = Json.whyNotJson(details)
    if (flaw !== undefined) {
      throw new RangeError(`The details of the wait ${JSON.stringify(name)} cannot be saved: ${flaw}`)
    }
    return Waits.waitFor(name, schema, { millis: check.timeLeft("timeout", timeout), details: Json.copy(details) })
  }) as Effect.Effect<A, never, R | Current>

/**
 * Sleeps across restarts. The time to wake is saved, and a run that has nothing else to do gives up its lease until then.
 *
 * @since 0.2.0
 * @category steps
 */
export const sleep = (name: string, duration: Duration.DurationInput): Effect.Effect<void, never, Current> =>
  Effect.suspend(() => {
    const option = "The duration of Run.sleep"
    return Waits.sleep(name, check.delay(option, check.timeLeft(option, duration)))
  })

/**
 * The `version` that the code had when this run began. Branch on it to change code while runs are in flight.
 *
 * @since 0.2.0
 * @category steps
 */
export const version: Effect.Effect<number, never, Current> = Effect.map(
  CurrentRun,
  ({ session }) => session.head.version ?? 1
)

/**
 * Sends a value, in its encoded form, to a run's `waitFor`. It is kept if the run has not come that far yet. The first
 * value that fits the wait's schema is the one that counts. It yields false, and changes nothing, if the wait has
 * timed out or the run has ended.
 *
 * @since 0.2.0
 * @category operating
 */
export const signal = (
  runId: string,
  name: string,
  value?: unknown
): Effect.Effect<boolean, RunError | StoreError, Store> =>
  Effect.flatMap(
    patientStore,
    (store) => Review.signal(store, check.text("runId", runId), check.text("name", name), value)
  )

/**
 * Marks a definition.
 *
 * @since 0.2.0
 * @category symbols
 */
export const TypeId: unique symbol = Symbol.for("effect-resilience/Run/Definition")

/**
 * A kind of run. Give it to `DeadLetters.layerWorker`, and its failed, abandoned and waiting runs are started again.
 *
 * @since 0.1.0
 * @category models
 */
export interface Definition<Input, A, E, R> extends Handler<R | Store>, Pipeable {
  readonly [TypeId]: typeof TypeId
  /** Runs or resumes a run, and yields its result. If the run waits, so does this, but it holds no lease. */
  readonly execute: (runId: string, input: Input) => Effect.Effect<A, E | RunError | StoreError, R | Store>
  /** As `execute`, but yields `None` as soon as the run waits, and leaves the rest to a worker or a later call. */
  readonly start: (runId: string, input: Input) => Effect.Effect<Option.Option<A>, E | RunError | StoreError, R | Store>
  /**
   * Records a run for any worker to take, and yields true. If the id is taken by a run with the same input, it changes
   * nothing and yields false.
   */
  readonly submit: (runId: string, input: Input) => Effect.Effect<boolean, RunError | StoreError, Store>
  /**
   * Waits for a run to end, wherever it is executed, and yields its result by replaying its saved steps. It fails with
   * `NeedsReview` once the run is parked.
   */
  readonly result: (runId: string) => Effect.Effect<A, E | RunError | StoreError, R | Store>
}

/**
 * Defines a run whose input is stored with it.
 *
 * @since 0.1.0
 * @category running
 */
export const define = <Input, I, A, E, R>(
  { input: schema, name, ...options }: Options & { readonly name: string; readonly input: Schema.Schema<Input, I> },
  body: (input: Input) => Effect.Effect<A, E, R>
): Definition<Input, A, E, Exclude<R, Current>> => {
  const settings = settingsOf("Run.define", options)
  const task = check.text("name", name)
  const misfit = (runId: string) => (issue: ParseResult.ParseIssue) =>
    runError("BadInput", runId, undefined, `has an input that does not fit its schema (${Json.explain(issue)}).`)
  const decode = (runId: string, json: unknown) =>
    Effect.mapError(ParseResult.decodeUnknown(schema)(Json.copy(json)), misfit(runId))
  const encode = (runId: string, input: Input) =>
    Effect.flatMap(Effect.mapError(ParseResult.encode(schema)(input), misfit(runId)), (json) => {
      const flaw = Json.whyNotJson(json)
      return flaw === undefined
        ? Effect.succeed(json)
        : runError("BadInput", runId, undefined, `has an input that cannot be saved: ${flaw}.`)
    })
  const planOf = (runId: string, input: unknown, delivery?: Delivery): Plan<A, E, R> => ({
    runId,
    task,
    settings,
    input,
    delivery,
    refresh: (json) => Effect.flatMap(decode(runId, json), (decoded) => encode(runId, decoded)),
    program: (json) => Effect.map(decode(runId, json), (decoded) => Effect.suspend(() => body(decoded)))
  })
  const methods: Pick<
    Definition<Input, A, E, Exclude<R, Current>>,
    "name" | "execute" | "start" | "submit" | "result" | "redrive"
  > = {
    name,
    execute: (runId, input) => Effect.flatMap(encode(runId, input), (json) => Execution.execute(planOf(runId, json))),
    start: (runId, input) => Effect.flatMap(encode(runId, input), (json) => Execution.start(planOf(runId, json))),
    submit: (runId, input) =>
      Effect.gen(function*() {
        Execution.checkId(runId)
        return yield* submit(yield* patientStore, planOf(runId, yield* encode(runId, input)))
      }),
    result: (runId) => result(planOf(runId, undefined)),
    redrive: ({ payload }) =>
      Effect.flatMap(
        CurrentDelivery,
        (delivery) => Execution.deliver(planOf(String(at(payload, "runId")), at(payload, "input"), delivery))
      )
  }
  return makeHandle(TypeId, methods)
}

/**
 * How one run stands, with its steps read in full.
 *
 * @since 0.1.0
 * @category operating
 */
export const get = (runId: string): Effect.Effect<Option.Option<Details>, StoreError, Store> =>
  Effect.flatMap(
    patientStore,
    (store) =>
      Effect.flatMap(
        Heads.read(store, runId),
        (opened) => opened ? Effect.asSome(detail(store, opened, runId)) : Effect.succeedNone
      )
  )

/**
 * Every run, the newest first. The step count of one that is running may lag. One in a newer format is logged and left out.
 *
 * @since 0.1.0
 * @category operating
 */
export const list: Effect.Effect<ReadonlyArray<Summary>, StoreError, Store> = Effect.gen(function*() {
  const store = yield* patientStore
  const all: Array<Summary> = []
  yield* Records.forEach(
    store,
    Heads.Head,
    Heads.space,
    (opened) => Effect.map(summarize(store, opened), (summary) => all.push(summary))
  )
  return all.sort((a, b) => b.updatedAt - a.updatedAt)
})

/**
 * Says what became of a step: it gave this result, in its encoded form, or it had no effect and may run again. For a
 * saved step that a `NeedsReview` error names, either answer lets the run go on without it.
 *
 * Pass the `try` of the error or letter that asked. The review then fails with `NotFound` if the step has run again
 * since, as it has if somebody else answered first.
 *
 * @since 0.1.0
 * @category operating
 */
export const review = (
  runId: string,
  name: string,
  outcome:
    | { readonly happened: true; readonly result: unknown; readonly try?: number | undefined }
    | { readonly happened: false; readonly try?: number | undefined }
): Effect.Effect<void, RunError | StoreError, Store> =>
  Effect.flatMap(patientStore, (store) => {
    if (outcome.try !== undefined) check.integer("try", outcome.try, 0)
    return Review.review(store, runId, name, outcome)
  })

/**
 * Cancels a run, in whichever process it is. No step of it begins from now on, and those in flight are interrupted.
 * Its undos then run, unless `undo` is false. Yields false if the run had ended, or was cancelled already.
 *
 * @since 0.2.0
 * @category operating
 */
export const cancel = (
  runId: string,
  options: { readonly undo?: boolean | undefined } = {}
): Effect.Effect<boolean, RunError | StoreError, Store> =>
  Effect.flatMap(
    patientStore,
    (store) => Cancel.cancel(store, runId, { undo: check.known("Run.cancel", options, ["undo"]).undo !== false })
  )

/**
 * Removes a run with its steps, signals, children and dead letter, and runs no undo. Its id can then run afresh, with
 * new keys. Yields false if there is no such run, and fails with `Busy` if a process is executing it.
 *
 * @since 0.2.0
 * @category operating
 */
export const remove = (runId: string): Effect.Effect<boolean, RunError | StoreError, Store> =>
  Effect.flatMap(patientStore, (store) => Cancel.remove(store, runId))

/**
 * Removes the runs that ended at least this long ago, and yields how many. Their ids can then run afresh, with new keys.
 *
 * @since 0.1.0
 * @category operating
 */
export const prune = (olderThan: Duration.DurationInput): Effect.Effect<number, StoreError, Store> =>
  Effect.gen(function*() {
    const before = (yield* Clock.currentTimeMillis) - check.delay("olderThan", olderThan)
    return yield* pruneBefore(yield* patientStore, before)
  })
