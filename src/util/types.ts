import type * as Effect from "effect/Effect"
import type * as Stream from "effect/Stream"

/** An effect or a stream that may also fail with `E2`. An effect is also a stream, so it is tested first. */
export type Failing<Self, E2> = [Self] extends [Effect.Effect<infer A, infer E, infer R>] ? Effect.Effect<A, E | E2, R>
  : [Self] extends [Stream.Stream<infer A, infer E, infer R>] ? Stream.Stream<A, E | E2, R>
  : never

/** Both are named because an Effect is a Stream on Effect 3 alone. */
export type EffectOrStream<A = any, E = any, R = any> = Effect.Effect<A, E, R> | Stream.Stream<A, E, R>
