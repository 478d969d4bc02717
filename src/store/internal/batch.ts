/** Sends the requests of many fibers to a server together. A round trip and a commit cost far more than a row does. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { detached } from "../../runtime/daemon.js"
import { type RunningFiber, startNow } from "../../runtime/fiber.js"

const maxSize = 128

/** While this many batches are out, requests gather for the next. */
const maxInFlight = 2

/** A batch that is slow, perhaps on a dead connection, holds the others back for this long at most. */
const maxGatherMillis = 20

export interface Options<Q, A, E> {
  /** Answers the requests in their order. */
  readonly send: (requests: ReadonlyArray<Q>) => Effect.Effect<ReadonlyArray<A>, E>
  /** Makes the test that says whether one more request may join a batch. It must take the first. */
  readonly admission?: () => (request: Q) => boolean
}

interface Waiter<Q, A, E> {
  readonly request: Q
  readonly fiber: RunningFiber
  readonly resume: (answer: Exit.Exit<A, E>) => void
}

/** A request that was made is seen through, so that its caller knows what became of it. */
export const batched = <Q, A, E>({ admission, send }: Options<Q, A, E>): (request: Q) => Effect.Effect<A, E> => {
  let waiting: Array<Waiter<Q, A, E>> = []
  let inFlight = 0
  let soon: NodeJS.Immediate | undefined
  let late: NodeJS.Timeout | undefined

  const schedule = (): void => {
    if (waiting.length === 0) return
    if (inFlight < maxInFlight) soon ??= setImmediate(flush)
    else late ??= setTimeout(flush, maxGatherMillis)
  }

  const dispatch = (batch: ReadonlyArray<Waiter<Q, A, E>>): void => {
    inFlight++
    const answers = Effect.suspend(() => send(batch.map(({ request }) => request)))
    startNow(
      batch[0]!.fiber,
      Effect.map(Effect.exit(answers), (exit) => {
        inFlight--
        batch.forEach(({ resume }, index) =>
          resume(Exit.isSuccess(exit) ? Exit.succeed(exit.value[index]!) : Exit.failCause(exit.cause))
        )
        schedule()
      })
    )
  }

  const flush = (): void => {
    clearImmediate(soon)
    clearTimeout(late)
    soon = late = undefined
    while (waiting.length > 0) {
      const admits = admission?.() ?? (() => true)
      const [batch, rest]: [typeof waiting, typeof waiting] = [[], []]
      for (const waiter of waiting) (batch.length < maxSize && admits(waiter.request) ? batch : rest).push(waiter)
      waiting = rest
      dispatch(batch)
    }
  }

  return (request) =>
    detached((fiber, resume) => {
      waiting.push({ request, fiber, resume })
      schedule()
    })
}
