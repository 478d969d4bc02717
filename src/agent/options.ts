/** What a caller asks of an agent. `Agent` re-exports the types. */
import type * as Effect from "effect/Effect"
import type { Check, Prompt } from "../llm/chain/requests.js"
import type { AnySchema, TypeOf } from "../llm/output/shape.js"
import type { JsonSchema, ToolChoice } from "../llm/providers/request.js"
import type { Approval, Decision, Tool } from "./Tool.js"

/**
 * An agent's options beside its tools. Those of a prompt go to the model in every turn.
 *
 * @since 0.2.0
 * @category options
 */
export interface Options<S extends AnySchema = never, R = never> extends Prompt {
  /** The most turns of the model. Default: 20. */
  readonly maxSteps?: number | undefined
  /**
   * The most turns in a row that only repeat earlier calls and get the same results. While the results change, three
   * times as many are allowed. Default: 3.
   */
  readonly maxRepeats?: number | undefined
  /** The most calls of one turn that run at once. Default: 8. */
  readonly concurrency?: number | undefined
  /** Holds for the first turn only. */
  readonly toolChoice?: ToolChoice | undefined
  /** Makes the agent end with a `value` that fits it. */
  readonly schema?: S | undefined
  /** Describes the value, for a schema that cannot describe itself. */
  readonly jsonSchema?: JsonSchema | undefined
  /** Tests the final answer. The model is told why one is rejected. */
  readonly check?: Check<[S] extends [never] ? string : TypeOf<S>, R> | undefined
  /** Asks a person while this process waits. Without it, the agent's run waits for a signal. */
  readonly approve?: ((approval: Approval) => Effect.Effect<Decision, never, R>) | undefined
  /** Begins the names of its steps in a run. Default: "agent", and "agent 2" for the second. */
  readonly name?: string | undefined
}

/** `P` gives each `execute` the type of its input, and `T` keeps the services that each one needs. */
export interface WithTools<P extends Record<string, AnySchema>, T> {
  readonly tools?: (T & { readonly [Name in keyof P]: Tool<P[Name], any> }) | undefined
}

export type ServicesOf<T> = {
  [Name in keyof T]: T[Name] extends { readonly execute: (...args: any) => Effect.Effect<any, any, infer R> } ? R
    : never
}[keyof T]
