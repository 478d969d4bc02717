/** The service that every provider's Layer builds. */
import * as Context from "effect/Context"
import type { Backend } from "./backend.js"

/**
 * One model at one endpoint.
 *
 * @since 0.1.0
 * @category models
 */
export interface Service {
  readonly name: string
  readonly model: string
  /** @internal */
  readonly backend: Backend
  /**
   * Set for a pool.
   *
   * @internal
   */
  readonly members?: ReadonlyArray<Service> | undefined
}

/**
 * The service that a provider's Layer builds. Give the Layer to `Llm.fallback`.
 *
 * @since 0.1.0
 * @category services
 */
export class Provider extends Context.Tag("effect-resilience/Provider")<Provider, Service>() {}
