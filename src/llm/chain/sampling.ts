/** Gets one sample from a provider, and ends its text at the caller's stop sequences. */
import * as Effect from "effect/Effect"
import { type Failure, make } from "../../failure/Failure.js"
import type { Backend, Sample, Sending } from "../providers/backend.js"
import { cutAtStop, StopFilter } from "./stops.js"

export const sample = (backend: Backend, sending: Sending): Effect.Effect<Sample, Failure> => {
  const { attempt, deliver, request } = sending
  const stops = request.stop?.filter((stop) => stop !== "") ?? []
  if (stops.length === 0) return backend.send(sending)
  if (deliver === undefined) return Effect.map(backend.send(sending), (whole) => cutAtStop(whole, stops))
  const filter = new StopFilter(stops)
  // Failing the delivery closes the connection, so that the text past the stop is neither waited for nor paid for.
  const filtered: typeof deliver = (deltas) =>
    Effect.flatMap(
      deliver(filter.push(deltas)),
      () => filter.hasStopped ? Effect.fail(make("Truncated", { message: "A stop sequence came" })) : Effect.void
    )
  return Effect.matchEffect(backend.send({ ...sending, deliver: filtered }), {
    onSuccess: (whole) => Effect.as(deliver(filter.flush()), cutAtStop(whole, stops)),
    onFailure: (failure) =>
      filter.hasStopped
        ? Effect.succeed<Sample>({
          parts: [{ _tag: "Text", text: filter.text.toString() }],
          finishReason: "stop",
          usage: attempt.usage
        })
        : Effect.fail(failure)
  })
}
