/**
 * Single flight runs a piece of work once however many callers ask for it at the same time, so that a double click or
 * a stampede costs one request. It remembers nothing once the work ends.
 */
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { dual } from "effect/Function"
import * as MutableHashMap from "effect/MutableHashMap"
import * as Option from "effect/Option"
import type { Pipeable } from "effect/Pipeable"
import { startLater, withFiber } from "../runtime/fiber.js"
import { makeHandle } from "../util/handle.js"

/**
 * Marks a SingleFlight.
 *
 * @since 0.2.0
 * @category type ids
 */
export const TypeId: unique symbol = Symbol.for("effect-resilience/SingleFlight")

/**
 * The type of `TypeId`.
 *
 * @since 0.2.0
 * @category type ids
 */
export type TypeId = typeof TypeId

interface Flight<A, E> {
  readonly fiber: Fiber.RuntimeFiber<A, E>
  callers: number
}

/**
 * The work in flight, by key. Keys are compared with `Equal`.
 *
 * @since 0.1.0
 * @category models
 */
export interface SingleFlight<in out A, in out E = never> {
  readonly [TypeId]: TypeId
  readonly pipe: Pipeable["pipe"]
  readonly _tag: "SingleFlight"
  /** Never set: it ties a group to the types of its work. */
  readonly _types?: (result: Effect.Effect<A, E>) => Effect.Effect<A, E>
  /** @internal */
  readonly flights: MutableHashMap.MutableHashMap<unknown, Flight<A, E>>
}

/**
 * Makes a group with nothing in flight.
 *
 * @since 0.1.0
 * @category constructors
 */
export const make = <A, E = never>(): Effect.Effect<SingleFlight<A, E>> =>
  Effect.sync(() =>
    makeHandle(TypeId, { _tag: "SingleFlight", flights: MutableHashMap.empty<unknown, Flight<A, E>>() })
  )

/**
 * Runs an effect, or joins the one in flight under `key`. The work has the first caller's services and deadline, and
 * is interrupted only when every caller has been.
 *
 * @since 0.1.0
 * @category combinators
 */
export const protect: {
  <A, E>(group: SingleFlight<A, E>, key: unknown): <R>(self: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>
  <A, E, R>(
    self: Effect.Effect<NoInfer<A>, NoInfer<E>, R>,
    group: SingleFlight<A, E>,
    key: unknown
  ): Effect.Effect<A, E, R>
} = dual(3, <A, E, R>(self: Effect.Effect<A, E, R>, { flights }: SingleFlight<A, E>, key: unknown) => {
  const forget = (flight: Flight<A, E>): void => {
    if (Option.getOrUndefined(MutableHashMap.get(flights, key)) === flight) MutableHashMap.remove(flights, key)
  }
  // Looking up and starting must be one step, or two callers could both start.
  const join = withFiber<Flight<A, E>, never, R>((caller) => {
    let flight = Option.getOrUndefined(MutableHashMap.get(flights, key))
    if (flight === undefined) {
      const started = flight = {
        fiber: startLater(caller, self),
        callers: 0
      }
      MutableHashMap.set(flights, key, started)
      started.fiber.addObserver(() => forget(started))
    }
    flight.callers++
    return Effect.succeed(flight)
  })
  return Effect.acquireUseRelease(join, (flight) => Effect.flatten(Fiber.await(flight.fiber)), (flight) => {
    if (--flight.callers > 0) return Effect.void
    forget(flight)
    return Fiber.interrupt(flight.fiber)
  })
})
