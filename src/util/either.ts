import * as Effect from "effect/Effect"
import * as Either from "effect/Either"

/** An Either is itself an Effect only on Effect 3. */
export const fromEither = <A, E>(either: Either.Either<A, E>): Effect.Effect<A, E> =>
  Either.isLeft(either) ? Effect.fail(either.left) : Effect.succeed(either.right)
