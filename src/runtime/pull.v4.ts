import * as Arr from "effect/Array"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type * as Pull from "effect/Pull"
import * as Stream from "effect/Stream"

/** The stream of whatever `pull` yields, until it yields `undefined`. Each array is used without a copy. */
export const streamFromPull = <A, E, R = never>(
  pull: Effect.Effect<ReadonlyArray<A> | undefined, E, R>
): Stream.Stream<A, E, R> => {
  const next: Pull.Pull<Arr.NonEmptyReadonlyArray<A>, E, void, R> = Effect.flatMap(
    pull,
    (items) => items === undefined ? Cause.done() : Arr.isReadonlyArrayNonEmpty(items) ? Effect.succeed(items) : next
  )
  return Stream.fromPull(Effect.succeed(next)) as Stream.Stream<A, E, R>
}
