/** What a chain answers. */
import type { Attempt, Usage } from "../../failure/Failure.js"
import type { Message } from "../Message.js"
import type { FinishReason } from "../providers/request.js"
import type { ToolCall, Tools } from "./requests.js"

/**
 * An answer, and what it took to get.
 *
 * @since 0.1.0
 * @category models
 */
export interface Result {
  readonly text: string
  readonly finishReason: FinishReason
  /** The turn to add to `messages` to go on, with this provider or any other. */
  readonly message: Message
  readonly provider: string
  readonly model: string
  readonly requestId: string | undefined
  /** Added up over every attempt. */
  readonly usage: Usage
  /** What `usage` comes to in dollars, each attempt at its own model's price. Absent if a price is not known. */
  readonly cost?: number | undefined
  readonly attempts: ReadonlyArray<Attempt>
  /** Whether it came from any but the first provider. */
  readonly degraded: boolean
  /** Whether it answers a request that was repaired or corrected. */
  readonly repaired: boolean
  /** Set when the model saw only a part of the conversation, because `correct` shortened it after an overflow. */
  readonly trimmed?: boolean | undefined
  /** Each way in which the request was changed to suit the provider, in words. Absent when there was none. */
  readonly corrections?: ReadonlyArray<string> | undefined
}

/**
 * The result of a request for text.
 *
 * @since 0.1.0
 * @category models
 */
export interface TextResult<T extends Tools = {}> extends Result {
  readonly toolCalls: ReadonlyArray<ToolCall<T>>
}

/**
 * The result of a request for a value.
 *
 * @since 0.1.0
 * @category models
 */
export interface ObjectResult<A> extends Result {
  readonly value: A
}

/**
 * A piece of a stream. `Restart` voids every part before it. Tool calls come whole and checked, just before `Finish`.
 *
 * @since 0.1.0
 * @category models
 */
export type Part<T extends Tools = {}> =
  | { readonly _tag: "Text"; readonly text: string }
  | { readonly _tag: "Reasoning"; readonly text: string }
  | { readonly _tag: "Restart"; readonly provider: string }
  | ({ readonly _tag: "ToolCall" } & ToolCall<T>)
  | ({ readonly _tag: "Finish" } & TextResult<T>)
