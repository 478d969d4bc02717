/** Calls that have one target. */
import * as Effect from "effect/Effect"
import type { Transient } from "../../failure/Failure.js"
import { rethrow } from "./ending.js"
import { type CallResult, fallbackLoop } from "./fallbackLoop.js"
import type { Target } from "./target.js"

const stays = (): boolean => false

/** Runs the call, and yields its result whether it succeeded or failed. */
export const callTarget = <A, E, R>(target: Target<A, E, R>): Effect.Effect<CallResult<A, E>, never, R> =>
  fallbackLoop([[target]], { deadlineMillis: target.settings.deadlineMillis, movesOn: stays })

/** Fails with the effect's own error, or with a Transient if a guard ended the call. */
export const protect = <A, E, R>(target: Target<A, E, R>): Effect.Effect<A, E | Transient, R> =>
  Effect.flatMap(
    callTarget(target),
    (result) => result._tag === "Succeeded" ? Effect.succeed(result.value) : rethrow(result)
  )
