/** A request in flight: it is run under its timeouts, classified, and accounted for. */
import * as Cause from "effect/Cause"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import type { Mutable } from "effect/Types"
import { amend } from "../../failure/amend.js"
import type { Attempt, Failure } from "../../failure/Failure.js"
import type { Restore, RunningFiber } from "../../runtime/fiber.js"
import { initLocal, withLocal } from "../../runtime/fiberLocal.js"
import { publish } from "../events/publish.js"
import type { Event } from "../events/types.js"
import { AttemptContext, type PhaseLimit } from "./AttemptContext.js"
import { statedMillis, wasRetried } from "./backoff.js"
import { isOutage, isRequestFailure, isSilence, takeStaleConnection } from "./blame.js"
import { timedOut } from "./expiry.js"
import { currentFrame } from "./frame.js"
import type { Outcome, Permit, Sent } from "./guard.js"
import type { Lane } from "./Race.js"
import { attempted } from "./report.js"
import type { AttemptResult, Failed, TargetState } from "./target.js"

type Verdict<E> = Pick<Failed<E>, "failure" | "cause" | "exhausted" | "excused" | "stalled">

export class RunningAttempt<A, E, R> {
  /** Events that have yet to be published. */
  readonly events: Array<Event> = []
  private readonly context: AttemptContext
  private readonly target: TargetState<A, E, R>
  private readonly permits: ReadonlyArray<Permit>
  private readonly lane: Lane | undefined
  private readonly fiber: RunningFiber
  private readonly startedAtWall: number

  constructor(
    target: TargetState<A, E, R>,
    { fiber, lane, now, permits }: { permits: Array<Permit>; lane: Lane | undefined; fiber: RunningFiber; now: number }
  ) {
    const { call, settings } = target
    this.target = target
    this.permits = permits
    this.lane = lane
    this.fiber = fiber
    this.startedAtWall = call.timers.wallNow()
    this.context = new AttemptContext({
      number: ++target.attemptsMade,
      startedAt: now,
      timers: call.timers,
      timeouts: settings.timeouts,
      deadline: target.deadline,
      callDeadline: call.deadline,
      hasAlternative: target.hasAlternative,
      previous: target.last?.failure,
      permits,
      onContent: (now) => this.onContent(now)
    })
    target.running++
    settings.load.onSend()
    for (const permit of permits) this.note(permit.onSend?.(now))
    lane?.onSend(target)
  }

  /** With no timeout to keep, the effect needs no fiber of its own. */
  run(restore: Restore): Effect.Effect<Exit.Exit<A, E>, never, R> {
    const { context, target: { target } } = this
    if (!target.phased && context.deadline.at === Infinity) {
      return restore(Effect.exit(withLocal(Effect.suspend(() => target.run(context)), currentFrame, context)))
    }
    const start = (child: RunningFiber): Effect.Effect<A, E, R> => {
      initLocal(child, currentFrame, context)
      return target.run(context)
    }
    return context.watchdog.run(start, restore, { inherit: !target.phased })
  }

  /** Releases the permits, and gives the result. Only a defect or an interruption is left as a failure. Call it once. */
  settle(exit: Exit.Exit<A, E>): Exit.Exit<AttemptResult<A, E>> {
    const result = Exit.isSuccess(exit) ? Exit.succeed(this.succeed(exit.value)) : this.classify(exit.cause)
    this.context.end(exit)
    return result
  }

  private note(event: Event | undefined | void): void {
    if (event) this.events.push(event)
  }

  private onContent(now: number): boolean {
    if (this.lane?.claim() === false) return false
    const { call, settings } = this.target
    settings.load.onAnswer(now - this.context.startedAt)
    for (const permit of this.permits) {
      const event = permit.onContent?.(now)
      if (event !== undefined) publish(this.fiber, [event], { log: settings.log, tenant: call.tenant, waitUntil: now })
    }
    return true
  }

  private succeed(value: A): AttemptResult<A, E> {
    const { context: { committedAt, startedAt }, target } = this
    const now = target.call.timers.now()
    if (committedAt === undefined) target.settings.load.onAnswer(now - startedAt)
    this.events.push(attempted(target, this.record("Success", now)))
    this.release(this.outcome("Succeeded", now), now)
    return { _tag: "Succeeded", value, name: target.settings.name, tier: target.tier }
  }

  private classify(cause: Cause.Cause<E>): Exit.Exit<Failed<E>> {
    const { context, target } = this
    let verdict: Verdict<E> | undefined
    // The user's rules run here, and may throw.
    try {
      const error = Cause.isDie(cause) ? Option.none() : Cause.failureOption(cause)
      verdict = context.watchdog.caused(cause)
        ? this.onTimeout(context.watchdog.expired!)
        : Option.isSome(error)
        ? this.onError(error.value, cause)
        : undefined
    } catch (defect) {
      return this.cancel(Cause.die(defect))
    }
    if (verdict !== undefined) return Exit.succeed(this.fail(verdict))
    if (Cause.isDie(cause) || !this.hasOutstayedShare()) return this.cancel(cause as Cause.Cause<never>)
    const { attempt, failure } = this.fail(this.onTimeout({ phase: "deadline", ...target.share }))
    this.events.push({ ...attempted(target, attempt!), failure, next: "FallBack" })
    return Exit.failCause(cause as Cause.Cause<never>)
  }

