import type * as Cause from "effect/Cause"
import * as Exit from "effect/Exit"

export const flatten = <A, E, E2>(self: Exit.Exit<Exit.Exit<A, E>, E2>): Exit.Exit<A, E | E2> =>
  Exit.isSuccess(self) ? self.value : Exit.failCause(self.cause)

export const getOrElse = <A, E, B>(self: Exit.Exit<A, E>, orElse: (cause: Cause.Cause<E>) => B): A | B =>
  Exit.isSuccess(self) ? self.value : orElse(self.cause)
