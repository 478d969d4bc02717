/**
 * A model that calls tools until it has an answer. Inside a `Run`, each turn and each call is a step, so the agent goes
 * on after a crash, and can wait days for a person's approval with no process alive.
 *
 * @since 0.2.0
 */
import * as Effect from "effect/Effect"
import type * as Stream from "effect/Stream"
import type { NoInfer } from "effect/Types"
import type { Failure } from "../failure/Failure.js"
import type { Llm, StreamOptions } from "../llm/Llm.js"
import type { AnySchema, ServicesOf } from "../llm/output/shape.js"
import { loop } from "./loop/loop.js"
import type { AnyOptions } from "./loop/plan.js"
import { streamOf } from "./loop/streaming.js"
import type { Options, ServicesOfTools, ValueOf, WithSchema, WithTools } from "./options.js"
import type { AgentError, Part, Result } from "./results.js"
import type { Tool } from "./Tool.js"

export type { Options, ServicesOfTools, ValueOf, WithSchema, WithTools } from "./options.js"
export { AgentError, type Part, type Result } from "./results.js"
export type { Approval, Decision, Tool, ToolContext } from "./Tool.js"

/**
 * Gives `execute` the type of its input, for a tool that is defined apart from its agent.
 *
 * @since 0.2.0
 * @category constructors
 */
export const tool = <S extends AnySchema, R = never>(definition: Tool<S, R>): Tool<NoInfer<S>, NoInfer<R>> => definition

/**
 * Runs an agent to its answer. A tool's failure goes back to the model. A bad option is a defect.
 *
 * @example
 * Agent.run({
 *   prompt: "Refund order 17",
 *   tools: {
 *     refund: {
 *       parameters: Schema.Struct({ order: Schema.Number }),
 *       execute: ({ order }, { idempotencyKey }) => payments.refund(order, idempotencyKey)
 *     }
 *   }
 * })
 *
 * @since 0.2.0
 * @category running
 */
export const run = <
  P extends Record<string, AnySchema> = {},
  T = {},
  S extends AnySchema | undefined = undefined,
  R = never,
  RA = never
>(
  options: Options<S, R, RA> & WithSchema<S> & WithTools<P, T>
): Effect.Effect<
  Result<ValueOf<NoInfer<S>>>,
  Failure | AgentError,
  Llm | NoInfer<R> | NoInfer<RA> | ServicesOf<NoInfer<S>> | ServicesOfTools<NoInfer<T>>
> =>
  Effect.withSpan(loop(options as AnyOptions), "Agent.run", { captureStackTrace: false }) as Effect.Effect<
    any,
    any,
    any
  >

/**
 * As `run`, and tells of the text, the calls and their results as they come. It ends with `Finish`. A reader who leaves
 * stops the agent.
 *
 * @since 0.2.0
 * @category running
 */
export const stream = <
  P extends Record<string, AnySchema> = {},
  T = {},
  S extends AnySchema | undefined = undefined,
  R = never,
  RA = never
>(
  options: Options<S, R, RA> & WithSchema<S> & WithTools<P, T> & StreamOptions
): Stream.Stream<
  Part<ValueOf<NoInfer<S>>>,
  Failure | AgentError,
  Llm | NoInfer<R> | NoInfer<RA> | ServicesOf<NoInfer<S>> | ServicesOfTools<NoInfer<T>>
> =>
  streamOf((emit) =>
    loop(options as AnyOptions, emit).pipe(
      Effect.flatMap((result) => emit({ _tag: "Finish", ...result })),
      Effect.withSpan("Agent.stream", { captureStackTrace: false })
    )
  )
