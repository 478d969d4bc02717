/** Reserves one request's estimate under every ceiling around it, and settles it afterwards. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Random from "effect/Random"
import type { Failure, Usage } from "../../failure/Failure.js"
import { noUsage } from "../../failure/usage.js"
import type { Outcome, Rejected } from "../../policy/engine/guard.js"
import type { Reservation, Reserve } from "../../policy/engine/reservation.js"
import { type Demand, nothing, settle, type Settlement, usualOutputTokens, weigh, withHold } from "./book.js"
import type { Pricer } from "./catalog.js"
import type { Ceiling } from "./Ledger.js"
import type { Payee } from "./prices.js"
import { overspend, unpriced } from "./refusals.js"

export type Size = Pick<Demand, "inputTokens" | "unseenTokens" | "maxTokens">

export interface Purchase extends Size {
  readonly payee: Payee
  readonly price: Pricer | undefined
}

const final = (failure: Failure): Rejected => ({ _tag: "Rejected", kind: "Final", failure: () => failure })

/** A vendor's rates can depend on the length of the prompt, so they are taken at this one. A cache may be empty. */
const demandOf = ({ inputTokens, maxTokens, payee, price = () => 0, unseenTokens }: Purchase, now: number): Demand => {
  const usage = { ...noUsage, inputTokens: Math.max(1, inputTokens), cacheWriteTokens: payee.cache ? inputTokens : 0 }
  const inputUsd = price(usage, now)
  const outputUsd = price({ ...usage, outputTokens: usualOutputTokens }, now) - inputUsd
  return {
    inputTokens,
    unseenTokens,
    maxTokens,
    perInputToken: { tokens: 1, usd: inputUsd / usage.inputTokens },
    perOutputToken: { tokens: 1, usd: outputUsd / usualOutputTokens }
  }
}

/** Whether a request that reported no usage may have been billed: it was left, timed out, or broke off. */
const mayBeBilled = (outcome: Outcome): boolean => {
  if (outcome._tag !== "Failed") return outcome._tag !== "Unsent"
  const { _tag, code = "", phase, reason, status = 0 } = outcome.failure
  if (status >= 300 || phase === "connect" || /ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UNREACH/.test(code)) return false
  return _tag === "Stochastic" || reason === "Timeout" || reason === "Network" || reason === "BadGateway"
}

const holdUnder = ({ amount, ledger }: Ceiling, id: string, demand: Demand) =>
  ledger.update((stored, now) => {
    // An earlier write of this hold may have been made, although it was reported as failed.
    const book = settle(stored, { id, charge: nothing })
    const verdict = weigh(book, amount, demand, now)
    if (verdict._tag !== "Fits") return [verdict, book] as const
    const { likely, reserved } = verdict
    return [verdict as ReturnType<typeof weigh>, withHold(book, { id, owner: ledger.owner, at: now, reserved, likely })]
  })

const byRank = ({ ledger: a }: Ceiling, { ledger: b }: Ceiling): number =>
  Number(a.rank > b.rank) - Number(a.rank < b.rank)

let reservations = 0

export const reserve = (ceilings: ReadonlyArray<Ceiling>, purchase: Purchase): Reserve =>
  Effect.gen(function*() {
    const { inputTokens, payee, price } = purchase
    const inDollars = ceilings.find(({ amount }) => amount.usd < Infinity)
    if (price === undefined && inDollars !== undefined) return final(unpriced(inDollars, payee))
    const now = yield* Clock.currentTimeMillis
    const demand = demandOf(purchase, now)
    const id = `${now.toString(36)}.${(yield* Random.next).toString(36).slice(2)}.${++reservations}`
    const holding: Array<Ceiling> = []
    const record = Effect.suspend(() => Effect.forEach(holding, ({ ledger }) => ledger.flush, { discard: true }))
    let isOpen = true
    const close = (settlement: Omit<Settlement, "id">): void => {
      for (const { ledger } of isOpen ? holding : []) ledger.settle({ id, ...settlement })
      isOpen = false
    }

    let outputTokens = Infinity
    // A ceiling in memory costs nothing to ask, so those go first.
    for (const ceiling of ceilings.toSorted(byRank)) {
      const verdict = Either.getOrElse(yield* Effect.either(holdUnder(ceiling, id, demand)), final)
      if (verdict._tag === "Fits") {
        holding.push(ceiling)
        outputTokens = Math.min(outputTokens, verdict.outputTokens)
        continue
      }
      close({ charge: nothing })
      yield* record
      return verdict._tag === "Crowded"
        ? { _tag: "Postponed", wait: ceiling.ledger.awaitRoom(ceiling.amount, demand) }
        : verdict._tag === "Exceeds"
        ? final(overspend(ceiling, verdict, now))
        : verdict
    }

    const chargeOf = (usage: Usage | undefined) =>
      usage?.totalTokens ? { tokens: usage.totalTokens, usd: price?.(usage, now) ?? 0 } : undefined
    const reservation: Reservation = {
      _tag: "Reserved",
      maxTokens: demand.maxTokens === undefined && outputTokens < usualOutputTokens ? outputTokens : undefined,
      settle: (usage) =>
        close({
          charge: chargeOf(usage),
          observed: usage?.totalTokens
            ? { estimatedInput: inputTokens, input: usage.inputTokens, output: usage.outputTokens }
            : undefined
        }),
      release: (outcome) => {
        if (!isOpen) return
        const reported = outcome._tag === "Unsent" ? undefined : chargeOf(outcome.usage)
        close({ charge: reported ?? (mayBeBilled(outcome) ? undefined : nothing) })
      },
      record
    }
    return reservation
  })
