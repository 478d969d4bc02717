/** Runs an effect on a clock that jumps to each timer in turn, so hours pass at once and nobody adjusts anything. */
import * as Effect from "effect/Effect"
import * as Random from "effect/Random"
import { isolated } from "../runtime/virtual.js"
import { drive } from "./internal/drive.js"
import { Loop } from "./internal/Loop.js"

/**
 * Runs an effect from time zero with a seeded `Random`. It keeps the caller's services, Config and logging; subscribe to
 * events inside it. It dies on a deadlock or on real asynchronous work.
 *
 * @since 0.1.0
 * @category running
 */
export const run = <A, E, R>(
  effect: Effect.Effect<A, E, R>,
  options: {
    /** Default: 1. */
    readonly seed?: number | undefined
  } = {}
): Effect.Effect<A, E, R> =>
  Effect.flatMap(isolated<R>(), (environment) =>
    Effect.flatten(drive(
      environment,
      Effect.withRandom(effect, Random.make(options.seed ?? 1)),
      new Loop(),
      { maxSteps: Infinity, endsBy: () => Infinity },
      (ending) => ending._tag === "Stuck" ? Effect.dieMessage(`VirtualTime: ${ending.message}`) : ending
    )))
