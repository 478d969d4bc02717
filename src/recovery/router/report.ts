/** The record of one decision. */
import * as Schema from "effect/Schema"
import type { Status } from "../budgets/windows.js"
import { Category, type Diagnosis } from "../internal/diagnosis.js"
import type { Progress } from "../letters/letters.js"
import { Strategy } from "./decision.js"

const Severity = Schema.Literal("low", "medium", "high", "critical")

/**
 * One decision of the router, as JSON. `checkpoint` is null outside a run, and `error_budget` with no objective.
 *
 * @since 0.1.0
 * @category models
 */
export const Report = Schema.Struct({
  error_id: Schema.String,
  classification: Schema.Struct({
    category: Category,
    subcategory: Schema.String,
    severity: Severity,
    retryable: Schema.Boolean,
    /** From this kind of failure's history, else the next wait, else null. */
    estimated_recovery_ms: Schema.NullOr(Schema.Number)
  }),
  recovery_action: Schema.Struct({
    strategy: Strategy,
    attempt: Schema.Number,
    /** Null when a Schedule decides. */
    max_attempts: Schema.NullOr(Schema.Number),
    next_delay_ms: Schema.Number,
    jitter_ms: Schema.Number
  }),
  checkpoint: Schema.NullOr(Schema.Struct({
    step_index: Schema.Number,
    /** The names of the last 100. */
    completed_steps: Schema.Array(Schema.String),
    state_hash: Schema.String
  })),
  error_budget: Schema.NullOr(Schema.Struct({
    budget_total: Schema.Number,
    budget_consumed: Schema.Number,
    budget_remaining_pct: Schema.Number
  }))
})

/**
 * One decision of the router.
 *
 * @since 0.1.0
 * @category models
 */
export type Report = typeof Report.Type

const severities: Record<Strategy, typeof Severity.Type> = {
  retry_with_backoff: "low",
  repair_and_retry: "low",
  correct_and_retry: "medium",
  fallback_chain: "medium",
  degrade: "medium",
  dead_letter: "high",
  restore_checkpoint: "high",
  isolate_agent: "high",
  reset_run: "critical",
  emergency_mode: "critical"
}

export interface Facts {
  readonly id: string
  readonly action: Report["recovery_action"]
  readonly recoveryMillis: number | undefined
  readonly progress: Progress | undefined
  readonly budget: Status | undefined
}

export const reportOf = (diagnosis: Diagnosis, { action, budget, id, progress, recoveryMillis }: Facts): Report => ({
  error_id: id,
  classification: {
    category: diagnosis.category,
    subcategory: diagnosis.reason,
    severity: severities[action.strategy],
    retryable: diagnosis.category === "Transient" || diagnosis.category === "Stochastic",
    estimated_recovery_ms: recoveryMillis ?? diagnosis.retryAfterMillis ?? (action.next_delay_ms || null)
  },
  recovery_action: action,
  checkpoint: progress
    ? { step_index: progress.steps, completed_steps: progress.recent, state_hash: progress.stateHash }
    : null,
  error_budget: budget
    ? { budget_total: budget.total, budget_consumed: budget.consumed, budget_remaining_pct: budget.remainingPercent }
    : null
})
