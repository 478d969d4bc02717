/** Runs a task soon after the running code. Effect's own scheduler waits for a turn of the event loop, which is slow. */
import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import * as Scheduler from "effect/Scheduler"

/** Fibers that wake each other would starve timers and sockets, so one batch in this many waits for a turn. */
const batchesPerTurn = 1024

const standard = new Scheduler.MixedScheduler()
const settled = Promise.resolve()
let batches = 0

const mayHurry = (): boolean => ++batches % batchesPerTurn !== 0

const microtasks = new Scheduler.MixedScheduler("async", (run) => {
  if (!mayHurry()) return standard.setImmediate(run)
  void settled.then(run)
  return () => {}
}).makeDispatcher()

export const later = (fiber: Fiber.Fiber<unknown, unknown>, task: () => void): void => {
  const { scheduler } = fiber.cache
  // `runSync` flushes its own fiber's dispatcher, and no other.
  if (scheduler.executionMode === "sync") return fiber.currentDispatcher.scheduleTask(task, 0)
  if (Reflect.get(scheduler, "setImmediate") === standard.setImmediate) return microtasks.scheduleTask(task, 0)
  // TestClock and the simulator have schedulers of their own, which must see every task. TestClock gives fibers only a
  // turn or two before it moves the time, so their tasks are hurried too.
  const dispatcher = scheduler.makeDispatcher()
  dispatcher.scheduleTask(task, 0)
  if (mayHurry()) void settled.then(() => dispatcher.flush())
}

/** Goes on in such a task. */
export const nextTask: Effect.Effect<void> = Effect.withFiber((fiber) =>
  Effect.callback((resume) => later(fiber, () => resume(Effect.void)))
)
