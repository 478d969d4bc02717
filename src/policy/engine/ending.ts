/** Turns a failed call into the error that its caller sees. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import { amend } from "../../failure/amend.js"
import { type Failure, Transient } from "../../failure/Failure.js"
import { totalUsage } from "../../failure/usage.js"
import { count, seconds } from "../../util/words.js"
import type { CallFailed } from "./fallbackLoop.js"
import type { Failed } from "./target.js"

const timeoutHint = <E>({ call, endings }: CallFailed<E>): string => {
  const tried = endings.filter(({ target }) => target.attemptsMade > 0)
  const phase = tried[0]?.target.sameTimeout
  if (!phase || call.attempts.length < 2 || tried.some(({ target }) => target.sameTimeout !== phase)) return ""
  const total = seconds(call.timers.now() - call.startedAt)
  return ` All ${call.attempts.length} attempts ended on this timeout, after ${total} in total, so the limit is the likely cause.`
}

const line = <E>({ failure, target }: Failed<E>): string =>
  `- ${target.settings.name}, ${count(target.attemptsMade, "attempt")}: ${failure.message}`

/** The chosen failure, with every attempt and each provider's cause. */
export const summarize = <E>(failed: CallFailed<E>): Failure => {
  const { call: { attempts }, chosen, endings } = failed
  const hint = timeoutHint(failed)
  const retried = chosen.target.attemptsMade > 1 && hint === ""
    ? ` Gave up after ${chosen.target.attemptsMade} attempts.`
    : ""
  const message = endings.length === 1
    ? chosen.failure.message + retried + hint
    : [`${endings.length} providers failed.${hint}`, ...endings.map(line)].join("\n")
  const usage = attempts.some((attempt) => attempt.usage !== undefined) ? totalUsage(attempts) : undefined
  return amend(chosen.failure, { message, attempts, usage })
}

/** Fails with `cause`, telling any policy further out not to retry what was retried here. */
export const giveUp = <E, E2>({ call, chosen }: CallFailed<E>, cause: Cause.Cause<E2>): Effect.Effect<never, E2> => {
  if (chosen.target.settings.plan.maxAttempts > 1 || call.attempts.length > 1 || chosen.exhausted) {
    for (const error of Cause.failures(cause)) call.outer.exhaust(error)
  }
  return Effect.failCause(cause)
}

/** Fails with the effect's own error, untouched, or with a Transient if a guard ended the call. */
export const rethrow = <E>(failed: CallFailed<E>): Effect.Effect<never, E | Transient> => {
  const { cause } = failed.chosen
  if (cause !== undefined) return giveUp(failed, cause)
  const failure = summarize(failed)
  const { attempts, message, provider, retryAfter } = failure
  const transient = failure._tag === "Transient"
    ? failure
    : new Transient({ reason: "Shed", message, provider, retryAfter, attempts })
  return giveUp(failed, Cause.fail(transient))
}
