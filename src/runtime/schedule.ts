/** Steps a Schedule without sleeping, so that its delay can be weighed before it is kept, and makes one from steps. */
import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import * as ScheduleDecision from "effect/ScheduleDecision"
import * as ScheduleInterval from "effect/ScheduleInterval"
import * as ScheduleIntervals from "effect/ScheduleIntervals"

export interface Step<Out> {
  readonly state: unknown
  readonly out: Out
  readonly delayMillis: number
}

/** Yields undefined when the Schedule is done. A delay that is not a finite number ends it too. */
export const step = <Out, In>(
  schedule: Schedule.Schedule<Out, In>,
  now: number,
  input: In,
  previous: Step<Out> | undefined
): Effect.Effect<Step<Out> | undefined> =>
  Effect.map(
    schedule.step(now, input, previous === undefined ? schedule.initial : previous.state),
    ([state, out, decision]) => {
      if (ScheduleDecision.isDone(decision) || !ScheduleIntervals.isNonEmpty(decision.intervals)) return undefined
      const delayMillis = Math.max(0, ScheduleIntervals.start(decision.intervals) - now)
      return Number.isFinite(delayMillis) ? { state, out, delayMillis } : undefined
    }
  )

/** The first delays of a Schedule that is fed the same input each time. */
export const delaysOf = <In>(
  schedule: Schedule.Schedule<unknown, In>,
  input: In,
  most: number
): Effect.Effect<Array<number>> =>
  Effect.gen(function*() {
    const delays: Array<number> = []
    let now = 0
    let last = yield* step(schedule, now, input, undefined)
    while (last !== undefined && delays.push(last.delayMillis) < most) {
      now += last.delayMillis
      last = yield* step(schedule, now, input, last)
    }
    return delays
  })

/** What a Schedule made by `fromSteps` does next. It ends when `delayMillis` is undefined. */
export interface Next<State, Out> {
  readonly state: State
  readonly out: Out
  readonly delayMillis: number | undefined
}

/** A Schedule from its first state and a function that gives each next one. `now` is the time since the epoch. */
export const fromSteps = <State, In, Out>(
  initial: State,
  next: (input: In, state: State, now: number) => Effect.Effect<Next<State, Out>>
): Schedule.Schedule<Out, In> =>
  Schedule.makeWithState(
    initial,
    (now, input: In, previous) =>
      Effect.map(next(input, previous, now), ({ delayMillis, out, state }) => {
        const decision = delayMillis === undefined
          ? ScheduleDecision.done
          : ScheduleDecision.continueWith(ScheduleInterval.after(now + delayMillis))
        return [state, out, decision] as const
      })
  )
