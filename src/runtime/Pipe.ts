/**
 * Hands pieces from one writer to one reader. Effect's `Mailbox` looks and then waits in two steps, so a fiber that
 * yields between them is never woken. Here each wait looks again once it is in place.
 */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"

export class Pipe<A, E> {
  private pieces: Array<A> = []
  private ending: Exit.Exit<void, E> | undefined
  private reader: ((next: Pipe<A, E>["take"]) => void) | undefined
  private writer: ((next: Effect.Effect<void>) => void) | undefined
  private weight = 0
  private readonly capacity: number
  private readonly weigh: (piece: A) => number

  /** `weigh` says how much of the capacity a piece takes. */
  constructor(capacity: number, weigh: (piece: A) => number = () => 1) {
    this.capacity = capacity
    this.weigh = weigh
  }

  /** All that is there, or undefined at the end. What was written before a failure is read before the failure is. */
  readonly take: Effect.Effect<Array<A> | undefined, E> = Effect.suspend(() => {
    const { ending, pieces } = this
    if (pieces.length === 0) {
      return ending !== undefined ? Exit.map(ending, () => undefined) : Effect.async((resume) => {
        this.reader = resume
        this.wake()
      })
    }
    this.pieces = []
    this.weight = 0
    this.wake()
    return Effect.succeed(pieces)
  })

  /** The pieces are in the pipe at once, whatever becomes of the effect, which waits until there is room for more. */
  write(pieces: ReadonlyArray<A>): Effect.Effect<void> {
    for (const piece of pieces) {
      this.pieces.push(piece)
      this.weight += this.weigh(piece)
    }
    this.wake()
    return this.weight < this.capacity ? Effect.void : Effect.async((resume) => {
      this.writer = resume
      this.wake()
    })
  }

  end(ending: Exit.Exit<void, E>): void {
    this.ending ??= ending
    this.wake()
  }

  private wake(): void {
    const { reader, writer } = this
    if (reader !== undefined && (this.pieces.length > 0 || this.ending !== undefined)) {
      this.reader = undefined
      reader(this.take)
    }
    if (writer !== undefined && this.weight < this.capacity) {
      this.writer = undefined
      writer(Effect.void)
    }
  }
}