  /** Whether it used up its share of the deadline, and the fallback that started beside it has answered. */
  private hasOutstayedShare(): boolean {
    const { context: { startedAt }, lane, target: { call, share } } = this
    return lane?.overtakenBy === "Fallback" && startedAt < share.at && share.at <= call.timers.now()
  }

  private onError(error: E, cause: Cause.Cause<E>): Verdict<E> {
    const { context, target: { call, settings, target } } = this
    const failure = settings.classify(Cause.originalError(error), call.timers.wallNow())
    const excused = context.excused ||
      (target.phased === true && !context.hasHeaders && takeStaleConnection(settings.load, failure))
    return { failure, cause, excused, exhausted: context.isExhausted(error) || wasRetried(failure) }
  }

  private onTimeout({ millis, phase, sinceHeaders }: PhaseLimit): Verdict<E> {
    const { context, target: { call, hasAlternative, ownDeadline, settings } } = this
    this.events.push({ _tag: "TimedOut", provider: settings.name, phase, limit: Duration.millis(millis) })
    if (context.classifyFromHeaders !== undefined && phase !== "deadline") {
      const spentMillis = sinceHeaders ? millis : 0
      const failure = context.classifyFromHeaders(call.timers.wallNow() - spentMillis)
      // The wait that the headers state has been running meanwhile.
      const stated = statedMillis(failure)
      const retryAfter = stated === undefined ? undefined : Duration.millis(Math.max(1, stated - spentMillis))
      return { failure: retryAfter === undefined ? failure : amend(failure, { retryAfter }), stalled: true }
    }
    const now = call.timers.now()
    const waitedMillis = now - context.startedAt
    const isWhole = phase === "attempt" || phase === "deadline"
    const isCallers = phase === "deadline" && (ownDeadline ?? call.deadline) === call.outer.deadline
    const isSilent = (): boolean =>
      context.committedAt === undefined && (hasAlternative || settings.isPatient) &&
      isSilence(settings.load, waitedMillis, hasAlternative)
    const excused = (isWhole && context.pausedMillis(now) > waitedMillis / 4) || (isCallers && !isSilent())
    return { failure: timedOut(settings, phase, millis), excused }
  }

  /** An interruption or a defect counts against nothing. */
  private cancel(cause: Cause.Cause<never>): Exit.Exit<never> {
    const now = this.target.call.timers.now()
    const record = this.record("Cancelled", now)
    if (!Cause.isDie(cause)) this.events.push(attempted(this.target, record))
    this.release(this.outcome("Cancelled", now), now)
    return Exit.failCause(cause)
  }

  private fail(verdict: Verdict<E>): Failed<E> {
    const { context, target } = this
    const { cause, excused = false, failure, stalled } = verdict
    const now = target.call.timers.now()
    const attempt = this.record(failure._tag, now, failure)
    const timeout = cause === undefined && !stalled && (failure.phase ?? false)
    this.release({ ...this.outcome("Failed", now), failure, excused, repeated: target.blamed }, now)
    target.blamed ||= !excused && isOutage(failure)
    target.sameTimeout = target.sameTimeout === undefined || target.sameTimeout === timeout ? timeout : false
    return target.last = target.undecided = {
      _tag: "Failed",
      target,
      attempt,
      delivered: context.delivered,
      ...verdict
    }
  }

  private outcome<const Tag>(_tag: Tag, now: number): Sent & { readonly _tag: Tag } {
    const { committedAt = now, startedAt, usage } = this.context
    const rival = this.lane?.overtakenBy
    return {
      _tag,
      latencyMillis: committedAt - startedAt,
      usage,
      overtaken: rival !== undefined && rival !== "HedgeHere"
    }
  }

  private release(outcome: Outcome, now: number): void {
    const { load } = this.target.settings
    this.target.running--
    load.onEnd()
    if (outcome._tag === "Cancelled" || outcome._tag === "Failed") {
      if (this.context.committedAt === undefined) load.onUnanswered(outcome.latencyMillis)
      if (outcome._tag === "Failed" && isRequestFailure(outcome.failure)) load.onFailure()
    }
    for (const permit of this.permits) this.note(permit.release(outcome, now))
  }

  private record(outcome: Attempt["outcome"], now: number, failure?: Failure): Attempt {
    const { context: { number, startedAt, usage }, target: { call: { attempts }, settings } } = this
    const record: Mutable<Attempt> = {
      provider: settings.name,
      number,
      startedAt: this.startedAtWall,
      duration: Duration.millis(now - startedAt),
      outcome
    }
    if (failure) Object.assign(record, { reason: failure.reason, message: failure.message, status: failure.status })
    if (usage) record.usage = usage
    // An attempt that ran out of its share is listed before the fallback's, as it would be had it been stopped first.
    const later = failure && this.lane?.isLost ? attempts.findIndex((other) => other.startedAt > record.startedAt) : -1
    if (later === -1) attempts.push(record)
    else attempts.splice(later, 0, record)
    return record
  }
}
