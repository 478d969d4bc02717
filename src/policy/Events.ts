/**
 * What the guards did, as typed events. Each one also feeds Effect's logs, metrics and the current span. None holds
 * a key or a prompt.
 */
import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import * as Layer from "effect/Layer"
import { getLocal, register, withLocal } from "../runtime/fiberLocal.js"
import { currentListeners } from "./events/listeners.js"
import { summary } from "./events/summary.js"
import type { Event, Handler } from "./events/types.js"

export type {
  Attempted,
  BreakerChanged,
  Corrected,
  Event,
  FellBack,
  Handler,
  Hedged,
  Next,
  Queued,
  Refused,
  ServedStale,
  TimedOut,
  Waiting
} from "./events/types.js"

const adding = <R>(handler: Handler<R>): Effect.Effect<ReadonlyArray<Handler>, never, R> =>
  Effect.zipWith(Effect.context<R>(), getLocal(currentListeners), (context, outer) => [
    ...outer,
    // A handler that makes guarded calls of its own must not hear about them.
    (event: Event) =>
      Effect.suspend(() => handler(event)).pipe(
        Effect.provide(context),
        (handled) => withLocal(handled, currentListeners, outer)
      )
  ])

/**
 * Hands every event raised inside an effect to `handler`.
 *
 * @since 0.1.0
 * @category combinators
 */
export const subscribe: {
  <R2>(handler: Handler<R2>): <A, E, R>(self: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R | R2>
  <A, E, R, R2>(self: Effect.Effect<A, E, R>, handler: Handler<R2>): Effect.Effect<A, E, R | R2>
} = dual(
  2,
  <A, E, R, R2>(self: Effect.Effect<A, E, R>, handler: Handler<R2>) =>
    Effect.flatMap(adding(handler), (listeners) => withLocal(self, currentListeners, listeners))
)

/**
 * Hands every event of the program that it is provided to to `handler`.
 *
 * @since 0.1.0
 * @category layers
 */
export const layer = <R>(handler: Handler<R>): Layer.Layer<never, never, R> =>
  Layer.scopedDiscard(Effect.flatMap(adding(handler), (listeners) => register(currentListeners, listeners.at(-1)!)))

/**
 * One line for a person to read.
 *
 * @since 0.1.0
 * @category getters
 */
export const describe = (event: Event): string => `${event.provider}: ${summary(event)}`
