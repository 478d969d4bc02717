/** Effect 3's pulls, which yield a Chunk and end by failing with None. */
import * as Cause from "effect/Cause"
import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Pull from "effect/Pull"
import * as Queue from "effect/Queue"
import type { Scope } from "effect/Scope"
import * as Stream from "effect/Stream"
import { streamFromPull } from "../pull.js"

type ChunkPull<A, E, R = never> = Effect.Effect<Chunk.Chunk<A>, Option.Option<E>, R>

export const toPull = <A, E, R>(self: Stream.Stream<A, E, R>): Effect.Effect<ChunkPull<A, E>, never, R | Scope> =>
  Effect.map(Stream.toPull(self), (pull) =>
    Pull.matchEffect(pull, {
      onSuccess: (items) => Effect.succeed(Chunk.fromArrayUnsafe(items)),
      onDone: () => Effect.fail(Option.none()),
      onFailure: (cause) => Effect.failCause(Cause.map(cause as Cause.Cause<E>, Option.some))
    }))

export const repeatEffectChunkOption = <A, E, R>(pull: ChunkPull<A, E, R>): Stream.Stream<A, E, R> =>
  streamFromPull(Effect.matchEffect(pull, {
    onSuccess: (items) => Effect.succeed(Chunk.toReadonlyArray(items)),
    onFailure: (error) => Option.isNone(error) ? Effect.undefined : Effect.fail(error.value)
  }))

export const fromPull = <A, E, R, R2>(
  open: Effect.Effect<ChunkPull<A, E, R2>, never, R | Scope>
): Stream.Stream<A, E, Exclude<R, Scope> | R2> =>
  Stream.unwrap(Effect.map(open, repeatEffectChunkOption)) as Stream.Stream<A, E, Exclude<R, Scope> | R2>

export const asyncPush = <A>(
  register: (emit: { single(value: A): void }) => Effect.Effect<unknown, never, Scope>,
  options: { readonly bufferSize: number; readonly strategy: "sliding" | "dropping" }
): Stream.Stream<A> =>
  Stream.callback<A>((queue) => register({ single: (value) => Queue.offerUnsafe(queue, value) }), options)
