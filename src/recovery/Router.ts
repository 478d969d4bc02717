/**
 * * The router says what is done about each failure, and reports it. Retries and fallbacks are carried out by the policy
 * that met the failure; the router adds extra attempts that it has learned are worth it, and emergency mode.
 *
 * @since 0.1.0
 */
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Classify from "../failure/Classify.js"
import type { Failure } from "../failure/Failure.js"
import { currentGuards } from "../policy/engine/ambient.js"
import type { Attempted, Event } from "../policy/Events.js"
import { currentListeners } from "../policy/events/listeners.js"
import { register, withLocal } from "../runtime/fiberLocal.js"
import { digest } from "../store/records.js"
import * as check from "../util/check.js"
import { ErrorBudget } from "./ErrorBudget.js"
import { diagnose, type Diagnosis } from "./internal/diagnosis.js"
import type { Progress } from "./letters/letters.js"
import { decide, type Situation } from "./router/decision.js"
import { makeEmergency } from "./router/emergency.js"
import { Experience } from "./router/Experience.js"
import { extraAttemptsGuard } from "./router/extraAttempts.js"
import { type Report, reportOf } from "./router/report.js"
import { Router, type Service } from "./router/routing.js"
import { Current, CurrentStep, placeOf } from "./runs/context.js"

export type { Category } from "./internal/diagnosis.js"
export { decide, type Odds, type Situation, type Strategy } from "./router/decision.js"
export { Report } from "./router/report.js"
export { Router, type Service } from "./router/routing.js"

/**
 * What the router reports to, and what it may do.
 *
 * @since 0.1.0
 * @category options
 */
export interface Options {
  /** Gets each report, and the failure with its step, elapsed time, input hash and dependency. Default: a debug log. */
  readonly onReport?: ((report: Report, failure: Diagnosis) => Effect.Effect<unknown>) | undefined
  /** Lets the router grant attempts beyond `maxAttempts`, where this process has seen them work. Off by default. */
  readonly learn?: {
    /** The chance of success that an action needs, from 0 to 1. Default: 0.7. */
    readonly threshold?: number | undefined
    /** For each provider in a call. Default: 2. */
    readonly extraAttempts?: number | undefined
  } | undefined
  /** How long a `Cascade` opens every breaker. Default: 1 minute. */
  readonly emergencyFor?: Duration.DurationInput | undefined
}

const millisOf = (duration: Duration.Duration | undefined): number =>
  duration === undefined ? 0 : Duration.toMillis(duration)

/** The policy has weighed its attempts, breaker, budget and deadline already. */
const situationOf = ({ next }: Attempted): Situation => ({
  attemptsLeft: next === "Retry" || next === "Repair" || next === "Correct" ? 1 : 0,
  correctable: next === "Correct",
  canFallBack: next === "FallBack"
})

const make = (options: Options) =>
  Effect.gen(function*() {
    const { learn, onReport = (report: Report) => Effect.logDebug(JSON.stringify(report)) } = check.known(
      "Router",
      options,
      [
        "onReport",
        "learn",
        "emergencyFor"
      ]
    )
    const emergency = yield* makeEmergency(
      check.limit("emergencyFor", check.delay("emergencyFor", options.emergencyFor ?? "1 minute"))
    )
    const experience = new Experience()
    let reports = 0
    let lastGivenUp: string | undefined
    const keyOf = ({ at, reason, runId }: Diagnosis): string => `${runId} ${reason} ${Math.floor(at / 1000)}`

    const publish = (
      diagnosis: Diagnosis,
      kind: string,
      action: Report["recovery_action"],
      progress: Progress | undefined
    ) =>
      Effect.gen(function*() {
        const budgets = Option.getOrUndefined(yield* Effect.serviceOption(ErrorBudget))
        const report = reportOf(diagnosis, {
          id: `err_${digest(diagnosis.fingerprint, `${diagnosis.runId} ${diagnosis.at} ${reports++}`).slice(0, 16)}`,
          action,
          progress,
          recoveryMillis: experience.recoveryMillis(kind),
          budget: budgets?.peek(diagnosis.dependency ?? "", diagnosis.at)
        })
        yield* Effect.suspend(() => onReport(report, diagnosis)).pipe(
          (reported) => withLocal(reported, currentListeners, []),
          Effect.catchAllDefect((defect) => Effect.logError("The router's onReport died", defect))
        )
      })

    const onFailure = (event: Attempted, failure: Failure) =>
      Effect.gen(function*() {
        const now = yield* Clock.currentTimeMillis
        const session = Option.getOrUndefined(yield* Effect.serviceOption(Current))?.session
        const place = placeOf(session, yield* CurrentStep, now)
        const diagnosis = diagnose(failure, now, {
          ...place,
          elapsedMillis: place.elapsedMillis ?? millisOf(event.duration),
          dependency: event.provider
        })
        const strategy = decide(diagnosis.category, situationOf(event))
        const kind = Classify.fingerprint(failure)
        if (strategy === "dead_letter") lastGivenUp = keyOf(diagnosis)
        yield* publish(diagnosis, kind, {
          strategy,
          attempt: event.number,
          max_attempts: event.maxAttempts === Infinity ? null : event.maxAttempts,
          next_delay_ms: millisOf(event.delay),
          jitter_ms: millisOf(event.jitter)
        }, session?.journal.progress)
        experience.failed(event.callId, kind, strategy, now)
      })

    yield* register(currentListeners, (event: Event) => {
      if (event._tag !== "Attempted") return Effect.void
      if (event.outcome === "Success") {
        return Effect.map(Clock.currentTimeMillis, (now) => experience.succeeded(event.callId, now))
      }
      return event.failure === undefined || event.next === "Nothing" ? Effect.void : onFailure(event, event.failure)
    })

    if (learn !== undefined) {
      check.known("learn", learn, ["threshold", "extraAttempts"])
      const threshold = check.between("learn.threshold", learn.threshold ?? 0.7, 0.01, 1)
      const extraAttempts = check.integer("learn.extraAttempts", learn.extraAttempts ?? 2)
      yield* register(currentGuards, extraAttemptsGuard(experience, { threshold, extraAttempts }))
    }

    return {
      inEmergency: emergency.isOn,
      standDown: emergency.end,
      route: (diagnosis, situation, progress) =>
        Effect.suspend(() => {
          if (situation.final && lastGivenUp === keyOf(diagnosis)) return Effect.void
          const strategy = situation.final ? "dead_letter" : decide(diagnosis.category, situation)
          const action = { strategy, attempt: 1, max_attempts: 1, next_delay_ms: 0, jitter_ms: 0 }
          return Effect.zipLeft(
            publish(diagnosis, diagnosis.fingerprint, action, progress),
            strategy === "emergency_mode" ? emergency.declare(diagnosis.message) : Effect.void
          )
        })
    } satisfies Service
  })

/**
 * Routes every failure of the program that it is provided to.
 *
 * @since 0.1.0
 * @category layers
 */
export const layer = (options: Options = {}): Layer.Layer<Router> => Layer.scoped(Router, make(options))
