/** Races an attempt against a second one that starts if the first is slow. */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { openNow } from "../../runtime/fiber.js"
import type { Candidates } from "./admit.js"
import { attempt } from "./attempt.js"
import { GuardRequest } from "./GuardRequest.js"
import { Race } from "./Race.js"
import { report } from "./report.js"
import type { Selector } from "./Selector.js"
import type { AttemptResult, TargetState } from "./target.js"

const isHedged = <A, E, R>({ settings, target }: TargetState<A, E, R>): boolean =>
  settings.hedging?.delayMillis !== undefined && target.repeatable?.() !== false

/** A target's first request is no extra load on it, so only later ones need its guards' leave. */
const mayTakeHedge = <A, E, R>(target: TargetState<A, E, R>): boolean => {
  const request = new GuardRequest(target, "Hedge")
  const now = target.call.timers.now()
  return request.attemptsLeft > 0 && target.last?.failure._tag !== "Permanent" &&
    request.unavailability(now) === undefined && (target.attemptsMade === 0 || request.allowExtra(now) === "Allowed")
}

const race = <A, E, R>(
  selector: Selector<A, E, R>,
  { lane: outer, targets }: Candidates<A, E, R>
): Effect.Effect<AttemptResult<A, E>, never, R> =>
  Effect.flatMap(Effect.makeLatch(), (sent) => {
    const lanes = new Race(outer)
    const running = [true, false]
    let first: TargetState<A, E, R> | undefined
    const onSend = (chosen: object): void => {
      first = targets.find((target) => target === chosen)
      openNow(sent)
    }

    const run = (index: 0 | 1, candidates: Candidates<A, E, R>): Effect.Effect<AttemptResult<A, E>, never, R> =>
      Effect.flatMap(Effect.exit(attempt(candidates)), (exit) => {
        running[index] = false
        const failed = Exit.isSuccess(exit) && exit.value._tag === "Failed" ? exit.value : undefined
        if (failed === undefined || lanes.winner === index) return (lanes.win(index), exit)
        // A failure leaves the other lane running. The retry loop reports the last to fail, with its decision.
        const isLast = !running[1 - index] && (index === 0 || (failed.target === first && failed.attempt !== undefined))
        return isLast ? (lanes.win(index), exit) : Effect.as(report(failed), failed)
      })

    const hedge = Effect.gen(function*() {
      yield* sent.await
      const from = first!
      if (!isHedged(from)) return undefined
      const { delayMillis = 0, to: where } = from.settings.hedging!
      yield* from.call.timers.sleep(delayMillis)
      const target = selector.hedgeTargets(from, where).find(mayTakeHedge)
      if (target === undefined) return undefined
      selector.startDeadline(target)
      running[1] = true
      lanes.rival = target === from ? "HedgeHere" : "HedgeElsewhere"
      const [provider, to] = [from.settings.name, target.settings.name]
      yield* from.emit({ _tag: "Hedged", provider, to, after: Duration.millis(delayMillis) })
      return yield* run(1, { targets: [target], purpose: "Hedge", lane: lanes.lane(1) })
    })

    const original = run(0, { targets, purpose: "Attempt", lane: lanes.lane(0, { onSend }) })
    // The second lane yields undefined only when it sends nothing, and then it cannot have won.
    return lanes.run<AttemptResult<A, E> | undefined, R>(original, hedge) as typeof original
  })

/** One attempt, hedged if its target's policy says so. */
export const hedgedAttempt = <A, E, R>(
  selector: Selector<A, E, R>,
  candidates: Candidates<A, E, R>
): Effect.Effect<AttemptResult<A, E>, never, R> =>
  candidates.targets.some(isHedged) ? race(selector, candidates) : attempt(candidates)
