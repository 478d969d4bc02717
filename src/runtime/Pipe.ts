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
  private readonly capacity: number

  constructor(capacity: number) {
    this.capacity = capacity
  }

  /** All that is there, or undefined at the end. What was written before a failure is read before the failure is. */
  readonly take: Effect.Effect<Array<A> | undefined, E> = Effect.suspend(() => {
    const { ending, pieces } = this
    if (pieces.length === 0) {
      return ending !== undefined ? Exit.as(ending, undefined) : Effect.async((resume) => {
        this.reader = resume
        this.wake()
      })
    }
    this.pieces = []
    this.wake()
    return Effect.succeed(pieces)
  })

  /** The pieces are in the pipe at once, whatever becomes of the effect, which waits until there is room for more. */
  write(pieces: ReadonlyArray<A>): Effect.Effect<void> {
    for (const piece of pieces) this.pieces.push(piece)
    this.wake()
    return this.pieces.length < this.capacity ? Effect.void : Effect.async((resume) => {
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
    if (writer !== undefined && this.pieces.length < this.capacity) {
      this.writer = undefined
      writer(Effect.void)
    }
  }
}
