/** Passes a body on under its attempt's timeouts, and holds back its start for as long as a retry could replace it. */
import * as Effect from "effect/Effect"
import type { Failure } from "../../failure/Failure.js"
import type { AttemptContext } from "../../policy/engine/AttemptContext.js"
import { type Cancel, withTimers } from "../../runtime/Timers.js"
import { isEventStream } from "../contentType.js"
import type { Connection } from "../exchange.js"
import { pump, type Step } from "../pump.js"
import { concat, type Head } from "../response.js"
import type { Outlet } from "./Outlet.js"

/** What a watcher makes of one piece of a body. */
export interface Sighting {
  /**
   * `Padding` is keep-alives, which do no harm ahead of another attempt's body. A `Preamble` opens a stream, and a
   * `Fragment` is part of a document, so both belong to this attempt, but are of little use by themselves.
   */
  readonly kind: "Padding" | "Preamble" | "Fragment" | "Content"
  readonly next: Step["next"]
  /** Whether the failure is that the body stops short. Any other is in the bytes, for the caller to read. */
  readonly isCut?: boolean | undefined
}

/** Follows a body without changing it. It gets each piece, and then `undefined` at the end. */
export type Watcher = (bytes: Uint8Array | undefined) => Sighting

/** How long a status and headers are held back. An SDK's timeout runs until it has them. */
export const holdMillis = 250

/** A stream's headers come long before its content, and an error that it opens with comes right behind them. */
const streamHoldMillis = 100

/** How long a stream's preamble is held back. Once the caller has it, the stream cannot be retried. */
const preambleMillis = 3000

/** How the body stood when the attempt had nothing more to do with it. */
export type Followed =
  /** It ended before any of it was passed on. */
  | { readonly _tag: "Whole"; readonly bytes: Uint8Array }
  /** All of it has been passed on. */
  | { readonly _tag: "Ended" }
  /** Its final event has been passed on, and more may follow. */
  | { readonly _tag: "Finished" }
  /** It holds a failure. `held` is what has not been passed on, and more may follow. */
  | { readonly _tag: "Faulty"; readonly failure: Failure; readonly held: Uint8Array | undefined }

const content: Sighting = { kind: "Content", next: "More" }

/** Without a watcher, every byte is content. `mismatch` is for a response that does not fit the caller's headers. */
export const follow = <R extends Head>(
  sent: Connection<R>,
  attempt: AttemptContext,
  { mismatch, outlet, watcher }: { outlet: Outlet<R>; watcher: Watcher | undefined; mismatch: () => Failure }
): Effect.Effect<Followed, Failure> =>
  withTimers((timers) => {
    const held: Array<Uint8Array> = []
    let isPadding = true
    let hasEnded = false
    let fault: Failure | undefined
    let cancelPreamble: Cancel | undefined

    const open = (): Effect.Effect<void> => {
      outlet.open(sent.response, { isEarly: !attempt.delivered })
      if (attempt.delivered) return outlet.write(held.splice(0))
      return isPadding ? outlet.pad(held.splice(0)) : Effect.void
    }
    const release = (): Effect.Effect<void, Failure> => {
      if (attempt.delivered) return open()
      if (!outlet.accepts(sent.response)) return Effect.fail(mismatch())
      return attempt.commit({ delivered: true }) ? open() : Effect.interrupt
    }
    const read = (bytes: Uint8Array | undefined): Step => {
      const { isCut, kind, next } = watcher?.(bytes) ?? content
      const isFaulty = typeof next !== "string" && !isCut
      if (isFaulty) fault = next
      if (bytes === undefined) hasEnded = true
      else held.push(bytes)
      isPadding &&= kind === "Padding"
      if (kind === "Preamble") cancelPreamble ??= timers.alarm(preambleMillis, release)
      return {
        content: kind === "Content" || kind === "Fragment",
        deliver: attempt.delivered || kind === "Content" ? release() : isPadding && outlet.isOpen ? open() : undefined,
        next: isFaulty ? "Done" : next
      }
    }

    // A write takes effect at once. Only the wait for room is an effect, and an alarm has nothing to wait for.
    const cancelHold = watcher && timers.alarm(isEventStream(sent.response) ? streamHoldMillis : holdMillis, open)
    attempt.onEnd(() => {
      cancelHold?.()
      cancelPreamble?.()
    })
    const start = watcher === undefined ? release() : Effect.void
    return Effect.flatMap(Effect.zipRight(start, pump(sent, attempt, read)), (): Effect.Effect<Followed, Failure> => {
      const bytes = attempt.delivered ? undefined : concat(held)
      if (fault !== undefined) return Effect.succeed({ _tag: "Faulty", failure: fault, held: bytes })
      if (bytes !== undefined && hasEnded) return Effect.succeed({ _tag: "Whole", bytes })
      return Effect.as(release(), { _tag: hasEnded ? "Ended" : "Finished" })
    })
  })
