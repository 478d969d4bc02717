/** Runs two lanes of one call side by side, until one of them wins. Hedges and overlapping fallbacks both use it. */
import * as Effect from "effect/Effect"
import type * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import { interruptNow, type RunningFiber } from "../../runtime/fiber.js"
import { inheritanceFrom } from "../../runtime/fiberLocal.js"

/** How the attempts in one lane of a race tell the race of their progress. */
export interface Lane {
  /** Whether the other lane has won, in this race or in one around it. */
  readonly isLost: boolean
  /** What started later than this lane and won, if anything did. */
  readonly overtakenBy: Rival | undefined
  /** Hears that a request is being sent to this target. */
  onSend(target: object): void
  /** Hears that the lane will do nothing until then. */
  onWait(until: number): void
  /** Claims the call for a stream that has content. False if another lane has claimed it. */
  claim(): boolean
}

export type Rival = "Fallback" | "HedgeElsewhere" | "HedgeHere"

export class Race {
  winner: 0 | 1 | undefined
  /** What runs in the second lane, once it has started. */
  rival: Rival | undefined
  private readonly fibers: Array<RunningFiber> = []
  private readonly outer: Lane | undefined

  constructor(outer: Lane | undefined) {
    this.outer = outer
  }

  lane(index: 0 | 1, hooks: Partial<Pick<Lane, "onSend" | "onWait">> = {}): Lane {
    const { outer } = this
    const isLost = (): boolean => this.winner === 1 - index
    const rival = (): Rival | undefined => index === 0 && isLost() ? this.rival : undefined
    return {
      get isLost() {
        return isLost() || outer?.isLost === true
      },
      get overtakenBy() {
        return rival() ?? outer?.overtakenBy
      },
      onSend: (target) => hooks.onSend?.(target),
      onWait: (until) => index === 0 ? (hooks.onWait ?? outer?.onWait)?.(until) : undefined,
      claim: () => !isLost() && outer?.claim() !== false && this.win(index)
    }
  }

  /** Makes a lane the winner and interrupts the other, unless that one has won. */
  win(index: 0 | 1): boolean {
    if (this.winner !== undefined) return this.winner === index
    this.winner = index
    const loser = this.fibers[1 - index]
    if (loser !== undefined) interruptNow(loser)
    return true
  }

  /** Yields the winner's exit, or the first lane's if neither won, once both lanes have ended. Its FiberRefs come with it. */
  run<X, R>(first: Effect.Effect<X, never, R>, second: Effect.Effect<X, never, R>): Effect.Effect<X, never, R> {
    const start = (index: 0 | 1, effect: Effect.Effect<X, never, R>): Effect.Effect<unknown, never, R> =>
      Effect.map(Effect.forkDaemon(Effect.interruptible(effect)), (fiber) => this.fibers[index] = fiber)
    return Effect.flatMap(
      Effect.acquireUseRelease(
        // The second lane starts first, so that it is there to be interrupted however soon the first ends.
        Effect.zipRight(start(1, second), start(0, first)),
        () => Effect.forEach(this.fibers, Fiber.await),
        () => Fiber.interruptAll(this.fibers)
      ),
      (exits) => {
        const index = this.winner ?? 0
        return Effect.zipRight(inheritanceFrom(this.fibers[index]!) ?? Effect.void, exits[index] as Exit.Exit<X>)
      }
    )
  }
}
