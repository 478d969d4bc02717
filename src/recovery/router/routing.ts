/** How runs and groups of agents reach the router, if the program has one. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { Diagnosis } from "../internal/diagnosis.js"
import type { Progress } from "../letters/letters.js"
import type { Situation } from "./decision.js"

/** `final` marks the failure that ends a run, which its last attempt may have reported already. */
export type Routed = Situation & { readonly final?: boolean }

/**
 * The router of a running program.
 *
 * @since 0.1.0
 * @category models
 */
export interface Service {
  /** Whether every guarded call is being refused. */
  readonly inEmergency: Effect.Effect<boolean>
  /** Ends an emergency early. */
  readonly standDown: Effect.Effect<void>
  /** @internal */
  readonly route: (diagnosis: Diagnosis, situation: Routed, progress: Progress | undefined) => Effect.Effect<void>
}

/**
 * The router as a service.
 *
 * @since 0.1.0
 * @category services
 */
export class Router extends Context.Tag("effect-resilience/Router")<Router, Service>() {}

export const route = (diagnosis: Diagnosis, situation: Routed, progress?: Progress): Effect.Effect<void> =>
  Effect.flatMap(
    Effect.serviceOption(Router),
    (router) => router._tag === "Some" ? router.value.route(diagnosis, situation, progress) : Effect.void
  )
