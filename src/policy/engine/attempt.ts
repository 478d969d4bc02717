/** One guarded request: admitted, run under its limits, judged and accounted for. */
import * as Cause from "effect/Cause"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type * as Fiber from "effect/Fiber"
import * as FiberRef from "effect/FiberRef"
import * as Option from "effect/Option"
import { type Attempt, type Failure, isFailure, make, type Phase } from "../../failure/Failure.js"
import type { Restore } from "../../runtime/Watchdog.js"
import type { Attempted, Event } from "../Events.js"
import { emit, publish } from "../events/telemetry.js"
import { isOutage, type Ticket } from "../guards/breaker/breaker.js"
import type { Result } from "../guards/breaker/circuit.js"
import type { Guards } from "../settings.js"
import { Admission } from "./admission.js"
import { currentGates } from "./ambient.js"
import { Try } from "./AttemptContext.js"
import { wasRetried } from "./backoff.js"
import { type Miss, type Outcome, refusal, type Turn } from "./call.js"
import { timeoutMessage } from "./expiry.js"
import { currentFrame } from "./frame.js"

/** How an attempt that races a hedge tells the race of its progress. */
export interface Racer {
  sent(): void
  /** Whether this attempt is the winner. */
  win(): boolean
}

export const timedOut = (guards: Guards<never>, phase: Phase, millis: number): Failure => make("Timeout", {
  provider: guards.name,
  phase,
  message: timeoutMessage({ phase, limit: millis, provider: guards.name, variable: guards.variable?.(phase) })
})

export const attempted = <A, E, R>({ call, leg: { guards } }: Turn<A, E, R>, attempt: Attempt): Attempted => ({
  _tag: "Attempted",
  ...attempt,
  callId: call.id,
  maxAttempts: guards.plan.maxAttempts,
  next: "Nothing"
})

/** A request in flight. */
class Flight<A, E, R> {
  readonly attempt: Try
  private readonly turn: Turn<A, E, R>
  private readonly ticket: Ticket | undefined

  constructor(turn: Turn<A, E, R>, now: number, racer: Racer | undefined) {
    const { breaker, budget } = turn.leg.guards
    this.turn = turn
    this.ticket = breaker?.admit()
    this.attempt = new Try(turn, now, racer?.win)
    if (budget !== undefined) budget.inFlight++
    racer?.sent()
  }

  /** With no limit to keep, the effect needs no fiber of its own. */
  run(restore: Restore): Effect.Effect<Exit.Exit<A, E>, never, R> {
    const { attempt, turn: { leg } } = this
    const start = (): Effect.Effect<A, E, R> => leg.run(attempt)
    // A fiber's frame ends with it, so there it need not be put back.
    return leg.phased || attempt.deadline.at < Infinity
      ? attempt.watchdog.run(Effect.flatMap(FiberRef.set(currentFrame, attempt), start), restore, !leg.phased)
      : restore(Effect.exit(Effect.locally(Effect.suspend(start), currentFrame, attempt)))
  }

  /** Call exactly once. */
  land(exit: Exit.Exit<A, E>, fiber: Fiber.RuntimeFiber<unknown, unknown>): Effect.Effect<Outcome<A, E>> {
    const { attempt, turn } = this
    const { guards } = turn.leg
    if (Exit.isSuccess(exit)) {
      const [record, change] = this.account("Success", "Success")
      const hit = { _tag: "Hit", value: exit.value, index: turn.index } as const
      const rest = publish(fiber, attempted(turn, record))
      // The usual case takes no further step of the fiber.
      if (rest === undefined && change === undefined) return Effect.succeed(hit)
      return Effect.as(Effect.zipRight(rest ?? Effect.void, emit(change)), hit)
    }
    const expiry = attempt.watchdog.caused(exit.cause) ? attempt.watchdog.stopped : undefined
    if (expiry !== undefined) {
      const { millis, phase } = expiry
      const miss = this.expire(phase, millis)
      return Effect.zipRight(
        emit({ _tag: "TimedOut", provider: guards.name, phase, limit: Duration.millis(millis) }),
        miss
      )
    }
    const error = Cause.isDie(exit.cause) ? Option.none() : Cause.failureOption(exit.cause)
    if (Option.isNone(error)) return this.abandon(exit.cause as Cause.Cause<never>)
    return this.judged(
      (now) => guards.classify(Cause.originalError(error.value), now),
      (failure) => this.miss(failure, exit.cause, true, false, attempt.isExhausted(error.value) || wasRetried(failure))
    )
  }

