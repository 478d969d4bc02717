/**
 * A pool is deployments that are equally good, such as one model in several regions or under several keys. It stands in
 * a chain wherever a provider can.
 *
 * @since 0.2.0
 */
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import { buildProviders } from "./providers/build.js"
import { Provider } from "./providers/service.js"

/**
 * Sends each call to the member that is least busy for its speed. A member that fails a call hands it to another at
 * once, and one whose key, quota or model is refused is set aside for a while. No member's answer is `degraded`.
 *
 * @example
 * Llm.fallback([Pool.layer([east, west]), claude])
 *
 * @since 0.2.0
 * @category layers
 */
export const layer = <P extends Layer.Layer<Provider, any, any>>(
  members: ReadonlyArray<P>
): Layer.Layer<Provider, Layer.Layer.Error<P>, Exclude<Layer.Layer.Context<P>, Scope.Scope>> =>
  Layer.scoped(
    Provider,
    Effect.map(
      buildProviders(
        "A pool's members",
        members as ReadonlyArray<Layer.Layer<Provider, Layer.Layer.Error<P>, Layer.Layer.Context<P>>>
      ),
      (tiers) => ({ ...tiers[0]![0]!, members: tiers.flat() })
    )
  )
