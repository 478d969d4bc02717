import * as Schedule from "effect/Schedule"

export const as = <Out, In, B>(self: Schedule.Schedule<Out, In>, value: B): Schedule.Schedule<B, In> =>
  Schedule.map(self, () => value)
