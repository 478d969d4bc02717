/** What an agent gives back. `Agent` re-exports it. */
import * as Data from "effect/Data"
import type { Usage } from "../failure/Failure.js"
import type { Message } from "../llm/Message.js"
import type { FinishReason } from "../llm/providers/request.js"
import type { Approval } from "./Tool.js"

/**
 * An agent's answer, and what it took to get.
 *
 * @since 0.2.0
 * @category models
 */
export interface Result<A = string> {
  /** The text of the last turn. */
  readonly text: string
  /** What the `schema` decoded, or else the text. */
  readonly value: A
  /** The whole conversation but for `system`, to pass as `messages` and go on. */
  readonly messages: ReadonlyArray<Message>
  /** The number of turns that the model took. */
  readonly steps: number
  /** These three are of the last turn. */
  readonly provider: string
  readonly model: string
  readonly finishReason: FinishReason
  /** Added up over the turns, the saved ones too. */
  readonly usage: Usage
  /** In dollars. Absent if a model's price is not known. */
  readonly cost?: number | undefined
  /** Whether any turn came from a fallback. */
  readonly degraded: boolean
  /** Whether any turn answers a request that was repaired or corrected. */
  readonly repaired: boolean
  /** Whether any turn saw only a part of the conversation. */
  readonly trimmed: boolean
}

/**
 * A piece of an agent's stream. `Restart` voids the parts since the last `Turn`. What a run replays is not sent again.
 *
 * @since 0.2.0
 * @category models
 */
export type Part<A = string> =
  | { readonly _tag: "Turn"; readonly step: number }
  | { readonly _tag: "Text"; readonly text: string }
  | { readonly _tag: "Reasoning"; readonly text: string }
  | { readonly _tag: "Restart"; readonly provider: string }
  | { readonly _tag: "ToolCall"; readonly id: string; readonly name: string; readonly input: unknown }
  /** In a run, `signal` is the name to give `Run.signal`. */
  | (Approval & { readonly id: string; readonly signal: string })
  | {
    readonly _tag: "ToolResult"
    readonly id: string
    readonly name: string
    readonly content: string
    readonly isError: boolean
  }
  | ({ readonly _tag: "Finish" } & Result<A>)

interface Stop extends Pick<Result, "steps" | "usage" | "cost"> {
  readonly reason: "MaxSteps" | "Repeating"
  readonly message: string
}

/**
 * The agent was stopped before it had an answer.
 *
 * @since 0.2.0
 * @category errors
 */
export class AgentError extends Data.TaggedError("AgentError")<Stop> {
  readonly #messages: ReadonlyArray<Message>

  constructor({ messages, ...stop }: Stop & Pick<Result, "messages">) {
    super(stop)
    this.#messages = messages
  }

  /** The conversation up to the last calls that were answered. It is left out when the error is logged or stored. */
  get messages(): ReadonlyArray<Message> {
    return this.#messages
  }
}
