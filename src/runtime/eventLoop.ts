import type * as Clock from "effect/Clock"
import type { RunningFiber } from "./fiber.js"

/** What fibers need of the simulator's event loop. */
export interface EventLoop {
  readonly clock: Clock.Clock
  readonly schedule: (task: () => void) => void
  /** Called before a fiber takes a step. */
  readonly onStep: (fiber: RunningFiber) => void
  /** A source of numbers from 0 to 1. With one, fibers are preempted at random. */
  readonly shuffle: (() => number) | undefined
}

/** The chance of a yield before each operation of a fiber. */
export const preemptionRate = 0.04
