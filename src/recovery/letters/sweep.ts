/** The periodic pass over dead letters and runs. Any number of processes may make it at once. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Records from "../../store/records.js"
import type { Service, StoreError } from "../../store/Store.js"
import { count, roughly } from "../../util/words.js"
import { dueWork, hostOf } from "../internal/Host.js"
import * as Incidents from "../internal/incidents.js"
import * as Telemetry from "../internal/telemetry.js"
import { fileAbandoned } from "../runs/abandoned.js"
import { alertStuck } from "../runs/stuck.js"
import * as Letters from "./letters.js"
import * as Queue from "./queue.js"
import { forgetDead } from "./workers.js"

export interface Limits {
  readonly maxDeliveries: number
  readonly maxDepth: number
  readonly maxAgeMillis: number
}

/**
 * What a sweep did, and what it left.
 *
 * @since 0.1.0
 * @category models
 */
export interface Swept {
  /** Letters that it made due. */
  readonly due: number
  /** Letters that wait for a person. */
  readonly parked: number
  /** All letters. */
  readonly depth: number
  /** Records that a later release wrote, and that were left as they are. Absent if there were none. */
  readonly skipped?: number
}

/** `tasks` are those whose runs this process resumes without a letter. */
export const sweep = (
  store: Service,
  { maxAgeMillis, maxDeliveries, maxDepth }: Limits,
  tasks: ReadonlySet<string>
): Effect.Effect<Swept, StoreError> =>
  Effect.gen(function*() {
    let skipped = yield* fileAbandoned(store, tasks)
    const now = yield* Clock.currentTimeMillis
    const totals = { due: 0, parked: 0, depth: 0 }
    const parked = new Map<string, Letters.Letter>()
    let oldest = now
    skipped += yield* Records.forEach(store, Letters.Letter, Letters.space, (opened) =>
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

    hostOf(store).tell(dueWork)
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
    yield* Telemetry.measureQueue({ ...totals, ageMillis: now - oldest, stuck: yield* alertStuck(store, now) })
    yield* forgetDead(store, now)
    return skipped > 0 ? { ...totals, skipped } : totals
  })
