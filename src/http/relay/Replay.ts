/**
 * A request body that is a `Stream`. One that wraps a file handle or a generator gives nothing the second time, and
 * nothing tells it from one that starts afresh. So it is run once, and its start is kept for a retry to send too.
 */
import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { streamFromPull } from "../../runtime/pull.js"

type Read = Effect.Effect<ReadonlyArray<Uint8Array> | undefined, unknown>

export interface Replay {
  /** The body from its start, each time that it is run. Running it ends the run before. */
  readonly stream: Stream.Stream<Uint8Array, unknown>
  /** Whether another run could give the whole body. */
  isRepeatable(): boolean
  readonly close: Effect.Effect<void>
}

export const makeReplay = Effect.fnUntraced(function*(
  source: Stream.Stream<Uint8Array, unknown>,
  maxBytes: number
): Effect.fn.Return<Replay> {
  const scope = yield* Scope.make()
  const pull = yield* Scope.extend(Stream.toPull(source), scope)
  /** Every read so far. Once the body is too long to repeat, each is dropped when it has been sent. */
  const reads = new Map<number, Read>()
  let [size, runs, hasFailed] = [0, 0, false]
  const isRepeatable = (): boolean => size <= maxBytes && !hasFailed

  const next: Read = Effect.matchEffect(pull, {
    onSuccess: (chunk) => {
      const pieces = Chunk.toReadonlyArray(chunk)
      for (const piece of pieces) size += piece.length
      return Effect.succeed(pieces)
    },
    onFailure: (error) =>
      Option.isNone(error) ? Effect.succeed(undefined) : (hasFailed = true, Effect.fail(error.value))
  })

  // A read has a fiber of its own, so that it is not lost with the attempt that began it.
  const start = (index: number): Read =>
    Effect.flatten(Effect.uninterruptible(Effect.map(Effect.forkIn(Effect.interruptible(next), scope), (fiber) => {
      const read = Fiber.join(fiber)
      reads.set(index, read)
      return read
    })))

  const stream = Stream.suspend(() => {
    // @effect-diagnostics-next-line globalErrorInEffectFailure:off -- a body's errors are unknown to the client
    if (!isRepeatable()) return Stream.fail(new TypeError("The request's body is too long to send again"))
    const run = ++runs
    let index = 0
    return streamFromPull(
      Effect.suspend(() =>
        run !== runs ? Effect.interrupt : Effect.map(reads.get(index) ?? start(index), (pieces) => {
          if (run === runs && !isRepeatable()) reads.delete(index)
          index++
          return pieces
        })
      )
    )
  })
  return { stream, isRepeatable, close: Scope.close(scope, Exit.void) }
})
