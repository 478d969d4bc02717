/** Runs one effect to its end in virtual time. */
import * as Effect from "effect/Effect"
import type * as Exit from "effect/Exit"
import { pollNow } from "../../runtime/fiber.js"
import type { Environment } from "../../runtime/virtual.js"
import { roughly } from "../../util/words.js"
import type { Loop } from "./Loop.js"
import { RealWork } from "./RealWork.js"

/** Why an effect has no exit. */
export interface Stuck {
  readonly _tag: "Stuck"
  readonly problem: "Deadlock" | "NoEnd" | "RealAsync"
  readonly message: string
}

export interface Bounds {
  readonly maxSteps: number
  /** The time by which it must be over. It is read again before each jump. */
  readonly endsBy: () => number
}

const stuck = (problem: Stuck["problem"], message: string): Stuck => ({ _tag: "Stuck", problem, message })

export const realTurn: Effect.Effect<void> = Effect.async((resume) => void setImmediate(() => resume(Effect.void)))

/** Steps between turns of the real event loop, so that a long run can be interrupted. */
const slice = 200_000

/** `finish` sees the ending before the fibers that are left get interrupted. */
export const drive = <A, E, R, B>(
  environment: Environment<R>,
  effect: Effect.Effect<A, E, R>,
  loop: Loop,
  { endsBy, maxSteps }: Bounds,
  finish: (ending: Exit.Exit<A, E> | Stuck) => B
): Effect.Effect<B> =>
  Effect.acquireUseRelease(Effect.sync(() => new RealWork()), (real) => {
    const fiber = loop.start(environment, effect)
    /** Undefined when the real event loop needs a turn. */
    const advance = (): Exit.Exit<A, E> | Stuck | undefined => {
      const pauseAt = Math.min(maxSteps, loop.steps + slice)
      real.needsTurn = false
      for (;;) {
        real.watch(() => loop.drain(pauseAt))
        const exit = pollNow(fiber)
        if (exit !== undefined) return exit
        if (loop.steps >= maxSteps) return stuck("NoEnd", `It was still running after ${maxSteps} steps.`)
        if (real.needsTurn || !loop.idle) return undefined
        const pending = real.pending()
        if (pending !== undefined) {
          const advice = "Use Effect's Clock for time and HttpClient for requests, or put a test Layer in its place."
          return stuck(
            "RealAsync",
            `It waits for ${pending}, which is real asynchronous work that virtual time cannot run. ${advice}`
          )
        }
        if (loop.wakesAt === undefined) return stuck("Deadlock", "Every fiber is waiting, and no timer is set.")
        if (loop.wakesAt > endsBy()) return stuck("NoEnd", `It had not finished after ${roughly(endsBy())}.`)
        loop.jump()
      }
    }
    const run: Effect.Effect<B> = Effect.suspend(() => {
      const ending = advance()
      return ending === undefined ? Effect.zipRight(realTurn, run) : Effect.succeed(finish(ending))
    })
    return run
  }, (real) =>
    Effect.sync(() => {
      real.close()
      loop.reap()
    }))
