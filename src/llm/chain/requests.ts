/** What a caller asks of a chain. */
import type * as Effect from "effect/Effect"
import type { Message } from "../Message.js"
import type { AnySchema, TypeOf } from "../output/shape.js"
import type { Cache, JsonSchema, Sampling, ToolChoice } from "../providers/request.js"

/**
 * What to ask. `prompt` is the user's last turn, after any `messages`.
 *
 * @since 0.1.0
 * @category models
 */
export interface Prompt extends Sampling {
  readonly system?: string | undefined
  readonly messages?: ReadonlyArray<Message> | undefined
  readonly prompt?: string | undefined
  /** Asks providers to cache the prompt, so that later requests which start the same way cost less. Default: false. */
  readonly cache?: boolean | Cache | undefined
}

/**
 * A tool that the model may ask for. Running it is up to you.
 *
 * @since 0.1.0
 * @category models
 */
export interface Tool {
  readonly description?: string | undefined
  readonly parameters: AnySchema
  /** Describes the parameters, for a schema that cannot describe itself. */
  readonly jsonSchema?: JsonSchema | undefined
}

/**
 * Tools by name.
 *
 * @since 0.1.0
 * @category models
 */
export type Tools = Readonly<Record<string, Tool>>

/**
 * A call of one of the tools, with arguments that its schema has decoded.
 *
 * @since 0.1.0
 * @category models
 */
export type ToolCall<T extends Tools> = {
  [Name in keyof T & string]: {
    readonly id: string
    readonly name: Name
    readonly input: TypeOf<T[Name]["parameters"]>
  }
}[keyof T & string]

/**
 * Rejects an answer by failing or by yielding `false`. The model is told the error's text, so say what to fix.
 *
 * @since 0.1.0
 * @category models
 */
export type Check<A, R> = (answer: A) => Effect.Effect<unknown, unknown, R>

/**
 * A request for text or tool calls.
 *
 * @since 0.1.0
 * @category models
 */
export interface TextRequest<T extends Tools = {}, R = never> extends Prompt {
  readonly tools?: T | undefined
  readonly toolChoice?: ToolChoice | undefined
  readonly check?: Check<string, R> | undefined
}

/**
 * A request for a value.
 *
 * @since 0.1.0
 * @category models
 */
export interface ObjectRequest<S extends AnySchema, R = never> extends Prompt {
  readonly schema: S
  /** Describes the value, for a schema that cannot describe itself. */
  readonly jsonSchema?: JsonSchema | undefined
  readonly check?: Check<TypeOf<S>, R> | undefined
}

/**
 * How a stream behaves.
 *
 * @since 0.1.0
 * @category options
 */
export interface StreamOptions {
  /** Tries again even after content was delivered, and sends `Restart` first. Default: false. */
  readonly restart?: boolean | undefined
  /** Delivers the model's reasoning too, which then counts as content. Default: false. */
  readonly reasoning?: boolean | undefined
}
