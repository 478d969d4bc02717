import { nominalTotalMillis } from "./backoff.js"
import type { Cooldown, Guard, HoldSettings, Rejected, Request } from "./guard.js"
import type { TargetState } from "./target.js"

const ignore = (): void => {}

/** A call's next request to one target, as guards see it, and the questions that can be put to them without a permit. */
export class GuardRequest implements Request {
  readonly isHedge: boolean
  readonly wake: () => void
  private readonly state: TargetState<unknown, any, unknown>

  constructor(state: TargetState<unknown, any, unknown>, purpose: "Attempt" | "Hedge", wake: () => void = ignore) {
    this.state = state
    this.isHedge = purpose === "Hedge"
    this.wake = wake
  }

  get name(): string {
    return this.state.settings.name
  }

  get callId(): number {
    return this.state.call.id
  }

  get callStartedAt(): number {
    return this.state.call.startedAt
  }

  get tenant(): string | undefined {
    return this.state.call.tenant
  }

  get partition(): string | undefined {
    return this.state.partition.id
  }

  get guards(): ReadonlyArray<Guard> {
    return this.state.partition.guards
  }

  get tokens(): number {
    return this.state.tokens
  }

  get attemptsMade(): number {
    return this.state.attemptsMade
  }

  get attemptsLeft(): number {
    return this.state.settings.plan.maxAttempts - this.state.attemptsMade
  }

  get extrasMade(): number {
    return this.state.extrasMade
  }

  get deadlineAt(): number {
    return this.state.deadline.at
  }

  get maxRetryAfterMillis(): number {
    return this.state.settings.plan.maxRetryAfterMillis
  }

  get hold(): HoldSettings | undefined {
    return this.state.settings.hold
  }

  get hasAlternative(): boolean {
    return this.state.hasAlternative && !this.isHedge
  }

  get isPatient(): boolean {
    return this.state.settings.isPatient && !this.state.hasAlternative && !this.isHedge
  }

  get awaitsRecovery(): boolean {
    return this.isPatient && this.state.settings.patienceMillis > 0
  }

  /** Once an outage has outlasted the patience, a call waits only as long as its own retries would have taken. */
  patienceEndsAt(outageAt: number): number {
    const { call, deadline, settings: { patienceMillis, plan } } = this.state
    call.outageAt = Math.max(call.outageAt, outageAt)
    const ownMillis = Math.min(patienceMillis, nominalTotalMillis(plan))
    return Math.min(deadline.at, Math.max(call.outageAt + patienceMillis, call.startedAt + ownMillis))
  }

  /** The first rejection, or else the cooldown that ends last. */
  check(guards: ReadonlyArray<Guard>, now: number): Rejected | Cooldown | undefined {
    let cooldown: Cooldown | undefined
    for (const guard of guards) {
      const verdict = guard.check?.(this, now)
      if (verdict?._tag === "Rejected") return verdict
      if (verdict !== undefined && verdict.until > (cooldown?.until ?? -Infinity)) cooldown = verdict
    }
    return cooldown
  }

  /** The rejection that sends the call elsewhere for now, if there is one. */
  unavailability(now: number): Rejected | undefined {
    const verdict = this.check(this.state.guards, now)
    return verdict?._tag === "Rejected" && verdict.kind === "Unavailable" ? verdict : undefined
  }

  /** Asks every guard for a retry or a hedge. */
  allowExtra(now: number): "Allowed" | "Elsewhere" | "Denied" {
    for (const guard of this.state.guards) {
      const verdict = guard.allowExtra?.(this, now) ?? "Allowed"
      if (verdict !== "Allowed") return verdict
    }
    this.state.extrasMade++
    return "Allowed"
  }
}
