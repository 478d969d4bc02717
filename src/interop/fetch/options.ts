/** The types of `createFetch`'s options. */
import type * as Classify from "../../failure/Classify.js"
import type { Failure } from "../../failure/Failure.js"
import type * as Events from "../../policy/Events.js"
import type * as Policy from "../../policy/Policy.js"

/**
 * The attempt that is about to be sent.
 *
 * @since 0.2.0
 * @category models
 */
export interface Attempt {
  /** A copy of the request, without its body if that is a stream. */
  readonly request: Request
  /** Counts from 1. */
  readonly number: number
  /** Why the attempt before this one failed. The reason `Auth` means that its token was refused. */
  readonly previous: Failure | undefined
}

/**
 * The guards of `Llm.fallback`, with its defaults, kept apart for each origin. A duration may be milliseconds.
 *
 * @since 0.1.0
 * @category models
 */
export interface Options extends Policy.Guarding {
  /** Sends each attempt. Default: the global one. */
  readonly fetch?: typeof fetch | undefined
  /** Hears every event. No call waits for it, or is harmed if it throws or rejects. */
  readonly onEvent?: ((event: Events.Event) => void) | undefined
  /**
   * Whether a request is safe to send again when its outcome is unknown. Default: model calls, idempotent methods and
   * requests with an idempotency key are, and any other is sent again only if the server turned it down.
   */
  readonly idempotent?: ((request: Request) => boolean) | undefined
  /**
   * Gives headers to set on each attempt, such as a token that expires. A 401 is then retried once. It is not asked
   * after a redirect to another origin.
   *
   * @since 0.2.0
   */
  readonly headers?: ((attempt: Attempt) => HeadersInit | undefined | PromiseLike<HeadersInit | undefined>) | undefined
  /** Your own rules for classifying responses. */
  readonly rules?: ReadonlyArray<Classify.Rule> | undefined
  /** The most of a model's reply, or of a streamed upload, to keep for a retry. Longer ones flow on. Default: 32 MiB. */
  readonly maxBodyBytes?: number | undefined
}
