/** Reads a streamed body under an attempt's timeouts. Only the server's silence counts, never a slow reader. */
import * as Effect from "effect/Effect"
import type { Failure } from "../failure/Failure.js"
import type { Progress } from "../policy/engine/frame.js"
import type { Exchange } from "./exchange.js"

/** What one piece of a stream amounts to. */
export interface Step {
  /** Whether the piece held content. Keep-alives and a preamble are not content. */
  readonly content: boolean
  /** Passes the piece on, and waits until the reader has room for more. */
  readonly deliver?: Effect.Effect<unknown, Failure> | undefined
  /** What follows the delivery: more bytes, the end of the stream, or its failure. */
  readonly next: "More" | "Done" | Failure
}

/** Hands `read` each piece of the body, and then `undefined` if the body ends first, until a step ends the stream. */
export const pump = (
  sent: Exchange,
  progress: Progress,
  read: (bytes: Uint8Array | undefined) => Step
): Effect.Effect<void, Failure> =>
  Effect.gen(function*() {
    let answering = false
    for (;;) {
      const bytes = yield* sent.pull
      const { content, deliver, next } = read(bytes)
      if (content) progress.pauseTimeouts()
      if (deliver !== undefined) yield* deliver
      if (typeof next !== "string") return yield* Effect.fail(next)
      if (next === "Done" || bytes === undefined) {
        sent.finish?.()
        return progress.pauseTimeouts()
      }
      if (content) progress.expectContent()
      answering ||= content
      // Until it starts to answer, a model may be thinking in silence.
      progress.expect(answering ? "idle" : "body")
    }
  })
