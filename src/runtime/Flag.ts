import * as Effect from "effect/Effect"

/** A latch that plain code can raise and lower, such as an alarm's callback. */
export class Flag {
  isRaised = false
  private readonly waiters = new Set<() => void>()

  /** Waits until the flag is raised. */
  readonly raised: Effect.Effect<void> = Effect.async((resume) => {
    if (this.isRaised) return resume(Effect.void)
    const wake = (): void => resume(Effect.void)
    this.waiters.add(wake)
    return Effect.sync(() => this.waiters.delete(wake))
  })

  raise(): void {
    this.isRaised = true
    for (const wake of this.waiters) wake()
    this.waiters.clear()
  }

  lower(): void {
    this.isRaised = false
  }
}
