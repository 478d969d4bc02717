/** Turns a lost call into the error that its caller sees. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import { amend } from "../../failure/amend.js"
import { type Attempt, type Failure, Transient, type Usage } from "../../failure/Failure.js"
import { count, seconds } from "../../util/words.js"
import type { Guards } from "../settings.js"
import type { Leg } from "./call.js"
import { chain, type Ending, type Lost } from "./fallbackLoop.js"

export const noUsage: Usage = {
  inputTokens: 0,
  outputTokens: 0,
  totalTokens: 0,
  cachedInputTokens: 0,
  reasoningTokens: 0
}

export const totalUsage = (attempts: ReadonlyArray<Attempt>): Usage =>
  attempts.reduce((sum, { usage }) =>
    usage === undefined ? sum : {
      inputTokens: sum.inputTokens + usage.inputTokens,
      outputTokens: sum.outputTokens + usage.outputTokens,
      totalTokens: sum.totalTokens + usage.totalTokens,
      cachedInputTokens: sum.cachedInputTokens + usage.cachedInputTokens,
      reasoningTokens: sum.reasoningTokens + usage.reasoningTokens
    }, noUsage)

const timeoutHint = <E>({ call, endings }: Lost<E>): string => {
  const tried = endings.filter(({ turn }) => turn.made > 0)
  const phase = tried[0]?.turn.sameTimeout
  if (!phase || call.attempts.length < 2 || tried.some(({ turn }) => turn.sameTimeout !== phase)) return ""
  const total = seconds(call.timers.now() - call.startedAt)
  return ` All ${call.attempts.length} attempts ended on this timeout, after ${total} in total, so the limit is the likely cause.`
}

const line = <E>({ miss, turn }: Ending<E>): string =>
  `- ${turn.leg.guards.name}, ${count(turn.made, "attempt")}: ${miss.failure.message}`

/** The chosen failure, with every attempt and each provider's cause. */
export const summarize = <E>(lost: Lost<E>): Failure => {
  const { call: { attempts }, chosen, endings } = lost
  const hint = timeoutHint(lost)
  const retried = chosen.turn.made > 1 && hint === "" ? ` Gave up after ${chosen.turn.made} attempts.` : ""
  const message = endings.length === 1
    ? chosen.miss.failure.message + retried + hint
    : [`${endings.length} providers failed.${hint}`, ...endings.map(line)].join("\n")
  const usage = attempts.some((attempt) => attempt.usage !== undefined) ? totalUsage(attempts) : undefined
  return amend(chosen.miss.failure, { message, attempts, usage })
}

/** Fails with `cause`, telling any policy further out not to retry what was retried here. */
export const giveUp = <E, E2>({ call, chosen }: Lost<E>, cause: Cause.Cause<E2>): Effect.Effect<never, E2> => {
  if (chosen.turn.leg.guards.plan.maxAttempts > 1 || call.attempts.length > 1 || chosen.miss.exhausted) {
    for (const error of Cause.failures(cause)) call.outer.exhaust(error)
  }
  return Effect.failCause(cause)
}

/** Fails with the effect's own error, untouched, or with a Transient if a guard ended the call. */
export const rethrow = <E>(lost: Lost<E>): Effect.Effect<never, E | Transient> => {
  const { cause } = lost.chosen.miss
  if (cause !== undefined) return giveUp(lost, cause)
  const failure = summarize(lost)
  const { attempts, message, provider, retryAfter } = failure
  const transient = failure._tag === "Transient"
    ? failure
    : new Transient({ reason: "Shed", message, provider, retryAfter, attempts })
  return giveUp(lost, Cause.fail(transient))
}

const stay = (): boolean => false

/** A call with one provider. */
export const guardLeg = <A, E, R>(leg: Leg<A, E, R>): Effect.Effect<A, E | Transient, R> =>
  Effect.flatMap(
    chain([leg], { deadlineMillis: leg.guards.deadlineMillis, movesOn: stay }),
    (result) => result._tag === "Won" ? Effect.succeed(result.value) : rethrow(result)
  )

export const guard = <A, E, R>(self: Effect.Effect<A, E, R>, guards: Guards<E>): Effect.Effect<A, E | Transient, R> =>
  guardLeg({ guards, run: () => self })
