/** Reads the start of a body for a bounded time, without taking it from whoever reads the body afterwards. */
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import type { Failure } from "../../failure/Failure.js"
import type { Progress } from "../../policy/engine/frame.js"
import { interruptNow } from "../../runtime/fiber.js"
import { withTimers } from "../../runtime/Timers.js"
import type { Connection } from "../exchange.js"
import { concat, type Head, type Pull } from "../response.js"

export interface Peeked {
  /** What came in time. */
  readonly bytes: Uint8Array
  /** Whether that is the whole body or only its start, or else what cut it. */
  readonly end: "Whole" | "Open" | Failure
}

const maxPeekBytes = 1024 * 1024

/**
 * Afterwards the connection's `pull` starts again from the first byte. The read that is pending when time runs out must
 * not be lost, so the reading has a fiber of its own.
 */
export const peek = (sent: Connection<Head>, progress: Progress, millis: number): Effect.Effect<Peeked> =>
  withTimers((timers) => {
    const { close, pull: next } = sent
    const pieces: Array<Uint8Array> = []
    let size = 0
    let end: Peeked["end"] = "Open"
    let isPeeking = true
    const read: Effect.Effect<void> = Effect.matchEffect(next, {
      onFailure: (failure) => Effect.sync(() => void (end = failure)),
      onSuccess: (bytes) => {
        if (bytes === undefined) end = "Whole"
        else pieces.push(bytes)
        if (bytes === undefined || !isPeeking || (size += bytes.length) > maxPeekBytes) return Effect.void
        progress.expect("idle")
        return read
      }
    })
    return Effect.flatMap(Effect.forkDaemon(Effect.interruptible(read)), (reader) => {
      let isReading = true
      const pull: Pull<Failure> = Effect.suspend(() => {
        if (pieces.length > 0) return Effect.succeed(concat(pieces.splice(0)))
        if (isReading) return Effect.flatMap(Fiber.await(reader), () => (isReading = false, pull))
        return end === "Open" ? next : end === "Whole" ? Effect.succeed(undefined) : Effect.fail(end)
      })
      sent.pull = pull
      sent.close = () => {
        if (isReading) interruptNow(reader)
        close()
      }
      const waited = timers.sleep(millis, (wake) => {
        reader.addObserver(() => {
          isReading = false
          if (isPeeking) wake()
        })
        return () => {}
      })
      return Effect.map(waited, () => {
        isPeeking = false
        return { bytes: concat(pieces), end }
      })
    })
  })
