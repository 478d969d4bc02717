import * as Effect from "effect/Effect"
import type { LogLevel } from "effect/LogLevel"
import * as References from "effect/References"

export const withMinimumLogLevel =
  (level: LogLevel) => <A, E, R>(self: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
    Effect.provideService(self, References.MinimumLogLevel, level)
