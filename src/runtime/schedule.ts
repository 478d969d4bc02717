/** Steps a Schedule without sleeping, so that its delay can be weighed before it is kept. */
import * as Effect from "effect/Effect"
import type * as Schedule from "effect/Schedule"
import * as ScheduleDecision from "effect/ScheduleDecision"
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
