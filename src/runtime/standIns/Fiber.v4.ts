import * as Effect from "effect/Effect"
import type * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"

/** Yields the fiber's exit, which Effect 4's does not. */
export const interrupt = <A, E>(self: Fiber.Fiber<A, E>): Effect.Effect<Exit.Exit<A, E>> =>
  Effect.andThen(Fiber.interrupt(self), Fiber.await(self))

export const interruptFork = (self: Fiber.Fiber<unknown, unknown>): Effect.Effect<void> =>
  Effect.withFiber((caller) => Effect.succeed(self.interruptUnsafe(caller.id)))
