/** The fallback loop: a call's way through its tiers. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { Attempt, Failure } from "../../failure/Failure.js"
import { withFiber } from "../../runtime/fiber.js"
import { readLocal } from "../../runtime/fiberLocal.js"
import { Timers } from "../../runtime/Timers.js"
import { currentGuards, currentTenant } from "./ambient.js"
import { timedOut } from "./expiry.js"
import { currentFrame, type Deadline, shorten } from "./frame.js"
import { Race } from "./Race.js"
import { retryLoop } from "./retryLoop.js"
import type { Route } from "./route.js"
import { type Position, Selector } from "./Selector.js"
import type { Call, Failed, Succeeded, Target } from "./target.js"

export interface CallSucceeded<A> extends Succeeded<A> {
  readonly attempts: ReadonlyArray<Attempt>
}

export interface CallFailed<E> {
  readonly _tag: "Failed"
  readonly call: Call
  /** How the call left each target that it came to, in order. */
  readonly endings: ReadonlyArray<Failed<E>>
  /** The ending that the call fails with. */
  readonly chosen: Failed<E>
}

export type CallResult<A, E> = CallSucceeded<A> | CallFailed<E>

type Run<A, R> = Effect.Effect<Succeeded<A> | undefined, never, R>

/** Moves on to the next tier, and says so. */
const fallBack = <A, E, R>(selector: Selector<A, E, R>, from: Position, to: Position): Run<A, R> => {
  const targets = selector.tiers[from.tier]!
  const left = targets.findLast(({ ending, last }) => ending ?? last) ?? targets[0]!
  const failure: Failure = (left.running > 0 ? undefined : left.ending ?? left.last)?.failure ??
    timedOut(left.settings, "deadline", left.share.millis)
  const next = selector.candidates(to)[0] ?? selector.tiers[to.tier]![0]!
  return Effect.flatMap(
    left.emit({ _tag: "FellBack", provider: left.settings.name, to: next.settings.name, failure }),
    () => follow(selector, to)
  )
}

/** Goes on from a tier that gave no answer. */
const moveOn = <A, E, R>(selector: Selector<A, E, R>, position: Position): Run<A, R> =>
  selector.hasNext(position.tier)
    ? fallBack(selector, position, { ...position, tier: position.tier + 1 })
    : Effect.succeed(undefined)

/** Works on a tier, and starts the later ones beside it once it has used its share or must wait past it. */
const overlap = <A, E, R>(selector: Selector<A, E, R>, position: Position, share: Deadline): Run<A, R> => {
  const { timers } = selector.call
  const race = new Race(position.lane)
  const next = position.tier + 1
  let isStalled = false
  let wake: (() => void) | undefined
  const onWait = (until: number): void => {
    if (until < share.at) return
    isStalled = true
    wake?.()
  }
  const judge = (index: 0 | 1, run: Run<A, R>, failureEndsRace: () => boolean): Run<A, R> =>
    Effect.flatMap(Effect.exit(run), (exit) => {
      if (Exit.isFailure(exit) || exit.value !== undefined || failureEndsRace()) race.win(index)
      return exit
    })

  const own = Effect.suspend(() => retryLoop(selector, { ...position, lane: race.lane(0, { onWait }) }))
  const shareUsed = timers.sleep(share.at - timers.now(), (end) => {
    if (isStalled) end()
    wake = end
    return () => wake = undefined
  })
  const later = Effect.flatMap(shareUsed, () => {
    if (!selector.hasNext(position.tier)) return Effect.succeed(undefined)
    race.rival = "Fallback"
    return fallBack(selector, position, { tier: next, floor: next, lane: race.lane(1) })
  })
  const both = race.run(
    judge(0, own, () => race.rival === undefined || !selector.hasNext(position.tier)),
    judge(1, later, () => false)
  )
  return Effect.flatMap(both, (answer) =>
    answer !== undefined
      ? Effect.succeed(answer)
      : race.rival === undefined
      ? moveOn(selector, position)
      : retryLoop(selector, { ...position, tier: selector.tiers.length - 1 }))
}

const follow = <A, E, R>(selector: Selector<A, E, R>, position: Position): Run<A, R> => {
  const share = selector.begin(position.tier)
  if (!selector.hasNext(position.tier)) return retryLoop(selector, position)
  if (selector.route.overlaps && share.at < Infinity) return overlap(selector, position, share)
  return Effect.flatMap(
    retryLoop(selector, position),
    (answer) => answer === undefined ? moveOn(selector, position) : Effect.succeed(answer)
  )
}

/** If any target may work later then so may the call, unless part of an answer is out or a guard has ended it. */
const failure = <A, E, R>({ call, tiers }: Selector<A, E, R>): CallFailed<E> => {
  const endings = tiers.flat().flatMap(({ ending }) => ending ?? [])
  const chosen = endings.find(({ delivered, rejection }) => delivered || rejection === "Final") ??
    endings.findLast(({ failure }) => failure._tag === "Transient") ?? endings.at(-1)!
  return { _tag: "Failed", call, endings, chosen }
}

const start: Position = { tier: 0, floor: 0, lane: undefined }

let calls = 0

/** Runs one call. Give at least one tier, each with at least one target. Only a defect or an interruption fails it. */
export const fallbackLoop = <A, E, R>(
  tiers: ReadonlyArray<ReadonlyArray<Target<A, E, R>>>,
  route: Route
): Effect.Effect<CallResult<A, E>, never, R> =>
  withFiber((fiber) => {
    const timers = new Timers(fiber)
    const outer = readLocal(fiber, currentFrame)
    const startedAt = timers.now()
    const call: Call = {
      id: ++calls,
      tenant: readLocal(fiber, currentTenant),
      ambientGuards: readLocal(fiber, currentGuards),
      timers,
      outer,
      deadline: shorten(outer.deadline, startedAt, route.deadlineMillis),
      startedAt,
      attempts: [],
      outageAt: -Infinity
    }
    const selector = new Selector(call, tiers, route)
    return Effect.map(follow(selector, start), (answer): CallResult<A, E> =>
      answer === undefined
        ? failure(selector)
        : { _tag: "Succeeded", value: answer.value, name: answer.name, tier: answer.tier, attempts: call.attempts })
  })
