/** One request to one provider, and its reply, in no vendor's dialect. */
import type { Usage } from "../../failure/Failure.js"
import type { Message } from "../Message.js"

/**
 * How a model picks its words. Each is sent only when it is set.
 *
 * @since 0.1.0
 * @category models
 */
export interface Sampling {
  /** The most tokens to write, reasoning included. */
  readonly maxTokens?: number | undefined
  readonly temperature?: number | undefined
  readonly topP?: number | undefined
  /** Anthropic only. */
  readonly topK?: number | undefined
  readonly stop?: ReadonlyArray<string> | undefined
  /** Not on Anthropic. */
  readonly seed?: number | undefined
}

/**
 * A JSON Schema document.
 *
 * @since 0.1.0
 * @category models
 */
export type JsonSchema = Readonly<Record<string, unknown>>

/**
 * Whether the model may call a tool, must call one, or must call the one named.
 *
 * @since 0.1.0
 * @category models
 */
export type ToolChoice = "auto" | "none" | "required" | { readonly name: string }

/**
 * How a provider caches the start of a prompt.
 *
 * @since 0.2.0
 * @category options
 */
export interface Cache {
  /** Groups the requests that share a start, for OpenAI. */
  readonly key?: string | undefined
  /** `long` is an hour for Claude, which charges more for the write, and a day for OpenAI. Default: `short`. */
  readonly retention?: "short" | "long" | undefined
}

/**
 * One request, as a provider gets it.
 *
 * @since 0.1.0
 * @category models
 */
export interface Request extends Sampling {
  /** The whole conversation, the system prompt first. */
  readonly messages: ReadonlyArray<Message>
  readonly tools: ReadonlyArray<
    { readonly name: string; readonly description: string | undefined; readonly parameters: JsonSchema }
  >
  readonly toolChoice?: ToolChoice | undefined
  /** What the reply's text must be JSON of. */
  readonly schema?: JsonSchema | undefined
  readonly cache?: Cache | undefined
}

/**
 * Why a model stopped. `length` means that the text was cut by the token limit.
 *
 * @since 0.1.0
 * @category models
 */
export type FinishReason = "stop" | "length" | "toolCalls" | "other"

/**
 * What a provider of your own answers.
 *
 * @since 0.1.0
 * @category models
 */
export interface Reply {
  readonly text?: string | undefined
  readonly toolCalls?:
    | ReadonlyArray<{ readonly id?: string | undefined; readonly name: string; readonly input: unknown }>
    | undefined
  /** Default: `toolCalls` if there are any, else `stop`. */
  readonly finishReason?: FinishReason | undefined
  readonly usage?: Partial<Usage> | undefined
}
