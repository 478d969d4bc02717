/** The options of a chain. */
import type * as Effect from "effect/Effect"
import type * as Option from "effect/Option"
import type { Failure } from "../../failure/Failure.js"
import type { FallbackOn } from "../../policy/Fallback.js"
import type * as Policy from "../../policy/Policy.js"
import type { Request } from "../providers/request.js"

/**
 * Each provider gets its own copy of these guards, and may override them. By default a chain has a 30 minute deadline,
 * and each provider has retries, phase timeouts, a breaker and a retry budget.
 *
 * @since 0.1.0
 * @category options
 */
export interface Options extends Policy.Guarding {
  readonly fallbackOn?: FallbackOn | undefined
  /** Changes a request that failed for good. It is used once on each provider, but `Llm.fitContext` until the request fits. */
  readonly correct?: ((failure: Failure, request: Request) => Effect.Effect<Option.Option<Request>>) | undefined
  /** Lets errors and telemetry quote prompts and the model's output. Default: false. */
  readonly exposeContent?: boolean | undefined
}
