/**
 * Says when a fiber must yield. Effect 3.22 hangs if a fiber yields while it starts a `race` or a concurrent `forEach`
 * and is interrupted just then. No program can avoid that, so a simulation must not report it: a fiber is never made to
 * yield while it is uninterruptible, or just after it has made another.
 */
import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import * as RuntimeFlags from "effect/RuntimeFlags"
import * as Scheduler from "effect/Scheduler"
import * as Supervisor from "effect/Supervisor"
import { preemptionRate } from "./eventLoop.js"

/** Operations from making a fiber to waiting for it, with some to spare. */
const startingOperations = 12

/** A fiber that runs this long yields wherever it is, or an endless loop would never count as one. */
const maxOperations = 4096

/** Effect offers a fiber's flags only as an effect, and a scheduler cannot wait for one. */
const isInterruptible = (fiber: object): boolean =>
  RuntimeFlags.interruption((fiber as { readonly currentRuntimeFlags: RuntimeFlags.RuntimeFlags }).currentRuntimeFlags)

export class Preemption extends Supervisor.AbstractSupervisor<void> {
  readonly value: Effect.Effect<void> = Effect.void
  private grace = 0
  private readonly shuffle: (() => number) | undefined

  constructor(shuffle: (() => number) | undefined) {
    super()
    this.shuffle = shuffle
  }

  override onStart(): void {
    this.grace = startingOperations
  }

  override onSuspend(): void {
    this.grace = 0
  }

  shouldYield(fiber: Fiber.RuntimeFiber<unknown, unknown>): number | false {
    if (this.grace-- > 0 || !isInterruptible(fiber)) {
      return fiber.currentOpCount > maxOperations && 0
    }
    return this.shuffle !== undefined && this.shuffle() < preemptionRate ? 0 : Scheduler.defaultShouldYield(fiber)
  }
}
