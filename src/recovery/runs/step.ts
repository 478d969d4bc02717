/** One step: announced, run and saved. */
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as ParseResult from "effect/ParseResult"
import * as Schema from "effect/Schema"
import type { Failure, Transient } from "../../failure/Failure.js"
import { classifier } from "../../policy/engine/classifier.js"
import { protect } from "../../policy/engine/protect.js"
import type { Policy } from "../../policy/Policy.js"
import { withFiber } from "../../runtime/fiber.js"
import { digest } from "../../store/records.js"
import { diagnose, diagnoseCause } from "../internal/diagnosis.js"
import * as Json from "../internal/json.js"
import * as Telemetry from "../internal/telemetry.js"
import { type Call, makeCall, refuse } from "./call.js"
import { type Current, CurrentStep, type InStep, placeOf } from "./context.js"
import * as LateResults from "./lateResults.js"
import type { StepOptions, Work } from "./options.js"
import { isCutShort, latestTry, undoName } from "./steps.js"
import { Trace } from "./Trace.js"
import { asTry } from "./tries.js"

const refusals: ReadonlyArray<Failure["reason"]> = ["RateLimited", "CircuitOpen", "Shed"]

/** Whether a failure shows that the request had no effect. An error that we do not know shows nothing. */
export const hadNoEffect = (failure: Failure | undefined): boolean =>
  failure !== undefined && (failure.attempts?.length ?? 0) <= 1 &&
  (failure.phase === "connect" || refusals.includes(failure.reason) ||
    (failure._tag === "Permanent" && failure.reason !== "Unknown"))

/** Whether the request may have been carried out and its answer lost. */
const wasUnanswered = (failure: Failure | undefined): boolean =>
  (failure?.reason === "Network" || failure?.reason === "Timeout") && !hadNoEffect(failure)

const badResult = ({ name, session }: Call, problem: string): Effect.Effect<never> =>
  session.abort(session.errorAbout("BadResult", name, problem))

export const decodeResult = <A, I, R>(
  call: Call,
  schema: Schema.Schema<A, I, R>,
  json: unknown
): Effect.Effect<A, never, R> =>
  Effect.catchAll(ParseResult.decodeUnknown(schema)(Json.copy(json)), (issue) =>
    badResult(
      call,
      `has a saved result that does not fit its schema (${Json.explain(issue)}). ` +
        "Restore the schema, give the step another result with a review, or rename it to run it again."
    ))

/** Yields the result as a restart would see it. A result that comes too late to be saved is kept as evidence. */
const save = <A, I, R>(call: Call, schema: Schema.Schema<A, I, R>, value: A): Effect.Effect<A, never, R> =>
  Effect.gen(function*() {
    const { name, session } = call
    const json = yield* Effect.catchAll(
      ParseResult.encode(schema)(value),
      (issue) => badResult(call, `gave a result that does not fit its schema (${Json.explain(issue)}).`)
    )
    const flaw = Json.whyNotJson(json)
    if (flaw !== undefined) return yield* badResult(call, `gave a result that cannot be saved: ${flaw}.`)
    session.journal.save(name, Json.copy(json), { endedAt: yield* Clock.currentTimeMillis })
    yield* Effect.catchAll(session.tryFlush, (error) =>
      Effect.zipRight(
        error._tag === "RunError" ? LateResults.keep(session.store, session.head, name, json) : Effect.void,
        session.abort(error)
      ))
    return yield* decodeResult(call, schema, json)
  })

interface Circumstances<E> {
  readonly place: Pick<InStep, "name" | "startedAt" | "inputHash">
  readonly policy: Policy<E> | undefined
  /** The errors of the steps inside this one. One that comes up from there keeps that step's name. */
  readonly innerErrors: ReadonlySet<unknown>
  /** Whether an earlier try of the step, or a step inside it, may have had an effect. */
  readonly hasHistory: boolean
  readonly now: number
}

/** Yields whether this try had no effect. */
const noteFailure = <E>(
  { name, session, visit }: Call,
  cause: Cause.Cause<unknown>,
  { hasHistory, innerErrors, now, place, policy }: Circumstances<E>
): boolean => {
  if (Cause.isInterruptedOnly(cause)) return false
  const error = Cause.originalError(Cause.squash(cause))
  const failure = Cause.isDie(cause) ? undefined : (policy?.settings.classify ?? classifier(undefined))(error as E, now)
  visit.wasRefused = hadNoEffect(failure) && !hasHistory
  if (!wasUnanswered(failure)) session.journal.amend(name, { endedAt: now, refused: visit.wasRefused || undefined })
  if (innerErrors.has(error)) return hadNoEffect(failure)
  session.diagnoses.set(error, () =>
    failure === undefined || failure.reason === "Unknown"
      ? diagnoseCause(cause, now, placeOf(session, place, now))
      : diagnose(failure, now, placeOf(session, place, now)))
  return hadNoEffect(failure)
}

