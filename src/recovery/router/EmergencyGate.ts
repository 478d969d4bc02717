import type { Guard, Rejected, Request } from "../../policy/engine/guard.js"
import { notSent, refused } from "../../policy/engine/rejection.js"
import { roughly } from "../../util/words.js"

/** A guard that refuses every call in the program while an emergency lasts. */
export class EmergencyGate implements Guard {
  /** By `Timers.now`. */
  until = -Infinity

  check(request: Request, now: number): Rejected | undefined {
    const millis = this.until - now
    if (millis <= 0) return undefined
    const why = `its breaker was opened elsewhere, by the router's emergency mode. Try again in ${roughly(millis)}.`
    return refused(() => notSent(request, "CircuitOpen", why, millis))
  }
}
