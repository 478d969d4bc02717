/**
 * Guarded steps on `@effect/workflow`, whose engine moves work to another machine when one dies and sleeps without
 * holding a process. A finished step never runs again; the one in flight when a runner dies does.
 */
import * as Activity from "@effect/workflow/Activity"
import * as DurableClock from "@effect/workflow/DurableClock"
import type * as Workflow from "@effect/workflow/Workflow"
import type { WorkflowEngine, WorkflowInstance } from "@effect/workflow/WorkflowEngine"
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import * as Schedule from "effect/Schedule"
import * as Schema from "effect/Schema"
import type { Scope } from "effect/Scope"
import { Failure } from "../failure/Failure.js"
import { classifier } from "../policy/engine/classifier.js"
import * as Policy from "../policy/Policy.js"
import * as DeadLetters from "../recovery/DeadLetters.js"
import type * as Run from "../recovery/Run.js"
import type { Store } from "../store/Store.js"
import * as check from "../util/check.js"

/**
 * How a step is guarded.
 *
 * @since 0.1.0
 * @category options
 */
export interface StepOptions<E> {
  /** Retries within the activity. An `Llm` call has its own. */
  readonly policy?: Policy.Policy<E> | undefined
  /** Times that a wait left on the step's failure is slept durably, and the step run again. Default: 5. */
  readonly maxWaits?: number | undefined
  /** A longer wait fails the step. Default: 1 day. */
  readonly maxWait?: Duration.DurationInput | undefined
}

/**
 * An activity whose error is a Failure. It takes the arguments of `Run.step`.
 *
 * @since 0.1.0
 * @category constructors
 */
export const step = <A, I, RS, E, R>(
  name: string,
  schema: Schema.Schema<A, I, RS>,
  work: Run.Work<NoInfer<A>, E, R>,
  options: StepOptions<NoInfer<E>> = {}
): Effect.Effect<A, Failure, Exclude<R, Scope> | RS | WorkflowEngine | WorkflowInstance> =>
  Effect.gen(function*() {
    const { maxWait = "1 day", maxWaits = 5, policy } = check.known("Durable.step", options, [
      "policy",
      "maxWaits",
      "maxWait"
    ])
    const [mostWaits, longestMillis] = [check.integer("maxWaits", maxWaits, 0), check.delay("maxWait", maxWait)]
    const idempotencyKey = yield* Activity.idempotencyKey(name)
    const effect = Effect.suspend(() => Effect.isEffect(work) ? work : work({ idempotencyKey }))
    const guarded: Effect.Effect<A, unknown, R> = policy === undefined ? effect : Policy.protect(effect, policy)
    const classify = policy?.settings.classify ?? classifier(undefined)
    const activity = Activity.make({
      name,
      success: schema,
      error: Failure,
      execute: Effect.catchAll(
        guarded,
        (error) =>
          Effect.flatMap(Clock.currentTimeMillis, (now) => Effect.fail(classify(Cause.originalError(error) as E, now)))
      )
    })
    for (let attempt = 1;; attempt++) {
      const result = yield* Effect.either(Effect.provideService(activity, Activity.CurrentAttempt, attempt))
      if (Either.isRight(result)) return result.right
      const { _tag, retryAfter: duration } = result.left
      if (
        _tag !== "Transient" || duration === undefined || Duration.toMillis(duration) > longestMillis ||
        attempt > mostWaits
      ) return yield* result.left
      yield* DurableClock.sleep({ name: `${name}/wait/${attempt}`, duration, inMemoryThreshold: "1 second" })
    }
  }) as Effect.Effect<A, Failure, Exclude<R, Scope> | RS | WorkflowEngine | WorkflowInstance>

const untilStored = Schedule.union(Schedule.exponential("200 millis"), Schedule.spaced("30 seconds"))

/**
 * Implements a workflow, as its own `toLayer` does, and leaves a dead letter when it fails or dies. The engine keeps
 * that failure, so the letter is parked unless `task` names a handler that starts the work under a new key.
 *
 * @since 0.1.0
 * @category layers
 */
export const layer = <
  Name extends string,
  Payload extends Workflow.AnyStructSchema,
  Success extends Schema.Schema.Any,
  Error extends Schema.Schema.All,
  R
>(
  workflow: Workflow.Workflow<Name, Payload, Success, Error>,
  execute: (payload: Payload["Type"], executionId: string) => Effect.Effect<Success["Type"], Error["Type"], R>,
  options: { readonly task?: string | undefined } = {}
): Layer.Layer<
  never,
  never,
  | WorkflowEngine
  | Store
  | Exclude<R, WorkflowEngine | WorkflowInstance | Workflow.Execution<Name> | Scope>
  | Payload["Context"]
  | Success["Context"]
  | Error["Context"]
> =>
  workflow.toLayer((payload, executionId) =>
    Effect.tapErrorCause(Effect.suspend(() => execute(payload, executionId)), (cause) =>
      // The engine suspends a workflow by interrupting it.
      Cause.isInterruptedOnly(cause) ?
        Effect.void :
        Effect.orDie(Schema.encode(workflow.payloadSchema as unknown as Schema.Schema<unknown>)(payload)).pipe(
          Effect.flatMap((input) =>
            DeadLetters.send({
              task: options.task,
              key: executionId,
              payload: { workflow: workflow.name, executionId, input },
              error: cause
            })
          ),
          Effect.tapError((error) =>
            Effect.logError(`The dead letter of ${workflow.name} waits for the store. ${error.message}`)
          ),
          Effect.retry(untilStored),
          Effect.orDie
        ))
  ) as never

/**
 * Builds a cluster's Layer again if it fails or dies, up to 5 times. Runners that start together on an empty database
 * race to make its tables, and the loser dies.
 *
 * @since 0.1.0
 * @category combinators
 */
export const retryStartUp = <A, E, R>(self: Layer.Layer<A, E, R>): Layer.Layer<A, E, R> =>
  Layer.catchAllCause(Layer.fresh(self), Layer.fail).pipe(
    Layer.retry(Schedule.intersect(Schedule.jittered(Schedule.exponential("200 millis")), Schedule.recurs(5))),
    Layer.catchAll(Layer.failCause)
  )
