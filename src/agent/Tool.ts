/** A tool that an agent runs by itself. `Agent` re-exports the types. */
import type * as Duration from "effect/Duration"
import type * as Effect from "effect/Effect"
import type { AnySchema, TypeOf } from "../llm/output/shape.js"
import type { JsonSchema } from "../llm/providers/request.js"
import type { Policy } from "../policy/Policy.js"

/**
 * What a tool is told about the call that it serves.
 *
 * @since 0.2.0
 * @category models
 */
export interface ToolContext {
  /** The same for every attempt of this call, and inside a run after every restart. Hand it to the service that you call. */
  readonly idempotencyKey: string
}

/**
 * A tool.
 *
 * @since 0.2.0
 * @category models
 */
export interface Tool<S extends AnySchema = AnySchema, R = never> {
  readonly description?: string | undefined
  readonly parameters: S
  /** Describes the parameters, for a schema that cannot describe itself. */
  readonly jsonSchema?: JsonSchema | undefined
  /** The model gets its result, as JSON unless it is a string, or the message of its error. */
  readonly execute: (input: TypeOf<S>, context: ToolContext) => Effect.Effect<unknown, unknown, R>
  /** Guards each call. With none it is tried once. */
  readonly policy?: Policy<any> | undefined
  /** Limits one call, with its retries. Default: 10 minutes. */
  readonly timeout?: Duration.DurationInput | undefined
  /** Set it to false if doing a call twice would do harm. In a run, one whose outcome is unknown then goes to review. Default: true. */
  readonly repeatable?: boolean | undefined
  /** Whether a call waits for a person's yes. Default: false. */
  readonly needsApproval?: boolean | ((input: TypeOf<S>) => boolean) | undefined
  /** A call that has no answer by then is denied. Default: 7 days. */
  readonly approvalTimeout?: Duration.DurationInput | undefined
}

/**
 * A call that waits for a person. In a run, it is the `details` of the wait.
 *
 * @since 0.2.0
 * @category models
 */
export interface Approval {
  readonly _tag: "Approval"
  readonly tool: string
  /** The JSON that the model wrote. */
  readonly input: unknown
}

/**
 * A person's answer. The model is told the reason for a denial.
 *
 * @since 0.2.0
 * @category models
 */
export type Decision = boolean | { readonly approved: boolean; readonly reason?: string | undefined }