  private expire(phase: Phase, millis: number): Effect.Effect<Miss<E>> {
    const { attempt: { presumed }, turn: { call, leg } } = this
    if (presumed !== undefined && phase !== "deadline") {
      return this.judged(presumed, (failure) => this.miss(failure, undefined, true, false))
    }
    // The caller's own deadline says nothing about the provider.
    const counts = phase !== "deadline" || call.deadline !== call.outer.deadline
    return this.miss(timedOut(leg.guards, phase, millis), undefined, counts, phase)
  }

  /** A judge runs the user's rules, which may throw. */
  private judged(
    judge: (now: number) => Failure,
    miss: (failure: Failure) => Effect.Effect<Miss<E>>
  ): Effect.Effect<Miss<E>> {
    let failure: Failure
    try {
      failure = judge(this.turn.call.timers.now())
    } catch (defect) {
      return this.abandon(Cause.die(defect))
    }
    return miss(failure)
  }

  /** An interruption or a defect counts against nothing. */
  private abandon(cause: Cause.Cause<never>): Effect.Effect<never> {
    const [record] = this.account("Cancelled", "Ignored")
    const event = Cause.isDie(cause) ? undefined : attempted(this.turn, record)
    return Effect.zipRight(emit(event), Effect.failCause(cause))
  }

  private miss(
    failure: Failure,
    cause: Cause.Cause<E> | undefined,
    counts: boolean,
    timeout: Phase | false,
    exhausted: boolean = false
  ): Effect.Effect<Miss<E>> {
    const { turn } = this
    const result = !counts || !isOutage(failure) ? "Ignored" : turn.counted ? "Repeat" : "Failure"
    const [attempt, change] = this.account(failure._tag, result, failure)
    turn.counted ||= result === "Failure"
    turn.sameTimeout = turn.sameTimeout === undefined || turn.sameTimeout === timeout ? timeout : false
    turn.leg.guards.hold?.hear(failure, turn.call.timers.now())
    turn.last = { _tag: "Miss", failure, cause, attempt, delivered: this.attempt.delivered, exhausted, reported: false }
    return Effect.as(emit(change), turn.last)
  }

  private account(outcome: Attempt["outcome"], result: Result, failure?: Failure): [Attempt, Event | undefined] {
    const { attempt: { committedAt, number, startedAt, usage }, turn: { call, leg } } = this
    const { breaker, budget, hedge, name: provider, rateLimit } = leg.guards
    const now = call.timers.now()
    if (budget !== undefined) budget.inFlight--
    if (outcome === "Success") budget?.deposit(now)
    // A loser took at least this long. Leaving it out would drag the quantile down.
    if (failure === undefined) hedge?.observe((committedAt ?? now) - startedAt)
    if (usage !== undefined) rateLimit?.take(0, usage.totalTokens - (leg.tokens ?? 0), now)
    const record: Attempt = {
      provider,
      number,
      startedAt,
      duration: Duration.millis(now - startedAt),
      outcome,
      ...failure && { reason: failure.reason, message: failure.message, status: failure.status },
      ...usage && { usage }
    }
    call.attempts.push(record)
    return [record, this.ticket && breaker?.record(this.ticket, result, now, failure)]
  }
}

/** A success is reported here. A failure is reported by the caller, who knows what follows it. */
export const attempt = <A, E, R>(turn: Turn<A, E, R>, racer?: Racer): Effect.Effect<Outcome<A, E>, never, R> =>
  Effect.uninterruptibleMask((restore) =>
    Effect.withFiberRuntime<Outcome<A, E>, never, R>((fiber) => {
      const { guards } = turn.leg
      const admission = new Admission(turn, fiber.getFiberRef(currentGates))
      const refused = (failure: Failure): Effect.Effect<Miss<never>> => {
        admission.release()
        return Effect.succeed(refusal(failure))
      }
      const proceed = (): Effect.Effect<Outcome<A, E>, never, R> => {
        const now = turn.call.timers.now()
        const verdict = now >= turn.deadline.at
          ? timedOut(guards, "deadline", turn.deadline.millis)
          : admission.check(now)
        if (isFailure(verdict)) return refused(verdict)
        if (verdict !== undefined) {
          return restore(verdict).pipe(
            Effect.onError(() => Effect.sync(() => admission.release())),
            Effect.flatMap((failure) => failure ? refused(failure) : proceed())
          )
        }
        admission.send()
        const change = guards.breaker?.awake()
        const flight = new Flight(turn, now, racer)
        const land = (exit: Exit.Exit<A, E>): Effect.Effect<Outcome<A, E>> => {
          const outcome = flight.land(exit, fiber)
          admission.release()
          flight.attempt.end(exit)
          return outcome
        }
        const run = flight.run(restore)
        return Effect.matchCauseEffect(change ? Effect.zipRight(restore(emit(change)), run) : run, {
          onSuccess: land,
          onFailure: (cause) => land(Exit.failCause(cause))
        })
      }
      return proceed()
    })
  )
