/** The retry budget as a guard: an account that successes pay into, and that retries and hedges draw on. */
import type * as Duration from "effect/Duration"
import * as check from "../../util/check.js"
import type { Guard, Permit, Request } from "../engine/guard.js"

/**
 * How many retries a dependency gets.
 *
 * @since 0.1.0
 * @category options
 */
export interface Options {
  /** Retries earned by each success, from 0 to 100. Default: 0.5. */
  readonly ratio?: number | undefined
  /** Retries allowed in each `window` with no success at all. Default: 10. */
  readonly reserve?: number | undefined
  /** How long savings and debts take to fade. Default: 10 seconds. */
  readonly window?: Duration.DurationInput | undefined
  /** The dependency, as messages and events name it when the budget is used on its own. */
  readonly name?: string | undefined
}

export class BudgetGuard implements Guard {
  /** Requests in flight. They are credited in advance, since answers arrive long after errors. */
  private inFlight = 0
  private readonly ratio: number
  private readonly reserve: number
  private readonly windowMillis: number
  /** Whether the user chose its size. One that we chose never costs a patient call its last chance. */
  private readonly isStrict: boolean
  private balance: number
  private settledAt = 0

  private readonly permit: Permit = {
    onSend: () => void this.inFlight++,
    release: (outcome, now) => {
      if (outcome._tag !== "Unsent") this.inFlight--
      if (outcome._tag !== "Succeeded") return
      this.available(now)
      this.balance += this.ratio
    }
  }

  constructor(options: Options) {
    check.known("budget", options, ["ratio", "reserve", "window", "name"])
    this.ratio = check.between("budget.ratio", options.ratio ?? 0.5, 0, 100)
    this.reserve = check.integer("budget.reserve", options.reserve ?? 10)
    this.windowMillis = check.limit("budget.window", options.window ?? "10 seconds")
    this.isStrict = options.ratio !== undefined || options.reserve !== undefined
    this.balance = this.reserve
  }

  /** Savings and debts both fade, so the balance drifts back to the reserve. */
  available(now: number): number {
    if (now > this.settledAt) {
      this.balance = this.reserve + (this.balance - this.reserve) * Math.exp((this.settledAt - now) / this.windowMillis)
    }
    this.settledAt = now
    return this.balance + this.ratio * this.inFlight
  }

  acquire(): Permit {
    return this.permit
  }

  /** What the same call has drawn already does not count against it, so a lone call never runs dry. */
  allowExtra(request: Request, now: number): "Allowed" | "Elsewhere" | "Denied" {
    if (this.available(now) + request.extrasMade >= 1 - 1e-9) {
      this.balance--
      return "Allowed"
    }
    return this.isStrict ? "Denied" : request.isPatient ? "Allowed" : "Elsewhere"
  }
}
