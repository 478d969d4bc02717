/** Steps a Schedule without sleeping, so that its delay can be weighed before it is kept, and makes one from steps. */
import * as Cause from "effect/Cause"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Pull from "effect/Pull"
import * as Schedule from "effect/Schedule"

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
): Effect.Effect<Step<Out> | undefined> => {
  // A started Schedule is a function that keeps its own state.
  const start = Schedule.toStep(schedule)
  const started = previous === undefined ? start : Effect.succeed(previous.state as Effect.Success<typeof start>)
  return Effect.flatMap(started, (state) =>
    Pull.matchEffect(state(now, input), {
      onSuccess: ([out, delay]) => {
        const delayMillis = Math.max(0, Duration.toMillis(delay))
        return Effect.succeed(Number.isFinite(delayMillis) ? { state, out, delayMillis } : undefined)
      },
      onDone: () => Effect.undefined,
      onFailure: (cause) => Effect.failCause(cause as Cause.Cause<never>)
    }))
}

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
  Schedule.fromStep(Effect.sync(() => {
    let current = initial
    return (now: number, input: In): Pull.Pull<[Out, Duration.Duration], never, Out> =>
      Effect.flatMap(next(input, current, now), ({ delayMillis, out, state }) => {
        current = state
        return delayMillis === undefined ? Cause.done(out) : Effect.succeed([out, Duration.millis(delayMillis)])
      })
  })) as Schedule.Schedule<Out, In>
