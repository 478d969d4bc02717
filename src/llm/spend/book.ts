/** The accounts behind a ceiling, as plain data: what was spent, and what the requests in flight have reserved. */
import * as Schema from "effect/Schema"

export const Amount = Schema.Struct({ tokens: Schema.Number, usd: Schema.Number })
export type Amount = typeof Amount.Type

export const nothing: Amount = { tokens: 0, usd: 0 }

export const plus = (a: Amount, b: Amount, times: number = 1): Amount => ({
  tokens: a.tokens + b.tokens * times,
  usd: a.usd + b.usd * times
})

const Hold = Schema.Struct({
  id: Schema.String,
  /** The process that sent the request. */
  owner: Schema.String,
  at: Schema.Number,
  reserved: Amount,
  /** What the request is charged if its usage never becomes known. */
  likely: Amount
})
export type Hold = typeof Hold.Type

/** Sums over the answered requests, from which later ones are estimated. */
const History = Schema.Struct({
  requests: Schema.Number,
  estimatedInput: Schema.Number,
  input: Schema.Number,
  output: Schema.Number
})
type History = typeof History.Type

export const Book = Schema.Struct({
  /** When the period that `spent` covers began. */
  since: Schema.Number,
  spent: Amount,
  holds: Schema.Array(Hold),
  history: History
})
export type Book = typeof Book.Type

export const emptyBook: Book = {
  since: 0,
  spent: nothing,
  holds: [],
  history: { requests: 0, estimatedInput: 0, input: 0, output: 0 }
}

/** What one request asks of a ceiling. */
export interface Demand {
  readonly inputTokens: number
  /** The most that its documents may add to the input. Their size says little about it. */
  readonly unseenTokens: number
  /** Undefined for a request with no output limit. */
  readonly maxTokens: number | undefined
  readonly perInputToken: Amount
  readonly perOutputToken: Amount
}

/** How a request ended. Without `charge`, it may have been billed for an amount that nobody knows. */
export interface Settlement {
  readonly id: string
  readonly charge: Amount | undefined
  /** Set for a request that was answered in full. */
  readonly observed?: Omit<History, "requests"> | undefined
}

/** The output that is reserved for a request with no limit. Nearly every model takes a limit up to this one. */
export const usualOutputTokens = 4096

/** With less room than this, no answer is worth asking for. */
const leastOutputTokens = 16

/** A reply's likely length, until there have been some to go by. */
const firstGuessTokens = 256

/** An older hold counts as spent, so that nobody waits for a request whose process may be dead. */
const freshMillis = 5 * 60_000

/** An older hold can no longer be settled. */
const keepMillis = 60 * 60_000

/** Sums of dollars gather rounding errors. */
const tolerance = 1e-12

export const balanceOf = ({ holds, spent }: Book, now: number): { readonly spent: Amount; readonly held: Amount } => {
  let held = nothing
  for (const { at, likely, reserved } of holds) {
    if (now - at < freshMillis) held = plus(held, reserved)
    else spent = plus(spent, likely)
  }
  return { spent, held }
}

/** Raises an estimate by as much as the earlier ones fell short: in tokens or in proportion, whichever is less. */
const corrected = (tokens: number, { estimatedInput, input, requests }: History): number =>
  input > estimatedInput
    ? tokens + Math.ceil((input - estimatedInput) * Math.min(1 / requests, tokens / Math.max(1, estimatedInput)))
    : tokens

/** How many tokens fit in `room`. Negative if it is overdrawn. */
const tokensFitting = (room: Amount, perToken: Amount): number =>
  Math.floor(Math.min(
    room.tokens / perToken.tokens,
    perToken.usd > 0 ? (room.usd + tolerance) / perToken.usd : room.usd + tolerance < 0 ? -1 : Infinity
  ))

export type Verdict =
  | ({ readonly _tag: "Fits"; readonly outputTokens: number } & Pick<Hold, "reserved" | "likely">)
  /** It may fit once the requests in flight have settled. */
  | { readonly _tag: "Crowded" }
  | { readonly _tag: "Exceeds"; readonly spent: Amount; readonly needed: Amount }

/** Whether a request fits under a ceiling. What is not known of its input and output is reserved as far as there is room. */
export const weigh = (book: Book, ceiling: Amount, demand: Demand, now: number): Verdict => {
  const { history } = book
  const { maxTokens, perInputToken, perOutputToken, unseenTokens } = demand
  const { held, spent } = balanceOf(book, now)
  const input = plus(nothing, perInputToken, corrected(demand.inputTokens, history))
  const mean = history.output > 0 ? Math.ceil(history.output / history.requests) : undefined
  const room = plus(plus(ceiling, spent, -1), input, -1)
  const least = maxTokens ?? Math.max(leastOutputTokens, mean ?? 0)
  const fitting = tokensFitting(room, perOutputToken)
  if (fitting < least) return { _tag: "Exceeds", spent, needed: plus(input, perOutputToken, least) }
  const outputTokens = maxTokens ?? Math.min(fitting, Math.max(usualOutputTokens, least))
  const spare = plus(room, perOutputToken, -outputTokens)
  const unseen = Math.max(0, Math.min(unseenTokens, tokensFitting(spare, perInputToken)))
  if (held.tokens > 0 && tokensFitting(plus(spare, held, -1), perInputToken) < unseen) return { _tag: "Crowded" }
  const reserved = plus(plus(input, perInputToken, unseen), perOutputToken, outputTokens)
  const likely = plus(input, perOutputToken, maxTokens ?? Math.min(outputTokens, mean ?? firstGuessTokens))
  return { _tag: "Fits", outputTokens, reserved, likely }
}

export const withHold = (book: Book, hold: Hold): Book => ({ ...book, holds: [...book.holds, hold] })

/** Settling a hold twice changes nothing, so a write whose outcome is unknown can be made again. */
export const settle = (book: Book, { charge, id, observed }: Settlement): Book => {
  const hold = book.holds.find((each) => each.id === id)
  if (hold === undefined) return book
  const { estimatedInput, input, output, requests } = book.history
  return {
    since: book.since,
    spent: plus(book.spent, charge ?? hold.likely),
    holds: book.holds.filter((each) => each !== hold),
    history: observed === undefined ? book.history : {
      requests: requests + 1,
      estimatedInput: estimatedInput + observed.estimatedInput,
      input: input + observed.input,
      output: output + observed.output
    }
  }
}

/** Charges the holds that nobody will settle. */
export const writeOff = (book: Book, now: number, isGone: (owner: string) => boolean): Book =>
  book.holds.filter(({ at, owner }) => now - at > keepMillis || isGone(owner))
    .reduce((rest, { id }) => settle(rest, { id, charge: undefined }), book)

/** Begins a new period. A process whose clock is behind does not bring an old one back. */
export const rollOver = (book: Book, since: number): Book =>
  since > book.since ? { ...emptyBook, since, holds: book.holds } : book
