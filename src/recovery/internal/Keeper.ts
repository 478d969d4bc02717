/** Keeps a lease alive, for a run or for a dead letter, and says when the work must stop because it could not. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import type { Timers } from "../../runtime/Timers.js"
import type { StoreError } from "../../store/Store.js"

/**
 * `Expiring`: the store did not renew the lease, which ends in a sixth of its term.
 * `Taken`: another process has it.
 */
export type Loss = "Expiring" | "Taken"

/** The time that a process gets to renew, once it runs again after its event loop was blocked. */
const afterBlockMillis = 1000

export class Keeper {
  /** When the last successful renewal was sent, which is no later than when the store saw it. */
  private renewedAt: number
  private readonly timers: Timers
  private readonly leaseMillis: number

  /** Make it before the lease is written. */
  constructor(timers: Timers, leaseMillis: number) {
    this.timers = timers
    this.leaseMillis = leaseMillis
    this.renewedAt = timers.now()
  }

  /** Calls `write` if a third of the term has passed. Yields false if `write` finds the lease taken. */
  renewIfDue(write: (expiresAt: number) => Effect.Effect<boolean, StoreError>): Effect.Effect<boolean, StoreError> {
    return Effect.suspend(() => {
      if (this.until(1 / 3) > 0) return Effect.succeed(true)
      const sentAt = this.timers.now()
      return Effect.flatMap(Clock.currentTimeMillis, (now) => write(now + this.leaseMillis)).pipe(
        Effect.tap((renewed) => {
          if (renewed) this.renewedAt = sentAt
        })
      )
    })
  }

  /** Runs `self` while a fiber calls `renew` whenever a renewal is due. Call it where interruption is off. */
  during<A, E, R>(
    self: Effect.Effect<A, E, R>,
    renew: Effect.Effect<boolean, StoreError>,
    onLoss: (loss: Loss) => void
  ): Effect.Effect<A, E, R> {
    const renewals: Effect.Effect<void> = Effect.suspend(() =>
      this.timers.sleep(Math.max(this.until(1 / 3), Math.ceil(this.leaseMillis / 30)))
    ).pipe(
      Effect.zipRight(Effect.orElseSucceed(renew, () => true)),
      Effect.flatMap((held) => held ? renewals : Effect.sync(() => onLoss("Taken")))
    )
    return Effect.flatMap(Effect.forkDaemon(Effect.interruptible(renewals)), (renewer) => {
      const cancel = this.watch(() => onLoss("Expiring"))
      return Effect.ensuring(self, Effect.ensuring(Fiber.interrupt(renewer), Effect.sync(cancel)))
    })
  }

  /** The time left until this share of the term has passed. */
  private until(share: number): number {
    return Math.ceil(this.renewedAt + Math.floor(this.leaseMillis * share) - this.timers.now())
  }

  /** An alarm that rings late shows that the process was blocked and had no chance to renew, so it gets one. */
  private watch(onExpiring: () => void): () => void {
    let cancel: () => void
    const wait = (millis: number): void => {
      const ringsAt = this.timers.now() + millis
      cancel = this.timers.alarm(millis, () => {
        if (this.until(5 / 6) > 0) wait(this.until(5 / 6))
        else if (this.timers.now() - ringsAt > this.leaseMillis / 6) wait(afterBlockMillis)
        else onExpiring()
      })
    }
    wait(Math.max(0, this.until(5 / 6)))
    return () => cancel()
  }
}
