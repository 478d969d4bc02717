import * as ConfigProvider from "effect/ConfigProvider"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { dual } from "effect/Function"
import * as Metric from "effect/Metric"
import * as Random from "effect/Random"

const lift = (value) => Effect.isEffect(value) ? value : Effect.succeed(value)

/** Effect 3 also takes a function that returns a plain value. */
export const andThen = dual(2, (self, f) => Effect.flatMap(self, (value) => lift(Effect.isEffect(f) ? f : f(value))))

export const all = (effects, options) =>
  Effect.all(effects, options?.mode === "either" ? { ...options, mode: "result" } : options)

export const filterOrDie = dual(
  3,
  (self, test, defect) => Effect.filterOrElse(self, test, (value) => Effect.die(defect(value)))
)

export const forkAll = (effects) => Effect.forkChild(Effect.all(effects, { concurrency: "unbounded" }))

export const iterate = (initial, options) =>
  Effect.suspend(() =>
    options.while(initial)
      ? Effect.flatMap(options.body(initial), (next) => iterate(next, options))
      : Effect.succeed(initial)
  )

export const tagMetrics = dual(
  3,
  (self, key, value) => Effect.provideService(self, Metric.CurrentMetricAttributes, { [key]: value })
)

export const tracerWith = (use) => Effect.flatMap(Effect.tracer, use)

export const withConfigProvider = dual(
  2,
  (self, provider) => Effect.provideService(self, ConfigProvider.ConfigProvider, provider)
)

export const fromFiberEffect = (start) => Effect.flatMap(start, Fiber.join)

export const randomWith = (use) => Effect.flatMap(Random.Random, use)
