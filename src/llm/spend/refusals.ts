/** The failures with which a ceiling ends a call. */
import * as Duration from "effect/Duration"
import * as Failure from "../../failure/Failure.js"
import { roughly } from "../../util/words.js"
import type { Amount, Verdict } from "./book.js"
import type { Ceiling } from "./Ledger.js"
import type { Payee } from "./prices.js"

const tokens = ({ tokens }: Amount): string => `${Math.ceil(tokens)} tokens`
const dollars = ({ usd }: Amount): string => `$${Number(usd.toPrecision(usd < 100 ? 4 : 8))}`

export const overspend = (
  { amount, label, resetsAt }: Ceiling,
  { needed, spent }: Extract<Verdict, { _tag: "Exceeds" }>,
  now: number
): Failure.Failure => {
  const show = spent.tokens + needed.tokens > amount.tokens ? tokens : dollars
  const millis = resetsAt && resetsAt(now) - now
  return Failure.make("QuotaExhausted", {
    code: "SpendLimit",
    message: `No request sent: ${label} is ${show(amount)}, of which ${show(spent)} are spent, and the request needs ` +
      `about ${show(needed)}. ${millis === undefined ? "Raise it" : `It starts afresh in ${roughly(millis)}`}, ` +
      `or ask for less.`,
    retryAfter: millis === undefined ? undefined : Duration.millis(millis)
  })
}

export const unpriced = ({ label }: Ceiling, { model, provider }: Payee): Failure.Failure =>
  Failure.make("InvalidRequest", {
    code: "UnknownPrice",
    message: `No request sent to ${provider}: ${label} is in dollars, and the price of ${JSON.stringify(model)} is ` +
      "not known. Give it with `Spend.layerPrices`, or install or update @pydantic/genai-prices."
  })
