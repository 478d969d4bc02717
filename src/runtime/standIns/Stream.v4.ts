/** Effect 3's pulls, which yield a Chunk and end by failing with None. */
import * as Cause from "effect/Cause"
import * as Channel from "effect/Channel"
import * as Chunk from "effect/Chunk"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Pull from "effect/Pull"
import * as Queue from "effect/Queue"
import { Scope } from "effect/Scope"
import * as Stream from "effect/Stream"
import { servicesIn } from "../context.js"
import { streamFromPull } from "../pull.js"

type ChunkPull<A, E, R = never> = Effect.Effect<Chunk.Chunk<A>, Option.Option<E>, R>

/** Effect 4's pull runs with the locals of the moment it was made. This one has its puller's, and opens when first run. */
export const toPull = <A, E, R>(self: Stream.Stream<A, E, R>): Effect.Effect<ChunkPull<A, E>, never, R | Scope> =>
  Effect.map(Effect.context<R | Scope>(), (context) => {
    let next: Pull.Pull<ReadonlyArray<A>, E, void, R> = Effect.flatMap(
      Channel.toPullScoped(self.channel, Context.get(context, Scope)),
      (pull) => next = pull
    )
    return Pull.matchEffect(Effect.provideContext(Effect.suspend(() => next), servicesIn(context)), {
      onSuccess: (items) => Effect.succeed(Chunk.fromArrayUnsafe(items)),
      onDone: () => Effect.fail(Option.none()),
      onFailure: (cause) => Effect.failCause(Cause.map(cause as Cause.Cause<E>, Option.some))
    })
  })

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
