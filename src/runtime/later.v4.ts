/** Runs a task soon after the running code. Effect's own scheduler waits for a turn of the event loop, which is slow. */
import type * as Fiber from "effect/Fiber"
import * as Scheduler from "effect/Scheduler"

/** Fibers that wake each other would starve timers and sockets, so one batch in this many waits for a turn. */
const batchesPerTurn = 1024

const standard = new Scheduler.MixedScheduler()
const settled = Promise.resolve()
let batches = 0

const microtasks = new Scheduler.MixedScheduler("async", (run) => {
  if (++batches % batchesPerTurn === 0) return standard.setImmediate(run)
  void settled.then(run)
  return () => {}
}).makeDispatcher()

/** TestClock, the simulator and `runSync` have schedulers of their own, which must see every task. */
export const later = (fiber: Fiber.Fiber<unknown, unknown>, task: () => void): void => {
  const isStandard = Reflect.get(fiber.cache.scheduler, "setImmediate") === standard.setImmediate
  ;(isStandard ? microtasks : fiber.currentDispatcher).scheduleTask(task, 0)
}
