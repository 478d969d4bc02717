/** One step: replayed if it is saved, and otherwise announced, run and saved. */
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as ParseResult from "effect/ParseResult"
import type * as Schema from "effect/Schema"
import type { Failure, Transient } from "../../failure/Failure.js"
import { classifier } from "../../policy/engine/classifier.js"
import { protect } from "../../policy/engine/protect.js"
import { digest } from "../../store/records.js"
import type { StoreError } from "../../store/Store.js"
import * as check from "../../util/check.js"
import { diagnose, diagnoseCause } from "../internal/diagnosis.js"
import type { RunError } from "../internal/errors.js"
import * as Json from "../internal/json.js"
import type * as Run from "../Run.js"
import { Current, CurrentStep, type InStep, placeOf, type Session } from "./context.js"
import { runError } from "./Ownership.js"

/** Paths and expectations, with none of the value. */
export const explain = (issue: ParseResult.ParseIssue): string =>
  ParseResult.ArrayFormatter.formatIssueSync(issue).slice(0, 5)
    .map(({ message, path }) => `${path.map(String).join(".") || "the value"}: ${message.replace(/, actual .*/s, "")}`)
    .join("; ")

const refusals: ReadonlyArray<Failure["reason"]> = ["RateLimited", "CircuitOpen", "Shed"]

/** Whether a failure shows that the request had no effect. An error that we do not know shows nothing. */
const hadNoEffect = (failure: Failure): boolean =>
  (failure.attempts?.length ?? 0) <= 1 &&
  (failure.phase === "connect" || refusals.includes(failure.reason) ||
    (failure._tag === "Permanent" && failure.reason !== "Unknown"))

const needsReview = ({ runId }: Session, name: string): RunError =>
  runError(
    "NeedsReview",
    runId,
    name,
    "is unsafe to repeat, and it is not known whether it took effect. Find out, and say so with `Run.review` or `effect-resilience runs review`."
  )

export const step = <A, I, E, R, RS>(
  name: string,
  schema: Schema.Schema<A, I, RS>,
  work: Run.Work<A, E, R>,
  { input, policy, repeatable = true }: Run.StepOptions<E>
): Effect.Effect<A, E | Transient, R | RS | Current> =>
  Effect.gen(function*() {
    const { session } = yield* Current
    const { claimed, journal, runId } = session
    const orAbort = <B, R2>(effect: Effect.Effect<B, RunError | StoreError, R2>) =>
      Effect.catchAll(effect, session.abort)
    const badResult = (problem: string) => session.abort(runError("BadResult", runId, name, problem))
    const decode = (json: unknown) =>
      Effect.catchAll(
        ParseResult.decodeUnknown(schema)(Json.copy(json)),
        (issue) =>
          badResult(
            `has a saved result that does not fit its schema (${
              explain(issue)
            }). Restore the schema, or rename the step to run it again.`
          )
      )

    if (typeof name !== "string") check.reject("A step's name", "a string", name)
    if (claimed.has(name)) {
      return yield* session.abort(
        runError("DuplicateStep", runId, name, "ran already. Give each step its own name; in a loop, add the index.")
      )
    }
    claimed.add(name)
    const outer = yield* CurrentStep
    outer?.inner.push(name)
    const saved = journal.get(name)
    if (saved?.state === "Done") return yield* decode(saved.result)
    if (!repeatable && (saved === undefined ? session.suspect : saved.state === "Started")) {
      return yield* session.abort(needsReview(session, name))
    }

    const startedAt = yield* Clock.currentTimeMillis
    const inputHash = input === undefined ? undefined : Json.hash(input)
    const inStep: InStep = { name, startedAt, inputHash, repeatable, inner: [] }
    const release = (): void => inStep.inner.splice(0).forEach((inner) => claimed.delete(inner))
    const run = (): Effect.Effect<A, E, R> => {
      release()
      return Effect.isEffect(work) ? work : work({ idempotencyKey: digest("step", runId, name).slice(0, 32) })
    }
    const guarded: Effect.Effect<A, E | Transient, R> = policy === undefined ? Effect.suspend(run) : protect({
      settings: policy.settings,
      run,
      repeatable: (failure) => repeatable || (failure !== undefined && hadNoEffect(failure))
    })

    const fail = (cause: Cause.Cause<E | Transient>) =>
      Effect.gen(function*() {
        const nested = inStep.inner.length > 0
        release()
        claimed.delete(name)
        if (Cause.isInterruptedOnly(cause)) return
        const now = yield* Clock.currentTimeMillis
        const place = placeOf(session, inStep, now)
        const error = Cause.originalError(Cause.squash(cause))
        const failure = Cause.isDie(cause)
          ? undefined
          : (policy?.settings.classify ?? classifier(undefined))(error as E, now)
        const known = repeatable || (failure !== undefined && hadNoEffect(failure))
        const diagnosis = failure?.reason === "Unknown" || failure === undefined
          ? diagnoseCause(cause, now, place)
          : diagnose(failure, now, place)
        const review = diagnose(needsReview(session, name), now, place)
        // An error that comes up from a step inside this one keeps that step's name.
        if (!known || !nested || session.lastFailure?.error !== error) {
          session.lastFailure = {
            error,
            diagnosis: known ? diagnosis : { ...review, message: `${review.message} ${diagnosis.message}` }
          }
        }
        if (known && !repeatable) yield* orAbort(journal.mark(name, "Cleared"))
      })

    const keep = (value: A) =>
      Effect.gen(function*() {
        const json = yield* Effect.catchAll(
          ParseResult.encode(schema)(value),
          (issue) => badResult(`gave a result that does not fit its schema (${explain(issue)}).`)
        )
        const flaw = Json.whyNotJson(json)
        if (flaw !== undefined) return yield* badResult(`gave a result that cannot be saved: ${flaw}.`)
        yield* orAbort(journal.save(name, Json.copy(json)))
        for (const inner of inStep.inner) outer?.inner.push(inner)
        // The first run sees what a restart would.
        return yield* decode(json)
      })

    return yield* Effect.uninterruptibleMask((restore) =>
      orAbort(journal.mark(name, "Started")).pipe(
        Effect.zipRight(Effect.exit(restore(Effect.provideService(guarded, CurrentStep, inStep)))),
        Effect.flatMap((exit) => Exit.isSuccess(exit) ? keep(exit.value) : Effect.zipRight(fail(exit.cause), exit))
      )
    )
  })
