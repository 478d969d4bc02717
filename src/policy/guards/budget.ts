/** The account that successes pay into and that retries and hedges draw on. */
import * as check from "../../util/check.js"
import type * as RetryBudget from "../RetryBudget.js"

export class BudgetCore {
  /** Requests in flight. They are credited in advance, since answers arrive long after errors. */
  inFlight = 0
  private readonly ratio: number
  private readonly reserve: number
  private readonly windowMillis: number
  private balance: number
  private settledAt = 0

  constructor(options: RetryBudget.Options) {
    check.known("budget", options, ["ratio", "reserve", "window"])
    this.ratio = check.between("budget.ratio", options.ratio ?? 0.5, 0, 100)
    this.reserve = check.integer("budget.reserve", options.reserve ?? 10)
    this.windowMillis = check.limit("budget.window", options.window ?? "10 seconds")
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

  deposit(now: number): void {
    this.available(now)
    this.balance += this.ratio
  }

  /** What the same call has `spent` already does not count against it, so a lone call never runs dry. */
  withdraw(now: number, spent: number): boolean {
    if (this.available(now) + spent < 1 - 1e-9) return false
    this.balance--
    return true
  }
}
