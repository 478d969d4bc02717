/** Layers whose effect may `register` a subscriber or a guard. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Scope } from "effect/Scope"
import { keepingRegistrations } from "../fiberLocal.js"

export const scopedContext = <A, E, R>(
  build: Effect.Effect<Context.Context<A>, E, R>
): Layer.Layer<A, E, Exclude<R, Scope>> => Layer.effectContext(keepingRegistrations(build))

export const scoped = <I, S, E, R>(
  tag: Context.Key<I, S>,
  build: Effect.Effect<NoInfer<S>, E, R>
): Layer.Layer<I, E, Exclude<R, Scope>> => scopedContext(Effect.map(build, (service) => Context.make(tag, service)))

export const scopedDiscard = <E, R>(build: Effect.Effect<unknown, E, R>): Layer.Layer<never, E, Exclude<R, Scope>> =>
  scopedContext(Effect.as(build, Context.empty()))
