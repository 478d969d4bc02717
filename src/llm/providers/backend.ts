/** The contract between a chain and its providers. */
import type * as Effect from "effect/Effect"
import type { Failure, Phase, Usage } from "../../failure/Failure.js"
import type { AttemptContext } from "../../policy/engine/AttemptContext.js"
import type * as Policy from "../../policy/Policy.js"
import type { TextBuffer } from "../../util/TextBuffer.js"
import type * as Message from "../Message.js"
import type { Credential } from "./apiKey.js"
import type { FinishReason, Request } from "./request.js"

/** A tool call whose arguments are not JSON. */
export interface BrokenCall {
  readonly _tag: "BrokenCall"
  readonly name: string
}

export type SamplePart = Message.Text | Message.Reasoning | Message.ToolCall | BrokenCall

/** A complete reply that nothing has checked yet. */
export interface Sample {
  readonly parts: ReadonlyArray<SamplePart>
  readonly finishReason: FinishReason
  readonly usage: Usage | undefined
  /** The model that the server says answered. */
  readonly model?: string | undefined
  readonly requestId?: string | undefined
}

export interface Delta {
  readonly _tag: "Text" | "Reasoning"
  readonly text: string
  /** What its sender has gathered of the text that this piece continues. */
  readonly source: TextBuffer | string
}

/** What one call changes of a provider's options. The headers are checked, and have lower-case names. */
export interface Overrides {
  readonly model: string | undefined
  readonly headers: Readonly<Record<string, string>> | undefined
  readonly body: Readonly<Record<string, unknown>> | undefined
}

export interface Sending {
  readonly request: Request
  readonly attempt: AttemptContext
  /** The provider's name in its chain. */
  readonly name: string
  /** The key that was read for this attempt, where it varies. */
  readonly key: string | undefined
  /** Further strings to keep out of errors, such as the keys that were used before. */
  readonly secrets: ReadonlyArray<string>
  readonly overrides: Overrides
  /** A field that the provider rejected, to be done without. */
  readonly rejected: string | undefined
  /** Set for a stream. It waits for the reader. A provider that cannot stream need not call it. */
  readonly deliver: ((deltas: ReadonlyArray<Delta>) => Effect.Effect<void>) | undefined
}

export interface Backend {
  /** OpenTelemetry's `gen_ai.provider.name`. */
  readonly system: string
  readonly guarding: Policy.Guarding
  /** Set for a provider that is reached over HTTP. Only such a one takes overrides. */
  readonly credential?: Credential | undefined
  readonly send: (sending: Sending) => Effect.Effect<Sample, Failure>
  /** The field of this request that a failure rejects, if the request can do without it. */
  readonly rejects?:
    | ((failure: Failure, sending: Pick<Sending, "request" | "overrides">, streaming: boolean) => string | undefined)
    | undefined
  /** An output limit that the user set on the provider. */
  readonly maxTokens?: number | undefined
  readonly variable?: ((phase: Phase) => string | undefined) | undefined
  readonly host?: string | undefined
}
