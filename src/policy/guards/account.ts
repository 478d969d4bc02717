/**
 * Remembers that a target refuses its key, account or model. It rejects nothing itself: a pool reads its condition,
 * and sets the member aside until it is due another try.
 */
import type { Reason } from "../../failure/Failure.js"
import { isAccountFailure } from "../engine/blame.js"
import type { Condition, Guard, Permit } from "../engine/guard.js"

/** Such faults are mended by people, so the pause is longer than after an outage: 10 s, tripling to 5 minutes. */
const pauseMillis = (tries: number): number => Math.min(300_000, 10_000 * 3 ** tries)

export class AccountGuard implements Guard {
  private refusal: { readonly reason: Reason; readonly tries: number; readonly until: number } | undefined

  private readonly permit: Permit = {
    onSend: (now) => {
      const { refusal } = this
      // The next pause starts at once, so that only one request tests it.
      if (refusal !== undefined && now >= refusal.until) {
        this.refusal = { ...refusal, tries: refusal.tries + 1, until: now + pauseMillis(refusal.tries + 1) }
      }
      return undefined
    },
    release: (outcome, now) => {
      if (outcome._tag === "Succeeded") this.refusal = undefined
      else if (outcome._tag === "Failed" && isAccountFailure(outcome.failure)) {
        this.refusal = { tries: 0, until: now + pauseMillis(0), ...this.refusal, reason: outcome.failure.reason }
      }
    }
  }

  acquire(): Permit {
    return this.permit
  }

  lift(what: "Break" | "Cooldown", now: number): void {
    if (what === "Cooldown") this.refusal &&= { ...this.refusal, until: now }
  }

  condition(): Condition | undefined {
    return this.refusal && { state: "Rejected", reason: this.refusal.reason, until: this.refusal.until }
  }
}
