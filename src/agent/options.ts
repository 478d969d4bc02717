/** What a caller asks of an agent. `Agent` re-exports the types. */
import type * as Effect from "effect/Effect"
import type { Check, Prompt } from "../llm/chain/requests.js"
import type { AnySchema, ServicesOf, TypeOf } from "../llm/output/shape.js"
import type { JsonSchema, ToolChoice } from "../llm/providers/request.js"
import type { Approval, Decision, Tool } from "./Tool.js"

/**
 * What an agent with this schema answers.
 *
 * @since 0.2.0
 * @category models
 */
export type ValueOf<S> = S extends undefined ? string : TypeOf<S>

/**
 * An agent's options beside its tools. Those of a prompt go to the model in every turn.
 *
 * @since 0.2.0
 * @category options
 */
export interface Options<S extends AnySchema | undefined = undefined, R = never, RA = R> extends Prompt {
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
  readonly check?: Check<ValueOf<S>, R> | undefined
  /** Asks a person while this process waits. Without it, the agent's run waits for a signal. */
  readonly approve?: ((approval: Approval) => Effect.Effect<Decision, never, RA>) | undefined
  /** Begins the names of its steps in a run. Default: "agent", and "agent 2" for the second. */
  readonly name?: string | undefined
}

/** Inferring `T` turns off the compiler's own check for a misspelt option. */
type Known<T> = {
  readonly [Name in keyof T]: { readonly [Key in Exclude<keyof NonNullable<T[Name]>, keyof Tool>]: never } | undefined
}

/**
 * `P` gives each `execute` the type of its input, and `T` keeps the services that each one needs.
 *
 * @since 0.2.0
 * @category models
 */
export interface WithTools<P extends Record<string, AnySchema>, T> {
  readonly tools?:
    | (T & { readonly [Name in keyof P]?: Tool<P[Name], unknown> | undefined } & NoInfer<Known<T>>)
    | Readonly<Record<string, undefined>>
    | undefined
}

/**
 * An optional member is inferred without `undefined`, and a schema that may be absent must keep it.
 *
 * @since 0.2.0
 * @category models
 */
export type WithSchema<S> = { readonly schema: S } | { readonly schema?: NoInfer<S> | undefined }

type ServicesOfTool<T> = T extends
  { readonly parameters: infer S; readonly execute: (...args: any) => Effect.Effect<any, any, infer R> }
  ? R | ServicesOf<S>
  : never

/**
 * What the tools and their schemas need.
 *
 * @since 0.2.0
 * @category models
 */
export type ServicesOfTools<T> = T extends unknown ? ServicesOfTool<T[keyof T]> : never
