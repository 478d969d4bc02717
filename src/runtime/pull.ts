import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"

/** The stream of whatever `pull` yields, until it yields `undefined`. Each array is used without a copy. */
export const streamFromPull = <A, E>(pull: Effect.Effect<ReadonlyArray<A> | undefined, E>): Stream.Stream<A, E> =>
  Stream.repeatEffectChunkOption(Effect.matchEffect(pull, {
    onFailure: (error) => Effect.fail(Option.some(error)),
    onSuccess: (items) =>
      items === undefined ? Effect.fail(Option.none()) : Effect.succeed(Chunk.unsafeFromArray(items))
  }))
