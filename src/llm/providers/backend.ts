/** The contract between a chain and its providers. */
import type * as Effect from "effect/Effect"
import type { Failure, Phase, Usage } from "../../failure/Failure.js"
import type { AttemptContext } from "../../policy/engine/AttemptContext.js"
import type * as Policy from "../../policy/Policy.js"
import type { Delta } from "../../wire/Held.js"
import type { Correction, Prepared } from "../corrections/correction.js"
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
  /** The id in the reply itself, where `requestId` is the one in its headers. */
  readonly responseId?: string | undefined
  readonly requestId?: string | undefined
  /** What was changed of the request after it was prepared, as a model of the AI SDK may do. */
  readonly changed?: Changed | undefined
}

export interface Changed {
  readonly changes: ReadonlyArray<string>
  readonly isLimitLowered: boolean
}

/** What one call changes of a provider's options. The headers are checked, and have lower-case names. */
export interface Overrides {
  readonly model: string | undefined
  readonly headers: Readonly<Record<string, string>> | undefined
  readonly body: Readonly<Record<string, unknown>> | undefined
}

/** What any request to a provider goes out with. */
export interface Dispatch {
  readonly attempt: AttemptContext
  /** The provider's name in its chain. */
  readonly name: string
  /** The key that was read for this attempt, where it varies. */
  readonly key: string | undefined
  /** Further strings to keep out of errors, such as the keys that were used before. */
  readonly secrets: ReadonlyArray<string>
  readonly overrides: Overrides
}

/** Passes a stream's content on, and waits for its reader. It fails when no more is wanted. */
export type Deliver = (deltas: ReadonlyArray<Delta>) => Effect.Effect<void, Failure>

export interface Sending extends Dispatch {
  readonly request: Request
  /** What the backend's `prepare` made of the request. */
  readonly payload: unknown
  /** An estimate, for a provider that does not count. */
  readonly inputTokens: () => number
  /** Set for a stream. A provider that cannot stream need not call it. */
  readonly deliver: Deliver | undefined
}

export interface Preparing {
  readonly request: Request
  readonly overrides: Overrides
  readonly corrections: ReadonlyArray<Correction>
  readonly streaming: boolean
}

export interface Embedded {
  readonly vectors: ReadonlyArray<ReadonlyArray<number>>
  readonly usage: Usage
}

/** What an embedding model has in place of `send`. */
export interface Embedding {
  /** The model's usual name, perhaps after a gateway's prefix. */
  readonly space: string
  readonly dimensions: number | undefined
  readonly maxInputs: number
  readonly maxTokens: number
  readonly embed: (texts: ReadonlyArray<string>, dispatch: Dispatch) => Effect.Effect<Embedded, Failure>
}

export interface Backend {
  /** OpenTelemetry's `gen_ai.provider.name`. */
  readonly system: string
  readonly guarding: Policy.Guarding
  /** Set for a provider that is reached over HTTP. Only such a one takes overrides. */
  readonly credential?: Credential | undefined
  readonly send: (sending: Sending) => Effect.Effect<Sample, Failure>
  /** Puts a request into the provider's own form. Without it, nothing that the provider rejects is corrected. */
  readonly prepare?: ((preparing: Preparing) => Prepared<unknown>) | undefined
  /** The tokens that the user's own fields, such as a system prompt or tools, add to every request. */
  readonly addedTokens?: ((overrides: Overrides) => number) | undefined
  readonly reads: (file: Message.File) => boolean
  readonly embedding?: Embedding | undefined
  readonly variable?: ((phase: Phase) => string | undefined) | undefined
  /** Where requests go, if that is known. */
  readonly url?: URL | undefined
}
