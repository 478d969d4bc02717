/** One try of a step's work. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { CurrentStep, type InStep } from "./context.js"
import type { Session } from "./Session.js"
import type { Trace } from "./Trace.js"

/**
 * Runs work whose steps go into `step.trace`, which must be new. If it fails, the next try may call them again, and
 * gets the results of those that were saved. If it succeeds, their names pass to the `outer` trace.
 */
export const asTry = <A, E, R>(
  work: Effect.Effect<A, E, R>,
  session: Session,
  step: InStep,
  outer: Trace
): Effect.Effect<A, E, R> =>
  Effect.onExit(Effect.provideService(work, CurrentStep, step), (exit) =>
    Effect.sync(() => {
      if (Exit.isSuccess(exit)) step.trace.names.forEach((inner) => outer.names.push(inner))
      else if (!session.activity.halted.isRaised) session.rewind(step.trace, exit.cause)
    }))
