/** Runs fibers apart from their caller, on an event loop that the simulator drives. */
import * as Clock from "effect/Clock"
import * as ConfigProvider from "effect/ConfigProvider"
import * as Context from "effect/Context"
import { currentServices, liveServices } from "effect/DefaultServices"
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import * as FiberRefs from "effect/FiberRefs"
import * as LogLevel from "effect/LogLevel"
import * as Random from "effect/Random"
import * as Runtime from "effect/Runtime"
import * as Scheduler from "effect/Scheduler"
import type { EventLoop } from "./eventLoop.js"
import type { RunningFiber } from "./fiber.js"
import type { FiberLocal } from "./fiberLocal.js"
import { Preemption } from "./Preemption.v3.js"

/** What a fiber starts with. */
export type Environment<R> = Runtime.Runtime<R>

/** The caller's services, Config and logging, and none of its Clock, Random or subscribers. */
export const isolated = <R>(): Effect.Effect<Environment<R>, never, R> =>
  Effect.withFiberRuntime((caller) => {
    const config = Context.get(caller.currentDefaultServices, ConfigProvider.ConfigProvider)
    const keep = <A>(ref: FiberRef.FiberRef<A>) => Runtime.setFiberRef(ref, caller.getFiberRef(ref))
    return Effect.succeed(Runtime.defaultRuntime.pipe(
      Runtime.updateContext(() => caller.currentContext as Context.Context<R>),
      Runtime.setFiberRef(currentServices, Context.add(liveServices, ConfigProvider.ConfigProvider, config)),
      keep(FiberRef.currentLoggers),
      keep(FiberRef.currentMinimumLogLevel)
    ))
  })

export const withoutLogs = <R>(environment: Environment<R>): Environment<R> =>
  Runtime.setFiberRef(environment, FiberRef.currentMinimumLogLevel, LogLevel.None)

export type Start = <A, E, R>(environment: Environment<R>, effect: Effect.Effect<A, E, R>) => RunningFiber<A, E>

/** Gives the way to make a fiber that runs when the loop does. */
export const startOn = ({ clock, onStep, schedule, shuffle }: EventLoop): Start => {
  const preemption = new Preemption(shuffle)
  const scheduler = Scheduler.make(schedule, (fiber) => (onStep(fiber), preemption.shouldYield(fiber)))
  return (runtime, effect) => {
    const services = Context.add(FiberRefs.getOrDefault(runtime.fiberRefs, currentServices), Clock.Clock, clock)
    return Runtime.runFork(runtime, effect, {
      scheduler,
      immediate: false,
      updateRefs: (refs, id) =>
        FiberRefs.updateManyAs(refs, {
          entries: [[currentServices, [[id, services]]], [FiberRef.currentSupervisor, [[id, preemption]]]]
        })
    })
  }
}

/** Gives the current fiber more services, a `Random` and values of locals for the rest of its life, in one step. */
export const equip = (
  fiber: RunningFiber,
  services: Context.Context<never>,
  random: Random.Random,
  locals: (set: <A>(local: FiberLocal<A>, value: NoInfer<A>) => void) => void
): Effect.Effect<void> => {
  const entry = <A>(ref: FiberRef.FiberRef<A>, value: A) =>
    [ref as FiberRef.FiberRef<any>, [[fiber.id(), value]]] as const
  const more: Array<ReturnType<typeof entry>> = []
  locals((local, value) => void more.push(entry(local, value)))
  const entries = [
    entry(FiberRef.currentContext, Context.merge(fiber.currentContext, services)),
    entry(currentServices, Context.add(fiber.currentDefaultServices, Random.Random, random)),
    ...more
  ] as const
  return Effect.updateFiberRefs((_, refs) => FiberRefs.updateManyAs(refs, { entries }))
}
