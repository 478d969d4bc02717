/** Turns a call into one clean stream, whatever attempts it takes. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Stream from "effect/Stream"
import type { Failure } from "../../failure/Failure.js"
import type { AttemptContext } from "../../policy/engine/AttemptContext.js"
import { Pipe } from "../../runtime/Pipe.js"
import { streamFromPull } from "../../runtime/pull.js"
import type { Delta } from "../../wire/Held.js"
import { call } from "./call.js"
import type { Job } from "./job.js"
import type { Chain } from "./members.js"
import type { StreamOptions } from "./requests.js"
import type * as Results from "./results.js"
import type { Outlet } from "./target.js"

type Part = Results.Part<any>
type Piece = Delta | Extract<Part, { readonly _tag: "Restart" }>

/** The socket is paused while this many parts wait for the reader. */
const capacity = 16

const makeOutlet = (parts: Pipe<Part, Failure>, { reasoning, restart }: StreamOptions): Outlet => {
  /** How much of each source the reader gets. A copy would double the memory of a long stream. */
  let shown: Map<Delta["source"], number> | undefined
  const pass = (pieces: ReadonlyArray<Piece>): Effect.Effect<void> =>
    parts.write(pieces.map((piece) => {
      if (piece._tag === "Restart") return piece
      if (piece._tag === "Text") shown?.set(piece.source, (shown.get(piece.source) ?? 0) + piece.text.length)
      return { _tag: piece._tag, text: piece.text }
    }))
  return {
    partial: () => shown && Array.from(shown, ([source, length]) => source.toString().slice(0, length)).join(""),
    open: (attempt: AttemptContext, provider: string) => {
      // Blank text is held back, so that a reply of nothing else can still be retried.
      const held: Array<Piece> = []
      return (deltas: ReadonlyArray<Delta>) => {
        const wanted = deltas.filter(({ _tag, text }) => text !== "" && (reasoning || _tag === "Text"))
        if (attempt.committedAt !== undefined) return pass(wanted)
        for (const delta of wanted) held.push(delta)
        if (wanted.every(({ text }) => text.trim() === "")) return Effect.void
        if (!attempt.commit({ delivered: !restart })) return Effect.interrupt
        if (shown !== undefined) held.unshift({ _tag: "Restart", provider })
        shown = new Map()
        return pass(held.splice(0))
      }
    }
  }
}

/** The call runs in a fiber of the stream's scope, so a reader who leaves closes its socket. */
export const stream = <R>(chain: Chain, job: Job<R>, options: StreamOptions): Stream.Stream<Part, Failure, R> =>
  Stream.unwrapScoped(Effect.gen(function*() {
    const parts = new Pipe<Part, Failure>(capacity)
    const writer = yield* call(chain, job, makeOutlet(parts, options)).pipe(
      Effect.flatMap(({ value: _, ...result }) =>
        parts.write([...result.toolCalls.map((toolCall): Part => ({ _tag: "ToolCall", ...toolCall })), {
          _tag: "Finish",
          ...result
        }])
      ),
      Effect.withSpan("Llm.streamText", { captureStackTrace: false }),
      Effect.exit,
      Effect.interruptible,
      Effect.forkScoped
    )
    writer.addObserver((exit) => parts.end(Exit.flatten(exit)))
    return streamFromPull(parts.take)
  }))
