/** The router's table, as a pure function. */
import * as Schema from "effect/Schema"
import type { Category } from "../internal/diagnosis.js"

/**
 * What to do about a failure.
 *
 * @since 0.1.0
 * @category models
 */
export const Strategy = Schema.Literal(
  "retry_with_backoff",
  "fallback_chain",
  "correct_and_retry",
  "dead_letter",
  "repair_and_retry",
  "degrade",
  "restore_checkpoint",
  "reset_run",
  "isolate_agent",
  "emergency_mode"
)

/**
 * What to do about a failure.
 *
 * @since 0.1.0
 * @category models
 */
export type Strategy = typeof Strategy.Type

/**
 * How a strategy has done against one kind of failure.
 *
 * @since 0.1.0
 * @category models
 */
export interface Odds {
  readonly chance: number
  /** The time that it takes to learn whether it worked. */
  readonly costMillis: number
}

/**
 * What bears on a decision. Whatever is left out counts as not so, except `idempotent` and `budget`.
 *
 * @since 0.1.0
 * @category models
 */
export interface Situation {
  readonly attemptsLeft?: number | undefined
  readonly breakerOpen?: boolean | undefined
  /** Whether the work is safe to repeat. */
  readonly idempotent?: boolean | undefined
  /** Whether the retry budget and the deadline leave room for another attempt. */
  readonly budget?: boolean | undefined
  /** Whether there is a correction that has not been tried. */
  readonly correctable?: boolean | undefined
  readonly canFallBack?: boolean | undefined
  /** Whether a valid checkpoint is left. */
  readonly hasCheckpoint?: boolean | undefined
  /** Whether the failed agents are within the blast radius. */
  readonly contained?: boolean | undefined
  /** Once no attempts are left, the cheapest strategy whose chance reaches the threshold is taken. */
  readonly learned?: { readonly threshold: number; readonly odds: Partial<Record<Strategy, Odds>> } | undefined
}

const cheapest = (
  options: ReadonlyArray<Strategy>,
  { odds, threshold }: NonNullable<Situation["learned"]>
): Strategy | undefined =>
  options.filter((option) => (odds[option]?.chance ?? 0) >= threshold).toSorted((a, b) =>
    odds[a]!.costMillis - odds[b]!.costMillis
  )[0]

/**
 * Chooses a strategy for a class of failure. Where nothing is left to try, the work becomes a dead letter.
 *
 * @since 0.1.0
 * @category deciding
 */
export const decide = (category: Category, situation: Situation): Strategy => {
  const { attemptsLeft = 0, breakerOpen, budget = true, canFallBack, idempotent = true, learned } = situation
  const choose = (again: Strategy, elsewhere: Strategy, possible: boolean): Strategy => {
    if (possible && attemptsLeft > 0) return again
    const others = canFallBack ? [elsewhere] : []
    return (possible && learned && cheapest([again, ...others], learned)) || (others[0] ?? "dead_letter")
  }
  switch (category) {
    case "Transient":
      return choose("retry_with_backoff", "fallback_chain", idempotent && budget && !breakerOpen)
    case "Stochastic":
      return choose("repair_and_retry", "degrade", idempotent && !breakerOpen)
    case "Permanent":
      return situation.correctable && attemptsLeft > 0
        ? "correct_and_retry"
        : canFallBack
        ? "fallback_chain"
        : "dead_letter"
    case "Corruption":
      return situation.hasCheckpoint ? "restore_checkpoint" : "reset_run"
    case "Cascade":
      return situation.contained ? "isolate_agent" : "emergency_mode"
  }
}
