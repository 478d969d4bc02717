import { dual } from "effect/Function"
import * as Schedule from "effect/Schedule"

export const as = <Out, In, B>(self: Schedule.Schedule<Out, In>, value: B): Schedule.Schedule<B, In> =>
  Schedule.map(self, () => value)

/** Its output is the delay, and not the pair of outputs. */
export const intersect: {
  (second: Schedule.Schedule<unknown>): (first: Schedule.Schedule<unknown>) => Schedule.Schedule<unknown>
  (first: Schedule.Schedule<unknown>, second: Schedule.Schedule<unknown>): Schedule.Schedule<unknown>
} = dual(2, (first: Schedule.Schedule<unknown>, second: Schedule.Schedule<unknown>) => Schedule.max([first, second]))