export const step = <A, I, E, R, RS, RU>(
  name: string,
  schema: Schema.Schema<A, I, RS>,
  work: Work<A, E, R>,
  options: StepOptions<E, A, RU>
): Effect.Effect<A, E | Transient, R | RS | RU | Current> => {
  const { error: errorSchema, input, policy, repeatable = true, undo } = options

  const begin = (call: Call) =>
    Effect.gen(function*() {
      const { outer, restore, session, task } = call
      const { head: { salt }, inFlight, journal, runId } = session
      if (undo !== undefined) yield* session.onUndoable
      const startedAt = yield* Clock.currentTimeMillis
      const idempotencyKey = journal.get(name)?.key ?? digest("step", runId, name, ...salt ? [salt] : []).slice(0, 32)
      const before = journal.get(name)
      let hasHistory = before?.state === "Started" && !before.refused
      journal.mark(name, "Started", {
        wasCutShort: isCutShort(before) || undefined,
        refused: undefined,
        lease: session.head.lease.number,
        tries: before && latestTry(before) + 1,
        startedAt,
        endedAt: undefined,
        parent: outer?.name,
        key: salt && idempotencyKey,
        unsafe: !repeatable || undefined,
        inSequence: (!repeatable && outer === undefined && !call.isForked) || undefined,
        hasUndo: undo && true
      })
      yield* before === undefined
        ? session.flush
        : Effect.ensuring(session.flush, Effect.sync(session.agenda.reopen(before.startedAt)))

      const place = { name, startedAt, inputHash: input === undefined ? undefined : Json.hash(input) }
      const innerErrors = new Set<unknown>()
      let hasRun = false
      const attempt = (): Effect.Effect<A, E, R> =>
        withFiber((fiber) => {
          hasRun = true
          const trace = new Trace()
          trace.fiber = fiber
          const inStep: InStep = { ...place, repeatable: repeatable && outer?.repeatable !== false, task, trace }
          const tried = Effect.suspend(() => Effect.isEffect(work) ? work : work({ idempotencyKey }))
          return Effect.onError(asTry(tried, session, inStep, call.trace), () =>
            Effect.sync(() => {
              hasHistory ||= trace.visits.some(({ wasRefused }) => !wasRefused)
              for (const { errors } of trace.visits) errors.forEach((error) => innerErrors.add(error))
            }))
        })
      // The router reads the current step when it hears of a failed attempt, which is outside the attempt itself.
      const guarded: Effect.Effect<A, E | Transient, R> = policy === undefined ? attempt() : Effect.provideService(
        protect({
          settings: policy.settings,
          run: attempt,
          repeatable: (failure) => repeatable || hadNoEffect(failure)
        }),
        CurrentStep,
        { ...place, repeatable, task, trace: call.trace }
      )

      const sort = repeatable ? "repeatable" : "unsafe"
      const isRefused = session.activity.isStopping
      inFlight[sort]++
      const exit = isRefused
        ? undefined
        : yield* Effect.exit(restore(Telemetry.traceStep(session.head, name, guarded)))
      inFlight[sort]--
      if (exit !== undefined && Exit.isSuccess(exit)) return yield* save(call, schema, exit.value)
      const now = yield* Clock.currentTimeMillis
      const wasHarmless = exit && noteFailure(call, exit.cause, { place, policy, innerErrors, hasHistory, now })
      if (!repeatable && hasRun && !wasHarmless) session.doubt(name)
      else if (!repeatable || (isRefused && undo !== undefined && !hasHistory)) {
        journal.mark(name, "Cleared")
        yield* session.flush
      }
      return yield* exit ?? refuse(call)
    })

  /** The undo is known from the first call on, since a step may be saved and yet never return. */
  const enter = (call: Call): Effect.Effect<void, never, RS | RU | Current> =>
    Effect.map(Effect.context<RS | RU | Current>(), (context) => {
      const { outer, session } = call
      if (outer !== undefined) {
        throw new RangeError(
          `The step ${JSON.stringify(name)} has an undo but is inside the step ${JSON.stringify(outer.name)}, ` +
            "so a restart would not reach it. Put the undo on the outer step."
        )
      }
      const undoWork: Work<void, unknown, RS | RU> = (keys) =>
        Effect.suspend(() => {
          const record = session.journal.get(name)
          const result = decodeResult(call, schema, record?.state === "Done" ? record.result : undefined)
          return Effect.asVoid(Effect.flatMap(result, (value) => undo!(value, keys)))
        })
      const undoStep = step<void, void, unknown, RS | RU, never, never>(undoName(name), Schema.Void, undoWork, {
        repeatable
      })
      session.undos.set(name, Effect.provide(undoStep, context))
    })

  return makeCall<A, E | Transient, R | RS | RU | Current>(name, {
    errorSchema,
    isStep: true,
    isUnsafe: !repeatable,
    ...undo && { enter },
    replay: (call, record) => decodeResult(call, schema, record.result),
    begin
  })
}
