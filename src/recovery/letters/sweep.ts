/** The periodic pass over dead letters and runs. Any number of processes may make it at once. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Records from "../../store/records.js"
import type { Service, StoreError } from "../../store/Store.js"
import { count, roughly } from "../../util/words.js"
import { diagnose } from "../internal/diagnosis.js"
import * as Incidents from "../internal/incidents.js"
import * as Heads from "../runs/heads.js"
import { runError } from "../runs/Ownership.js"
import { summarize } from "../runs/summary.js"
import * as Letters from "./letters.js"
import * as Queue from "./queue.js"

export interface Limits {
  readonly maxDeliveries: number
  readonly maxDepth: number
  readonly maxAgeMillis: number
}

/** What a sweep did, and what it left. */
export interface Swept {
  /** Letters that it made due. */
  readonly due: number
  /** Letters that wait for a person. */
  readonly parked: number
  /** All letters. */
  readonly depth: number
}

/** A run whose owner died has no letter yet, and nobody may ever start it again. */
const fileAbandoned = (store: Service): Effect.Effect<void, StoreError> =>
  Records.forEach(store, Heads.Head, Heads.space, (opened) =>
    Effect.gen(function*() {
      const head = Records.intact(opened)
      if (head === undefined || (yield* summarize(store, opened)).status !== "Abandoned") return
      const error = runError("Abandoned", head.runId, undefined, "was left unfinished when its process died.")
      yield* Queue.change(
        store,
        Heads.letterId(head.runId),
        (letter, now) =>
          Effect.succeed(
            letter
              ? undefined
              : Letters.file(undefined, Heads.draftOf(head, diagnose(error, now, { runId: head.runId })))
          )
      )
    }))

export const sweep = (
  store: Service,
  { maxAgeMillis, maxDeliveries, maxDepth }: Limits
): Effect.Effect<Swept, StoreError> =>
  Effect.gen(function*() {
    yield* fileAbandoned(store)
    const now = yield* Clock.currentTimeMillis
    const totals = { due: 0, parked: 0, depth: 0 }
    const parked = new Map<string, Letters.Letter>()
    let oldest = now
    yield* Records.forEach(store, Letters.Letter, Letters.space, (opened) =>
      Effect.gen(function*() {
        let letter: Letters.Letter | undefined = Letters.from(opened, now)
        if (letter.state !== "Waiting") yield* Queue.mark(store, letter)
        else {
          const changed = yield* Queue.change(
            store,
            letter.id,
            (current) =>
              Effect.succeed(current?.state === "Waiting" ? Letters.swept(current, now, maxDeliveries) : undefined)
          )
          letter = changed.after
          if (changed.written && letter?.state === "Due") totals.due++
        }
        if (letter === undefined) return
        totals.depth++
        oldest = Math.min(oldest, letter.createdAt)
        if (letter.state !== "Parked") return
        totals.parked++
        parked.set(letter.failure.fingerprint, letter)
      }))

    for (const letter of parked.values()) yield* Queue.alertParked(store, letter)
    for (const subject of yield* Incidents.subjects(store, "LettersParked")) {
      if (!parked.has(subject)) yield* Incidents.observe(store, { kind: "LettersParked", subject }, undefined)
    }
    const alarm = (kind: "QueueDepth" | "QueueAge", holds: boolean, message: string) =>
      Incidents.observe(store, { kind, subject: "letters" }, holds ? { severity: "Ticket", message } : undefined)
    yield* alarm(
      "QueueDepth",
      totals.depth > maxDepth,
      `The queue holds ${count(totals.depth, "dead letter")}, and the alarm is at ${maxDepth}.`
    )
    yield* alarm(
      "QueueAge",
      now - oldest > maxAgeMillis,
      `The oldest dead letter has waited for ${roughly(now - oldest)}.`
    )
    return totals
  })
