/** Turns a condition that any process may observe, any number of times, into one incident. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Records from "../../store/records.js"
import type { Service, StoreError } from "../../store/Store.js"
import { Incident, Notifier } from "../Notifier.js"
import * as Evidence from "./evidence.js"

const space = "incidents"
const Stored = Schema.Struct({ incident: Incident, sendingSince: Schema.optional(Schema.Number) })
type Stored = typeof Stored.Type

/** How long a notice that nobody confirmed waits before it is sent again. */
const resendMillis = 60_000

export type Topic = Pick<Incident, "kind" | "subject">
export type Condition = Pick<Incident, "severity" | "message">

const advance = (was: Stored | undefined, topic: Topic, is: Condition | undefined, now: number): Stored | undefined => {
  const send = (incident: Incident): Stored => ({ incident, sendingSince: now })
  const open = was?.incident.status === "Resolved" ? undefined : was?.incident
  if (open === undefined && is !== undefined) {
    const id = Records.digest(topic.kind, topic.subject, String(now)).slice(0, 16)
    return send({ id, ...topic, ...is, status: "Opened", openedAt: now })
  }
  if (open !== undefined && is === undefined) return send({ ...open, status: "Resolved" })
  if (open?.severity === "Ticket" && is?.severity === "Page") return send({ ...open, ...is, status: "Escalated" })
  if (was?.sendingSince !== undefined) return now - was.sendingSince >= resendMillis ? send(was.incident) : undefined
  // Easing off is no news, but is noted so that the next rise pages again.
  return open?.severity === "Page" && is?.severity === "Ticket" ? { incident: { ...open, ...is } } : undefined
}

/** Says that a condition holds now, or with `undefined` that it does not. */
export const observe = (store: Service, topic: Topic, is: Condition | undefined): Effect.Effect<void, StoreError> =>
  Effect.gen(function*() {
    const address = { space, key: Records.keyOf(`${topic.kind} ${topic.subject}`) }
    const now = yield* Clock.currentTimeMillis
    const next = yield* Records.modify(
      store,
      Stored,
      address,
      (current) =>
        Effect.map(Evidence.salvage(store, current), (was) => {
          const write = advance(was, topic, is, now)
          return { result: write, write: write ?? (current !== undefined && was === undefined ? null : undefined) }
        })
    )
    if (next?.sendingSince === undefined) return
    const { incident } = next
    const sent = yield* Effect.flatMap(Notifier, (notifier) => notifier.notify(incident)).pipe(
      Effect.as(true),
      Effect.catchAllCause((cause) =>
        Effect.as(
          Effect.logError(`Could not deliver an incident, and will try again: ${incident.message}`, cause),
          false
        )
      )
    )
    if (!sent) return
    const value = incident.status === "Resolved" ? undefined : Records.seal(address, { incident })
    yield* store.swap({ ...address, expected: Records.seal(address, next), value })
  })

/** The subjects that have an incident of one kind. */
export const subjects = (store: Service, kind: Incident["kind"]): Effect.Effect<Array<string>, StoreError> =>
  Effect.map(
    Records.readAll(store, Stored, space),
    (all) =>
      all.flatMap((opened) => Records.intact(opened)?.incident ?? []).flatMap((i) => i.kind === kind ? [i.subject] : [])
  )
