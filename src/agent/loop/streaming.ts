/** An agent's parts, as a stream. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Stream from "effect/Stream"
import { Flag } from "../../runtime/Flag.js"
import { makeLock } from "../../runtime/lock.js"
import { Pipe } from "../../runtime/Pipe.js"
import { streamFromPull } from "../../runtime/pull.js"
import type { Part } from "../results.js"
import type { Emit } from "./context.js"

/** The agent pauses while this many parts wait for the reader. */
const capacity = 16

/** After it has announced a call, the agent waits until the reader asks for more, so that one who leaves prevents it. */
export const streamOf = <E, R>(write: (emit: Emit) => Effect.Effect<void, E, R>): Stream.Stream<Part<any>, E, R> =>
  Stream.unwrapScoped(Effect.suspend(() => {
    const parts = new Pipe<Part<any>, E>(capacity)
    const caughtUp = new Flag()
    let untaken = 0
    // Calls run side by side, and a pipe takes one writer.
    const lock = makeLock()
    const emit: Emit = (part) =>
      lock(Effect.suspend(() => {
        untaken++
        caughtUp.lower()
        const written = parts.write([part])
        return part._tag === "ToolCall" || part._tag === "Approval"
          ? Effect.zipRight(written, caughtUp.raised)
          : written
      }))
    const take = Effect.suspend(() => {
      if (untaken === 0) caughtUp.raise()
      return Effect.map(parts.take, (taken) => (untaken -= taken?.length ?? 0, taken))
    })
    return write(emit).pipe(
      Effect.exit,
      Effect.interruptible,
      Effect.forkScoped,
      Effect.map((writer) => {
        writer.addObserver((exit) => parts.end(Exit.flatten(exit)))
        return streamFromPull(take)
      })
    )
  }))
