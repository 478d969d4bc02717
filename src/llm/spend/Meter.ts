/** What one call needs of spend: a reservation for each of its requests, and the cost of them all. */
import * as Effect from "effect/Effect"
import type { Attempt } from "../../failure/Failure.js"
import type { Reserve } from "../../policy/engine/reservation.js"
import type { RunningFiber } from "../../runtime/fiber.js"
import { readLocal } from "../../runtime/fiberLocal.js"
import { type Ceiling, currentCeilings } from "./Ledger.js"
import { currentPrices, type Payee, pricerOf, type Prices } from "./prices.js"
import { reserve, type Size } from "./reserve.js"

export class Meter {
  private readonly payees = new Map<string, Payee>()
  private readonly ceilings: ReadonlyArray<Ceiling>
  private readonly prices: ReadonlyArray<Prices>

  constructor(fiber: RunningFiber) {
    this.ceilings = readLocal(fiber, currentCeilings)
    this.prices = readLocal(fiber, currentPrices)
  }

  note(payee: Payee): void {
    this.payees.set(payee.provider, payee)
  }

  /** Notes one of the call's targets, and gives its `reserve`. `size` measures its next request. */
  add(payee: Payee, size: () => Size): Reserve | undefined {
    this.note(payee)
    return this.ceilings.length === 0
      ? undefined
      : Effect.suspend(() => reserve(this.ceilings, { ...size(), payee, price: pricerOf(this.prices, payee) }))
  }

  /** A result's `cost`. It is left out if an attempt was billed at a price that is not known. */
  costOf(attempts: ReadonlyArray<Attempt>): { readonly cost?: number } {
    let cost = 0
    for (const { outcome, provider, startedAt, usage } of attempts) {
      if (usage === undefined && outcome !== "Success") continue
      const payee = this.payees.get(provider)
      const price = payee && pricerOf(this.prices, payee)
      if (price === undefined || usage === undefined) return {}
      cost += price(usage, startedAt)
    }
    return { cost }
  }
}
