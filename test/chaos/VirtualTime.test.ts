import { expect, it } from "@effect/vitest"
import { Clock, Config, ConfigProvider, Effect, Logger, LogLevel } from "effect"
import { VirtualTime } from "effect-resilience/testing"

it.effect("keeps the caller's Config, logger and log level, and has its own clock", () =>
  Effect.gen(function*() {
    const logged = []
    const program = Effect.gen(function*() {
      yield* Effect.sleep("1 day")
      yield* Effect.logDebug(yield* Config.string("NAME"), yield* Clock.currentTimeMillis)
    })
    yield* VirtualTime.run(program).pipe(
      Effect.withConfigProvider(ConfigProvider.fromJson({ NAME: "mine" })),
      Logger.withMinimumLogLevel(LogLevel.Debug),
      Effect.provide(Logger.replace(Logger.defaultLogger, Logger.make(({ message }) => logged.push(message))))
    )
    expect(logged).toEqual([["mine", 86_400_000]])
  }))
