/** Runs fibers apart from their caller, on an event loop that the simulator drives. */
import * as Clock from "effect/Clock"
import * as ConfigProvider from "effect/ConfigProvider"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Random from "effect/Random"
import * as References from "effect/References"
import type { Scheduler } from "effect/Scheduler"
import { servicesIn } from "./context.js"
import { type EventLoop, preemptionRate } from "./eventLoop.js"
import type { RunningFiber } from "./fiber.js"
import { assign, type FiberLocal } from "./fiberLocal.js"

/** What a fiber starts with. */
export type Environment<R> = Context.Context<R>

/** The caller's services, Config and logging, and none of its Clock, Random or subscribers. */
export const isolated = <R>(): Effect.Effect<Environment<R>, never, R> =>
  Effect.map(Effect.context<R>(), (context) =>
    Context.merge(
      servicesIn(context),
      Context.pick(ConfigProvider.ConfigProvider, References.CurrentLoggers, References.MinimumLogLevel)(context)
    ))

export const withoutLogs = <R>(environment: Environment<R>): Environment<R> =>
  Context.add(environment, References.MinimumLogLevel, "None")

export type Start = <A, E, R>(environment: Environment<R>, effect: Effect.Effect<A, E, R>) => RunningFiber<A, E>

/** Gives the way to make a fiber that runs when the loop does. */
export const startOn = ({ clock, onStep, schedule, shuffle }: EventLoop): Start => {
  const dispatcher = { scheduleTask: schedule, flush: () => {} }
  const scheduler: Scheduler = {
    executionMode: "async",
    makeDispatcher: () => dispatcher,
    shouldYield: (fiber) => {
      onStep(fiber)
      return (shuffle !== undefined && shuffle() < preemptionRate) ||
        fiber.currentOpCount >= fiber.cache.maxOpsBeforeYield
    }
  }
  return (environment, effect) =>
    Effect.runForkWith(Context.add(environment, Clock.Clock, clock))(Effect.andThen(Effect.yieldNow, effect), {
      scheduler
    })
}

/** Gives the current fiber more services, a `Random` and values of locals for the rest of its life, in one step. */
export const equip = (
  fiber: RunningFiber,
  services: Context.Context<never>,
  random: Random.Random,
  locals: (set: <A>(local: FiberLocal<A>, value: NoInfer<A>) => void) => void
): Effect.Effect<void> =>
  Effect.sync(() => {
    fiber.setContext(Context.add(Context.merge(fiber.context, services), Random.Random, random))
    locals((local, value) => fiber.setContext(assign(fiber.context, local, value)))
  })
